"""One subsample with its workspace, and the kernels' tasks as methods."""

import dataclasses
import functools
import itertools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Array
from ..data.sources import NO_ERRORS, NO_WEIGHTS
from ..errors import FitError
from ..fitters.base import Fitter
from ..jit.callback import Callback
from ..jit.compiler import address_of
from ..jit.records import span_of
from ..solvers.fields import Kind
from . import scoring, trials
from .estimator import CHECK_LIMITS, PythonEstimator
from .limits import check_limits, parse_limits
from .options import Options
from .state import RECORDS
from .subsample import OCTAVES

Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]

_PREEMPTIVE = 64  # points; enough to tell a shape that holds a tenth of them
_USABLE_NORMALS = 0.1  # measured normals are rough, so most clean samples are of no use


@dataclasses.dataclass(eq=False)
class Candidate:
    """A shape that is the fit of its own band, with its `state.Statistics`."""

    shape: Any
    residuals: Array  # of the subsample, with no sign, as if each point had the median sigma
    band: float
    count: int
    rms: float
    score: float
    extent: float
    votes: float
    stands_out: int
    flat_pairs: float
    correlation: float | None = None  # of neighbours' distances, once it is known

    @functools.cached_property
    def inliers(self) -> Mask:
        return self.residuals <= self.band


@functools.cache
def _routines() -> tuple[int, int, int]:
    return (
        address_of(trials.perform, trials.PERFORM),
        address_of(scoring.tally_routine, scoring.TALLY, vectorize=True),
        address_of(scoring.weigh_band_routine, scoring.WEIGH_BAND, vectorize=True),
    )


@functools.cache
def _check_limits_address() -> int:
    return address_of(check_limits, CHECK_LIMITS)


