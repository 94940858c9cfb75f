"""The searches of one call: the first, and more if the rounding or `sigma` call for them."""

import dataclasses
import math
from typing import Any

import numpy as np

from ...data.arrays import Array
from ...data.sampling import sample_of
from ...data.sources import Source
from ...fitters.base import Fitter
from ...fitters.diagnosis import failure
from ...noise.rounding import step_vectors
from ...solvers import status
from ..kernels.refitting import three_sigma
from ..normals import take_normals
from ..options import Options
from ..workspace import SUBSAMPLE, Rows
from .exploration import Exploration
from .findings import Findings
from .rounding import Floor, hints_at_levels, step_across, steps_along_axes
from .subsample import Subsample

_LARGEST_SUBSAMPLE = 2**17  # one chunk
_LEAST_INLIERS = 100  # the subsample grows to hold so many of the rarest shape that is asked for
_SAMPLING_ERROR = 0.8  # a shape's share of a subsample may be this much of its share of the whole
_TRIALS_OFF_GRID = 300  # find any shape that holds most of the points
_MOST_OF = 0.6  # of the points
_FEW_SPARE = 12  # with fewer, no residual can be three deviations of their own scatter
OVERSTATED = 2.0  # where sigma exceeds the scatter by more, it only gives relative weights


class Searches:
    """They share their trials and what is known of the noise."""

    def __init__(
        self, fitter: Fitter, source: Source, options: Options, normals: Any, seed: int
    ) -> None:
        self._fitter, self.source, self._options, self._normals = fitter, source, options, normals
        self._seed, self.trials = seed, 0
        self._steps: Array | None = np.empty((0, fitter.columns)) if options.threshold else None
        self._step_across = 0.0
        self.usual_sigma: float | None = None  # the median, if sigma is given and no threshold
        self.sigma_band: float | None = None  # three times that
        self.rows: dict[Findings, Rows] = {}  # of the points that each search had

    def of_all_points(self, start: Any) -> Findings:
        findings = self.explore(self.source, start=start)
        if self._options.threshold or findings.subsample.is_stopped:
            return findings
        return self._by_sigma(self._with_other_rounding(findings, start))

    def explore(
        self,
        source: Source,
        most_trials: float = math.inf,
        start: Any = None,
        threshold: float | None = None,
    ) -> Findings:
        """Search a subsample of these points."""
        fitter, options, least = self._fitter, self._options, int(self._options.min_inliers or 0)
        wanted = _LEAST_INLIERS * source.count // least if least else 0
        sample, rows = sample_of(source, min(max(SUBSAMPLE, wanted), _LARGEST_SUBSAMPLE))
        if len(rows) < fitter.min_points:
            raise failure(status.TOO_FEW, fitter.name, len(rows), fitter.min_points)
        scales = None if options.threshold else self.scales_of(rows)
        if threshold:
            options = dataclasses.replace(options, threshold=threshold)
        subsample = Subsample(fitter, options, sample.points, source.precision, self._seed, scales)
        if self._steps is None:
            self._steps = steps_along_axes(subsample)
        if self._normals is not None and subsample.traits.needs_normals:
            subsample.set_normals(take_normals(self._normals, rows[subsample.order]))
        is_whole = len(rows) == source.count
        share = least / source.count * (1 if is_whole else _SAMPLING_ERROR)
        findings = Findings(subsample, Floor(subsample, self._steps, self._step_across), share)
        if options.max_trials:
            findings.most_trials = int(options.max_trials) - self.trials
        findings.most_trials = int(min(findings.most_trials, most_trials))
        Exploration(findings).explore(start)
        self.trials, self.rows[findings] = self.trials + subsample.trials, rows
        return findings

    def sigma_of(self, rows: Rows) -> Array | None:
        errors = self.source.errors
        return None if errors is None else np.asarray(errors[rows], np.float64)

    def scales_of(self, rows: Rows) -> Array | None:
        """The usual sigma over each point's own, with its axes averaged; None if all are one."""
        sigma, source = self.sigma_of(rows), self.source
        if sigma is None:
            shared = source.shared_errors
            self.usual_sigma = source.unit_error if shared is None else float(shared.max())
            return None
        sigma = sigma[:, : source.dimension]  # without any correlations
        sizes = np.hypot.reduce(sigma, axis=1) / math.sqrt(sigma.shape[1])
        self.usual_sigma = self.usual_sigma or float(np.median(sizes))
        return np.asarray(self.usual_sigma / sizes)

    def _with_other_rounding(self, findings: Findings, start: Any) -> Findings:
        """Search again if the steps of the axes prove too few, or too many."""
        steps = findings.floor.steps
        if any(hints_at_levels(findings.subsample, candidate) for candidate in findings.candidates):
            turned = step_vectors(findings.subsample.points)
            if len(turned) > len(steps):
                findings = self._explore_with(turned, 0.0, start) or findings
        if findings.winner and (across := step_across(findings.subsample, findings.winner)):
            return (
                self._explore_with(findings.floor.steps, across, findings.winner.shape) or findings
            )
        if not findings.winner and len(steps):  # a handful of whole numbers may be exact
            self._steps = steps[:0]
            again = self.explore(self.source, _TRIALS_OFF_GRID)
            if again.winner and again.winner.count > _MOST_OF * again.subsample.count:
                return again
            self._steps = steps
        return findings

    def _explore_with(self, steps: Array, across: float, start: Any) -> Findings | None:
        self._steps, self._step_across = steps, across
        findings = self.explore(self.source, start=start)
        return findings if findings.winner else None

    def _by_sigma(self, findings: Findings) -> Findings:
        """Few points cannot show their own noise, but a known sigma does."""
        subsample, rows = findings.subsample, self._fitter.codimension
        if self.usual_sigma is None or self.source.by_axis:
            return findings
        band = self.sigma_band = three_sigma(rows, math.inf) * self.usual_sigma
        is_wide = findings.winner is None or findings.winner.band > OVERSTATED * band
        if is_wide and subsample.spare(subsample.count) < _FEW_SPARE:
            again = self.explore(self.source, threshold=OVERSTATED * band)
            least = max(_MOST_OF * subsample.count, self._fitter.min_points)
            if again.winner and again.winner.count > least:
                return again
        return findings
