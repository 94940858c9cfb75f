"""Distances and least-squares fits in plain NumPy and SciPy, which use nothing of shapefit.

Shapes are given as in `makers`: a name, and a dictionary of fields.
"""

import numpy as np
from makers import LENGTHS, POSITIONS
from numpy.linalg import norm
from scipy.linalg import null_space
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

FEATURES = {
    "line": lambda x, y: (x, y, 1),
    "plane": lambda x, y, z: (x, y, z, 1),
    "circle": lambda x, y: (x * x + y * y, x, y, 1),
    "aligned-ellipse": lambda x, y: (x * x, y * y, x, y, 1),
    "ellipse": lambda x, y: (x * x, x * y, y * y, x, y, 1),
    "conic": lambda x, y: (x * x, x * y, y * y, x, y, 1),
    "sphere": lambda x, y, z: (x * x + y * y + z * z, x, y, z, 1),
    "ellipsoid": lambda x, y, z: (x * x, x * y, x * z, y * y, y * z, z * z, x, y, z, 1),
}


def design(name, points):
    return np.column_stack(np.broadcast_arrays(*FEATURES[name](*points.T)))


def gradients(name, points):
    """The design matrix's derivative by each axis. Central differences of quadratics are exact."""
    steps = np.eye(points.shape[1])
    return np.array([design(name, points + h) - design(name, points - h) for h in steps]) / 2


def _split(offsets, axis):
    """The parts across and along a unit vector."""
    along = offsets @ axis
    return offsets - np.outer(along, axis), along


def _meridian(offsets, axis):
    across, along = _split(offsets, axis)
    return norm(across, axis=1), along


def _ellipsoid_distance(offsets, semi_axes):
    """Bisect for the Lagrange multiplier that puts the foot point on the shape."""
    u, squares = np.maximum(abs(offsets), 1e-40 * semi_axes), semi_axes**2
    gaps, high = squares - squares.min(), norm(u * semi_axes, axis=1, keepdims=True)
    low = high * 1e-80
    for _ in range(64):
        middle = np.sqrt(low * high)
        outside = norm(semi_axes * u / (middle + gaps), axis=1, keepdims=True) > 1
        low, high = np.where(outside, middle, low), np.where(outside, high, middle)
    feet = squares * u / (low + gaps)
    return norm(u - feet, axis=1) * np.sign(norm(u / semi_axes, axis=1) - 1)


def residuals(name, fields, points):
    """A row for each point, smooth in the fields, whose length is the point's distance."""
    f = {field: np.asarray(value, float) for field, value in fields.items()}
    if name == "conic":  # of first order
        a = f["coefficients"]
        return (design(name, points) @ a / norm(gradients(name, points) @ a, axis=0))[:, None]
    origin = next(f[field] for field in POSITIONS if field in f)
    offsets = points[:, : len(origin)] - origin
    match name:
        case "line" if len(origin) == 2:
            rows = offsets @ (f["direction"][::-1] * [-1, 1])
        case "line":
            rows = _split(offsets, f["direction"])[0]
        case "track":
            rows = offsets - np.outer(points[:, -1] - f["time"], f["velocity"])
        case "plane":
            rows = offsets @ f["normal"]
        case "circle" | "sphere":
            rows = norm(offsets, axis=1) - f["radius"]
        case "circle3d":
            reach, height = _meridian(offsets, f["normal"])
            rows = np.c_[reach - f["radius"], height]
        case "cylinder":
            rows = _meridian(offsets, f["direction"])[0] - f["radius"]
        case "cone":
            off_surface = np.arctan2(*_meridian(offsets, f["direction"])) - f["half_angle"]
            rows = norm(offsets, axis=1) * np.sin(np.minimum(off_surface, np.pi / 2))
        case "torus":
            reach, height = _meridian(offsets, f["normal"])
            rows = np.hypot(reach - f["major_radius"], height) - f["minor_radius"]
        case "aligned-ellipse" | "ellipse":
            cosine, sine = np.cos(f.get("angle", 0)), np.sin(f.get("angle", 0))
            rows = _ellipsoid_distance(offsets @ [[cosine, -sine], [sine, cosine]], f["semi_axes"])
        case "ellipse3d":
            own = offsets @ np.c_[f["direction"], np.cross(f["normal"], f["direction"])]
            rows = np.c_[_ellipsoid_distance(own, f["semi_axes"]), offsets @ f["normal"]]
        case "rectangle" | "box":
            cosine, sine = np.cos(f.get("angle", 0)), np.sin(f.get("angle", 0))
            own = offsets @ np.transpose(f.get("axes", [[cosine, sine], [-sine, cosine]]))
            half = f["size"] / 2
            depth = (half - abs(own)).min(axis=1)
            rows = np.where(depth > 0, -depth, norm(own - own.clip(-half, half), axis=1))
        case "ellipsoid":
            rows = _ellipsoid_distance(offsets @ f["axes"].T, f["semi_axes"])
    return rows.reshape(len(points), -1)


