"""One consensus search over one pool of points."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Array
from ..data.sources import NO_ERRORS, NO_WEIGHTS, ArraySource, Source
from ..errors import FitError
from ..fitters.base import Fitter
from ..fitters.compiled import CompiledFitter
from ..jit.callback import Callback
from ..jit.compiler import address_of
from ..jit.records import record_dtype
from . import consensus, hypotheses, scoring
from .fringe import approach
from .limits import parse_limits
from .normals import estimate_normals
from .options import Options
from .pool import Hunt, prepare_pool
from .python_models import PythonModel

_HUNT = record_dtype(Hunt)
_BACKGROUND = 1024
# Enough for five points at 15% inliers; and about a second's work in the slower modes.
_MOST_TRIALS = {hypotheses.THROUGH: 200_000, hypotheses.SOLVE: 2000, hypotheses.PYTHON: 10_000}
_LUCK_OF_NORMALS = 0.1  # measured normals are rough, so most clean samples are of no use


@functools.cache
def _tally_address() -> int:
    return address_of(scoring.tally_routine, scoring.TALLY, vectorize=True)


def _poll(request: Any) -> None:
    """Running any Python code delivers a pending Ctrl-C."""


class Hunter:
    """The pool, the compiled search's record and its room."""

    def __init__(
        self,
        fitter: Fitter,
        points: Array,
        precision: float,
        options: Options,
        seed: int,
        min_share: float,
    ) -> None:
        self.fitter, self.options = fitter, options
        count, d = points.shape
        is_blind = options.threshold is None
        self._record = np.zeros(_HUNT.itemsize // 8, np.int64)
        self.state: Any = self._record.view(_HUNT)[0]
        state = self.state
        state["random"], state["rounding"], state["min_share"] = seed, precision, min_share
        state["given"], state["stop_rms"] = options.threshold or 0, options.stop_rms or 0
        state["confidence"], state["codimension"] = options.confidence, fitter.codimension
        state["background"] = background = max(count, _BACKGROUND) * is_blind
        state["spatial"] = (
            fitter.compiled_model.spatial if isinstance(fitter, CompiledFitter) else d
        )
        self._table, self._frame = np.empty((count + background, d)), np.empty(2 * d + 1)
        order, self._rows = np.zeros(count, np.int64), np.empty(count + 1, np.int64)
        slots = np.empty(2 << count.bit_length() if is_blind else 0, np.int64)
        prepare_pool.run(self._record, points, order, slots, self._table, self._frame)
        self.order = order[: state["count"]]
        self.pool = self._table[: len(self.order)]

        self._normals, self._limits, self._request = NO_ERRORS, NO_WEIGHTS, NO_WEIGHTS
        self._python: PythonModel | None = None
        if isinstance(fitter, CompiledFitter):
            self._size, self._request = fitter.spec.size, fitter.options(precision)
            result = fitter.compiled_model.layout["gram"].stop
            self._room = np.zeros(consensus.room_size(self._size, len(self._table), d, result))
            state["freedom"] = fitter.freedom
            if options.limits:
                self._limits, state["has_limits"] = parse_limits(fitter.spec, options.limits), True
        elif options.limits:
            raise FitError(f"{fitter.name} has no fields that can be limited")
        else:
            self._size, self._room = 1, np.zeros(consensus.room_size(1, len(self._table), d, 0))
            self._python = PythonModel(fitter, self._table, self._rows, self._room)
            state["freedom"] = fitter.min_points * fitter.codimension

    def _run(self, task: int) -> None:
        self.state["tally"] = _tally_address()
        with Callback(self._python or _poll) as self.state["callback"]:
            arrays = self._table, self._normals, self._frame, self._request, self._limits
            consensus.hunt_shape.run(task, self._record, *arrays, self._rows, self._room)

    def _search(
        self, mode: int, sample_size: int, most_trials: int | None, luck: float = 1
    ) -> None:
        state, fitter = self.state, self.fitter
        if isinstance(fitter, CompiledFitter):
            routines = (
                *fitter.routines(started=mode == hypotheses.THROUGH),
                "distances",
                "solve_minimal",
            )
            state["model"] = fitter.link(routines, False)
        left = _MOST_TRIALS[mode] if most_trials is None else most_trials - state["trials"]
        state["mode"], state["sample_size"], state["luck"] = mode, sample_size, luck
        state["max_trials"], state["best_raw"] = min(left, 2**62), 0
        if sample_size <= len(self.pool):
            if self.options.threshold is None:  # as good as clutter gives once in 30 sets
                samples = math.comb(len(self.pool), max(fitter.min_points, sample_size))
                state["significant"] = math.log(30 * max(samples, 1))
            self._run(consensus.SEARCH)

    def search(
        self, normals_of: Callable[[NDArray[np.int64]], Array] | None, most_trials: int | None
    ) -> None:
        """`normals_of` gives the user's normals for rows of the points that made the pool."""
        fitter, count = self.fitter, len(self.pool)
        if not isinstance(fitter, CompiledFitter):
            return self._search(hypotheses.PYTHON, fitter.min_points, most_trials)
        geometry, d = fitter.compiled_model.geometry, fitter.columns
        luck, is_sparse = 1.0, count <= geometry.sample_size and bool(fitter.fixed)
        if geometry.needs_normals:
            luck, is_sparse = _LUCK_OF_NORMALS, count < 300 and normals_of is None
            local = (self.pool - self._frame[:d]) / self._frame[d]
            self._normals = normals_of(self.order) if normals_of else estimate_normals(local)
        budget = most_trials and (most_trials + 1) // 2 if is_sparse else most_trials
        self._search(hypotheses.THROUGH, geometry.sample_size, budget, luck)
        # Neighbours say little of the normals of sparse points, so those are also sampled bare.
        if is_sparse or (geometry.needs_normals and not self.has_found):
            self._search(hypotheses.SOLVE, min(fitter.min_points + 1, count), most_trials)
        return None

    def search_within(self, band: float, normals_of: Any, most_trials: int) -> None:
        """Search a pool that is all one band, for a shape far sharper than normal noise is."""
        rows = self.fitter.codimension
        # Normal noise peaks at 2.4 times its mean density in the band; a shape must beat 4.
        self.state["reach"], self.state["density"] = band / 4, 4 * rows**0.5 / 4**rows
        self.search(normals_of, most_trials)

    def search_off_grid(self, most_trials: int) -> None:
        """Search again as if the coordinates were exact."""
        self.state["grid"] = self.state["best"] = self.state["inliers"] = 0
        self.search(self.normals_for(np.arange(len(self.pool))), most_trials)

    @property
    def has_found(self) -> bool:
        state = self.state
        is_minimal = len(self.pool) <= max(self.fitter.min_points, state["sample_size"])
        is_blind = self.options.threshold is None
        return bool(state["best"] > state["significant"]) and not (is_blind and is_minimal)

    def settle_threshold(self) -> None:
        self._run(consensus.SETTLE)

    def inliers(self) -> NDArray[np.intp]:
        """The rows of the pool within the settled threshold."""
        distances = self._room[2 * self._size :][: len(self.pool)]
        return np.flatnonzero(abs(distances) <= self.state["threshold"])

    def normals_for(self, rows: NDArray[np.intp]) -> Callable[[NDArray[np.int64]], Array]:
        """The `normals_of` for a search among these rows of the pool."""
        return lambda order: self._normals[rows[order]]

    def shape(self) -> Any:
        if self._python:
            return self._python.best
        assert isinstance(self.fitter, CompiledFitter)
        return self.fitter.spec.build(self._room[self._size : 2 * self._size].copy())

    def shape_for(self, source: Source) -> Any:
        """The best shape, moved toward the fit of all the points if the pool held only some."""
        fitter, shape = self.fitter, self.shape()
        is_large = source.count > 4 * len(self._table) and not source.by_axis
        if is_large and isinstance(fitter, CompiledFitter) and fitter.is_geometric:
            for points in (ArraySource(self.pool), source):
                shape = approach(fitter, points, self._frame, self.state["threshold"], shape)
        return shape

    def allows(self, shape: Any) -> bool:
        if not self.options.limits:
            return True
        function_table = shape._spec.compiled_model.link(())
        return bool(consensus.respects_limits.run(function_table, shape._values, self._limits))

    @property
    def last_failure(self) -> FitError | None:
        return self._python.last_failure if self._python else None
