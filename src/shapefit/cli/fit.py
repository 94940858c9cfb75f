"""`shapefit fit`."""

from argparse import Namespace
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

import shapefit as sf

from ..data.whole_file import whole_file
from ..errors import FitError
from ..fitters.assessment import COMPILE_ERRORS
from ..fitting.methods import fitter_with
from ..io.loading import Loaded
from ..io.table import counted
from ..jit import second_core
from .arguments import UsageError
from .inputs import model_named, read, sigma_of
from .inspection import Inspection
from .outputs import (
    check_outputs,
    deliver,
    point_batches,
    write_export,
    write_form_plot,
    write_plot,
)
from .report import print_many, print_one
from .results import Result
from .settings import fixed_fields, ranges, slots_of
from .terminal import tell
from .writing import inert, write_csv


def run(args: Namespace) -> None:
    with second_core.sharing(COMPILE_ERRORS):
        _fit_and_report(args)


def _fit_and_report(args: Namespace) -> None:
    model = model_named(args.shape)
    _check_method(model, args.method)
    options = _search_options(args, model)
    robust = args.ransac or bool(options)
    inspection = Inspection(args, model, robust)
    options["fixed"] = inspection.for_points("--fix", fixed_fields(model, args.fix)) or None
    if "limits" in options:
        options["limits"] = inspection.for_points("--limit", options["limits"])
    check_outputs(args)

    loaded = read(args, model.dimension, timed=model.timed)
    options |= {"method": args.method, "weights": loaded.weights}
    options["sigma"] = sigma_of(args.sigma, loaded)
    points = loaded.as_stored()
    found: Any
    if loaded.groups is None:
        found = (sf.ransac if robust else sf.fit)(model, points, **options)
        results = [Result(loaded, found, is_robust=robust)]
    else:
        options["shared"] = inspection.shared
        found = sf.fit_many(model, points, by=loaded.groups, robust=robust, **options)
        # Groups were numbered so that they keep the file's order; now they get their names back.
        found.labels = np.array(loaded.labels, object)
        results = _group_results(found, loaded, loaded.groups, robust)
    results = inspection.inspect(results, options["fixed"])
    fitted = [result for result in results if result.fit is not None]

    writers = [
        (args.residuals, partial(_write_residuals, fitted, loaded, robust)),
        (args.export, partial(write_export, fitted)),
        (args.plot, partial(write_plot, found, loaded)),
        (args.form_plot, partial(write_form_plot, fitted)),
    ]
    if loaded.groups is None:
        report = partial(print_one, results[0], args.format)
    else:
        subject = counted(len(fitted), f"{model.name} fit")
        report = partial(print_many, results, loaded, subject, args.format)
    deliver(writers if fitted else [], report)
    if not fitted:
        raise FitError("no group could be fitted")
    if len(fitted) < len(results):
        tell(f"{len(results) - len(fitted):,} of {len(results):,} groups could not be fitted.")
    inspection.conclude(results)


def _check_method(model: Any, method: str | None) -> None:
    try:
        if method is not None:
            fitter_with(model, model.dimension or len("xyz"), method, None)
    except FitError as error:
        raise UsageError(f"--method: {error}") from None


def _search_options(args: Namespace, model: Any) -> dict[str, Any]:
    """The options of `ransac` that were given. Any of them implies --ransac."""
    options = {
        "threshold": args.threshold,
        "min_inliers": args.min_inliers,
        "limits": ranges("--limit", args.limit, slots_of(model)),
    }
    return {name: value for name, value in options.items() if value}


def _group_results(
    fits: Any, loaded: Loaded, groups: NDArray[np.int64], robust: bool
) -> list[Result]:
    order, ends = np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups)).tolist()
    members = (order[start:stop] for start, stop in pairwise([0, *ends]))
    outcomes = zip(fits._evaluated(), loaded.labels, members, fits.to_dict()["status"], strict=True)
    return [Result(loaded, *outcome, robust) for outcome in outcomes]


def _write_residuals(results: Sequence[Result], loaded: Loaded, robust: bool, path: str) -> None:
    residuals = np.full(len(loaded.points), np.nan)
    inliers = np.zeros(len(loaded.points), np.uint8)
    for result in results:
        for rows, distances, used in result.distances(result.measured.shape):
            residuals[rows], inliers[rows] = distances, True if used is None else used
    labels = np.array([inert(str(label)) for label in loaded.labels], object)

    def columns(rows: slice) -> dict[str, NDArray[Any]]:
        extra = {} if loaded.groups is None else {"label": labels[loaded.groups[rows]]}
        extra["residual"] = np.ma.masked_invalid(residuals[rows])
        return extra | ({"inlier": inliers[rows]} if robust else {})

    names = [*loaded.columns, *columns(slice(0))]
    with whole_file(path) as file:
        write_csv(file, names, point_batches(loaded, lambda rows: [*columns(rows).values()]))
