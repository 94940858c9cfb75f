"""A subsample of the points, with the kernels' tasks on it as methods."""

import math
import sys
from functools import cached_property
from typing import Any

import numpy as np

from ...data.arrays import Array
from ...data.sources import NO_ERRORS
from ...errors import FitError
from ...fitters.base import Fitter
from ...jit.callback import Callback
from ..kernels import trials
from ..kernels.estimator import traits_of
from ..kernels.significance import FLANKS
from ..options import Options
from ..workspace import Mask, Rows, Workspace
from .candidate import Candidate, Feet

_FARTHEST = 1e100  # spreads; the squares of far outliers must not overflow
_MOST_FEET = 768  # show how a shape's residuals lie, in a few tenths of a millisecond


class Subsample(Workspace):
    """Its `points` are shuffled, and `order` gives the row of each among those given."""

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

    @cached_property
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
        """The best shape of samples from the population, scored on all points but the ignored.
        The other options are those of `state.Options`."""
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

    def assess(self, shape: Any, band: float) -> Candidate | None:
        """The candidate of this very shape and band, with the votes of all the points."""
        self._records["best"]["band"] = band
        return self._perform(trials.VOTE, shape, False, (0.0, math.inf))

    def vote_in_full(self, candidate: Candidate) -> tuple[float, Feet]:
        """Its votes among all the points, and the feet that the vote leaves in the workspace."""
        self.assess(candidate.shape, candidate.band)
        rows, d = self.integers("rows", self.state["voters"]), self.fitter.columns
        near = np.flatnonzero(candidate.residuals[rows] <= FLANKS * candidate.band)[:_MOST_FEET]
        places, scale = self.array("gathered").reshape(-1, d)[near], self.array("frame")[d:-1]
        scale = scale[0] / scale / candidate.band
        heights = self.array("distances")[rows[near]] / candidate.band
        is_signed = self.state["is_signed"]
        offsets = heights[:, None] if is_signed else (self.points[rows[near]] - places) * scale
        feet = Feet(rows[near], (places - places[:1]) * scale, heights, offsets)
        return float(self._records["best"]["votes"]), feet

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
        residuals = abs(self.array("distances", self.count))
        return Candidate(found, residuals, self, *statistics)

    @property
    def last_failure(self) -> FitError | None:
        return self.python.last_failure if self.python else None
