"""`shapefit detect`."""

from argparse import Namespace
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

import shapefit as sf

from ..data.whole_file import whole_file
from ..errors import FitError
from ..io.loading import Loaded
from ..io.table import counted
from .arguments import USUAL_SHAPES, UsageError
from .inputs import model_named, read
from .outputs import check_outputs, deliver, point_batches, suffix, write_export, write_plot
from .report import print_many
from .results import Result
from .settings import NUMBER, ranges, slots_of
from .terminal import progress_bar
from .writing import write_csv, write_ply

_MESH_SAMPLES = 200_000  # so that a face with a thousandth of the area gets enough points


def run(args: Namespace) -> None:
    models = [] if args.shapes is None else models_named(args.shapes)
    dimensions = {model.dimension for model in models} - {None}
    if len(dimensions) > 1:
        raise UsageError(f"--shapes {args.shapes} mixes 2D and 3D shapes")
    check_outputs(args)

    loaded = read(args, next(iter(dimensions), None), mesh_samples=_MESH_SAMPLES)
    if len(loaded.columns) not in USUAL_SHAPES:
        raise FitError(f"detection needs 2 or 3 coordinates, not {len(loaded.columns)}")
    models = models or models_named(USUAL_SHAPES[len(loaded.columns)])
    slots = {name: slot for model in models for name, slot in slots_of(model).items()}
    options = {
        "threshold": args.threshold,
        "min_inliers": args.min_inliers,
        "limits": ranges("--limit", args.limit, slots | {"coverage": NUMBER}),
    }
    with progress_bar("Detecting") as advance:
        fits = sf.detect(models, loaded.as_stored(), **options, progress=advance)
    present(args, fits, loaded, "shape")


def present(args: Namespace, fits: Sequence[Any], loaded: Loaded, noun: str) -> None:
    """Write the files that were asked for, and print the fits."""
    results = [Result(loaded, fit, number, is_part=True) for number, fit in enumerate(fits, 1)]
    writers = [
        (args.labels, partial(_write_labels, results, loaded)),
        (args.export, partial(write_export, results)),
        (args.plot, partial(write_plot, fits, loaded)),
    ]
    deliver(writers, partial(print_many, results, loaded, counted(len(fits), noun), args.format))


def models_named(names: str) -> list[Any]:
    return list(dict.fromkeys(map(model_named, names.split(","))))


def _write_labels(results: Sequence[Result], loaded: Loaded, path: str) -> None:
    numbers = np.zeros(len(loaded.points), np.int32)
    for number, result in enumerate(results, 1):
        numbers[result.part_rows] = number
    batches = point_batches(loaded, lambda rows: [numbers[rows]])
    with whole_file(path) as file:
        if suffix(path) == ".ply":
            # CloudCompare loads a property as a scalar field if its name starts with "scalar_".
            write_ply(file, "scalar_shape", len(numbers), batches)
        else:
            write_csv(file, [*loaded.columns, "shape"], batches)
