"""The speed of `detect` in 3D: beside CGAL, and as the points and the shapes grow."""

import timeit
from functools import partial

import numpy as np

from . import rooms, surfaces
from .timing import duration, report


def _best(call, repeat=2):
    return min(timeit.repeat(call, number=1, repeat=repeat))


def _balls(side):
    """A lattice of spheres, with 200 points on each."""
    rng = np.random.default_rng(0)
    ways = rng.normal(size=(side**3, 200, 3))
    balls = ways / np.linalg.norm(ways, axis=2, keepdims=True)
    points = (balls + 4 * np.array(list(np.ndindex(side, side, side)))[:, None]).reshape(-1, 3)
    labels = np.repeat(np.arange(side**3), 200)
    return rooms.Scene(
        points + rng.normal(0, 0.01, points.shape), labels, ["sphere"] * side**3, 0.01
    )


def _alone(label, scene, most=None):
    """A row with no peer. `most` is the target, in seconds."""
    found = []
    seconds = _best(lambda: found.append([fit.shape for fit in rooms.detected(scene)]))
    assert sorted(shape.name for shape in found[0]) == sorted(scene.kinds)
    goal = "" if most is None else duration(most) + " **missed**" * (seconds > most)
    count = np.count_nonzero(np.isfinite(scene.points[:, 0]))
    print(f"| Detect {label} | {count:,} points | {duration(seconds)} | | | | {goal} |", flush=True)


def detection():
    for count in (10**5, 10**6):
        room = rooms.room(1000, count)
        run, read = rooms.cgal_job(room)
        found, false = rooms.recovery(room, rooms.with_shapefit(room))
        assert (found.all(), false) == (True, 0)
        answers = []
        theirs = _best(
            lambda run=run, answers=answers: answers.append(run()), 3 if count < 10**6 else 1
        )
        found, false = rooms.recovery(room, read(answers[-1]))
        peer = f"CGAL and Open3D (found {found.sum()} of {len(found)}, and {false} false)"
        ours = _best(partial(rooms.with_shapefit, room), 3)
        report("Detect a room", f"{count:,} points", ours, peer, theirs, 3)
    _alone("a flange's 14 faces", surfaces.flange(0), 2)
    _alone("in a depth frame", surfaces.depth_frame(0), 0.5)
    for side in (5, 10):
        _alone(f"{side**3:,} spheres", _balls(side))
