"""Print results as text, JSON or CSV."""

import functools
import itertools
import json
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..fitting.fits import column_names
from ..io.loading import Loaded
from ..io.table import counted
from ..solvers.fields import Kind
from .digits import with_error
from .escaping import printable
from .results import Result
from .terminal import tell
from .writing import csv_text


def print_one(result: Result, form: str) -> None:
    if form == "text":
        print(_heading(result.fit.shape.name, result.loaded), _aligned(_details(result)), sep="\n")
    else:
        tell(_heading(result.fit.shape.name, result.loaded))
        print(_json(result.fit.to_dict()) if form == "json" else _csv([result]), end="")
    tell(*result.fit.notes)


def print_many(results: Sequence[Result], loaded: Loaded, subject: str, form: str) -> None:
    """Print one row for each result if they are of one kind, or else one paragraph."""
    heading = _heading(subject, loaded)
    if form != "text":
        tell(heading)
        print(_json([*map(_entry, results)]) if form == "json" else _csv(results), end="")
    elif loaded.groups is not None:
        print(heading, _aligned(_summary(results)), sep="\n")
    else:
        print(heading)
        for result in results:
            print(
                f"\n{result.label}: {result.fit.shape.name}", _aligned(_details(result)), sep="\n"
            )
    notes = [f"{r.label}: {note}" for r in results if r.fit is not None for note in r.fit.notes]
    tell(*notes[:10], *([f"… and {len(notes) - 10:,} more notes."] if len(notes) > 10 else []))


def _heading(subject: str, loaded: Loaded) -> str:
    columns = ", ".join(loaded.columns)
    return printable(f"{subject} from {counted(len(loaded.points), 'point')} ({columns})")


def _components(result: Result) -> Iterator[tuple[str, str, Kind, float, float | None, float]]:
    """Each number in the shape: its field, its part, and its kind, value, error and scale."""
    fit = result.fit
    for name, kind in fit.shape.field_kinds.items():
        values = np.asarray(getattr(fit.shape, name), float)
        numbers = values.ravel().tolist()
        errors = (
            [None] * len(numbers) if fit.stderr is None else np.ravel(fit.stderr[name]).tolist()
        )
        scale = 1.0 if kind in (Kind.DIRECTION, Kind.AXES, Kind.ANGLE) else max(map(abs, numbers))
        if kind == Kind.POSITION:
            scale = max(scale, float(abs(result.loaded.points[:10, : len(numbers)]).max()))
        for part, value, error in zip(_parts(kind, values.shape), numbers, errors, strict=True):
            yield name, part, kind, value, error, scale


@functools.cache
def _parts(kind: Kind, shape: tuple[int, ...]) -> list[str]:
    """What to call each number of a field."""
    names = [[str(i + 1) for i in range(size)] for size in shape]
    if kind in (Kind.POSITION, Kind.DIRECTION, Kind.AXES, Kind.VELOCITY) and shape[-1] <= 3:
        names[-1] = list("xyz"[: shape[-1]])
    return ["_".join(part) for part in itertools.product(*names)]


def _measure(value: float, error: float | None, scale: float) -> str:
    return " ± ".join(filter(None, with_error(value, error, scale)))


def _details(result: Result) -> list[list[str]]:
    fit, lines = result.fit, []
    for name, part, kind, value, error, scale in _components(result):
        text = _measure(value, error, scale)
        if kind == Kind.ANGLE:
            degrees = _measure(math.degrees(value), error and math.degrees(error), 100)
            text += f" rad ({degrees} deg)"
        lines.append([f"{name} {part}", text])
    lines += [["rms", f"{fit.rms:.3g}"], ["peak-to-valley", f"{result.peak_to_valley:.3g}"]]
    if fit.inliers is not None:
        share = fit.n_points / len(fit.inliers)
        lines += [
            ["inliers", f"{fit.n_points:,} ({share:.1%})"],
            ["threshold", f"{fit.threshold:.3g}"],
        ]
    return lines


def _summary(results: Sequence[Result]) -> list[list[str]]:
    names, lines = [], []
    for result in results:
        if result.fit is None:
            lines.append([str(result.label), f"no fit: {result.status}"])
            continue
        cells = {"label": str(result.label), "points": str(result.fit.n_points)}
        for name, part, kind, value, error, scale in _components(result):
            title = f"{name} {part}".strip() + (" (rad)" if kind == Kind.ANGLE else "")
            cells[title] = _measure(value, error, scale)
        cells |= {"rms": f"{result.fit.rms:.3g}", "peak-to-valley": f"{result.peak_to_valley:.3g}"}
        names = [list(cells)]
        lines.append(list(cells.values()))
    return names + lines


def _aligned(lines: Sequence[Sequence[str]]) -> str:
    """Columns of text. The last cell of a line may be as long as it likes."""
    lines = [[printable(cell) for cell in line] for line in lines]
    widths: dict[int, int] = {}
    for line in lines:
        for i, cell in enumerate(line[:-1]):
            widths[i] = max(widths.get(i, 0), min(len(cell), 60))
    padded = ([cell.ljust(widths.get(i, 0)) for i, cell in enumerate(line)] for line in lines)
    return "\n".join("  " + "  ".join(line).rstrip() for line in padded)


def _entry(result: Result) -> dict[str, Any]:
    fields = {} if result.fit is None else result.fit.to_dict()
    if result.loaded.groups is None:
        return fields
    return {"label": result.label, "status": result.status} | fields


def _json(content: object) -> str:
    return json.dumps(content, indent=2, allow_nan=False, default=str) + "\n"


def _csv(results: Sequence[Result]) -> str:
    rows = [_flat(result) for result in results]
    names = list(dict.fromkeys(name for row in rows for name in row)) or ["label", "shape"]
    return csv_text([names, *([row.get(name) for name in names] for row in rows)])


def _flat(result: Result) -> dict[str, object]:
    fit = result.fit
    row: dict[str, object] = {} if result.label is None else {"label": result.label}
    if result.loaded.groups is not None:
        row["status"] = result.status
    if fit is None:
        return row
    row |= {"shape": fit.shape.name, "n_points": fit.n_points, "rms": fit.rms}
    row["peak_to_valley"] = result.peak_to_valley
    if fit.threshold is not None:
        row["threshold"] = fit.threshold
    columns = (
        column
        for name, kind in fit.shape.field_kinds.items()
        for column in column_names(name, kind, np.size(getattr(fit.shape, name)))
    )
    for column, (*_, value, error, _) in zip(columns, _components(result), strict=True):
        row |= {column: value, f"{column}_stderr": error}
    return row
