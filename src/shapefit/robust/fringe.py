"""Bring the shape of a sample close to the robust fit of all the points, in few passes."""

import functools
from typing import Any

import numpy as np

from ..data.arrays import Array
from ..data.sources import Chunk, Source
from ..fitters.compiled import CompiledFitter
from ..shapes._shape import Shape
from .fringe_kernels import settle_fringe, split_at_fringe

_MARGIN = 0.08  # of the threshold, on each side of it
_MOST_IN_FRINGE = 2**16  # the margin shrinks so that there is room for no more than these
_MOST_PASSES = 20


def _split(shape: Shape, frame: Array, band: tuple[float, float], chunk: Chunk) -> Array:
    compiled_model, (threshold, margin) = shape._spec.compiled_model, band
    function_table = compiled_model.link(("distances", "normal_equations"), True)
    room = 16 + int(len(chunk.points) * margin / threshold)
    rows = np.empty((room, compiled_model.pass_sizes("normal_equations")[1]))
    count = split_at_fringe.run(
        function_table, chunk.points, chunk.weights, frame, shape._values, band, rows
    )
    return rows[:count].copy()


def approach(
    fitter: CompiledFitter, source: Source, frame: Array, threshold: float, shape: Any
) -> Any:
    """A shape next to the nearest one that is the fit of its own inliers."""
    function_table = fitter.compiled_model.link(("retract", *["restrict"] * bool(fitter.fixed)))
    margin = threshold * min(_MARGIN, _MOST_IN_FRINGE / source.count)
    for _ in range(_MOST_PASSES):
        parts = source.map(functools.partial(_split, shape, frame, (threshold, margin)))
        core = sum(part[:1] for part in parts)
        rows, fields = np.concatenate([core, *(part[1:] for part in parts)]), shape._values.copy()
        moved = settle_fringe.run(
            function_table, rows, frame, fitter.fixed_values, fitter.freedom, threshold, fields
        )
        if not (moved < threshold and np.isfinite(fields).all()):  # too far for a linear model
            break
        shape = fitter.spec.build(fields)
        if 3 * moved < margin:
            break
    return shape
