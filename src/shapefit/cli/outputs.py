"""The files that a command writes: checked before the work starts, and written after it."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from ..data.arrays import slices
from ..data.whole_file import whole_file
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
    return Path(path).suffix.lower()


def check_outputs(source: str, **paths: str | None) -> None:
    """Refuse the outputs, by flag, that could not be written or would overwrite the input or
    another output."""
    seen = set()
    for flag, path in paths.items():
        if path is None:
            continue
        target = Path(os.path.realpath(path))
        if _is_input(path, source):
            raise UsageError(f"--{flag} {path} would overwrite the input; choose another name")
        is_pipe = os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)
        if not is_pipe and _is_standard_output(path):
            raise UsageError(f"--{flag} {path} is also where the report goes; choose another name")
        if os.path.isdir(path) or not (is_pipe or suffix(path) in _SUFFIXES[flag]):
            raise UsageError(f"--{flag} needs a file name ending in {', '.join(_SUFFIXES[flag])}")
        if not is_pipe and not os.path.isdir(target.parent):
            raise UsageError(f"--{flag} {path}: there is no folder {target.parent}")
        if target in seen:
            raise UsageError(f"two outputs are both named {path}")
        seen.add(target)
    if paths.get("plot") or paths.get("form-plot"):
        from ..plotting import require_matplotlib

        require_matplotlib()
    if export := paths.get("export"):
        from ..exporting import check_format

        check_format(export)


def _is_input(path: str, source: str) -> bool:
    with suppress(OSError):
        return os.path.samestat(os.stat(path), os.stat(0 if source == "-" else source))
    return False


def _is_standard_output(path: str) -> bool:
    with suppress(OSError):
        return os.path.samestat(os.stat(path), os.fstat(sys.stdout.fileno()))
    return False


def point_batches(
    loaded: Loaded, extra: Callable[[slice], Sequence[NDArray[Any]]]
) -> Iterator[list[NDArray[Any]]]:
    """The points' columns and the `extra` ones, some rows at a time."""
    with progress_bar("Writing") as advance:
        for rows in slices(len(loaded.points), BATCH_ROWS):
            yield [*loaded.points[rows].T, *extra(rows)]
            advance(rows.stop / len(loaded.points))


def write_plot(path: str, fits: Any, loaded: Loaded) -> None:
    from ..plotting import save_plot

    by = None if loaded.groups is None else fits.labels[loaded.groups]
    with whole_file(path) as file:
        save_plot(file, fits, loaded.points, format=_format_of(path), labels=loaded.columns, by=by)


def write_form_plot(path: str, results: Sequence[Result]) -> None:
    """A panel for each result; of many, for those with the widest deviations."""
    from ..plotting.form import save_forms

    shown = [result for result in results if result.fit is not None]
    if len(shown) > _MOST_PANELS:
        tell(f"The form plot shows the worst {_MOST_PANELS} of {len(shown):,} groups.")
        shown = sorted(shown, key=lambda result: -result.peak_to_valley)[:_MOST_PANELS]
    panels = []
    for result in shown:
        fit = result.zone_fit or result.measured
        panels.append((fit, result.points(with_weightless=fit.inliers is not None), result.label))
    with whole_file(path) as file:
        save_forms(file, _format_of(path), panels)


def _format_of(picture: str) -> str:
    """A pipe may have no suffix."""
    return suffix(picture)[1:] or "png"
