"""How often ±2 standard errors cover the truth, for every shape and field. It should be 95%.

    python -m benchmarks.coverage [RUNS]

Each run draws a new shape, pose and noise with the makers of the tests. A field with several
numbers counts them all.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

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


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
