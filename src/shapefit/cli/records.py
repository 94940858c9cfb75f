"""Results as JSON and CSV, with every digit."""

import json
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

from .quantities import Quantity
from .results import Result
from .tolerances import word
from .writing import csv_text


def json_record(result: Result) -> str:
    return json.dumps(_entry(result), indent=2, allow_nan=False)


def json_records(results: Sequence[Result]) -> str:
    """A list with a result on each line: indenting takes longer than the fits."""
    encode = json.JSONEncoder(allow_nan=False, default=str).encode
    return "[" + ",".join(f"\n  {encode(_entry(result))}" for result in results) + "\n]"


def csv_records(results: Sequence[Result]) -> str:
    rows = [_row(result) for result in results]
    names = list(dict.fromkeys(chain.from_iterable(rows))) or ["label", "shape"]
    return csv_text([names, *(map(row.get, names) for row in rows)]).removesuffix("\n")


def _entry(result: Result) -> dict[str, Any]:
    entry: dict[str, Any] = {}
    if result.loaded.groups is not None:
        entry |= {"label": result.label, "status": result.status}
    if result.fit is not None:
        entry |= result.fit.to_dict() | result.sizes
        if result.is_robust:
            entry["n_left_out"] = result.left_out
    if result.is_judged:
        entry["tolerances"] = [verdict.record() for verdict in result.verdicts]
        entry["verdict"] = word(result.passes)
    return entry


def _row(result: Result) -> dict[str, object]:
    fit = result.fit
    row: dict[str, object] = {} if result.label is None else {"label": result.label}
    if result.loaded.groups is not None:
        row["status"] = result.status
    if result.is_judged:
        row["verdict"] = word(result.passes)
    if fit is None:
        return row
    row |= {"shape": fit.shape.name, "n_points": fit.n_points, "rms": fit.rms}
    row["peak_to_valley"] = result.peak_to_valley
    if fit.zone is not None:
        row["zone"] = fit.zone
    if fit.threshold is not None:
        row["threshold"] = fit.threshold
    row |= _cells(result.quantities) | result.sizes
    row["dof"] = fit.dof
    if fit.chi2 is not None:
        row["chi2"] = fit.chi2
    if result.is_robust:
        row["n_left_out"] = result.left_out
    for verdict in result.verdicts:
        row |= {verdict.name: verdict.value, f"{verdict.name}_verdict": word(verdict.passes)}
    return row


def _cells(quantities: Iterable[Quantity]) -> dict[str, object]:
    cells: dict[str, object] = {}
    for quantity in quantities:
        cells[quantity.column] = quantity.value
        cells[f"{quantity.column}_stderr"] = quantity.error
    return cells
