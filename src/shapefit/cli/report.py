"""Print results: as a report for people, or through `records` for programs."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice, zip_longest

import numpy as np

from ..data.text import printable
from ..io.loading import Loaded
from ..io.table import counted
from ..solvers.fields import Kind
from .digits import with_error
from .quantities import Quantity
from .records import csv_records, json_record, json_records
from .results import Result
from .terminal import show, tell
from .tolerances import word

_MOST_NOTES = 10  # more would push the results off the screen
_WIDEST_COLUMN = 60  # one long label must not spread every row

# Half the width of a 95% interval, in standard errors, by Student's t. From five degrees of
# freedom on it is near enough to the 2 that readers assume.
_STUDENT_95 = {1: 12.7, 2: 4.3, 3: 3.2, 4: 2.8}


def print_one(result: Result, form: str) -> None:
    heading = _heading(result.fit.shape.name, result.loaded)
    if form == "text":
        show(_aligned(heading, _details(result)))
    else:
        tell(heading)
        show(json_record(result) if form == "json" else csv_records([result]))
    tell(*_notes(result, with_freedom=form != "text"))


def print_many(results: Sequence[Result], loaded: Loaded, subject: str, form: str) -> None:
    """Print one row for each result. Those of groups share their columns."""
    heading = _heading(subject, loaded)
    if form == "text":
        rows = [*map(_one_line, results)] if loaded.groups is None else _summary(results)
        show(_aligned(heading, rows))
    else:
        tell(heading)
        show(json_records(results) if form == "json" else csv_records(results))
    labels = defaultdict(list)  # by note, which is said once: real parts mostly share theirs
    for result in results:
        for note in () if result.fit is None else _notes(result, with_freedom=True):
            labels[note].append(str(result.label))
    tell(*(f"{_first_few(own)}: {note}" for note, own in islice(labels.items(), _MOST_NOTES)))
    if len(labels) > _MOST_NOTES:
        tell(f"… and {counted(len(labels) - _MOST_NOTES, 'more note')}.")


def _first_few(names: list[str]) -> str:
    shown, more = ", ".join(names[:_MOST_NOTES]), len(names) - _MOST_NOTES
    return f"{shown} and {more:,} more" if more > 0 else shown


def _heading(subject: str, loaded: Loaded) -> str:
    columns = ", ".join(loaded.columns)
    return f"{subject} from {counted(len(loaded.points), 'point')} ({columns})"


def _notes(result: Result, with_freedom: bool) -> Iterator[str]:
    yield from result.fit.notes
    if with_freedom and (caution := _too_little_freedom(result)):
        yield f"The fit has only {counted(result.fit.dof, 'degree')} of freedom: {caution}."


def _too_little_freedom(result: Result) -> str | None:
    """What few degrees of freedom mean for this fit, if it has few."""
    dof = result.fit.dof
    if dof is None or dof > max(_STUDENT_95):
        return None
    if dof <= 0:
        return "no point is left to check the shape"
    if result.fit.chi2 is not None:
        return "too few to check the given sigma"
    return f"a 95% interval is ± {_STUDENT_95[dof]} errors, not ± 2"


def _details(result: Result) -> list[list[str]]:
    fit = result.fit
    lines = [[quantity.title, _with_units(quantity)] for quantity in result.quantities]
    lines += [[name, f"{size:.4g}"] for name, size in result.sizes.items()]
    remark = "" if fit.inliers is None else " (of the inliers)"
    lines.append(["rms", f"{fit.rms:.3g}"])
    if fit.zone is None:
        lines.append(["peak-to-valley", f"{result.peak_to_valley:.3g}{remark}"])
    else:
        lines.append(["minimum zone", f"{fit.zone:.6g}"])
    if fit.contacts is not None:
        lines.append(["contacts", counted(len(fit.contacts), "point")])
    if fit.chi2 is not None:
        lines.append(["chi-square", f"{fit.chi2:.4g}"])
    if caution := _too_little_freedom(result):
        lines.append(["degrees of freedom", f"{fit.dof} ({caution})"])
    elif fit.chi2 is not None:
        lines.append(["degrees of freedom", f"{fit.dof:,}"])
    if fit.inliers is not None:
        lines.append(["inliers", f"{fit.n_points:,} ({fit.n_points / len(fit.inliers):.1%})"])
        if result.is_robust:
            lines.append(["left out", f"{result.left_out:,}"])
        lines.append(["threshold", f"{fit.threshold:.3g}"])
    for verdict in result.verdicts:
        judged = f"{word(verdict.passes)}: {verdict.number()}, for {verdict.limits()}"
        lines.append([f"tolerance on {verdict.name}", judged])
    if result.is_judged:
        lines.append(["verdict", word(result.passes)])
    return lines


def _one_line(result: Result) -> list[str]:
    """The cells for one shape among others of any kind. Vectors are given without their errors."""
    fit, quantities, fields = result.fit, iter(result.quantities), []
    for name in fit.shape.field_kinds:
        own = list(islice(quantities, np.size(getattr(fit.shape, name))))
        error = max(q.error or 0 for q in own) or None  # so that all have the same last digit
        values = ", ".join(with_error(q.value, error, q.scale)[0] for q in own)
        fields.append(f"{name} {_with_units(own[0]) if len(own) == 1 else f'({values})'}")
    fields += [f"{name} {size:.4g}" for name, size in result.sizes.items()]
    counts = counted(fit.n_points, "point"), f"rms {fit.rms:.3g}"
    return [str(result.label), fit.shape.name, *counts, "  ".join(fields)]


def _with_units(quantity: Quantity) -> str:
    *_, value, error, scale = quantity
    text = _measure(value, error, scale)
    if quantity.kind != Kind.ANGLE:
        return text
    value, error, scale = math.degrees(value), error and math.degrees(error), math.degrees(math.pi)
    return f"{text} rad ({_measure(value, error, scale)} deg)"


def _measure(value: float, error: float | None, scale: float) -> str:
    number, margin = with_error(value, error, scale)
    return f"{number} ± {margin}" if margin else number


def _summary(results: Sequence[Result]) -> list[list[str]]:
    """A table with a row for each group."""
    rows = [None if result.fit is None else _summary_cells(result) for result in results]
    titles = list(max(filter(None, rows), key=len, default=()))
    lines = [titles] if titles else []
    for result, cells in zip(results, rows, strict=True):
        if cells is None:
            lines.append(
                [str(result.label), f"{'fail, ' * result.is_judged}no fit: {result.status}"]
            )
        else:
            lines.append([cells.get(title, "") for title in titles])
    return lines


def _summary_cells(result: Result) -> dict[str, str]:
    fit = result.fit
    cells = {"label": str(result.label), "points": str(fit.n_points)}
    if result.is_robust:
        cells["left out"] = str(result.left_out)
    for title, _, kind, value, error, scale in result.quantities:
        cells[title + " (rad)" if kind == Kind.ANGLE else title] = _measure(value, error, scale)
    cells["rms"] = f"{fit.rms:.3g}"
    title = "peak-to-valley of inliers" if result.is_robust else "peak-to-valley"
    if fit.zone is None:
        cells[title] = f"{result.peak_to_valley:.3g}"
    else:
        cells["minimum zone"] = f"{fit.zone:.6g}"
    if fit.chi2 is not None:
        cells |= {"chi-square": f"{fit.chi2:.4g}", "dof": str(fit.dof)}
    for verdict in result.verdicts:
        cells[f"{verdict.name} ({verdict.limits()})"] = f"{verdict.number()} {word(verdict.passes)}"
    if result.is_judged:
        cells["verdict"] = word(result.passes)
    if result.status != "ok":
        cells["status"] = result.status
    return cells


def _aligned(heading: str, lines: Sequence[Sequence[str]]) -> str:
    """Columns of text under a heading. The last cell of a line may be as long as it likes."""
    lines = [line if "".join(line).isprintable() else [*map(printable, line)] for line in lines]
    columns = zip_longest(*(line[:-1] for line in lines), fillvalue="")
    widths = [*(min(max(map(len, column)), _WIDEST_COLUMN) for column in columns), 0]
    rows = ("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
    return "\n  ".join([printable(heading), *rows])
