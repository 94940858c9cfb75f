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
from ..workbench import Candidate, Rows
from .appearance import (
    is_marginal,
)
from .choice import SHARPER
from .findings import FIRST_TRIALS, LEAST_SCORE, MOST_FITTED_TRIALS, SPARSE, Findings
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
_LEFT_OUT = 0.4  # of the points; with fewer left out, no shape is much fuller


class Exploration:
    """Whatever it finds is added to the findings."""

    def __init__(self, found: Findings) -> None:
        self._found, self._surroundings = found, Surroundings(found)
        search = self.search = found.search
        self._anchors = (k % search.count for k in itertools.count())
        self._fitted_trials, self._has_own_normals = 0, search.normals is not None
        if search.traits.needs_normals and search.normals is None:
            search.set_normals(self._estimated_normals[0])

    @functools.cached_property
    def _estimated_normals(self) -> tuple[Array, Array]:
        return estimate_normals(self.search.local_points())

    def explore(self, start: Any = None) -> None:
        found = self._found
        found.sample(
            min(FIRST_TRIALS, found.exhaustive), start=start, by_contrast=not found.threshold
        )
        self._surroundings.examine()
        if not found.winner and not found.threshold and self.search.count < SPARSE:
            found.keep(found.fit_all_points())
            self._surroundings.examine()
        if self._may_have_false_normals():
            self._sample_by_fitting(2 * _FITTED_TRIALS)
            self._surroundings.examine()
        effort = 1
        while found.trials_left > 0 and not self._is_done(effort):
            before = self.search.trials
            self._round(effort)
            self._surroundings.examine()
            effort = min(2 * effort, _MOST_EFFORT)
            if self.search.trials == before:  # there are too few points for a sample
                break
        while not found.threshold and self._surroundings.finds_fuller_shape():
            self._surroundings.examine()

    def _may_have_false_normals(self) -> bool:
        """Sparse points, and rings far apart, show the normals of a surface that is not there."""
        winner, search = self._found.winner, self.search
        if not (winner and search.traits.needs_normals) or self._has_own_normals:
            return False
        is_partial = winner.count < (1 - _LEFT_OUT) * search.count
        return is_partial and (search.count < SPARSE or winner.flat_pairs >= FLAT_PAIRS)

    def _is_done(self, effort: int) -> bool:
        found = self._found
        confidence = self.search.options.confidence
        if found.winner:
            if effort <= found.effort_for(found.winner):
                return False
            return found.confidence_in(found.winner) >= confidence or self._has_tried_enough()
        # A threshold makes the best shape an answer, unless two rounds find one that stands out.
        if found.threshold and found.others and effort > 2:
            is_sure = found.confidence_in(found.others[0]) >= confidence
            return is_sure or self._has_tried_enough()
        return self._has_tried_enough()

    def _is_sure_of(self, winner: Candidate | None) -> bool:
        return winner is not None and not is_marginal(self.search, winner)

    def _has_tried_enough(self) -> bool:
        """For a shape with as few points as `min_inliers` allows."""
        found = self._found
        made = sum(run.trials for run in found.runs if run.population is None)
        count = self.search.count
        return made >= min(found.trials_for(found.least_share * count, count), found.exhaustive)

    # Runs

    def _round(self, effort: int) -> None:
        found = self._found
        search, by_contrast = self.search, not found.threshold
        is_sparse = search.count < SPARSE and not self._has_own_normals
        if search.traits.needs_normals and (is_sparse or (effort > 4 and not found.winner)):
            self._sample_by_fitting(_FITTED_TRIALS * effort)
        if search.count >= SPARSE and search.traits.spatial == 3 == search.fitter.codimension + 2:
            for _ in range(effort):
                self._sample_locally(_SURFACE_TRIALS, self._smoothest)
        for k in range(_NEIGHBOURHOODS * min(effort, _MOST_LOCAL_EFFORT)):
            size = int(search.count * _NEIGHBOURHOOD_SHARES[k % len(_NEIGHBOURHOOD_SHARES)])
            if size >= 4 * search.traits.sample_size:
                self._sample_locally(_LOCAL_TRIALS, self._neighbourhood(size))
        self._follow(found.sample(_GLOBAL_TRIALS * effort, by_contrast=by_contrast))

    def _sample_locally(self, trials: int, population: Rows) -> None:
        """For a rare shape, which must be sharp if it is to stand out."""
        new = self._found.sample(
            trials,
            population,
            least_score=LEAST_SCORE,
            least_share=self._found.least_share or _RAREST,
            bands=self._sharp_bands(),
        )
        self._follow(new)

    def _sharp_bands(self) -> tuple[float, float]:
        narrowest, widest = self._found.bands()
        return narrowest, min(
            widest, max(_SHARP * self.search.state["spread"], SHARPER * narrowest)
        )

    def _follow(self, guide: Candidate | None) -> None:
        """Sample from the band of a shape that may lie partly on a rare one, while that helps."""
        found = self._found
        while guide and guide in found.others and not self._is_sure_of(found.winner):
            if 2 * guide.count >= self.search.count:
                return
            rows = np.flatnonzero(
                guide.residuals <= max(guide.band, SHARPER * (found.threshold or 0))
            )
            new = found.run(_GUIDED_TRIALS, rows, bands=self._sharp_bands())
            guide = new if new and new.score > guide.score else None

    def _sample_by_fitting(self, trials: int) -> None:
        search, before = self.search, self.search.trials
        search.sample_by_fitting(True)
        trials = min(trials, MOST_FITTED_TRIALS - self._fitted_trials)
        self._found.sample(trials, by_contrast=not self._found.threshold)
        self._fitted_trials += search.trials - before
        search.sample_by_fitting(False)

    @functools.cached_property
    def _smoothest(self) -> Rows:
        roughness = self._estimated_normals[1]
        size = int(_SURFACE_SHARE * self.search.count)
        return np.argpartition(roughness, size)[:size]

    @functools.cached_property
    def _columns(self) -> Array:
        return np.ascontiguousarray(self.search.local_points().T)

    def _neighbourhood(self, size: int) -> Rows:
        """Of the next point in turn; they are shuffled."""
        offsets = self._columns - self._columns[:, next(self._anchors), None]
        return np.argpartition(np.einsum("ij,ij->j", offsets, offsets), size)[:size]
