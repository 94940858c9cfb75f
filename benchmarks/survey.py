"""Every shape through every verb, on inputs of many forms: `python -m benchmarks.survey`."""

import subprocess
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

import shapefit as sf
from shapefit.catalog import shape_names

from .scenes import clutter, scene, with_noise
from .timing import best_times, duration

SIZES = (10, 10**3, 10**6)


def _row(label, calls):
    def seconds(call):
        try:
            return duration(best_times([call], 0.05)[0])
        except sf.FitError:
            return "refused"

    print(f"| {label} | {' | '.join(map(seconds, calls))} |", flush=True)


def _points(name, n, **form):
    rng = np.random.default_rng(1)
    return with_noise(name, rng, scene(name, rng, n, **form)[1], 0.003)


def _verbs(model, name):
    clouds = [_points(name, n) for n in SIZES]
    shape, rng = sf.fit(model, clouds[1]).shape, np.random.default_rng(0)
    mixed = [np.r_[p[: len(p) * 7 // 10], clutter(rng, p, len(p) * 3 // 10)] for p in clouds[1:]]
    return [
        *(partial(sf.fit, model, points) for points in clouds),
        lambda: sf.fit(model, clouds[0]).stderr,
        *(partial(sf.ransac, model, points) for points in mixed),
        partial(sf.fit_many, model, clouds[2][:50_000].reshape(1000, 50, -1)),
        partial(shape.distance, clouds[0]),
        partial(shape.distance, clouds[2]),
        partial(shape.project, clouds[2]),
    ]


def shapes():
    print("| Shape | `fit`, 10 | 10³ | 10⁶ | with `stderr`, 10 | `ransac`, 10³ | 10⁶ ", end="")
    print(
        "| `fit_many`, 1,000 × 50 | `distance`, 10 | 10⁶ | `project`, 10⁶ |\n" + "|---" * 11 + "|"
    )
    for name in shape_names():
        _row(name, _verbs(name, name))
    _row(
        "implicit circle", _verbs(sf.ImplicitModel(lambda x, y: (x * x + y * y, x, y, 1)), "circle")
    )


def forms():
    converters = {
        "float64": lambda p: p,
        "float32": lambda p: p.astype(np.float32),
        "int32": lambda p: (p * 1e4).astype(np.int32),
        "Fortran order": np.asfortranarray,
        "pandas": pd.DataFrame,
        "Polars": lambda p: pl.DataFrame(p, orient="row"),
        "map coordinates": lambda p: p + 5e6,
    }
    names = ("plane", "ellipse")
    print(
        f"\n| Input | {' | '.join(f'{name}, {n:,}' for name in names for n in SIZES)} |\n"
        + "|---" * 7
        + "|"
    )
    clouds = [(name, _points(name, n)) for name in names for n in SIZES]
    for label, convert in converters.items():
        _row(label, [partial(sf.fit, name, convert(points)) for name, points in clouds])
    _row("weights", [partial(sf.fit, name, p, weights=np.ones(len(p))) for name, p in clouds])
    _row(
        "squashed 100 times",
        [partial(sf.fit, name, p / np.r_[100, np.ones(p.shape[1] - 1)]) for name, p in clouds],
    )
    _row(
        "a 120° arc", [partial(sf.fit, name, _points(name, len(p), arc=2.1)) for name, p in clouds]
    )
    _row("one read (`sum`)", [points.sum for _, points in clouds])


def command():
    print("\n| `shapefit fit`, a CSV | 10 | 10³ | 10⁶ |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "points.csv"))
        for name in shape_names():
            cells = []
            for n in SIZES:
                points = _points(name, n)
                names = "xyt" if name == "track" else "xyz"[: points.shape[1]]
                pl.DataFrame(points, list(names), orient="row").write_csv(path)
                words = [sys.executable, "-m", "shapefit", "fit", name, path]
                run = partial(subprocess.run, words, check=True, capture_output=True)
                cells.append(duration(min(timeit.repeat(run, number=1, repeat=3))))
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    shapes()
    forms()
    command()
