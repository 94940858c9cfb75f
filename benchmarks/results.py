"""What comes after a fit, beside the work that it follows; and robust boxes."""

import tempfile
import timeit
from pathlib import Path

import numpy as np

import shapefit as sf

from . import rooms
from .scenes import clutter, scene, with_noise
from .timing import best_times, report


def _best_of_three(call):
    return min(timeit.repeat(call, number=1, repeat=3))


def _extents_and_export():
    for count in (100_000, 1_000_000):
        points = rooms.room(0, count).points
        fits = sf.detect(rooms.SOLIDS, points)
        detection = _best_of_three(lambda p=points: sf.detect(rooms.SOLIDS, p))
        with tempfile.TemporaryDirectory() as folder:
            for suffix in ("ply", "obj", "dxf"):

                def work(fits=fits, points=points, path=Path(folder, f"room.{suffix}")):
                    sf.export(path, fits, points)
                    extents = [sf.extent(fit, points) for fit in fits]
                    return [extent.length or extent.area for extent in extents]

                assert all(size > 0 for size in work())
                ours = _best_of_three(work)
                call, size = f"Extents, and export as {suffix.upper()}", f"a room, {count:,} points"
                report(call, size, ours, "its `detect`", detection, 2)


def _derive():
    rng = np.random.default_rng(0)
    for call, function, names in (
        ("a slope", lambda line: line.slope, ["line"]),
        ("a corner", sf.intersect, ["line"] * 2),
        ("the distance of two axes", sf.distance, ["cylinder"] * 2),
        ("an ellipsoid's volume", lambda shape: shape.volume, ["ellipsoid"]),
    ):
        fits = [sf.fit(n, with_noise(n, rng, scene(n, rng, 1000)[1], 0.01)) for n in names]
        assert np.all(sf.derive(function, *fits).stderr > 0)
        (ours,) = best_times([lambda f=function, fits=fits: sf.derive(f, *fits).stderr], 0.2)
        report(f"`derive` {call}", "1,000 points a fit", ours, "a millisecond", 1e-3, 1)


def _boxes():
    from pyransac3d import Cuboid

    for count in (1000, 10_000):
        rng = np.random.default_rng(count)
        truth, exact = scene("box", rng, 2 * count)
        own = (exact - truth.center) @ truth.axes.T / truth.size
        exact = exact[own.max(axis=1) > 0.499][: count * 7 // 10]  # three faces
        points = np.r_[
            with_noise("box", rng, exact, 0.005), clutter(rng, exact, count - len(exact))
        ]

        def ours(points=points):
            return sf.ransac(sf.Box, points, threshold=0.015).shape.size

        assert abs(ours() - truth.size).max() < 0.05
        theirs = timeit.timeit(lambda p=points: Cuboid().fit(p, thresh=0.015), number=1)
        size = f"{count:,} points, 70% on three faces"
        report("RANSAC box", size, best_times([ours], 0.3)[0], "pyransac3d", theirs, 20)


def results():
    _extents_and_export()
    _derive()
    _boxes()
