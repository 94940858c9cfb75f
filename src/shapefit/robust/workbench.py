"""One subsample with its workspace, and the kernels' tasks as methods."""

import dataclasses
import functools
import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Array
from ..data.sources import NO_ERRORS, NO_WEIGHTS
from ..errors import FitError
from ..fitters.base import Fitter
from ..jit import second_core
from ..jit.callback import Callback
from ..jit.compiler import address_of
from ..jit.records import span_of
from .kernels import scoring, trials
from .kernels.estimator import CHECK_LIMITS, PythonEstimator, Traits, compile_tasks, traits_of
from .kernels.state import RECORDS
from .kernels.subsample import OCTAVES
from .limits import check_limits, parse_limits
from .options import Options

Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]

SUBSAMPLE = 4096  # points; a shape with 3% of them has over a hundred
_FARTHEST = 1e100  # spreads; the squares of far outliers must not overflow
_LINE = 8  # floats in a cache line, on which vector loops like their arrays to begin


@dataclasses.dataclass(eq=False)
class Candidate:
    """A shape that is the fit of its own band, with its `state.Statistics`."""

    shape: Any
    residuals: Array  # of the subsample, with no sign, as if each point had the median sigma
    band: float
    count: int
    rms: float
    score: float
    is_settled: bool
    extent: float
    votes: float
    stands_out: int
    flat_pairs: float
    # Worked out when they are first needed:
    correlation: float | None = None  # of neighbours' distances
    moments: tuple[float, float] | None = None  # the first and fourth, in units of the rms

    @functools.cached_property
    def inliers(self) -> Mask:
        return self.residuals <= self.band


@functools.cache
def _addresses() -> tuple[int, ...]:
    return (
        address_of(trials.perform, trials.PERFORM),
        address_of(scoring.tally_routine, scoring.TALLY, vectorize=True),
        address_of(scoring.msac_routine, scoring.MSAC, vectorize=True),
        address_of(scoring.weigh_band_routine, scoring.WEIGH_BAND, vectorize=True),
    )


@functools.cache
def _check_limits_address() -> int:
    return address_of(check_limits, CHECK_LIMITS)


def _array_sizes(traits: Traits, count: int, result: int, is_scaled: bool) -> dict[str, int]:
    """Of the arrays of a `state.Workspace` for so many points."""
    d, table = traits.dimension, 4 * count
    return {
        "frame": 2 * d + 1,
        "fields": traits.size,
        "result": result,
        "points": count * d,
        "distances": count,
        "scales": count * is_scaled,
        "crowding": count * OCTAVES,
        "most_surprise": OCTAVES,
        "handicaps": count,
        "gathered": count * d,
        "weights": count * is_scaled,
        "probes": count * (d + 1),
        "cells": 2 * count + table,
        "order": count,
        "population": count,
        "rows": count + 1,
        "slots": table,
    }


