"""Put a source before a compiled solver: whole, or pass by pass if it is too large or too far."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..data.arrays import Array
from ..data.sampling import sample_of
from ..data.sources import CHUNK, ArraySource, Chunk, Source
from ..jit.callback import Callback, view
from ..shapes._shape import ShapeSpec
from ..solvers.evaluate import run_pass

_PASSES = ("scatter", "rescatter", "normal_equations", "weighted_equations")
_SAMPLE, _FRAME_SAMPLE = 1024, 32  # the points that choose a start, and that place a frame


def _sum_chunk(spec: ShapeSpec, name: str, frame: Array, state: Array, chunk: Chunk) -> Array:
    compiled_model = spec.compiled_model
    sums = np.empty(compiled_model.pass_sizes(name)[1])
    routine = compiled_model.routine(name, len(chunk.weights) > 0)
    run_pass.run(routine, chunk.points, chunk.weights, chunk.errors, frame, state, sums)
    return sums


def _serve_passes(spec: ShapeSpec, routines: tuple[str, ...], source: Source) -> Callback:
    """Gram matrices add, so a pass over all points is the sum of those over the chunks."""
    compiled_model = spec.compiled_model
    names = {
        compiled_model.routine(name, source.weighted): name for name in _PASSES if name in routines
    }

    def handle(options: Any) -> None:
        name = names[options[0]]
        state_size, out_size = compiled_model.pass_sizes(name)
        frame = view(options[1], 2 * spec.columns + 1).copy()
        state = view(options[2], state_size).copy()
        parts = source.map(functools.partial(_sum_chunk, spec, name, frame, state))
        with np.errstate(all="ignore"):  # the solver looks for sums that are not finite
            np.sum(parts, axis=0, out=view(options[3], out_size))

    return Callback(handle)


@contextlib.contextmanager
def present(
    spec: ShapeSpec, routines: tuple[str, ...], source: Source
) -> Iterator[tuple[Array, Array, Array, int]]:
    """The points, weights, errors and `remote` of a `Cloud`."""
    if isinstance(source, ArraySource) and source.count <= CHUNK:
        yield *source.chunk(0, CHUNK)[:3], 0
    else:
        wanted = _SAMPLE if "search" in routines else _FRAME_SAMPLE
        with _serve_passes(spec, routines, source) as remote:
            yield *sample_of(source, wanted)[0][:3], remote
