"""Points that are too many or too far for one call: solve on a pool of them, and check the rest.

It is the kernels' own exchange, one storey up (Clarkson, Las Vegas algorithms for linear and
integer programming when the dimension is small, 1995). A pass is dear, so each brings in thousands
of points, and two or three passes do.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Array
from ..data.sampling import sample_of
from ..data.sources import Chunk, Source
from ..shapes._shape import ShapeSpec
from ..solvers import status
from .survey import BLOCK, scan_address, scan_chunk
from .workspace import BOUND, MOST_SURVEYS, SQUARES, Memory, report_size

_SAMPLE = 4096
_MOST_STRATA = 2**14  # of all chunks together, which bounds the pool
_TRIES = 2  # a sample may leave a gap that the points from one pass close

Rows = NDArray[np.intp]


def _scan(spec: ShapeSpec, request: Array, run: int, chunk: Chunk) -> tuple[Array, Rows]:
    strata = -(-len(chunk.points) // run)
    report = np.empty(report_size(spec.columns, strata))
    rows, table = np.empty(len(chunk.points), np.intp), spec.compiled_model.link(("distances",))
    count = scan_chunk.run(scan_address(), table, chunk.points, run, request, report, rows)
    return report, rows[:count] + chunk.start


def solve_by_pool(
    spec: ShapeSpec,
    source: Source,
    memory: Memory,
    solve: Callable[[Array], tuple[int, Array, Any]],
) -> tuple[int, Array, Rows]:
    """As `solve` for all the points: a status, the answer and the contacts."""
    pool, run = sample_of(source, _SAMPLE)[0].points, max(BLOCK, source.count // _MOST_STRATA)
    for turn in range(MOST_SURVEYS):
        outcome, answer, contacts = solve(pool)
        if outcome == status.NOT_FINITE or (outcome != status.OK and turn >= _TRIES):
            return outcome, answer, contacts
        request = memory.members["request"].copy()
        parts = source.map(functools.partial(_scan, spec, request, run))
        answer[SQUARES] = sum(report.item(0) for report, _ in parts)
        if not answer[SQUARES] < np.inf:
            return status.NOT_FINITE, answer, contacts
        rows = np.concatenate([report[1:] for report, _ in parts]).reshape(-1, 1 + spec.columns)
        excess = np.maximum(*(memory.members[side] * rows[:, 0] for side in ("upper", "lower")))
        is_outside = excess > request[BOUND]
        if outcome == status.OK and not is_outside.any():
            return outcome, answer, np.concatenate([contacts for _, contacts in parts])
        pool = np.concatenate([pool, rows[is_outside | (turn == 0) | (outcome != status.OK), 1:]])
    return status.NOT_CONVERGED, answer, contacts
