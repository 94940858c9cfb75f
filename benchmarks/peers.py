"""Whole public calls beside their peers. Each peer gets its data in the form that suits it."""

import math
import os
from functools import partial

import circle_fit
import cv2
import cylfit
import numpy as np
import odrpack
import open3d
from skimage import measure

import shapefit as sf

from .scenes import clutter, scene, with_noise
from .timing import best_times, race, reading, report

NOISE = 0.01


def _noisy(name, n, seed=0, share=1.0):
    """Noisy points among clutter, and a check that a shape passes through the exact ones."""
    rng = np.random.default_rng(seed)
    truth, exact = scene(name, rng, round(n * share))
    points = np.r_[with_noise(name, rng, exact, NOISE), clutter(rng, exact, n - len(exact))]
    return truth, rng.permutation(points), lambda shape: abs(shape.distance(exact)).mean() < NOISE


def _race_fit(call, name, n, peers, target, method=None):
    """`peers(points, truth)` gives each peer's call, and how to read its answer as a shape."""
    truth, points, is_right = _noisy(name, n)
    rivals = {
        label: (peer, lambda answer, read=read: is_right(read(answer)))
        for label, (peer, read) in peers(points, truth).items()
    }
    kind, field = type(truth), next(iter(truth.field_kinds))
    assert is_right(sf.fit(kind, points, method=method).shape)
    race(
        call,
        f"{n:,} points",
        lambda: getattr(sf.fit(kind, points, method=method).shape, field),
        rivals,
        lambda value: np.isfinite(value).all(),
        target,
    )


def lines():
    rng = np.random.default_rng(0)
    for n, target in ((100, 0.8), (10**4, 3), (10**6, 3)):
        points = np.outer(rng.uniform(-1, 1, n), (0.6, 0, 0.8)) + rng.normal(0, NOISE, (n, 3))
        axis = np.linalg.svd(points - points.mean(0), full_matrices=False)[2][0]
        narrow = points.astype(np.float32)

        def peer(narrow=narrow):
            return cv2.fitLine(narrow, cv2.DIST_L2, 0, 0.01, 0.01)

        race(
            "3D line",
            f"{n:,} points",
            lambda points=points: sf.fit(sf.Line, points).shape.direction,
            {"`cv2.fitLine`": (peer, lambda line, axis=axis: abs(line[:3, 0] @ axis) > 0.9999)},
            lambda direction, axis=axis: abs(direction @ axis) > 1 - 1e-12,
            target,
        )


def ellipses():
    def direct(points, truth):
        narrow = points.astype(np.float32)
        return {
            "`cv2.fitEllipseDirect`": (
                partial(cv2.fitEllipseDirect, narrow),
                sf.Ellipse.from_opencv,
            ),
            "`cv2.fitEllipseAMS`": (partial(cv2.fitEllipseAMS, narrow), sf.Ellipse.from_opencv),
            "scikit-image": (
                partial(measure.EllipseModel.from_estimate, points),
                lambda model: sf.Ellipse(model.center, model.axis_lengths, model.theta),
            ),
        }

    def equation(xy, beta):
        x, y, cosine, sine = xy[0] - beta[0], xy[1] - beta[1], math.cos(beta[4]), math.sin(beta[4])
        return (
            ((x * cosine + y * sine) / beta[2]) ** 2 + ((y * cosine - x * sine) / beta[3]) ** 2 - 1
        )

    def geometric(points, truth):
        start = np.r_[truth.center, truth.semi_axes, truth.angle]
        peer = partial(
            odrpack.odr_fit,
            equation,
            points.T.copy(),
            np.zeros(len(points)),
            start,
            task="implicit-ODR",
        )
        return {"odrpack": (peer, lambda out: sf.Ellipse(out.beta[:2], out.beta[2:4], out.beta[4]))}

    for n, target in ((100, 2), (10**4, 20), (10**6, 50)):
        _race_fit("Direct ellipse", "ellipse", n, direct, target, method="direct")
    for n in (100, 10**4):
        _race_fit("Geometric ellipse", "ellipse", n, geometric, 200)


def circles():
    def peers(points, truth):
        return {
            "`circle_fit.standardLSQ`": (
                partial(circle_fit.standardLSQ, points),
                lambda c: sf.Circle(c[:2], c[2]),
            )
        }

    for n, target in ((100, 10), (10**4, 15), (10**6, 20)):
        _race_fit("Geometric circle", "circle", n, peers, target)


def solids():
    def cylinder(points, truth):
        peer = partial(cylfit.fit_cylinder, points, ransac_trials=0)
        return {"cylfit": (peer, lambda c: sf.Cylinder(c.axis_point, c.axis_direction, c.radius))}

    def cone(points, truth):
        peer = partial(cylfit.fit_cone, points, random_state=0)
        return {
            "cylfit": (
                peer,
                lambda c: sf.Cone(c.apex, c.axis_direction, math.radians(c.half_angle_deg)),
            )
        }

    for n in (100, 10**4):
        _race_fit("Cylinder", "cylinder", n, cylinder, 30)
        _race_fit("Cone", "cone", n, cone, 30)


