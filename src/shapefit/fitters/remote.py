"""Put a source before a compiled solver: whole, or pass by pass if it is too large or too far."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..data.arrays import Array
from ..data.sampling import sample_of
from ..data.sources import CHUNK, Chunk, Source, is_local
from ..jit.callback import Callback, view
from ..noise.bands.sums import BANDS, Bands, sum_in_bands
from ..noise.pieces import Piece, piece_of
from ..shapes._shape import ShapeSpec

_PASSES = ("scatter", "rescatter", "normal_equations", "weighted_equations", "formula_equations")
_SAMPLE = 1024  # points to choose a start from: a few times what the search takes
_FRAME_SAMPLE = 32  # where only a frame is guessed from them
_BANDS = 4 * BANDS  # the inliers of a large scene may lie in a few of its rows


def _sum_chunk(
    spec: ShapeSpec,
    name: str,
    frame: Array,
    state: Array,
    total: int | None,
    rows: int,
    chunk: Chunk,
) -> tuple[Array, Piece | None]:
    """The sums of each band of so many `rows`, and then of all. With the `total` number of points,
    also the chunk's piece of their sample."""
    compiled_model, bands = spec.compiled_model, -(-len(chunk.points) // rows)
    sums = np.empty((bands + 1, compiled_model.pass_sizes(name)[1]))
    routine = compiled_model.routine(name, len(chunk.weights) > 0)
    sum_in_bands.run(routine, chunk.points, chunk.weights, chunk.errors, frame, state, sums)
    return sums, piece_of(chunk, total, compiled_model.geometry.linear) if total else None


def _serve_passes(
    spec: ShapeSpec,
    routines: tuple[str, ...],
    source: Source,
    pieces: list[Piece] | None,
    bands: Bands | None,
) -> Callback:
    """Gram matrices add, so a pass over all points is the sum of those over the chunks."""
    compiled_model = spec.compiled_model
    names = {
        compiled_model.routine(name, source.weighted): name
        for name in routines
        if name.endswith(_PASSES)
    }

    def handle(message: Any) -> None:
        name = names[message[0]]
        state_size, out_size = compiled_model.pass_sizes(name)
        frame = view(message[1], 2 * spec.columns + 1).copy()
        state = view(message[2], state_size).copy()
        total = source.count if pieces == [] else None
        is_kept = bands and name == bands.name
        rows = max(source.count // (_BANDS if is_kept else 1), 1)
        parts = source.map(functools.partial(_sum_chunk, spec, name, frame, state, total, rows))
        if pieces is not None:
            pieces.extend(piece for _, piece in parts if piece)
        if bands and is_kept:
            bands.state, bands.tables = state, [sums[:-1] for sums, _ in parts]
        with np.errstate(all="ignore"):  # the solver looks for sums that are not finite
            np.sum([sums[-1] for sums, _ in parts], axis=0, out=view(message[3], out_size))

    return Callback(handle)


@contextlib.contextmanager
def present(
    spec: ShapeSpec,
    routines: tuple[str, ...],
    source: Source,
    pieces: list[Piece] | None,
    bands: Bands | None,
) -> Iterator[tuple[Array, Array, Array, int]]:
    """The points, weights, errors and `remote` of a `Cloud`.

    If they are remote, `pieces` gets those of a sample during the first pass.
    """
    if is_local(source):
        remote = bands.make_room(spec.compiled_model, source.weighted) if bands else 0
        yield *source.chunk(0, CHUNK)[:3], remote
    else:
        wanted = _SAMPLE if "search" in routines else _FRAME_SAMPLE
        with _serve_passes(spec, routines, source, pieces, bands) as remote:
            yield *sample_of(source, wanted)[0][:3], remote