def distance(name, fields, points):
    """Orthogonal distances; signed where the shape has two sides."""
    rows = residuals(name, fields, points)
    return rows[:, 0] if rows.shape[1] == 1 else norm(rows, axis=1)


def anchored(name, fields, centroid):
    """The same shape, with a `point` that could slide moved to where a fit states it."""
    if "point" not in fields:
        return fields
    point = fields["point"]
    if name == "track":
        elapsed = centroid[-1] - fields["time"]
        return fields | {"point": point + elapsed * fields["velocity"], "time": centroid[-1]}
    if name == "plane":
        normal = fields["normal"]
        return fields | {"point": centroid - (centroid - point) @ normal * normal}
    direction = fields["direction"]
    return fields | {"point": point + (centroid - point) @ direction * direction}


def facing(name, fields, other):
    """The same shape, with the signs that its geometry leaves free chosen to match `other`."""
    fields = dict(fields)
    for field, value in fields.items():
        if field in ("normal", "axes", "coefficients") or (field == "direction" and name != "cone"):
            fields[field] = value * np.sign(np.sum(value * other[field], -1, keepdims=True))
        elif field == "angle":
            fields[field] = value + np.pi * np.round((other[field] - value) / np.pi)
    return fields


def flat(fields):
    return np.concatenate([np.ravel(value) for value in fields.values()])


def chart(name, fields, fixed=()):
    """The number of free parameters, and the function from them to shapes near this one."""
    bases = {}
    for field, value in fields.items():
        if field in fixed or field == "time":
            continue
        if field == "direction" and "normal" in fields:
            bases[field] = null_space([value, fields["normal"]])
        elif field == "normal":
            bases[field] = null_space([value])
        elif field == "direction" or (field == "point" and "direction" in fields):
            bases[field] = null_space([fields.get("direction", value)])
        elif field == "point" and name == "plane":
            bases[field] = fields["normal"][:, None]
        else:
            bases[field] = np.eye(3 if field == "axes" else np.size(value))
    bounds = np.cumsum([0, *(basis.shape[1] for basis in bases.values())])

    def shape_at(parameters):
        shape = dict(fields)
        for (field, basis), start in zip(bases.items(), bounds, strict=False):
            step = basis @ parameters[start : start + basis.shape[1]]
            if field == "axes":
                shape[field] = Rotation.from_rotvec(step).apply(np.array(fields[field]))
            else:
                shape[field] = fields[field] + step.reshape(np.shape(fields[field]))
            if field in ("direction", "normal"):
                shape[field] /= norm(shape[field])
        if name == "ellipse3d":
            major = _split(shape["direction"][None], shape["normal"])[0][0]
            shape["direction"] = major / norm(major)
        return shape

    return bounds[-1], shape_at


def slopes(function, count, step=1e-5):
    """The Jacobian at zero, by central differences."""
    changes = [function(h) - function(-h) for h in step * np.eye(count)]
    return np.transpose(changes) / (2 * step)


def _weighted_misses(name, shape_at, points, weights):
    roots = 1 if weights is None else np.sqrt(weights)[:, None]
    return lambda x: (roots * residuals(name, shape_at(x), points)).ravel()


def _stated(name, fields, points, weights, fixed):
    centroid = np.average(points, 0, weights)
    return fields if {"point", "time"} & set(fixed) else anchored(name, fields, centroid)


def optimum(name, start, points, weights=None, fixed=()):
    """The least-squares shape that SciPy reaches from `start`."""
    count, shape_at = chart(name, start, fixed)
    misses = _weighted_misses(name, shape_at, points, weights)

    def jacobian(x):
        return slopes(lambda h: misses(x + h), count)

    x = least_squares(misses, np.zeros(count), jacobian, method="lm", ftol=1e-12).x
    for _ in range(2):  # the cost is too flat here to give the last digits
        x = x - np.linalg.lstsq(jacobian(x), misses(x))[0]
    return _stated(name, shape_at(x), points, weights, fixed)


def unit_covariance(name, fields, points, weights=None, fixed=()):
    """The covariance of the flattened fields, from (JᵀJ)⁻¹, for residuals of unit variance."""
    count, shape_at = chart(name, fields, fixed)
    jacobian = slopes(_weighted_misses(name, shape_at, points, weights), count)
    carry = slopes(lambda x: flat(_stated(name, shape_at(x), points, weights, fixed)), count)
    return carry @ np.linalg.inv(jacobian.T @ jacobian) @ carry.T


def fields_of(shape):
    """The fields of one of shapefit's shapes."""
    return {field: getattr(shape, field) for field in shape.field_kinds}


def assert_same_shape(shape, expected, tolerance, scale=1.0):
    """Compare one of shapefit's shapes with fields; lengths are in units of `scale`."""
    found = fields_of(shape)
    for field, value in facing(shape.name, expected, found).items():
        unit = scale if field in (*POSITIONS, *LENGTHS, "velocity") else 1
        np.testing.assert_allclose(found[field], value, 4e-16, tolerance * unit, err_msg=field)