@functools.lru_cache(64)
def _layout(count: int, d: int, size: int, result: int) -> tuple[dict[str, slice], Any]:
    """Where each array of a `state.Workspace` lies in one block; and their starts and sizes."""
    table = 4 << count.bit_length()
    sizes = {
        "frame": 2 * d + 1,
        "fields": size,
        "result": result,
        "points": count * d,
        "distances": count,
        "scales": count,
        "crowding": count * OCTAVES,
        "handicaps": count,
        "gathered": count * d,
        "weights": count,
        "probes": (count + 1) * (d + 1),
        "cells": 2 * count + table,
        "order": count,
        "population": count,
        "rows": count + 1,
        "slots": table,
    }
    # Arrays begin on cache lines, as vector loops like them to.
    starts = [0, *itertools.accumulate(-(-n // 8) * 8 for n in sizes.values())]
    places = {name: slice(a, a + n) for (name, n), a in zip(sizes.items(), starts, strict=False)}
    return places, np.array([(8 * place.start, sizes[name]) for name, place in places.items()])


class Workbench:
    """The records and the memory with which the kernels search up to `capacity` points."""

    def __init__(
        self, fitter: Any, options: Options, capacity: int, precision: float, is_scaled: bool
    ) -> None:
        self.fitter, self.options, self.is_scaled = fitter, options, is_scaled
        self.routine, *loops = _routines()
        self._records = np.zeros(1, RECORDS)
        self.address = self._records.ctypes.data
        self.estimator, self.run_options, self.state, self.best, self.work = self._records[0]
        self.python = None if fitter.spec else PythonEstimator(fitter)
        self._settings, self._limits = NO_WEIGHTS, NO_WEIGHTS
        size, result = 1, 0
        if fitter.spec:
            size, result = fitter.spec.size, fitter.spec.compiled_model.layout["gram"].stop
            self._settings = fitter.options(precision)
        if options.limits:
            self._limits = parse_limits(fitter.spec, options.limits)
        self._places, spans = _layout(capacity, fitter.columns, size, result)
        self._memory = np.empty(self._places["slots"].stop + 8)
        self._memory = self._memory[-self._memory.ctypes.data // 8 % 8 :]
        words = self._records.view(np.int64)[-spans.size - 8 :]
        words[:6] = *loops, *span_of(self._settings), *span_of(self._limits)
        words[8:] = spans.ravel()
        words[8::2] += self._memory.ctypes.data
        if not is_scaled:
            self.work["scales"] = self.work["weights"] = 0
        self.run_options["threshold"] = options.threshold or 0
        self.run_options["confidence"] = options.confidence
        self.run_options["stop_rms"] = options.stop_rms or 0
        self.run_options["precision"] = precision
        self.describe_model(capacity, by_fitting=False)

    def array(self, name: str, count: int | None = None) -> Array:
        return self._memory[self._places[name]][:count]

    def integers(self, name: str, count: int) -> Rows:
        return self._memory[self._places[name]][:count].view(np.int64)

    def describe_model(self, count: int, by_fitting: bool) -> None:
        """Fill the `state.Estimator`. `by_fitting` does without the minimal solver."""
        fitter, d = self.fitter, self.fitter.columns
        self.sample_size, self.usable_share, self.needs_normals = fitter.min_points, 1.0, False
        self.has_equation = False
        self.spatial, self.freedom = d, fitter.min_points * fitter.codimension
        table, size, is_flat, is_curved, is_minimal = (
            0,
            1,
            getattr(fitter, "is_flat", False),
            False,
            False,
        )
        if fitter.spec:
            model = fitter.spec.compiled_model
            geometry, self.spatial, self.freedom = model.geometry, model.spatial, fitter.freedom
            is_minimal = not by_fitting and count >= geometry.sample_size and _is_solvable(geometry)
            names = (*fitter.routines(started=is_minimal), "distances")
            table = fitter.link(names + ("solve_minimal",) * is_minimal, self.is_scaled)
            self.has_equation = geometry.constraints is not None
            size, is_flat = model.size, geometry.linear
            is_curved = (
                Kind.LENGTH in fitter.spec.kind.field_kinds.values() or geometry.needs_normals
            )
            self.needs_normals = is_minimal and geometry.needs_normals
            self.usable_share = _USABLE_NORMALS if self.needs_normals else 1.0
            # One point to spare tells apart the several shapes that pass through the fewest.
            self.sample_size = (
                geometry.sample_size if is_minimal else min(self.sample_size + 1, count)
            )
        self._records["estimator"] = (
            table,
            0,
            d,
            self.spatial,
            size,
            fitter.codimension,
            self.freedom,
            is_flat,
            is_curved,
            self.sample_size,
            is_minimal,
            self.usable_share,
            _check_limits_address() if self.options.limits else 0,
        )


def _is_solvable(geometry: Any) -> bool:
    return bool(geometry.solve_minimal or geometry.from_coefficients)


class Search(Workbench):
    """A subsample, shuffled. `order` gives the row of each of its `points` among those given."""

    def __init__(
        self,
        fitter: Fitter,
        options: Options,
        points: Array,
        precision: float,
        seed: int,
        scales: Array | None = None,
    ) -> None:
        super().__init__(fitter, options, len(points), precision, scales is not None)
        self.state["random"], self.precision = seed, precision
        trials.perform_one.run(self.routine, self.address, trials.DRAW, points)
        self.count, self.spread = int(self.state["count"]), float(self.state["spread"])
        self.order = self.integers("order", self.count)
        self.points = self.array("points", self.count * fitter.columns).reshape(self.count, -1)
        self.scales = None if scales is None else scales[self.order]
        if self.scales is not None:
            self.array("scales", self.count)[:] = self.scales
        self.array("handicaps")[:] = 0
        self.normals: Array | None = None
        self.trials = 0
        if self.count < min(len(points), self.sample_size):
            self.describe_model(self.count, by_fitting=True)

    @property
    def is_stopped(self) -> bool:
        return bool(self.state["is_stopped"])

    def local_points(self) -> Array:
        frame, d = self.array("frame"), self.fitter.columns
        return (self.points - frame[:d]) / frame[d : 2 * d]

    def set_normals(self, normals: Array) -> None:
        self.normals, self.work["normals"] = normals, span_of(normals)

    def run(
        self,
        most_trials: int,
        population: Rows | None = None,
        *,
        start: Any = None,
        ignored: Mask | None = None,
        by_contrast: bool = True,
        least_share: float = 0.0,
        least_score: float = 0.0,
        bands: tuple[float, float] = (0.0, math.inf),
    ) -> Candidate | None:
        """The best shape of samples from the population, scored on all points but the ignored."""
        rows = np.arange(self.count) if population is None else population
        if len(rows) < self.sample_size:
            return None
        self.integers("population", len(rows))[:] = rows
        # A subset must hold a dozen of the points of any shape of interest.
        preemptive = _PREEMPTIVE * (1 + by_contrast) * (4 if 0 < least_share < 0.1 else 1)
        own = self.run_options
        own["max_trials"], own["population"], own["preemptive"] = most_trials, len(rows), preemptive
        own["least_share"], own["least_score"] = least_share, least_score
        if ignored is None:
            return self._perform(trials.RUN, start, by_contrast, bands)
        handicaps = self.array("handicaps", self.count)
        handicaps[ignored] = math.inf
        try:
            return self._perform(trials.RUN, start, by_contrast, bands)
        finally:
            handicaps[:] = 0

    def refit(self, shape: Any, band: float, narrowest: float = 0.0) -> Candidate | None:
        """The candidate that the points within this band of the shape lead to."""
        self.best["band"], self.run_options["least_share"] = band, 0
        return self._perform(trials.REFIT, shape, not self.options.threshold, (narrowest, math.inf))

    def votes_for(self, candidate: Candidate) -> float:
        """Its surprise by the votes of all the points, over that which is needed."""
        self.best["band"] = candidate.band
        self._perform(trials.VOTE, candidate.shape, False, (0.0, math.inf))
        return float(self.best["votes"])

    def feet_of(self, candidate: Candidate, most: int) -> tuple[Array, Array]:
        """For its first inliers: their nearest points on it, in its bands; and their distances."""
        self.votes_for(candidate)  # which leaves the feet of the points near it
        rows, d = self.integers("rows", candidate.count), self.fitter.columns
        own = np.flatnonzero(candidate.inliers[rows])[:most]
        feet, scale = self.array("gathered").reshape(-1, d)[own], self.array("frame")[d:-1]
        feet = (feet - feet[0]) * (scale[0] / scale / candidate.band)
        return feet, self.array("distances")[rows[own]] / candidate.band

    def _perform(
        self, task: int, shape: Any, by_contrast: bool, bands: tuple[float, float]
    ) -> Candidate | None:
        own, fields = self.run_options, self.array("fields")
        own["by_contrast"], (own["narrowest"], own["widest"]) = by_contrast, bands
        if self.python:
            self.python.shapes, fields[0] = [shape], math.nan if shape is None else 0
            with Callback(self.python) as self.estimator["callback"]:
                trials.perform_one.run(self.routine, self.address, task, NO_ERRORS)
        else:
            fields[:] = math.nan if shape is None else shape._values
            trials.perform_one.run(self.routine, self.address, task, NO_ERRORS)
        self.trials += int(self.state["trials"])
        if not self.best["inliers"]:
            return None
        found = (
            self.python.shapes[int(fields[0])]
            if self.python
            else self.fitter.spec.build(fields.copy())
        )
        return Candidate(found, abs(self.array("distances", self.count)), *self.best.item())

    @property
    def last_failure(self) -> FitError | None:
        return self.python.last_failure if self.python else None
