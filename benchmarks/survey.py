"""Every shape through every verb, on inputs of many forms. It shows where the worst gap is.

`python -m benchmarks.survey [shapes] [verbs] [forms] [files] [command]`
"""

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

from .formats import FILES
from .scenes import clutter, scene, with_noise
from .timing import best_times, duration, reading

SIZES = (10, 10**3, 10**6)
_COMMANDS = (  # the shape of the points, and what to run on them
    ("cylinder", "fit cylinder --ransac"),
    ("cylinder", "fit cylinder --method minimum-zone"),
    ("cylinder", "fit cylinder --export out.ply"),
    ("cylinder", "detect"),
    ("circle", "detect"),
    ("wave", "segment"),
    ("groups", "fit circle --by part"),
    ("groups", "fit circle --by part --shared center"),
    ("groups", "fit circle --by part --tolerance form=1"),
)
_LARGEST_WORKBOOK = 10**5  # rows; writing more takes minutes


def _row(label, calls, built=True):
    """Unless they are `built`, each of `calls` makes the call to time."""

    def seconds(call):
        try:
            return duration(best_times([call if built else call()], 0.05)[0])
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
        *(reading(sf.fit, model, points) for points in clouds),
        lambda: sf.fit(model, clouds[0]).stderr,
        *(reading(sf.ransac, model, points) for points in mixed),
        reading(sf.fit_many, model, clouds[2][:50_000].reshape(1000, 50, -1)),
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


def _decay(n):
    rng = np.random.default_rng(1)
    x = rng.uniform(0, 3, n)
    return np.c_[x, 2.5 * np.exp(-1.3 * x)] + rng.normal(0, 0.003, (n, 2))


def _wave(n):
    """Half circles end to end, in order, of 100 points each."""
    piece, turn = np.divmod(np.pi * np.arange(n) / 100, np.pi)
    exact = np.c_[2 * piece - np.cos(turn), (-1) ** piece * np.sin(turn)]
    return exact + np.random.default_rng(1).normal(0, 0.003, (n, 2))


def _extent(name, n):
    points = _points(name, n)
    fit = sf.fit(name, points)
    return lambda: sf.extent(fit, points).mesh()


def _export(path, n):
    points = _points("cylinder", n)
    return partial(sf.export, path, sf.fit("cylinder", points), points)


def _batch(n, **options):
    return reading(
        sf.fit_many, "circle", _points("circle", n).reshape(-1, min(n, 50), 2), **options
    )


def _with_errors(name, n):
    points = _points(name, n)
    return lambda: sf.fit(name, points).stderr


def verbs():
    print("\n| Call | 10 | 10³ | 10⁶ |\n|---|---|---|---|")
    decay = sf.Model.explicit(lambda x, *, a=2.0, b=1.0: a * np.exp(-b * x))
    correlated = np.array([[1, 0.5], [0.5, 2]]) * 1e-5
    zones = [
        (name, "minimum-zone")
        for name in ("line", "plane", "circle", "sphere", "cylinder", "cone", "torus")
    ]
    zones += [
        (name, method)
        for name in ("circle", "sphere", "cylinder")
        for method in ("inscribed", "circumscribed")
    ]
    with tempfile.TemporaryDirectory() as folder:
        calls = {
            "`stderr`, plane": partial(_with_errors, "plane"),
            "`stderr`, cylinder": partial(_with_errors, "cylinder"),
            **{
                f"{method}, {name}": lambda n, name=name, method=method: reading(
                    sf.fit, name, _points(name, n), method=method
                )
                for name, method in zones
            },
            "`Model`, a decay": lambda n: reading(sf.fit, decay, _decay(n)),
            "`Model`, x exact": lambda n: reading(sf.fit, decay, _decay(n), sigma=(0, 0.003)),
            "`Model`, `ransac`": lambda n: reading(sf.ransac, decay, _decay(n)),
            "geometric conic": lambda n: reading(
                sf.fit, "conic", _points("conic", n), method="geometric"
            ),
            "line with `covariance`": lambda n: reading(
                sf.fit, "line", _points("line", n), covariance=correlated
            ),
            "batch of circles": _batch,
            "… with a shared centre": partial(_batch, shared="center"),
            "… robust, with a threshold": partial(_batch, robust=True, threshold=0.01),
            "`principal_axes`": lambda n: partial(sf.principal_axes, _points("plane", n)),
            "`segment`": lambda n: partial(sf.segment, ["line", "circle"], _wave(n)),
            "`detect`, 2D": lambda n: partial(sf.detect, ["line", "circle"], _wave(n)),
            "`detect`, a cylinder": lambda n: partial(
                sf.detect, ["plane", "cylinder"], _points("cylinder", n)
            ),
            **{
                f"`extent`, {name}": partial(_extent, name)
                for name in ("circle", "plane", "cylinder", "torus")
            },
            **{
                f"`export`, {kind}": partial(_export, Path(folder, f"out.{kind}"))
                for kind in ("ply", "obj", "dxf")
            },
        }
        for label, call_on in calls.items():
            _row(label, (partial(call_on, n) for n in SIZES), built=False)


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
        _row(label, [reading(sf.fit, name, convert(points)) for name, points in clouds])
    _row("weights", [reading(sf.fit, name, p, weights=np.ones(len(p))) for name, p in clouds])
    _row(
        "squashed 100 times",
        [reading(sf.fit, name, p / np.r_[100, np.ones(p.shape[1] - 1)]) for name, p in clouds],
    )
    _row(
        "a 120° arc", [reading(sf.fit, name, _points(name, len(p), arc=2.1)) for name, p in clouds]
    )
    _row("one read (`sum`)", [points.sum for _, points in clouds])


def _run_command(folder, *arguments):
    """Its time as a whole process, with a warm cache."""
    words = [sys.executable, "-m", "shapefit", *arguments]
    run = partial(subprocess.run, words, capture_output=True, cwd=folder)
    is_refused = run().returncode != 0
    return "refused" if is_refused else duration(timeit.timeit(run, number=1))


def files():
    print("\n| `read_points`; the command | 10 | 10³ | 10⁶ |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for suffix, (write, _) in FILES.items():
            path, cells = Path(folder, f"points.{suffix}"), []
            for n in SIZES:
                write(path, min(n, _LARGEST_WORKBOOK) if suffix == "xlsx" else n)
                sf.read_points(path)
                seconds = timeit.timeit(partial(sf.read_points, path), number=1)
                cells.append(f"{duration(seconds)}; {_run_command(folder, 'fit', 'plane', path)}")
            print(f"| {suffix} | {' | '.join(cells)} |", flush=True)


def _table(name, n):
    points = _wave(n) if name == "wave" else _points("circle" if name == "groups" else name, n)
    names = "xyt" if name == "track" else "xyz"[: points.shape[1]]
    table = pl.DataFrame(points, list(names), orient="row")
    return table.with_columns(part=np.arange(n) // 50) if name == "groups" else table


def command():
    print("\n| The command, on a CSV | 10 | 10³ | 10⁶ |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "points.csv"))
        for name, arguments in (*((name, f"fit {name}") for name in shape_names()), *_COMMANDS):
            cells = []
            for n in SIZES:
                _table(name, n).write_csv(path)
                cells.append(_run_command(folder, *arguments.split(), path))
            print(f"| `{arguments}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    for table in (shapes, verbs, forms, files, command):
        if table.__name__ in sys.argv[1:] or not sys.argv[1:]:
            table()
