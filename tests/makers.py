"""Random true shapes and points on them, from parametric formulas that use nothing of shapefit.

    case = make("cylinder", rng=1, count=200, partial=True, noise=0.01)
    case.points, case.fields["radius"], oracles.distance(case.name, case.fields, case.points)

Fields are dictionaries with the public names. Shapes are one to five units large.
"""

from typing import NamedTuple

import numpy as np
from numpy import cos, pi, sin

MAP_ORIGIN = np.array([512_345.0, 5_412_345.0, 321.0])
UNIX_TIME = 1.7e9

POSITIONS = ("point", "center", "apex")
DIRECTIONS = ("direction", "normal", "axes")
LENGTHS = ("radius", "semi_axes", "major_radius", "minor_radius", "size")


class Case(NamedTuple):
    name: str
    fields: dict
    points: np.ndarray

    @property
    def spatial(self):
        """The columns that are not time."""
        return self.points.shape[1] - (self.name == "track")


def rotation(rng, dimension):
    """A uniformly random rotation matrix."""
    q, r = np.linalg.qr(rng.normal(size=(dimension, dimension)))
    q *= np.sign(np.diag(r))
    q[0] *= np.sign(np.linalg.det(q))
    return q


def _spread(rng, count, low, high):
    """Random values, one in each of `count` equal cells, so that even a few cover the range."""
    return low + (high - low) * (rng.permutation(count) + rng.random(count)) / count


def _turns(rng, count, partial, arc):
    return rng.uniform(0, 2 * pi) + _spread(rng, count, 0, arc if partial else 2 * pi)


def revolved(turn, reach, height):
    return np.c_[reach * cos(turn), reach * sin(turn), height + 0 * turn]


def _cap(rng, count, lowest):
    """Unit vectors whose z is above `lowest`."""
    z = _spread(rng, count, lowest, 1)
    return revolved(_spread(rng, count, 0, 2 * pi), np.sqrt(1 - z * z), z)


# Each gives a shape at the origin, in its own axes, and points on it.


def _line(rng, count, partial, dimension=3):
    direction = np.eye(dimension)[0]
    along = _spread(rng, count, -1, 0.5 if partial else 5)
    return {"point": np.zeros(dimension), "direction": direction}, np.outer(along, direction)


def _plane(rng, count, partial):
    x, y = _spread(rng, count, -2, 3), _spread(rng, count, 0, 0.8 if partial else 4)
    return {"point": np.zeros(3), "normal": np.eye(3)[2]}, np.c_[x, y, 0 * x]


def _circle(rng, count, partial):
    radius, turn = rng.uniform(1, 3), _turns(rng, count, partial, pi / 2)
    return {"center": np.zeros(2), "radius": radius}, radius * np.c_[cos(turn), sin(turn)]


def _ellipse(rng, count, partial):
    semi_axes = rng.uniform(2, 3) * np.array([1, rng.uniform(0.4, 0.8)])
    turn = _turns(rng, count, partial, pi)
    fields = {"center": np.zeros(2), "semi_axes": semi_axes, "angle": 0.0}
    return fields, semi_axes * np.c_[cos(turn), sin(turn)]


def _aligned_ellipse(rng, count, partial):
    fields, points = _ellipse(rng, count, partial)
    order = rng.permutation(2)
    return {"center": np.zeros(2), "semi_axes": fields["semi_axes"][order]}, points[:, order]


def _conic(rng, count, partial):
    """A hyperbola: both its branches, or one."""
    (a, b), t = rng.uniform(1, 2, 2), _spread(rng, count, -1.5, 1.5)
    side = 1 if partial else (-1) ** np.arange(count)
    coefficients = np.array([a**-2, 0, -(b**-2), 0, 0, -1])
    return {"coefficients": coefficients}, np.c_[side * a * np.cosh(t), b * np.sinh(t)]


def _sphere(rng, count, partial):
    radius = rng.uniform(1, 3)
    points = radius * _cap(rng, count, 0.6 if partial else -1)
    return {"center": np.zeros(3), "radius": radius}, points


def _circle3d(rng, count, partial):
    radius = rng.uniform(1, 3)
    fields = {"center": np.zeros(3), "normal": np.eye(3)[2], "radius": radius}
    return fields, revolved(_turns(rng, count, partial, 2 * pi / 3), radius, 0)


def _ellipse3d(rng, count, partial):
    fields, points = _ellipse(rng, count, partial)
    frame = {"center": np.zeros(3), "normal": np.eye(3)[2], "direction": np.eye(3)[0]}
    return frame | {"semi_axes": fields["semi_axes"]}, np.c_[points, np.zeros(count)]


def _cylinder(rng, count, partial):
    radius = rng.uniform(1, 2)
    height = _spread(rng, count, 0, radius * rng.uniform(1.5, 4))
    fields = {"point": np.zeros(3), "direction": np.eye(3)[2], "radius": radius}
    return fields, revolved(_turns(rng, count, partial, 2 * pi / 3), radius, height)


def _cone(rng, count, partial):
    half_angle, slant = rng.uniform(0.25, 1.0), _spread(rng, count, 2, 5)
    fields = {"apex": np.zeros(3), "direction": np.eye(3)[2], "half_angle": half_angle}
    turn = _turns(rng, count, partial, pi)
    return fields, revolved(turn, slant * sin(half_angle), slant * cos(half_angle))


