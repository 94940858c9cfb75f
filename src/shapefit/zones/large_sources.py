"""Points that are too many or too far for one call: solve a subset, and check the rest.

It is the kernels' own exchange, one storey up (Clarkson, Las Vegas algorithms for linear and
integer programming when the dimension is small, 1995). A pass is dear, so each brings in thousands
of points, and two or three passes do.
"""

import functools
from collections.abc import Callable

import numpy as np

from ..data.arrays import Array
from ..data.sampling import sample_of
from ..data.sources import Chunk, Source
from ..shapes._shape import ShapeSpec
from ..solvers import status
from .violators import BLOCK, scan_address, scan_chunk
from .workspace import BOUND, FIELDS, MOST_PASSES, SQUARES, TOUCHING, Memory, report_size

_SAMPLE = 4096  # the first subset; its zone costs far less than a pass
_MOST_STRATA = 2**14  # of all chunks together, which bounds the subset
_TRIES = 2  # a sample may leave a gap that the points from one pass close


def _scan(spec: ShapeSpec, query: Array, run: int, chunk: Chunk) -> tuple[Array, Array]:
    strata = -(-len(chunk.points) // run)
    report = np.empty(report_size(spec.columns, strata))
    rows, table = np.empty(len(chunk.points)), spec.compiled_model.link(("distances",))
    count = scan_chunk.run(scan_address(), table, chunk.points, run, query, report, rows)
    return report, rows[:count] + chunk.start


def solve_in_passes(
    spec: ShapeSpec, source: Source, memory: Memory, solve: Callable[[Array], tuple[int, Array]]
) -> tuple[int, Array]:
    """As `solve` for all the points: a status, and the answer."""
    subset, run = sample_of(source, _SAMPLE)[0].points, max(BLOCK, source.count // _MOST_STRATA)
    for turn in range(MOST_PASSES):
        outcome, answer = solve(subset)
        if outcome == status.NOT_FINITE or (outcome != status.OK and turn >= _TRIES):
            return outcome, answer
        query = memory.members["query"].copy()
        parts = source.map(functools.partial(_scan, spec, query, run))
        squares = sum(report.item(0) for report, _ in parts)
        if not squares < np.inf:
            return status.NOT_FINITE, answer
        rows = np.concatenate([report[1:] for report, _ in parts]).reshape(-1, 1 + spec.columns)
        excess = np.maximum(*(memory.members[side] * rows[:, 0] for side in ("upper", "lower")))
        is_outside = excess > query[BOUND]
        if outcome == status.OK and not is_outside.any():
            contacts = np.concatenate([touching for _, touching in parts])
            answer[SQUARES], answer[TOUCHING] = squares, len(contacts)
            return outcome, np.concatenate([answer[: FIELDS + spec.size], contacts])
        subset = np.concatenate(
            [subset, rows[is_outside | (turn == 0) | (outcome != status.OK), 1:]]
        )
    return status.NOT_CONVERGED, answer
