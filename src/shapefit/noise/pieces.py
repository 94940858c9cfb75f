"""The `sample` of points that are too many or too far for one call of a kernel.

From an array it is picked directly. Otherwise each chunk offers a piece during the fit's first
pass, and the pieces are joined.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Array
from ..data.sources import NO_ERRORS, NO_WEIGHTS, ArraySource, Chunk, Source
from ..jit.compiler import entry
from ..jit.memory import data_of
from ..jit.types import INT, INTEGER_ARRAY, TABLE, VOID, array_of
from .sample import (
    HEAD,
    LONGEST_RUN,
    SIZE,
    Samples,
    are_slices,
    places_among,
    run_length,
    sample_groups,
    single_row,
    skip_present,
)

# A chunk with absent points cannot know its share of all that are present. So it offers this many
# times its share of the rows, which fills the sample if that part of the rows is present.
_SURPLUS = 8
_LEAST_PROBED = 256  # rows of a chunk, among which slices show


class Piece(NamedTuple):
    """What one chunk offers to the sample."""

    points: Array
    weights: Array
    present: int  # in the whole chunk


def _write(points: Array, weights: Array, block: Array) -> None:
    end = HEAD + points.size
    block[:HEAD] = len(points), len(weights) > 0
    block[HEAD:end], block[end : end + len(weights)] = points.ravel(), weights


def _sample_chunk(chunk: Chunk, present: int, room: Samples | None, is_flat: bool) -> Samples:
    return sample_groups(
        chunk, np.array([0, len(chunk.points)]), np.array([present]), room, is_flat
    )


@entry(VOID(array_of(bool), INTEGER_ARRAY, INT, INTEGER_ARRAY), vectorize=True)
def _find_rows(mask: Any, places: Any, run: int, rows: Any) -> None:
    """Of the points at these places among those of the mask."""
    marks, out, row, passed = data_of(mask), data_of(rows), 0, 0
    for start in range(0, places.size, run):
        first, kept = data_of(places)[start], start
        row, passed = skip_present(marks, row, first - passed), first + run
        while kept < start + run and kept < places.size:
            out[kept], row, kept = row, row + 1, kept + marks[row]


@entry(INT(TABLE))
def _are_slices(points: Any) -> int:
    return int(are_slices(data_of(points), points.shape[0], points.shape[1]))


def _points_at(source: ArraySource, places: NDArray[np.intp], run: int) -> Chunk:
    """At these places among the points of its mask, in runs of this length."""
    rows = places
    if source.mask is not None:
        rows = np.empty_like(places)
        _find_rows.run(np.ascontiguousarray(source.mask), places, run, rows)
    return source.rows(rows).chunk(0, len(rows))


def keep_from_array(source: Source, is_flat: bool, block: Array) -> bool:
    """Write the sample, if it can be picked without a pass over the points."""
    if not isinstance(source, ArraySource):
        return False
    points = source.points
    if not source.weighted and points.dtype == np.float64 and points.flags.carray:
        room = Samples(block, np.array([0, len(block)]))  # as below, but copied once
        _sample_chunk(Chunk(points, NO_WEIGHTS, NO_ERRORS, 0), len(points), room, is_flat)
        return True
    present = source.count if source.mask is None else int(np.count_nonzero(source.mask))
    run = run_length(present, is_flat)
    points, weights, _, _ = _points_at(source, places_among(present, run), run)
    if len(points) < present and _are_slices.run(points):
        places = single_row(np.arange(len(points)), present, len(points))
        points, weights, _, _ = _points_at(source, places, 1)
    _write(points, weights, block)
    return bool((weights > 0).all())


def piece_of(chunk: Chunk, total: int, is_flat: bool) -> Piece | None:
    """If all have weight, these are the rows that a sample of all `total` points at once takes."""
    (count, columns), weights = chunk.points.shape, chunk.weights
    present = int(np.count_nonzero(weights > 0)) if len(weights) else count
    if not present:
        return None
    if present == count:
        rows = places_among(total, run_length(total, is_flat)) - chunk.start
        rows = rows[(rows >= 0) & (rows < count)]
        if max(len(rows), _LEAST_PROBED) < count and _are_slices.run(chunk.points):
            rows = single_row(np.arange(len(rows)), count, len(rows) or 1)
        return Piece(chunk.points[rows], weights[rows] if len(weights) else weights, present)
    sample = _sample_chunk(chunk, present, None, False)
    points = sample.points(0, columns)
    weights = sample.blocks[HEAD + points.size :]
    run, wanted = len(points) // SIZE, 1 + _SURPLUS * LONGEST_RUN * count // total
    if run <= wanted:
        return Piece(points, weights, present)
    rows = np.add.outer(np.arange(1, SIZE, 2) * run, np.arange(-wanted, wanted)).ravel()
    return Piece(points[rows], weights[rows], present)  # where a pair's runs meet


def _pairs_to_keep(pieces: list[Piece], length: int) -> NDArray[np.intp]:
    """Of this length, among the pieces end to end: from each in proportion to its chunk."""
    offered = np.array([0, *(len(piece.points) for piece in pieces)]).cumsum()
    present = np.array([0, *(piece.present for piece in pieces)]).cumsum()
    ranks = np.arange(SIZE // 2)
    pairs = np.interp(ranks / len(ranks) * present[-1], present, offered).astype(np.intp) // length
    # A pair that is wanted twice gives way to the next, so that the runs number `SIZE`.
    skipped = np.maximum.accumulate(pairs - ranks).clip(0, offered[-1] // length - len(ranks))
    return np.asarray(ranks + skipped)


def join_pieces(pieces: list[Piece], is_flat: bool, block: Array) -> None:
    """Write the sample."""
    points = np.concatenate([piece.points for piece in pieces])
    weights = np.concatenate([piece.weights for piece in pieces])
    present = sum(piece.present for piece in pieces)
    run = run_length(present, is_flat)
    if len(points) < present:
        run = min(run, max(len(points) // SIZE, 1))
    if len(points) > SIZE * run:
        firsts = _pairs_to_keep(pieces, 2 * run) * 2 * run
        rows = np.add.outer(firsts, np.arange(2 * run)).ravel()
        points, weights = points.take(rows, 0), weights[rows]
    _write(points, weights, block)
