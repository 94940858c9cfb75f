"""Decide where to sample, and when to stop.

Most shapes are found by the first run of trials, on all the points. A rare one needs samples from
where its points are common: from neighbourhoods (Myatt and others, 2002), from the points whose
neighbours lie on a surface, and from the bands of the best shapes so far. Rounds of such runs
double in size until a shape stands out and was likely to be found.
"""

import functools
import itertools
from typing import Any

import numpy as np

from ...data.arrays import Array
from ..normals import estimate_normals
from ..workspace import Rows
from .candidate import Candidate
from .choice import SHARPER
from .findings import FIRST_TRIALS, LEAST_SCORE, MOST_FITTED_TRIALS, SLAB, SPARSE, Findings
from .flats import FLAT_PAIRS
from .surroundings import Surroundings

# The first round. Each further one has twice the effort, up to the last.
_GLOBAL_TRIALS, _SURFACE_TRIALS, _FITTED_TRIALS = 512, 256, 16
_NEIGHBOURHOODS, _LOCAL_TRIALS, _GUIDED_TRIALS = 8, 64, 128
_MOST_EFFORT, _MOST_LOCAL_EFFORT = 64, 8  # by then, neighbourhoods have been everywhere
_NEIGHBOURHOOD_SHARES = (1 / 3, 1 / 9, 1 / 27, 1 / 81)
_SURFACE_SHARE = 0.15  # of the points: as many as the rarest solid that is promised
_RAREST = 0.01  # of the points, for which a local run looks
_SHARP = 0.07  # of the spread; in a wider band, a rare shape drowns
_TRIALS_FOR_A_POLE = 80  # about one fit in twenty finds a rough pole
_POLE_SHARPER = 3.0  # the core of its noise is so much thinner than a slab that holds it
_FITTED_FROM_EFFORT = 8  # by then, samples with normals have had a fair chance
_LEAST_NEIGHBOURHOOD = 4  # samples; a smaller one has few to draw
_LEFT_OUT = 0.4  # of the points; with fewer left out, no shape is much fuller


