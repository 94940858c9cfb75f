"""How often fits are right: `python -m benchmarks.reliability [optimum|robust|flaws] [NAME...]`."""

import math
import sys
import time
from collections import Counter

import numpy as np

import shapefit as sf
from shapefit.catalog import shape_names

from .robust_families import FAMILIES, verdict
from .scenes import clutter, scene, with_noise

NOISE = 0.01
SOLIDS = ("circle3d", "cylinder", "cone", "torus")


def reaches_optimum(name, seed):
    """Whether the fit's sum of squares is no larger than that of the shape that made the points."""
    rng = np.random.default_rng(seed)
    form = {
        "arc": math.radians(rng.uniform(90, 360)),
        "length": math.exp(rng.uniform(math.log(0.2), math.log(20)))
        if name == "cylinder"
        else rng.uniform(0.5, 4),
        "half_angle": math.radians(rng.uniform(5, 75)),
        "tube": rng.uniform(0.1, 0.7),
        "tube_arc": math.radians(rng.uniform(180, 360)),
    }
    truth, exact = scene(name, rng, rng.integers(30, 301), **form)
    points = with_noise(name, rng, exact, NOISE * 10 ** rng.uniform(-1.5, 0))
    try:
        fit = sf.fit(name, points)
    except sf.FitError:
        return False
    return np.sum(fit.shape.distance(points) ** 2) <= np.sum(truth.distance(points) ** 2)


def is_recovered(name, seed, share, threshold, outliers="uniform", **form):
    """Whether, among 1,000 points, the fit passes within one noise of the true points, in rms."""
    rng = np.random.default_rng(seed)
    count = round(1000 * share)
    exact = scene(name, rng, count, **form)[1]
    others = clutter(rng, exact, 1000 - count)
    if outliers == "clusters":  # five, each of a tenth of the shape's radius
        others = others[rng.integers(5, size=len(others))] + rng.normal(0, 0.1, others.shape)
    elif outliers == "rival":  # of the same kind, with 60% as many points
        rival = scene(name, rng, count * 3 // 5, **form)[1]
        others[: len(rival)] = with_noise(name, rng, rival - rival.mean(0) + others[0], NOISE)
    scale = 10 ** rng.uniform(-4, 4)
    points = rng.permutation(np.r_[with_noise(name, rng, exact, NOISE), others]) * scale
    try:
        fit = sf.ransac(name, points, threshold=3 * NOISE * scale if threshold else None)
    except sf.FitError:
        return False
    return np.sqrt(np.mean(fit.shape.distance(exact * scale) ** 2)) < NOISE * scale


def rate(check, runs, name, *arguments, **options):
    return f"{np.mean([check(name, seed, *arguments, **options) for seed in range(runs)]):.1%}"


def optimum_table(names, runs=2000):
    print("| Shape | Reaches the optimum |\n|---|---|")
    for name in names or SOLIDS:
        print(f"| {name} | {rate(reaches_optimum, runs, name)} |", flush=True)


def robust_table(names, runs=100):
    cases = [(1, "uniform"), (0.5, "uniform"), (0.15, "uniform"), (0.5, "clusters"), (0.5, "rival")]
    print("| Shape | Clean | 50% inliers | 15% inliers | 50%, clusters | 50%, a rival |")
    print("|---|---|---|---|---|---|")
    for name in names or [*shape_names(), "half pipe"]:
        shape, form = ("cylinder", {"arc": math.pi}) if name == "half pipe" else (name, {})
        cells = (
            " / ".join(
                rate(is_recovered, runs, shape, share, given, kind, **form)
                for given in (True, False)
            )
            for share, kind in cases
        )
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def flaws_table(names, runs=100):
    print("| Family | Right | Refused | Noted | Wrong, with no note | A run |\n" + "|---" * 6 + "|")
    for name in names or FAMILIES:
        verdict(name, runs)  # which compiles
        start = time.process_time()
        counts = Counter(verdict(name, seed) for seed in range(runs))
        cells = " | ".join(str(counts[key]) for key in ("right", "refused", "noted", "silent"))
        took = 1000 * (time.process_time() - start) / runs
        print(f"| {name.replace('_', ' ')} | {cells} | {took:.1f} ms |", flush=True)


if __name__ == "__main__":
    tables = {"optimum": optimum_table, "robust": robust_table, "flaws": flaws_table}
    for label, table in tables.items():
        if sys.argv[1:2] in ([], [label]):
            table(sys.argv[2:])
