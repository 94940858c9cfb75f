"""Minimum zones beside least squares and SciPy, enclosing circles beside OpenCV, and joint fits."""

import cv2
import numpy as np
from scipy.optimize import minimize

import shapefit as sf

from .scenes import scene, with_noise
from .timing import best_times, read, reading, report

_BUDGET = 0.25  # seconds for each row
_SHAPES = {"line": 10, "plane": 10, "circle": 4, "sphere": 4, "cylinder": 4, "cone": 4, "torus": 4}


def _ring(rng, count):
    """A bore of radius 10, with three lobes and noise."""
    angles = rng.uniform(0, 2 * np.pi, count)
    radii = 10 + 0.01 * np.cos(3 * angles) + rng.normal(0, 0.003, count)
    return np.c_[np.cos(angles), np.sin(angles)] * radii[:, None]


def _zone(name, points):
    def call():
        fit = sf.fit(name, points, method="minimum-zone")
        return fit.zone, read(fit)

    return call


def _roundness_by_slsqp(points):
    """With the constraints' own derivatives, from Kåsa's circle."""
    ones, signs = np.ones(len(points)), np.array([1.0, -1.0])[:, None]
    solved = np.linalg.lstsq(np.c_[2 * points, ones], (points**2).sum(axis=1))[0]
    radii = np.hypot(*(points - solved[:2]).T)

    def slack(x):  # the centre, the middle radius and the half width
        return (x[3] - signs * (np.hypot(*(points - x[:2]).T) - x[2])).ravel()

    def slopes(x):
        ways = (points - x[:2]) / np.hypot(*(points - x[:2]).T)[:, None]
        return np.r_[np.c_[ways, ones, ones], np.c_[-ways, -ones, ones]]

    return (
        2
        * minimize(
            lambda x: x[3],
            [*solved[:2], radii.mean(), np.ptp(radii)],
            jac=lambda x: np.array([0, 0, 0, 1.0]),
            constraints={"type": "ineq", "fun": slack, "jac": slopes},
            method="SLSQP",
            options={"ftol": 1e-12},
        ).fun
    )


def _beside_least_squares(rng):
    for name, most in _SHAPES.items():
        for count in (10**4, 10**6):
            points = with_noise(name, rng, scene(name, rng, count)[1], 0.001)
            ours, plain = best_times([_zone(name, points), reading(sf.fit, name, points)], _BUDGET)
            size = f"{count:,} points"
            report(f"minimum zone, {name}", size, ours, "our least squares", plain, 1 / most)


def _line_in_space(rng):
    for count in (10**4, 10**6):
        points = np.c_[rng.uniform(0, 100, count), rng.normal(0, 0.001, (count, 2))]
        ours, plain = best_times([_zone("line", points), reading(sf.fit, "line", points)], _BUDGET)
        size, target = f"{count:,} points", 1 / _SHAPES["line"]
        report("minimum zone, line in space", size, ours, "our least squares", plain, target)


def _beside_scipy(rng):
    points = _ring(rng, 100)
    calls = _zone("circle", points), lambda: _roundness_by_slsqp(points)
    assert abs(calls[0]()[0] - calls[1]()) < 1e-9
    ours, theirs = best_times(calls, _BUDGET)
    report("minimum zone, circle", "100 points", ours, "SciPy's SLSQP", theirs, 50)


def _beside_opencv(rng):
    for count, target in ((100, 0.5), (10**4, 3), (10**6, 3)):
        for kind, points in (
            ("a ring", _ring(rng, count)),
            ("a blob", rng.normal(size=(count, 2))),
        ):
            single = points.astype(np.float32)  # all that OpenCV takes
            calls = (
                reading(sf.fit, "circle", points, method="circumscribed"),
                lambda single=single: cv2.minEnclosingCircle(single),
            )
            assert abs(calls[0]().radius / calls[1]()[1] - 1) < 1e-3
            ours, theirs = best_times(calls, _BUDGET)
            size = f"{kind} of {count:,} points"
            report("circumscribed circle", size, ours, "`cv2.minEnclosingCircle`", theirs, target)


def _joint_fits(rng):
    for count in (100, 10_000):
        groups = _ring(rng, 50 * count).reshape(count, 50, 2) * rng.uniform(1, 3, (count, 1, 1))
        joint = reading(sf.fit_many, "circle", groups, shared=["center"])
        ours, apart = best_times([joint, reading(sf.fit_many, "circle", groups)], _BUDGET)
        size = f"{count:,} groups of 50"
        report("`fit_many`, a shared centre", size, ours, "our separate fits", apart, None)


def zones():
    for section in (
        _beside_least_squares,
        _line_in_space,
        _beside_scipy,
        _beside_opencv,
        _joint_fits,
    ):
        section(np.random.default_rng(0))
