"""Zones of shapes with an axis, by SciPy's SLSQP from several starts and distances of its own."""

import numpy as np
from scipy.optimize import minimize


def _meridian(points, x):
    """About the axis through (x₀, x₁, 0) with the direction (x₂, x₃, 1)."""
    axis = np.array([x[2], x[3], 1.0]) / np.sqrt(1 + x[2] ** 2 + x[3] ** 2)
    offsets = points - (x[0], x[1], 0.0)
    return np.linalg.norm(np.cross(offsets, axis), axis=1), offsets @ axis


def _cone(points, x):
    reach, height = _meridian(points, x)
    return (reach - x[4]) * np.cos(x[5]) - height * np.sin(x[5])


def _torus(points, x):
    reach, height = _meridian(points, x)
    return np.hypot(reach - x[4], height - x[5]) - x[6]


DISTANCES = {
    "line": lambda points, x: _meridian(points, x)[0],
    "cylinder": lambda points, x: _meridian(points, x)[0] - x[4],
    "cone": _cone,
    "torus": _torus,
}
NOMINAL = {"line": [], "cylinder": [1.0], "cone": [1.0, 0.3], "torus": [1.0, 0.0, 0.4]}


def upright_points(name, rng, count, form, arc=2 * np.pi):
    """On the nominal shape about the z axis, but for this much radial form error."""
    angles, heights = rng.uniform(0, arc, count), rng.uniform(-1, 1, count)
    reach = {"line": 0.0, "cylinder": 1.0, "cone": 1 + heights * np.tan(0.3)}.get(name)
    if name == "torus":
        reach, heights = 1 + 0.4 * np.cos(np.pi * heights), 0.4 * np.sin(np.pi * heights)
    reach = reach + rng.uniform(-form, form, count)
    return np.column_stack([reach * np.cos(angles), reach * np.sin(angles), heights])


def best_by_slsqp(name, method, points, rng, starts=4, spread=0.02):
    """The least zone, or the radius of the best inscribed or circumscribed cylinder."""
    is_zone = method == "minimum-zone"
    sides = np.array([[1.0], [-1.0]] if is_zone else [[-1.0 if method == "inscribed" else 1.0]])
    name = name if is_zone else "line"

    def excess(x):
        return (sides * DISTANCES[name](points, x)).ravel()

    levels = []
    for _ in range(starts):
        x = np.array([0, 0, 0, 0, *NOMINAL[name]]) + rng.normal(0, spread, 4 + len(NOMINAL[name]))
        found = minimize(
            lambda y: y[-1],
            [*x, excess(x).max()],
            jac=lambda y: np.eye(len(y))[-1],
            constraints={"type": "ineq", "fun": lambda y: y[-1] - excess(y[:-1])},
            method="SLSQP",
            options={"ftol": 1e-14, "maxiter": 200},
        )
        if method != "inscribed" or abs(found.x[:4]).max() < 0.5:  # or it has slipped out
            levels.append(excess(found.x[:-1]).max())
    return 2 * min(levels) if is_zone else abs(min(levels, default=0))
