"""The files that a command writes: checked before the work starts, and written after it."""

import os
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, TextIO

from numpy.typing import NDArray

from ..data.arrays import slices
from ..data.whole_file import whole_file
from ..errors import FitError
from ..io.loading import Loaded
from ..io.table import BATCH_ROWS
from .arguments import UsageError
from .results import Result
from .terminal import progress_bar, tell

_MOST_PANELS = 12  # of a form plot; more could not be read
_PICTURES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")
_SUFFIXES = {
    "plot": _PICTURES,
    "form-plot": _PICTURES,
    "labels": (".csv", ".txt", ".ply"),
    "export": (".ply", ".obj", ".dxf"),
    "residuals": (".csv", ".txt"),
}


def suffix(path: str) -> str:
    return os.path.splitext(path)[1].lower()


def check_outputs(args: Namespace) -> None:
    """Refuse an output that could not be written, or would overwrite the input or another."""
    given = {flag: getattr(args, flag.replace("-", "_"), None) for flag in _SUFFIXES}
    paths = {flag: path for flag, path in given.items() if path is not None}
    targets = [os.path.realpath(path) for path in paths.values()]
    for (flag, path), target in zip(paths.items(), targets, strict=True):
        if _is_same(path, sys.stdin if args.file == "-" else args.file):
            raise UsageError(f"--{flag} {path} would overwrite the input; choose another name")
        if targets.count(target) > 1:
            raise UsageError(f"two outputs are both named {path}")
        is_pipe = os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)
        if not is_pipe:
            _check_file(flag, path, os.path.dirname(target))
    if "plot" in paths or "form-plot" in paths:
        from ..plotting import require_matplotlib

        require_matplotlib()
    if "export" in paths:
        from ..exporting import check_format

        check_format(paths["export"])


def _check_file(flag: str, path: str, folder: str) -> None:
    if _is_same(path, sys.stdout) or _is_same(path, sys.stderr):
        raise UsageError(f"--{flag} {path} is also where the report goes; choose another name")
    if os.path.isdir(path):
        raise UsageError(f"--{flag} {path} is a folder; give a file name")
    if suffix(path) not in _SUFFIXES[flag]:
        raise UsageError(f"--{flag} needs a file name ending in {', '.join(_SUFFIXES[flag])}")
    if not os.path.isdir(folder):
        raise UsageError(f"--{flag} {path}: there is no folder {folder}")


def _is_same(path: str, other: str | TextIO) -> bool:
    with suppress(OSError):
        return os.path.samestat(
            os.stat(path), os.stat(other if isinstance(other, str) else other.fileno())
        )
    return False


def deliver(
    writers: Iterable[tuple[str | None, Callable[[str], None]]], report: Callable[[], None]
) -> None:
    """Write each file that has a path, and then the report. One that fails stops no other."""
    failures = []
    try:
        for path, write in writers:
            try:
                if path is not None:
                    write(path)
            except FitError as error:
                failures.append(str(error))
    finally:
        report()
    if failures:
        raise FitError("; ".join(failures))


def point_batches(
    loaded: Loaded, extra: Callable[[slice], Sequence[NDArray[Any]]]
) -> Iterator[list[NDArray[Any]]]:
    """The points' columns and the `extra` ones, some rows at a time."""
    with progress_bar("Writing") as advance:
        for rows in slices(len(loaded.points), BATCH_ROWS):
            yield [*loaded.points[rows].T, *extra(rows)]
            advance(rows.stop / len(loaded.points))


def write_export(results: Sequence[Result], path: str) -> None:
    from ..exporting import write_extents

    write_extents(path, ((result.name, result.extent) for result in results))


def write_plot(fits: Any, loaded: Loaded, path: str) -> None:
    from ..plotting import save_plot

    by = None if loaded.groups is None else fits.labels[loaded.groups]
    with whole_file(path) as file:
        save_plot(file, fits, loaded.points, format=_format_of(path), labels=loaded.columns, by=by)


def write_form_plot(results: Sequence[Result], path: str) -> None:
    """A panel for each result; of many, for those with the widest deviations."""
    from ..plotting.form import save_forms

    if len(results) > _MOST_PANELS:
        tell(f"The form plot shows the worst {_MOST_PANELS} of {len(results):,} groups.")
        results = sorted(results, key=lambda result: -result.peak_to_valley)[:_MOST_PANELS]
    panels = []
    for result in results:
        fit = result.zone_fit or result.measured
        panels.append((fit, result.points(with_weightless=fit.inliers is not None), result.label))
    with whole_file(path) as file:
        save_forms(file, _format_of(path), panels)


def _format_of(picture: str) -> str:
    """A pipe may have no suffix."""
    return suffix(picture)[1:] or "png"