class _Layout:
    """One block of memory: the records and the solver's settings, then the arrays."""

    def __init__(self, fitter: Any, capacity: int, precision: float, is_scaled: bool) -> None:
        tasks: list[Callable[[], object]] = [_addresses, *compile_tasks(fitter, is_scaled)]
        with second_core.sharing(tasks):
            for task in tasks:
                task()
        self.traits, settings, result = traits_of(fitter, is_scaled), NO_WEIGHTS, 0
        if fitter.spec:
            settings = fitter.options(precision)
            result = fitter.spec.compiled_model.layout["gram"].stop
        sizes = {"settings": len(settings)} | _array_sizes(self.traits, capacity, result, is_scaled)
        records, pointers = np.zeros((2, 1), RECORDS)
        self.places, self.size = dict[str, slice](), RECORDS.itemsize // 8
        for name, size in sizes.items():
            self.places[name] = slice(self.size, self.size + size)
            if size:
                records["work"][name], pointers["work"][name] = (8 * self.size, size), (1, 0)
            self.size = -(-(self.size + size) // _LINE) * _LINE
        records["estimator"], records["options"]["precision"] = self.traits.record, precision
        work = records["work"]
        self.routine, work["tally"], work["score"], work["weigh_band"] = _addresses()
        # What the block begins with, if it lay at address zero; and which words are addresses.
        self.head = np.concatenate([records.view(np.int64), settings.view(np.int64)])
        self.is_address = np.concatenate([pointers.view(np.int64), np.zeros(len(settings), int)])


_remembered_layout = functools.lru_cache(64)(_Layout)  # it takes as long as a small search


class Workbench:
    """The records and the memory with which the kernels search up to `capacity` points."""

    def __init__(
        self, fitter: Fitter, options: Options, capacity: int, precision: float, is_scaled: bool
    ) -> None:
        self.fitter, self.options, self.is_scaled = fitter, options, is_scaled
        self.python = None if fitter.spec else PythonEstimator(fitter)
        make = _remembered_layout if fitter.spec else _Layout
        layout = make(fitter, 1 << (capacity - 1).bit_length(), precision, is_scaled)
        self.traits, self.routine, self._places = layout.traits, layout.routine, layout.places
        block = np.empty(layout.size + _LINE)
        address = block.ctypes.data
        skipped = -address // 8 % _LINE
        self._memory, self.address = block[skipped:], address + 8 * skipped
        head = self._memory[: len(layout.head)].view(np.int64)
        np.add(layout.head, layout.is_address * self.address, out=head)
        self._records = np.frombuffer(head, RECORDS, 1)[0]
        self.run_options, self.state = self._records["options"], self._records["state"]
        self.run_options["threshold"] = options.threshold or 0
        self.run_options["confidence"] = options.confidence
        if options.stop_rms:
            self.run_options["stop_rms"] = options.stop_rms
        if options.limits and fitter.spec:
            self._limits = parse_limits(fitter.spec, options.limits)
            self._records["work"]["limits"] = span_of(self._limits)
            self._records["work"]["check_limits"] = _check_limits_address()

    def array(self, name: str, count: int | None = None) -> Array:
        return self._memory[self._places[name]][:count]

    def integers(self, name: str, count: int) -> Rows:
        return self._memory[self._places[name]][:count].view(np.int64)

    def set_normals(self, normals: Array) -> None:
        self.normals: Array | None = normals
        self._records["work"]["normals"] = span_of(normals)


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
        self.state["random"], self.precision, self.normals = seed, precision, None
        trials.perform_one.run(self.routine, self.address, trials.DRAW, points)
        self.count, self.trials, self.is_stopped = int(self.state["count"]), 0, False
        if scales is not None:
            self.array("scales", self.count)[:] = scales[self.order]
        if self.count < self.traits.sample_size:
            self.sample_by_fitting(True)

    @property
    def order(self) -> Rows:
        return self.integers("order", self.count)

    @property
    def points(self) -> Array:
        return self.array("points", self.count * self.fitter.columns).reshape(self.count, -1)

    def spare(self, count: int) -> int:
        """How many more residuals so many points have than the shape has parameters."""
        return count * self.traits.codimension - self.traits.freedom

    def sample_by_fitting(self, by_fitting: bool) -> None:
        """Do without the minimal solver, or go back to it."""
        self.traits = traits_of(self.fitter, self.is_scaled, self.count if by_fitting else None)
        self._records["estimator"] = self.traits.record

    def local_points(self) -> Array:
        frame, d = self.array("frame"), self.fitter.columns
        with np.errstate(over="ignore"):
            return ((self.points - frame[:d]) / frame[d : 2 * d]).clip(-_FARTHEST, _FARTHEST)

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
        size = self.count if population is None else len(population)
        if size < self.traits.sample_size:
            return None
        if population is not None:
            self.integers("population", size)[:] = population
        own = self.run_options
        own["max_trials"], own["population"], own["least_score"] = most_trials, size, least_score
        own["least_share"] = least_share
        if ignored is None:
            return self._perform(trials.RUN, start, by_contrast, bands)
        handicaps = self.array("handicaps", self.count)
        np.multiply(ignored, sys.float_info.max, out=handicaps)
        try:
            return self._perform(trials.RUN, start, by_contrast, bands)
        finally:
            handicaps[:] = 0

    def refit(self, shape: Any, band: float, narrowest: float = 0.0) -> Candidate | None:
        """The candidate that the points within this band of the shape lead to."""
        self._records["best"]["band"], self.run_options["least_share"] = band, 0
        return self._perform(trials.REFIT, shape, not self.options.threshold, (narrowest, math.inf))

    def refit_adjoined(self, face: Candidate, narrowest: float) -> Candidate | None:
        """The same for one face of several, whose neighbours are clutter within its band."""
        self.run_options["is_adjoined"] = 1
        found = self.refit(face.shape, face.band, narrowest)
        self.run_options["is_adjoined"] = 0
        return found

    def assessed(self, candidate: Candidate) -> Candidate:
        """With all its statistics, and the votes of all the points."""
        self._records["best"]["band"] = candidate.band
        found = self._perform(trials.VOTE, candidate.shape, False, (0.0, math.inf))
        return dataclasses.replace(found or candidate, score=candidate.score)

    def feet_of(self, candidate: Candidate, most: int) -> tuple[Array, Array]:
        """For its first inliers: their nearest points on it, in its bands; and their distances."""
        self.assessed(candidate)  # which leaves the feet of the points near it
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
            with Callback(self.python) as self._records["work"]["callback"]:
                trials.perform_one.run(self.routine, self.address, task, NO_ERRORS)
        else:
            fields[:] = math.nan if shape is None else shape._values
            trials.perform_one.run(self.routine, self.address, task, NO_ERRORS)
        self.trials += int(self.state["trials"])
        self.is_stopped, statistics = bool(self.state["is_stopped"]), self._records["best"].item()
        if not statistics[1]:  # no inliers
            return None
        spec, python = self.fitter.spec, self.python
        found = python.shapes[int(fields[0])] if python else spec and spec.build(fields.copy())
        return Candidate(found, abs(self.array("distances", self.count)), *statistics)

    @property
    def last_failure(self) -> FitError | None:
        return self.python.last_failure if self.python else None
