"""Gather a table's batches into one array of points."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, count

import numpy as np
from numpy.typing import NDArray

from ..errors import FitError
from .columns import coordinate_columns, find_column, spelled
from .formats import open_file, open_table
from .table import SAMPLE_ROWS, Batch, Floats, Request, Table, counted, mention


@dataclass(frozen=True)
class Loaded:
    """The points of a file. `groups` numbers each point's label, in order of first appearance."""

    points: Floats
    columns: list[str]
    weights: Floats | None
    sigma: dict[str, Floats]  # the columns that were asked for, by the name they were asked by
    groups: NDArray[np.int64] | None
    labels: list[object]
    notes: list[str]

    @cached_property
    def magnitude(self) -> float:
        """About how large the coordinates are."""
        return float(np.abs(self.points[:SAMPLE_ROWS]).max())


def load(
    path: str | os.PathLike[str], request: Request, progress: Callable[[float], None] | None = None
) -> Loaded:
    """Read the file, calling `progress` with the fraction done."""
    with open_file(path) as file:
        size = os.fstat(file.fileno()).st_size
        table = open_table(file, os.fspath(path), request)
        named = [name for name in (request.weights, *request.sigma) if name is not None]
        places = {name: find_column(table, name) for name in named}
        extras = list(dict.fromkeys(places.values()))
        label = None if request.by is None else find_column(table, request.by)
        axes = coordinate_columns(table, request, extras + ([] if label is None else [label]))

        numbers = [*axes, *(column for column in extras if column not in axes)]
        gathered = _Gatherer(table, numbers, request.skip_invalid)
        with closing(table.read(numbers, label)) as batches:
            for batch in batches:
                gathered.add(batch)
                if progress and not file.closed:
                    progress(file.tell() / size)
        values, groups = gathered.finish()

        by_name = {name: values[:, numbers.index(column)] for name, column in places.items()}
        points = values[:, : len(axes)]
        if request.dimension == 2 and len(axes) == 3:
            points, axes = _flattened(table, points, axes, None if label is None else groups)
    return Loaded(
        points=points,
        columns=[table.title(column) for column in axes],
        weights=None if request.weights is None else by_name[request.weights],
        sigma={name: by_name[name] for name in request.sigma},
        groups=None if label is None else groups,
        labels=list(gathered.codes),
        notes=table.notes,
    )


class _Gatherer:
    def __init__(self, table: Table, columns: Sequence[int], skip_invalid: bool) -> None:
        self.table, self.columns, self.skip_invalid = table, columns, skip_invalid
        # A bytearray grows in place, where joining arrays would need twice the memory.
        self.values, self.groups = bytearray(), bytearray()
        self.codes: dict[object, int] = defaultdict(count().__next__)
        self.rows = self.dropped = 0

    def add(self, batch: Batch) -> None:
        values = batch.numbers
        labels: Iterable[object] = batch.labels
        finite = np.isfinite(values)
        if not finite.all():
            if not (self.skip_invalid or self.table.nan_is_no_return):
                row, place = np.argwhere(~finite)[0]
                column = mention(self.table.names, self.columns[place])
                if batch.labels and not finite[row].any():
                    column += " or its label"
                raise FitError(
                    f"point {self.rows + row + 1}, {column}:"
                    " the value is missing or not finite; --skip-invalid drops such rows"
                )
            keep = finite.all(axis=1)
            values, labels = values[keep], compress(labels, np.asarray(keep))
        self.rows += len(batch.numbers)
        self.dropped += len(batch.numbers) - len(values)
        self.values += np.ascontiguousarray(values).data
        self.groups += np.fromiter(map(self.codes.__getitem__, labels), np.int64).data

    def finish(self) -> tuple[Floats, NDArray[np.int64]]:
        values = np.frombuffer(self.values).reshape(-1, len(self.columns))
        groups = np.frombuffer(self.groups, np.int64)
        if self.table.may_have_totals and _ends_with_total(values):
            if not self.skip_invalid:
                raise FitError(
                    "the last row is the sum of the others, like a totals row; --skip-invalid"
                    " drops it, and if it is a point, move it up"
                )
            values, groups = values[:-1], groups[:-1]
            self.dropped += 1
        if not len(values):
            raise FitError("it holds no points" + (" that are valid" if self.dropped else ""))
        if self.dropped:
            self.table.notes.append(
                f"Left out {counted(self.dropped, 'cell')} with no return (NaN)."
                if self.table.nan_is_no_return
                else f"Skipped {counted(self.dropped, 'invalid row')}."
            )
        return values, groups


def _ends_with_total(values: Floats) -> bool:
    if len(values) < 5:  # The corners of a unit square end with their own sum.
        return False
    last, others = values[-1], values[:-1]
    with np.errstate(over="ignore", invalid="ignore"):
        # Spreadsheets add the values they hold, and save them rounded.
        slack = 1e-4 * (np.abs(last) + np.abs(others[:1000]).max(axis=0))
        return all(abs(others[:, i].sum() - last[i]) <= slack[i] for i in range(len(last)))


def _flattened(
    table: Table, points: Floats, axes: list[int], groups: NDArray[np.int64] | None
) -> tuple[Floats, list[int]]:
    """The two coordinates that vary, if the third is constant (within each group)."""
    firsts = 0 if groups is None else np.unique(groups, return_index=True)[1][groups]
    for constant, kept in ((2, slice(0, 2)), (1, slice(0, 3, 2)), (0, slice(1, 3))):
        if (points[:, constant] == points[firsts, constant]).all():
            return points[:, kept], axes[kept]
    raise FitError(
        f"the shape is 2D, but {', '.join(map(table.title, axes))} all vary; pass --columns"
        f" {spelled(table, axes[:2])} to fit it as seen from above, or fit circle3d for a circle"
        " that is tilted"
    )