def _cloud(points):
    return open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points))


def _robust_plane(points):
    peer = partial(_cloud(points).segment_plane, 3 * NOISE, 3, 100_000, 0.999)
    return "Open3D", peer, lambda answer: sf.Plane.from_coefficients(answer[0])


def _robust_circle(points):
    options = {"max_trials": 100_000, "stop_probability": 0.999, "rng": 0}
    peer = partial(measure.ransac, points, measure.CircleModel, 3, 3 * NOISE, **options)
    return "scikit-image", peer, lambda answer: sf.Circle(answer[0].center, answer[0].radius)


def robust():
    for name, rival, targets in (
        ("plane", _robust_plane, (5, 30)),
        ("circle", _robust_circle, (15, 20)),
    ):
        for n, share in ((n, share) for n in (10**3, 10**5, 10**6) for share in (0.5, 0.2)):
            _, points, is_right = _noisy(name, n, share=share)
            label, peer, read = rival(points)
            given = reading(sf.ransac, name, points, threshold=3 * NOISE)
            blind, size = reading(sf.ransac, name, points), f"{n:,} points, {share:.0%} inliers"
            assert is_right(given())
            assert is_right(blind())
            ours, found, theirs = best_times([given, blind, peer])
            label += "" if is_right(read(peer())) else " (wrong)"
            report(f"Robust {name}", size, ours, label, theirs, targets[n > 10**3])
            report("… with no threshold", size, found, "shapefit with one", ours, 0.2)
    _, points, is_right = _noisy("cylinder", 10**5, share=0.5)
    race(
        "Robust cylinder",
        "100,000 points, 50% inliers",
        reading(sf.ransac, sf.Cylinder, points),
        {"Open3D, normals alone": (lambda: _cloud(points).estimate_normals(), lambda _: True)},
        is_right,
        2,
    )


def batches():
    rng = np.random.default_rng(0)
    for name, options, label, peer in (
        (
            "ellipse",
            {"method": "direct"},
            "`cv2.fitEllipseDirect`",
            lambda groups: [cv2.fitEllipseDirect(g) for g in groups],
        ),
        (
            "line",
            {},
            "`cv2.fitLine`",
            lambda groups: [cv2.fitLine(g, cv2.DIST_L2, 0, 0.01, 0.01) for g in groups],
        ),
    ):
        exact = [scene(name, rng, rng.integers(40, 61))[1] for _ in range(10_000)]
        groups = [
            (100 * with_noise(name, rng, points, NOISE)).astype(np.float32) for points in exact
        ]
        race(
            f"Many {name}s",
            "10,000 groups of about 50",
            reading(sf.fit_many, name, groups, **options),
            {f"a loop of {label}": (partial(peer, groups), lambda _: True)},
            lambda table: abs(table["rms"].mean() - 100 * NOISE) < 0.1,
            4,
        )


def threads():
    points = _noisy("cylinder", 10**7)[1]

    def fit_with(count):
        os.environ["SHAPEFIT_NUM_THREADS"] = str(count)
        try:
            return sf.fit(sf.Cylinder, points).shape
        finally:
            del os.environ["SHAPEFIT_NUM_THREADS"]

    assert fit_with(1) == fit_with(2)
    two, one = best_times([partial(fit_with, 2), partial(fit_with, 1)], 3)
    report("Cylinder, two threads", "10,000,000 points", two, "shapefit, one thread", one, 1.6)
    tenth, whole = best_times(
        [reading(sf.fit, sf.Cylinder, p) for p in (points, np.tile(points, (10, 1)))]
    )
    report("Cylinder", "100,000,000 points", whole, "ten times that of a tenth", 10 * tenth, None)


def options():
    for name in ("plane", "circle", "cylinder"):
        for n in (100, 10**4):
            points, per_point = _noisy(name, n)[1], np.random.default_rng(0).uniform(1, 2, n)
            fixed = {"point": tuple(points[0])} if name == "plane" else {"radius": 1.0}
            choices = {"weights": per_point, "sigma": per_point * NOISE, "fixed": fixed}
            calls = [
                reading(sf.fit, name, points, **{key: value}) for key, value in choices.items()
            ]
            plain, *times = best_times([reading(sf.fit, name, points), *calls])
            for key, seconds in zip(choices, times, strict=True):
                report(
                    f"{name.title()} with `{key}`",
                    f"{n:,} points",
                    seconds,
                    "shapefit without",
                    plain,
                    0.5,
                )
    for n in (100, 10**4):
        fit = partial(reading, sf.fit, sf.Line, _noisy("line", n)[1])
        each = np.random.default_rng(0).uniform(NOISE, 2 * NOISE, (n, 2))
        forms = {"by axis": (NOISE, 2 * NOISE), "by point and axis": each}
        plain, *times = best_times([fit(), *(fit(sigma=sigma) for sigma in forms.values())])
        for form, seconds in zip(forms, times, strict=True):
            call = f"Line with `sigma` {form}"
            report(call, f"{n:,} points", seconds, "shapefit without", plain, 0.5)
