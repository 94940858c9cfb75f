"""Thin points in the plane to about one a cell of a grid, but keep those on their border."""

import math
from typing import Any, NamedTuple

import numpy as np

from ...data.arrays import Array
from ...jit.compiler import entry, inlined
from ...jit.memory import Floats, data_of
from ...jit.types import ARRAY, FLOAT, INT, INTEGER_ARRAY, TABLE, VOID
from .delaunay import snapped, sweep_order
from .meshes import Indices

_USUAL_CELLS, _MOST_CELLS = 2**15, 2**19  # a hole shows if it is 3% of the patch wide, or 0.7%
_HOLE_CELLS = 3  # a hole of a larger radius shows anyway
_HOLE_DEVIATIONS = 5.0  # of a cell's count; chance gives that in few grids, and costs only time
_LEAST_CELLS = 2**13  # few points are not thinned, as that would close holes that they do show
_POINTS_A_CELL = 4  # beyond those: 2% of the cells are then empty by chance
_FINEST = 2.0  # in σ: smaller cells would follow the stragglers in the blur of a border
_MOST_REFINEMENT = 4.0  # of the cells' side, for a patch that fills little of its box
_SURFACE_GROWTH = 1.25  # finer cells multiply by the power 1 on a curve, and by 2 on a surface
_NEIGHBOURS = 9  # a cell and those around it


class Thinned(NamedTuple):
    """Distinct points in the order of a sweep."""

    rows: Indices
    points: Array
    counts: Array  # how many each stands for; none, if it is pinned
    cell: float
    points_a_cell: float


@inlined
def _cell_of(xy: Floats, i: int, scale: float, height: int) -> int:
    """The grid has a margin of one empty cell."""
    return (int(xy[2 * i] * scale) + 1) * height + int(xy[2 * i + 1] * scale) + 1


@entry(VOID(TABLE, FLOAT, INT, INTEGER_ARRAY, ARRAY))
def _mark_cells(points: Any, scale: float, height: int, owners: Any, counts: Any) -> None:
    for i in range(points.shape[0]):
        cell = _cell_of(data_of(points), i, scale, height)
        data_of(owners)[cell] = i
        data_of(counts)[cell] += 1.0


@entry(VOID(TABLE, FLOAT, INT, INTEGER_ARRAY, INTEGER_ARRAY, ARRAY))
def _find_outermost(
    points: Any, scale: float, height: int, slots: Any, outermost: Any, reaches: Any
) -> None:
    """For each cell that has a slot, its farthest point toward each of its neighbours."""
    xy, best = data_of(points), data_of(reaches)
    for i in range(points.shape[0]):
        slot = data_of(slots)[_cell_of(xy, i, scale, height)]
        for k in range(_NEIGHBOURS if slot >= 0 else 0):
            reach = (k // 3 - 1) * xy[2 * i] + (k % 3 - 1) * xy[2 * i + 1]
            if reach > best[_NEIGHBOURS * slot + k]:
                best[_NEIGHBOURS * slot + k], data_of(outermost)[_NEIGHBOURS * slot + k] = reach, i


class _Grid:
    def __init__(self, points: Array, sides: Array, cell: float) -> None:
        self.cell, self.scale = cell, 1 / cell
        width, self.height = (int(side * self.scale) + 3 for side in sides)
        self.owners, self.counts = np.full(width * self.height, -1), np.zeros(width * self.height)
        _mark_cells.run(points, self.scale, self.height, self.owners, self.counts)
        self.occupied = np.flatnonzero(self.owners >= 0)

    def has_small_holes(self) -> bool:
        """Whether a cell has far fewer points than those close by on all four sides."""
        roots = 2 * np.sqrt(self.counts.reshape(-1, self.height))  # their deviation is one
        around = [np.roll(roots, side * _HOLE_CELLS, axis) for side in (-1, 1) for axis in (0, 1)]
        return bool((np.min(around, axis=0) - roots > _HOLE_DEVIATIONS).any())


def _grid_for(points: Array, sides: Array, noise: float, most: int) -> _Grid:
    n = len(points)
    resolved = sides.prod() / (_FINEST * noise) ** 2 if noise > _FINEST / _MOST_CELLS else math.inf
    wanted = max(min(n / _POINTS_A_CELL, most, resolved), min(2 * n, _LEAST_CELLS))
    grid = _Grid(points, sides, max(math.sqrt(sides.prod() / wanted), sides.max() / wanted))
    refinement = min(math.sqrt(min(wanted, n) / len(grid.occupied)), _MOST_REFINEMENT)
    if refinement < math.sqrt(2):
        return grid
    finer = _Grid(points, sides, grid.cell / refinement)
    # Clumps and scan lines gain cells no faster than a curve does, and are better left merged.
    return finer if len(finer.occupied) > len(grid.occupied) * refinement**_SURFACE_GROWTH else grid


def thin(points: Array, sides: Array, noise: float, pinned: int, cell: float = 0.0) -> Thinned:
    """Of contiguous points that lie between the origin and `sides`, within the unit square.

    The first `pinned` are all kept. The `cell` is chosen, unless it is given.
    """
    grid = _Grid(points, sides, cell) if cell else _grid_for(points, sides, noise, _USUAL_CELLS)
    if not cell and len(points) > 2 * _POINTS_A_CELL * _USUAL_CELLS and grid.has_small_holes():
        grid = _grid_for(points, sides, noise, _MOST_CELLS)
    steps = (np.arange(-1, 2)[:, None] * grid.height + np.arange(-1, 2)).ravel()
    is_open = grid.owners[grid.occupied[:, None] + steps] < 0
    on_border = is_open.any(axis=1)
    slots, count = np.full(len(grid.owners), -1), np.count_nonzero(on_border)
    slots[grid.occupied[on_border]] = np.arange(count)
    outermost = np.empty(count * _NEIGHBOURS, np.int64)
    reaches = np.full(len(outermost), -np.inf)
    _find_outermost.run(points, grid.scale, grid.height, slots, outermost, reaches)
    rows = np.r_[grid.owners[grid.occupied[~on_border]], outermost[is_open[on_border].ravel()]]
    rows = np.append(rows, np.arange(pinned))
    rows = rows[sweep_order(snapped(points[rows]))]
    kept = points[rows]
    cells = ((kept * grid.scale).astype(np.intp) + 1) @ (grid.height, 1)
    counts = (rows >= pinned) * grid.counts[cells] / np.bincount(cells)[cells]
    return Thinned(rows, kept, counts, grid.cell, len(points) / len(grid.occupied))