class Exploration:
    """Whatever it finds is added to the findings."""

    def __init__(self, findings: Findings) -> None:
        self._findings, self._surroundings = findings, Surroundings(findings)
        subsample = self.subsample = findings.subsample
        self._anchors = (k % subsample.count for k in itertools.count())
        self._fitted_trials, self._has_own_normals = 0, subsample.normals is not None
        if subsample.traits.needs_normals and subsample.normals is None:
            subsample.set_normals(self._estimated_normals[0])

    @functools.cached_property
    def _estimated_normals(self) -> tuple[Array, Array]:
        return estimate_normals(self.subsample.local_points)

    def explore(self, start: Any = None) -> None:
        findings = self._findings
        if start is not None and not findings.threshold:  # a run keeps only its best by contrast
            findings.run(1, None, start=start, by_contrast=True)
        findings.sample(
            min(FIRST_TRIALS, findings.exhaustive), start=start, by_contrast=not findings.threshold
        )
        self._surroundings.examine()
        if not findings.winner and not findings.threshold and self.subsample.count < SPARSE:
            findings.keep(findings.fit_all_points())
            self._surroundings.examine()
        self._doubt_the_normals()
        effort = 1
        while findings.trials_left > 0 and not self._is_done(effort):
            before = self.subsample.trials
            self._round(effort)
            if not findings.winner:
                self._surroundings.join_pieces()
            self._surroundings.examine()
            effort = min(2 * effort, _MOST_EFFORT)
            if self.subsample.trials == before:  # there are too few points for a sample
                break
        self._surroundings.join_pieces()
        while not findings.threshold and self._surroundings.finds_fuller_shape():
            self._surroundings.examine()

    def _doubt_the_normals(self) -> None:
        """A rough pole, sparse points and rings far apart show the normals of another surface."""
        findings, subsample, winner = self._findings, self.subsample, self._findings.winner
        if not (winner and subsample.traits.needs_normals) or self._has_own_normals:
            return
        is_partial = winner.share < 1 - _LEFT_OUT
        if is_partial and (subsample.count < SPARSE or winner.flat_pairs >= FLAT_PAIRS):
            self._sample_by_fitting(2 * _FITTED_TRIALS)
        if winner.flat_pairs >= SLAB and not (winner.is_thin or findings.threshold):
            bands = findings.floor.everywhere, winner.band / _POLE_SHARPER
            self._sample_by_fitting(_TRIALS_FOR_A_POLE, bands=bands)
        self._surroundings.examine()

    def _is_done(self, effort: int) -> bool:
        findings = self._findings
        confidence = self.subsample.options.confidence
        if findings.winner:
            if effort <= findings.effort_for(findings.winner):
                return False
            return findings.confidence_in(findings.winner) >= confidence or self._has_tried_enough()
        # A threshold makes the best shape an answer, unless two rounds find one that stands out.
        if findings.threshold and findings.others and effort > 2:
            is_sure = findings.confidence_in(findings.others[0]) >= confidence
            return is_sure or self._has_tried_enough()
        return self._has_tried_enough()

    def _has_tried_enough(self) -> bool:
        """For a shape with as few points as `min_inliers` allows."""
        findings = self._findings
        made = sum(run.trials for run in findings.runs if run.population is None)
        count = self.subsample.count
        return made >= min(
            findings.trials_for(findings.least_share * count, count), findings.exhaustive
        )

    # Runs

    def _round(self, effort: int) -> None:
        findings = self._findings
        subsample, by_contrast = self.subsample, not findings.threshold
        is_sparse = subsample.count < SPARSE and not self._has_own_normals
        is_stuck = effort >= _FITTED_FROM_EFFORT and not findings.winner
        if subsample.traits.needs_normals and (is_sparse or is_stuck):
            self._sample_by_fitting(_FITTED_TRIALS * effort)
        is_surface = subsample.traits.spatial == 3 and subsample.traits.codimension == 1
        if is_surface and subsample.count >= SPARSE:
            for _ in range(effort):
                self._sample_locally(_SURFACE_TRIALS, self._smoothest)
        for k in range(_NEIGHBOURHOODS * min(effort, _MOST_LOCAL_EFFORT)):
            size = int(subsample.count * _NEIGHBOURHOOD_SHARES[k % len(_NEIGHBOURHOOD_SHARES)])
            if size >= _LEAST_NEIGHBOURHOOD * subsample.traits.sample_size:
                self._sample_locally(_LOCAL_TRIALS, self._neighbourhood(size))
        self._follow(findings.sample(_GLOBAL_TRIALS * effort, by_contrast=by_contrast))

    def _sample_locally(self, trials: int, population: Rows) -> None:
        """For a rare shape, which must be sharp if it is to stand out."""
        new = self._findings.sample(
            trials,
            population,
            least_score=LEAST_SCORE,
            least_share=self._findings.least_share or _RAREST,
            bands=self._sharp_bands(),
        )
        self._follow(new)

    def _sharp_bands(self) -> tuple[float, float]:
        narrowest, widest = self._findings.bands()
        return narrowest, min(
            widest, max(_SHARP * self.subsample.state["spread"], SHARPER * narrowest)
        )

    def _follow(self, guide: Candidate | None) -> None:
        """Sample from the band of a shape that may lie partly on a rare one, while that helps."""
        findings = self._findings
        while guide and guide in findings.others and 2 * guide.share < 1:
            if findings.winner and not findings.winner.is_marginal:
                return
            rows = np.flatnonzero(
                guide.residuals <= max(guide.band, SHARPER * (findings.threshold or 0))
            )
            new = findings.run(_GUIDED_TRIALS, rows, bands=self._sharp_bands())
            guide = new if new and new.score > guide.score else None

    def _sample_by_fitting(self, trials: int, **options: Any) -> None:
        subsample, before = self.subsample, self.subsample.trials
        subsample.sample_by_fitting(True)
        trials = min(trials, MOST_FITTED_TRIALS - self._fitted_trials)
        self._findings.sample(trials, by_contrast=not self._findings.threshold, **options)
        self._fitted_trials += subsample.trials - before
        subsample.sample_by_fitting(False)

    @functools.cached_property
    def _smoothest(self) -> Rows:
        roughness = self._estimated_normals[1]
        size = int(_SURFACE_SHARE * self.subsample.count)
        return np.argpartition(roughness, size)[:size]

    @functools.cached_property
    def _columns(self) -> Array:
        return np.ascontiguousarray(self.subsample.local_points.T)

    def _neighbourhood(self, size: int) -> Rows:
        """Of the next point in turn; they are shuffled."""
        offsets = self._columns - self._columns[:, next(self._anchors), None]
        return np.argpartition(np.einsum("ij,ij->j", offsets, offsets), size)[:size]
