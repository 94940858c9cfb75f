"""How often ±2 standard errors cover the truth, for every shape and field. It should be 95%.

    python -m benchmarks.coverage [RUNS]

Each run draws a new shape, pose and noise with the makers of the tests. A field with several
numbers counts them all. A second table is for noise that is not independent, or not even.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter

import shapefit as sf

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import makers
import oracles

SHAPES = sorted(set(makers.MAKERS) - {"conic"})  # algebraic fits state no errors
SETTINGS = ("full", "partial", "map", "ransac")
COUNT, NOISE, CLUTTER = 200, 0.01, 60


def _with_clutter(points, rng):
    low, high = points.min(0) - 1, points.max(0) + 1
    return rng.permutation(np.r_[points, rng.uniform(low, high, (CLUTTER, len(low)))])


def _run(name, setting, rng):
    """A fit, and the true fields as that fit would state them."""
    case = makers.make(name, rng, COUNT, partial=setting == "partial", noise=NOISE)
    if setting == "map":
        case = makers.on_map(case)
    if setting == "ransac":
        points = _with_clutter(case.points, rng)
        fit = sf.ransac(name, points)
        used = points[fit.inliers]
    else:
        fit, used = sf.fit(name, case.points), case.points
    truth = oracles.anchored(name, case.fields, used[0] + (used - used[0]).mean(0))
    return fit, oracles.facing(name, truth, oracles.fields_of(fit.shape))


def coverage(name, setting, runs):
    """The share covered, by field. A run that gives no fit covers nothing."""
    rng = np.random.default_rng([SHAPES.index(name), SETTINGS.index(setting)])
    shares = defaultdict(float)
    for _ in range(runs):
        try:
            fit, truth = _run(name, setting, rng)
        except sf.FitError:
            continue
        for field, value in truth.items():
            if field != "time":  # a reference, not an estimate
                is_covered = abs(getattr(fit.shape, field) - value) <= 2 * fit.stderr[field]
                shares[field] += np.mean(is_covered) / runs
    return dict(shares)


def smooth(rng, size, length):
    """Noise of deviation one, smoothed over `length` points along each axis of `size`."""
    gain = (2 * np.sqrt(np.pi) * length) ** (np.size(size) / 2)
    return gain * gaussian_filter(rng.normal(size=size), length, mode="wrap")


def ring(noise, span=2 * np.pi):
    """Of radius 10, with the noise times 0.01 on it."""
    turn = np.linspace(0, span, len(noise), endpoint=False)
    return (10 + 0.01 * noise)[:, None] * np.c_[np.cos(turn), np.sin(turn)]


def _floor(heights):
    return np.c_[np.indices(heights.shape).reshape(2, -1).T, 0.05 * heights.ravel()]


def _faint(rng, size, length, share):
    return rng.normal(size=size) + share * smooth(rng, size, length)


def _scanned(rng, lines, length, share):
    """White noise, and an offset of this share of it for each line."""
    return rng.normal(size=(lines, length)) + share * rng.normal(size=(lines, 1))


def _lidar_rings(rng):
    """On the ground, in the order of firing: each of 16 beams in turn."""
    turn, reach = np.meshgrid(np.linspace(-1, 1, 200), np.linspace(10, 30, 16))
    heights = 0.01 * _scanned(rng, 16, 200, 1)
    return np.stack([reach * np.cos(turn), reach * np.sin(turn), heights]).T.reshape(-1, 3)


def _noisy_ends(rng, count):
    x = np.linspace(-1, 1, count)
    return np.c_[x, 0.003 * (0.2 + x * x) * rng.normal(size=count)]


_RADIUS, _TILT = ("circle", "radius", 10), ("plane", "normal", 0)
NOISES = {  # the shape, a field whose first number is judged, its true value, and the points
    "Independent": (*_RADIUS, lambda rng: ring(rng.normal(size=300))),
    "Smoothed over 3 of 300 points": (*_RADIUS, lambda rng: ring(smooth(rng, 300, 3))),
    "Over 10, on half a circle, shuffled": (
        *_RADIUS,
        lambda rng: rng.permutation(ring(smooth(rng, 600, 10)[:300], np.pi)),
    ),
    "Over 3 of 20,000 points": (*_RADIUS, lambda rng: ring(smooth(rng, 20_000, 3))),
    "Over 3 pixels of 100 × 100": (*_TILT, lambda rng: _floor(smooth(rng, (100, 100), 3))),
    "Six times as large at the ends": (
        "line",
        "direction",
        0,
        lambda rng: _noisy_ends(rng, 200)[:, ::-1],
    ),
    "None along the axis": (
        *("circle3d", "radius", 10),
        lambda rng: np.c_[ring(rng.normal(size=36)), np.zeros(36)],
    ),
    "Over 3 of 20,000 points, shuffled": (
        *_RADIUS,
        lambda rng: rng.permutation(ring(smooth(rng, 20_000, 3))),
    ),
    "Waves of 0.3 times the white noise, 3,000 points": (
        *_RADIUS,
        lambda rng: ring(_faint(rng, 3000, 30, 0.3)),
    ),
    "Of 0.15 times, 20,000 points, shuffled": (
        *_RADIUS,
        lambda rng: rng.permutation(ring(_faint(rng, 20_000, 100, 0.15))),
    ),
    "Of 0.3 times, 200 × 200 pixels": (
        *_TILT,
        lambda rng: _floor(_faint(rng, (200, 200), 5, 0.3)),
    ),
    "Of 0.3 times, 55 × 55 pixels, shuffled": (
        *_TILT,
        lambda rng: rng.permutation(_floor(_faint(rng, (55, 55), 2, 0.3))),
    ),
    "Smoothed over 1 of 20 points": (*_RADIUS, lambda rng: ring(smooth(rng, 20, 1))),
    "An offset for each of 30 scan lines": (*_TILT, lambda rng: _floor(_scanned(rng, 30, 60, 1))),
    "Half as large, for 50 lines, shuffled": (
        *_TILT,
        lambda rng: rng.permutation(_floor(_scanned(rng, 50, 50, 0.5))),
    ),
    "For each of 16 lidar beams": (*_TILT, _lidar_rings),
    "Waves of 0.05 times the white noise, 400 × 400 pixels": (
        *_TILT,
        lambda rng: _floor(_faint(rng, (400, 400), 12, 0.05)),
    ),
    "Of 0.2 times, 20,000 points, sorted by x": (
        *_RADIUS,
        lambda rng: np.unique(ring(3 * _faint(rng, 20_000, 200, 0.2)), axis=0),
    ),
}


def deviates(noise, runs):
    """For each run, the true error in stated errors."""
    name, field, truth, points_of = NOISES[noise]
    rng = np.random.default_rng(list(NOISES).index(noise))
    fits = [sf.fit(name, points_of(rng)) for _ in range(runs)]
    return np.array(
        [
            np.ravel(abs(getattr(f.shape, field) - truth))[0] / np.ravel(f.stderr[field])[0]
            for f in fits
        ]
    )


def main(runs=2000):
    print(
        f"{runs} runs a cell, of {COUNT} points with noise {NOISE}; ransac adds {CLUTTER} others."
    )
    print(f"\n| Shape | Field | {' | '.join(SETTINGS)} |\n|---|---|{'--:|' * len(SETTINGS)}")
    for name in SHAPES:
        columns = [coverage(name, setting, runs) for setting in SETTINGS]
        for field in columns[0]:
            cells = " | ".join(f"{column.get(field, 0):.1%}" for column in columns)
            print(f"| {name} | `{field}` | {cells} |", flush=True)
    print("\n| Noise | Shape | Field | Covered | Median error, in stated errors (0.67) |")
    print("|---|---|---|--:|--:|")
    for noise, (name, field, *_) in NOISES.items():
        found = deviates(noise, runs)
        cells = f"{np.mean(found < 2):.1%} | {np.median(found):.2f}"
        print(f"| {noise} | {name} | `{field}` | {cells} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
