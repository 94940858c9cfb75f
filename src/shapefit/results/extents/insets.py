"""How far a part's true border lies from the hull of its points, in one coordinate or two.

A row of points along the border marks it. Otherwise the border is where the outer points would end,
if they were as dense as those farther in: noise carries points across it, but keeps their number.
Without noise that adds the room of one point for each corner of the hull, which is just what a hull
of random points lacks (Efron, The convex hull of a random set of points, 1965).
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...data.arrays import Array
from ...jit.compiler import entry
from ...jit.memory import data_of
from ...jit.scalars import larger, smaller
from ...jit.types import ARRAY, TABLE, VOID
from ...jit.vectors import load
from .meshes import Mesh, rim_of, signed_areas

BLUR = 5.0  # in σ: this far inside the outermost point, a blurred border has its full density
FARTHEST = 3.5  # in σ: hardly any point of a border is carried farther out
_ROW_ENDS, _VALLEY = (3, 4, 5, 6), 2  # in σ: where a noisy row may end, and the gap behind it
_ROW_DEPTH = 0.4  # in spacings: two layers this deep fit between the rows of a grid
_CONTRAST = 3  # of a row's density with that behind it; among random points it is under two
_LEAST_NOISE = 1e-4  # in spacings; it stands for rounding
_INNER_DEPTH = 2.0  # in spacings, of the layer that gives the density
_FEWEST_INNER = 12  # points in that layer; with fewer, the correction is noisier than the fault
_LEVEL_DEPTH = 0.8  # of the depth of the middle; farther in, the layers of a patch shrink
_MOST_DEPTHS = 1_000_000  # pairs of a point and an edge; they place a border to a fifth of σ
_NEGLIGIBLE = 2e-3  # a share of the area that is not worth correcting
_LEAST_FREE = 0.3  # of a move; if the bounds stop more, the points do reach them
_STRAIGHT = 1e-6  # in radians: a lesser turn of the rim is no corner


def _row_size(depths: Array, noise: float, spacing: float, middle: float, corners: float) -> int:
    """How many of the first points are a row, with a valley behind it. Zero if there is none."""
    layer = max(BLUR * noise, _ROW_DEPTH * spacing)
    # The corners lie on any hull, so they are no evidence of a thin row.
    trials = [(layer, layer, 0.0), *((end * noise, _VALLEY * noise, corners) for end in _ROW_ENDS)]
    for depth, valley, excused in trials:
        row, through = depths.searchsorted((depth, depth + valley)).tolist()
        stands_out = (row - excused) * valley > _CONTRAST * (through - row + 1) * depth
        if stands_out and depth + valley < middle:
            return int(row)
    return 0


def inset(depths: Array, noise: float, spacing: float, middle: float, corners: float) -> float:
    """How far the true border lies inside the hull. It is negative if outside.

    The points' `depths` are from the hull, which has this many `corners`. `middle` is the depth
    of the part's middle.
    """
    noise = max(noise, _LEAST_NOISE * spacing)
    # The largest of n normal errors is about one σ short of √(2 ln n), so this clears the blur.
    blurred = 2 * len(depths) * noise / middle / max(corners, 1)
    clear = noise * math.sqrt(2 * math.log1p(blurred))
    deep = min(clear + max(BLUR * noise, _INNER_DEPTH * spacing), _LEVEL_DEPTH * middle)
    depths = np.sort(depths[depths < max(deep, 2 * BLUR * noise, spacing)])
    if row := _row_size(depths, noise, spacing, middle, corners):
        return float(depths[row // 2])
    outer, through = depths.searchsorted((clear, deep)).tolist()
    if through - outer < _FEWEST_INNER:
        return 0.0
    room = (deep - clear) / (through - outer)  # the depth that one point fills
    return float(min(max(clear - outer * room, -corners * room), FARTHEST * noise))


@entry(VOID(TABLE, TABLE, ARRAY), vectorize=True)
def _square_depths(points: Any, segments: Any, out: Any) -> None:
    """Lower `out` to each point's squared distance from the nearest (start, step) segment."""
    squares = data_of(out)
    for k in range(segments.shape[0]):
        start, step = load(data_of(segments), 4 * k, 2), load(data_of(segments), 4 * k + 2, 2)
        pull = step * (1 / (step @ step))
        for i in range(points.shape[0]):
            offset = load(data_of(points), 2 * i, 2) - start
            miss = offset - smaller(larger(offset @ pull, 0.0), 1.0) * step
            squares[i] = smaller(squares[i], miss @ miss)


def true_border(
    hull: Mesh, is_held: NDArray[np.bool_], points: Array, noise: float, bounds: Any
) -> Array:
    """The vertices, with those on the rim moved by the `inset`, unless they are held.

    A side between two held vertices is no border. All stay between the two `bounds`.
    """
    vertices, rim = hull.vertices, rim_of(hull.triangles)
    starts, ends = rim[~is_held[rim].all(axis=1)].T
    steps = vertices[ends] - vertices[starts]
    area, perimeter = signed_areas(hull).sum(), np.hypot(*steps.T).sum()
    if not (area > 0 and perimeter > 0):
        return vertices
    leaving, arriving = np.zeros((2, len(vertices)), complex)
    np.add.at(leaving, starts, steps @ [1, 1j])
    np.add.at(arriving, ends, steps @ [1, 1j])
    turns = np.angle(leaving * arriving.conj()) * ~is_held
    corners = int(np.count_nonzero(abs(turns) > _STRAIGHT)) or 1
    if noise * perimeter / area + corners / len(points) < _NEGLIGIBLE:
        return vertices

    stride = 1 + len(points) * len(steps) // _MOST_DEPTHS
    sample = np.ascontiguousarray(points[::stride])
    squares = np.full(len(sample), np.inf)
    _square_depths.run(sample, np.hstack([vertices[starts], steps]), squares)
    spacing, middle = math.sqrt(area / len(points)), area / perimeter
    depth = inset(np.sqrt(squares), noise, spacing, middle, corners / stride)
    if depth < 0:  # the chords of a hollow border overshoot by about what others lack
        hollow = np.count_nonzero(np.maximum(turns[starts], turns[ends]) < -_STRAIGHT)
        depth *= max(1 - 2 * hollow / corners, 0)

    inward = 0.5j * (leaving + arriving) * ~is_held  # how the area falls as each vertex moves
    moves = depth * _as_rows(np.sign(inward))
    lost = np.vdot(np.clip(vertices + moves, *bounds) - vertices, _as_rows(inward))
    # Corners and bounds let the sides move less than the vertices, so those go farther.
    share = max(lost / (depth * perimeter), _LEAST_FREE) if depth else 1.0
    return np.asarray(np.clip(vertices + moves / share, *bounds))


def _as_rows(numbers: NDArray[np.complex128]) -> Array:
    return numbers.view(np.float64).reshape(-1, 2)