def _torus(rng, count, partial):
    major, minor, tube = rng.uniform(2, 3), rng.uniform(0.5, 1), _spread(rng, count, 0, 2 * pi)
    fields = {
        "center": np.zeros(3),
        "normal": np.eye(3)[2],
        "major_radius": major,
        "minor_radius": minor,
    }
    turn = _turns(rng, count, partial, pi / 2)
    return fields, revolved(turn, major + minor * cos(tube), minor * sin(tube))


def _ellipsoid(rng, count, partial):
    semi_axes = np.array([3, 2.1, 1.3]) + rng.uniform(-0.2, 0.2, 3)
    points = semi_axes * (_cap(rng, count, 0 if partial else -1) @ rotation(rng, 3))
    return {"center": np.zeros(3), "semi_axes": semi_axes, "axes": np.eye(3)}, points


def _cuboid(rng, count, partial, size):
    """Points on each side in turn, which keep clear of the edges; or on a part of each."""
    d, side = len(size), rng.permutation(count) % (2 * len(size))
    own, end = np.empty((count, d)), 0.2 if partial else 0.45
    for k, on_side in enumerate(np.bincount(side)):
        own[side == k] = np.transpose([_spread(rng, on_side, -0.45, end) for _ in size])
    own[np.arange(count), side % d] = side // d - 0.5
    return {"center": np.zeros(d), "size": size}, own * size


def _rectangle(rng, count, partial):
    fields, points = _cuboid(rng, count, partial, np.array([4, 2.5]) + rng.uniform(-0.5, 0.5, 2))
    return fields | {"angle": 0.0}, points


def _box(rng, count, partial):
    fields, points = _cuboid(rng, count, partial, np.array([4, 3, 2]) + rng.uniform(-0.3, 0.3, 3))
    return fields | {"axes": np.eye(3)}, points


def _track(rng, count, partial, dimension=4):
    velocity = rng.uniform(0.5, 2) * np.eye(dimension - 1)[0]
    times = _spread(rng, count, -1, 0.5 if partial else 4)
    fields = {"point": np.zeros(dimension - 1), "time": 0.0, "velocity": velocity}
    return fields, np.c_[np.outer(times, velocity), times]


MAKERS = {
    "aligned-ellipse": _aligned_ellipse,
    "box": _box,
    "circle": _circle,
    "circle3d": _circle3d,
    "cone": _cone,
    "conic": _conic,
    "cylinder": _cylinder,
    "ellipse": _ellipse,
    "ellipse3d": _ellipse3d,
    "ellipsoid": _ellipsoid,
    "line": _line,
    "plane": _plane,
    "rectangle": _rectangle,
    "sphere": _sphere,
    "torus": _torus,
    "track": _track,
}


def _moved_conic(coefficients, linear, shift):
    a, b, c, d, e, f = coefficients
    back = np.linalg.inv(np.r_[np.c_[linear, shift], [[0, 0, 1]]])
    form = back.T @ np.array([[2 * a, b, d], [b, 2 * c, e], [d, e, 2 * f]]) @ back
    values = form[[0, 0, 1, 0, 1, 2], [0, 1, 1, 2, 2, 2]] * [1, 2, 1, 2, 2, 1]
    return values / np.linalg.norm(values)


def moved(case, turn=None, shift=0.0, scale=1.0, delay=0.0):
    """The case after x → scale · turn · x + shift, and time → time + delay."""
    d = case.spatial
    turn, shift = np.eye(d) if turn is None else turn, np.broadcast_to(shift, d)
    fields = dict(case.fields)
    for name, value in fields.items():
        if name in POSITIONS:
            fields[name] = scale * (turn @ value) + shift
        elif name in DIRECTIONS:
            fields[name] = value @ turn.T
        elif name in LENGTHS:
            fields[name] = scale * value
        elif name == "velocity":
            fields[name] = scale * (turn @ value)
        elif name == "angle":
            fields[name] = (value + np.arctan2(turn[1, 0], turn[0, 0])) % pi
        elif name == "time":
            fields[name] = value + delay
        elif name == "coefficients":
            fields[name] = _moved_conic(value, scale * turn, shift)
    points = np.c_[scale * (case.points[:, :d] @ turn.T) + shift, case.points[:, d:] + delay]
    return Case(case.name, fields, points)


def random_turn(case, rng):
    """A rotation that leaves the case a shape of its kind."""
    return np.eye(2) if case.name == "aligned-ellipse" else rotation(rng, case.spatial)


def on_map(case):
    """The case at map coordinates, and at a Unix time."""
    return moved(case, shift=np.resize(MAP_ORIGIN, case.spatial), delay=UNIX_TIME)


def make(name, rng=0, count=60, *, partial=False, noise=0.0, **options):
    """A shape in a random pose, and points on all of it or part of it.

    `noise` is the standard deviation of each coordinate but time. Lines and tracks take
    `dimension`, the number of columns.
    """
    rng = np.random.default_rng(rng)
    case = Case(name, *MAKERS[name](rng, count, partial, **options))
    case = moved(case, random_turn(case, rng), rng.uniform(-3, 3, case.spatial))
    case.points[:, : case.spatial] += rng.normal(0, noise, (count, case.spatial))
    return case
