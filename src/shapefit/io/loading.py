"""Read what a request asks of a file: its points, and their weights, errors and labels."""

import os
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Array, slices
from ..errors import FitError
from .columns import coordinate_columns, find_column, spelled
from .gathering import Gatherer
from .opening import open_table
from .table import BATCH_ROWS, SAMPLE_ROWS, Request, Table

_NINE_DIGITS = 5e-9  # the rounding of the nine digits with which a float32 is written in full


@dataclass(frozen=True)
class Loaded:
    """The points of a file. `groups` numbers each point's label, in order of first appearance."""

    points: Array
    columns: list[str]
    weights: Array | None
    sigma: dict[str, Array]  # the columns that were asked for, by the name they were asked by
    groups: NDArray[np.int64] | None
    labels: list[object]
    notes: list[str]
    is_single: bool = False  # whether the file declares its coordinates as float32

    @cached_property
    def magnitude(self) -> float:
        """About how large the coordinates are."""
        return float(np.abs(self.points[:SAMPLE_ROWS]).max())

    def as_stored(self) -> NDArray[Any]:
        """The points as float32 if the file holds no more, since a fit tells rounding by type."""
        if not self.is_single:
            return self.points
        with np.errstate(over="ignore"):
            narrow = self.points.astype(np.float32)
        for rows in slices(len(narrow), BATCH_ROWS):
            part = self.points[rows]
            if (part != narrow[rows]).any() and not np.allclose(
                narrow[rows], part, _NINE_DIGITS, 0
            ):
                return self.points
        return narrow


def load(
    path: str | os.PathLike[str], request: Request, progress: Callable[[float], None] | None = None
) -> Loaded:
    """Read the file, calling `progress` with the fraction done."""
    with open_table(path, request) as (table, fraction_read):
        if request.samples and not table.is_sampled:
            raise FitError("it has no faces to sample; only an STL, OBJ, OFF or PLY mesh does")
        named = [name for name in (request.weights, *request.sigma) if name is not None]
        places = {name: find_column(table, name) for name in named}
        label = None if request.by is None else find_column(table, request.by)
        taken = [*places.values(), *([] if label is None else [label])]
        axes = coordinate_columns(table, request, taken)

        numbers = list(dict.fromkeys([*axes, *places.values(), *table.vertex_columns]))
        gatherer = Gatherer(table, numbers, request.skip_invalid)
        with closing(table.read(numbers, label)) as batches:
            for batch in batches:
                gatherer.add(batch)
                if progress:
                    progress(fraction_read())
        values, groups, labels = gatherer.finish()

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
        labels=labels,
        notes=table.notes,
        is_single=all(column in table.single_columns for column in axes),
    )


def _flattened(
    table: Table, points: Array, axes: list[int], groups: NDArray[np.int64] | None
) -> tuple[Array, list[int]]:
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
