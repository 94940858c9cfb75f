"""Decide where to sample, and when to stop.

Most shapes are found by the first run of trials, on all the points. A rare one needs samples from
where its points are common: from neighbourhoods (Myatt and others, 2002), from the points whose
neighbours lie on a surface, and from the bands of the best shapes so far. Rounds of such runs
double in size until a shape stands out and was likely to be found.
"""

import collections
import functools
import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from ..data.arrays import Array
from ..errors import FitError
from ..jit.compiler import inlined
from .appearance import (
    has_bare_flanks,
    is_chain_of_clumps,
    is_marginal,
    is_patchy,
    is_surface,
    is_thin,
    looks_normal,
)
from .choice import CONTAINED, LEAST_SHARE, SHARPER, Choice
from .flats import FLAT_PAIRS
from .floors import Floor
from .normals import estimate_normals
from .refitting import OUTGROWN
from .significance import NOT_AT_ALL
from .trials import chance_of_clean_sample
from .workbench import Candidate, Rows, Search

FIRST_TRIALS = 2048  # find a plane or a circle that holds 15% of the points
MOST_TRIALS, _MOST_PYTHON_TRIALS = 200_000, 10_000  # either takes some tenths of a second
_MOST_FITTED_TRIALS = 2000  # as do so many whose samples are fitted with no minimal solver
_SAMPLE_REPEATS = 8  # of few points, every sample has been drawn after so many times their number
_ENDLESS = 1e12  # trials
_MOST_MEASURED = 2**25  # distances in one run, so that Ctrl-C is heard soon

# The first round. Each further one has twice the effort, up to the last.
_GLOBAL_TRIALS, _SURFACE_TRIALS, _FITTED_TRIALS = 512, 256, 16
_NEIGHBOURHOODS, _LOCAL_TRIALS, _GUIDED_TRIALS = 8, 64, 128
_MOST_EFFORT, _MOST_LOCAL_EFFORT = 64, 8  # by then, neighbourhoods have been everywhere
_EFFORT_IF_ODD, _EFFORT_IF_MARGINAL, _EFFORT_IN_DOUBT = 2, 4, 16  # see `_effort_for`
_NEIGHBOURHOOD_SHARES = (1 / 3, 1 / 9, 1 / 27, 1 / 81)
_SURFACE_SHARE = 0.15  # of the points: as many as the rarest solid that is promised
_RAREST = 0.01  # of the points, for which a local run looks
_SHARP = 0.07  # of the spread; in a wider band, a rare shape drowns
_LEAST_SCORE = 12.0  # clutter gives a local run about this much
_SPARSE = 300  # fewer points tell little of their normals, and are cheap to fit
_LEFT_OUT = 0.4  # of the points; with fewer left out, no shape is much fuller
_SLAB = 0.55  # of its pairs are flat; a ring that is merely thick has fewer
_GUIDES = 30  # a shape is followed if it is among so many best; fewer are all alike
_REMEMBERED_RUNS = 1024

_UNSETTLED_VOTES = 2.0  # times those needed; a band that was chosen for its contrast flatters
_UNSETTLED_SCORE = 60.0  # no lower score has so many votes
_WIDER, _FAR_WIDER = 4.0, 32.0  # bands, from which a piece of a surface grows over the rest
_BEYOND = 1.5  # times the nearest outlier's residual, so that the refit does not lose it at once
_LUCKY = 3.0  # a lucky choice among few points can be so much sharper than they all are
_SUPPLE = 5  # parameters; with fewer, a thin shape has one minimum
_MINIMA = 6  # runs; each finds the best of a stem's minima about half the time
_FEW_INLIERS = 50  # with fewer, chance leaves gaps in their residuals
_INNER_TRIALS = 64  # draw three points of one sheet of two 99.98% of the time
_THOROUGH_INNER_TRIALS = 768  # and of one sheet of five 99.8%


@inlined
def exhaustive_trials(count: int, size: int, usable: float) -> float:
    """After so many trials, each sample of few points has been drawn."""
    trials = _SAMPLE_REPEATS / usable
    for i in range(size):
        trials = trials * (count - i) / (i + 1) if trials < _ENDLESS else _ENDLESS
    return trials


class _Run(NamedTuple):
    population: Rows | None  # None for all the points
    trials: int
    sample_size: int
    usable_share: float


class Exploration:
    """All the runs of trials on one subsample, and what they found."""

    def __init__(self, search: Search, floor: Floor, least_share: float) -> None:
        """`least_share` of the points is the least that a winner holds."""
        self.search, self.floor, self._least_share = search, floor, least_share
        self._choice, self._threshold = Choice(search), search.options.threshold
        self._others: list[Candidate] = []  # the best that do not stand out
        self._efforts: dict[Candidate, int] = {}
        self._examined: set[Candidate] = set()
        self._runs: collections.deque[_Run] = collections.deque(maxlen=_REMEMBERED_RUNS)
        self._stopped_at: Candidate | None = None
        self._anchors = (k % search.count for k in itertools.count())
        self._fitted_trials, self._has_own_normals = 0, search.normals is not None
        traits = search.traits
        self._exhaustive = int(
            exhaustive_trials(search.count, traits.sample_size, traits.usable_share)
        )
        is_fitted = not (search.python or search.traits.has_minimal_solver)
        default = _MOST_PYTHON_TRIALS if search.python else MOST_TRIALS
        self.most_trials = _MOST_FITTED_TRIALS if is_fitted else default
        if search.traits.needs_normals and search.normals is None:
            search.set_normals(self._estimated_normals[0])

    @functools.cached_property
    def _estimated_normals(self) -> tuple[Array, Array]:
        return estimate_normals(self.search.local_points())

    @property
    def winner(self) -> Candidate | None:
        """The best shape that stands out."""
        return self._stopped_at or self._choice.winner

    @property
    def best(self) -> Candidate | None:
        return self.winner or (self._others[0] if self._others else None)

    @property
    def candidates(self) -> list[Candidate]:
        return self._choice.candidates

    @property
    def trials_left(self) -> int:
        return 0 if self.search.is_stopped else self.most_trials - self.search.trials

    @property
    def ran_out(self) -> bool:
        """Whether more trials could have found more."""
        return self.most_trials <= self.search.trials < self._exhaustive

    def is_doubtful(self, winner: Candidate) -> bool:
        """Whether it may be several things in one band, and only its share speaks for it."""
        return self._effort_for(winner) == _EFFORT_IN_DOUBT

    def confidence_in(self, candidate: Candidate, locally: bool = True) -> float:
        """The chance that a sample of its inliers alone was drawn, if not on its own advice."""
        log_miss = 0.0
        for population, trials, size, usable_share in self._runs:
            inliers, count = candidate.count, self.search.count
            if population is not None:
                if not locally:
                    continue
                inliers, count = int(candidate.inliers[population].sum()), len(population)
            chance = chance_of_clean_sample(inliers, count, size, usable_share)
            log_miss += trials * math.log1p(-chance)
        return -math.expm1(log_miss)

    def explore(self, start: Any = None) -> None:
        self._sample(
            min(FIRST_TRIALS, self._exhaustive), start=start, by_contrast=not self._threshold
        )
        self._examine()
        if not self.winner and not self._threshold and self.search.count < _SPARSE:
            self._keep(self.fit_all_points())
            self._examine()
        if self._may_have_false_normals():
            self._sample_by_fitting(2 * _FITTED_TRIALS)
            self._examine()
        effort = 1
        while self.trials_left > 0 and not self._is_done(effort):
            before = self.search.trials
            self._round(effort)
            self._examine()
            effort = min(2 * effort, _MOST_EFFORT)
            if self.search.trials == before:  # there are too few points for a sample
                break
        while not self._threshold and self._finds_fuller_shape():
            self._examine()

    def _may_have_false_normals(self) -> bool:
        """Sparse points, and rings far apart, show the normals of a surface that is not there."""
        winner, search = self.winner, self.search
        if not (winner and search.traits.needs_normals) or self._has_own_normals:
            return False
        is_partial = winner.count < (1 - _LEFT_OUT) * search.count
        return is_partial and (search.count < _SPARSE or winner.flat_pairs >= FLAT_PAIRS)

    def _is_done(self, effort: int) -> bool:
        confidence = self.search.options.confidence
        if self.winner:
            if effort <= self._effort_for(self.winner):
                return False
            locally = self._is_sure_of(self.winner) or not self.winner.is_settled
            return (
                self.confidence_in(self.winner, locally) >= confidence or self._has_tried_enough()
            )
        # A threshold makes the best shape an answer, unless two rounds find one that stands out.
        if self._threshold and self._others and effort > 2:
            is_sure = self.confidence_in(self._others[0], locally=False) >= confidence
            return is_sure or self._has_tried_enough()
        return self._has_tried_enough()

    def _is_sure_of(self, winner: Candidate | None) -> bool:
        return winner is not None and not is_marginal(self.search, winner)

    def _effort_for(self, winner: Candidate) -> int:
        """A thick band may hide the real shape, unless it holds nothing but white noise."""
        if winner not in self._efforts:
            search, effort = self.search, 0
            if is_marginal(search, winner):
                effort = _EFFORT_IF_MARGINAL
            elif not (self._threshold or is_surface(winner)):
                is_slab = winner.flat_pairs >= _SLAB and winner.count >= _SPARSE
                if is_slab or is_patchy(search, winner):
                    effort = _EFFORT_IF_ODD if winner.votes > 1 else _EFFORT_IN_DOUBT
                elif not looks_normal(winner, search.fitter.codimension):
                    effort = _EFFORT_IF_ODD
            self._efforts[winner] = effort
        return self._efforts[winner]

    def _has_tried_enough(self) -> bool:
        """For a shape with as few points as `min_inliers` allows."""
        made = sum(run.trials for run in self._runs if run.population is None)
        count = self.search.count
        return made >= min(self._trials_for(self._least_share * count, count), self._exhaustive)

    def _trials_for(self, inliers: float, population: int) -> float:
        search = self.search
        chance = chance_of_clean_sample(
            inliers, population, search.traits.sample_size, search.traits.usable_share
        )
        return math.log1p(-search.options.confidence) / math.log1p(-chance) if chance else math.inf

    # Runs

    def _run(self, trials: float, population: Rows | None, **options: Any) -> Candidate | None:
        """Make a run, and keep what it finds."""
        search = self.search
        trials = min(trials, self.trials_left, max(_MOST_MEASURED // search.count, _LOCAL_TRIALS))
        if trials <= 0:
            return None
        options.setdefault("least_share", self._least_share)
        options.setdefault("bands", self._bands())
        return self._keep(search.run(math.ceil(trials), population, **options))

    def _bands(self) -> tuple[float, float]:
        if self._threshold:
            return self._threshold, math.inf
        winner, fat = self.winner, self._choice.narrowest_ruled_out
        if winner and self.is_doubtful(winner):
            fat = winner.band
        return self.floor.everywhere, fat / (SHARPER * OUTGROWN)

    def _sample(
        self, trials: int, population: Rows | None = None, **options: Any
    ) -> Candidate | None:
        """A run that adds to the confidence."""
        search, before = self.search, self.search.trials
        found = self._run(trials, population, **options)
        made = search.trials - before
        self._runs.append(
            _Run(population, made, search.traits.sample_size, search.traits.usable_share)
        )
        return found

    def _keep(self, found: Candidate | None) -> Candidate | None:
        if (
            found
            and found.is_settled
            and not self._threshold
            and (floor := self.floor.under(found)) > found.band
        ):
            found = self.search.refit(found.shape, floor, floor)
        if found and not found.is_settled:
            found = self._unsettled(found)
        if found and is_chain_of_clumps(self.search, found):
            found.stands_out = NOT_AT_ALL
        if found and self.search.is_stopped:
            self._stopped_at = found
        elif found and found.stands_out and found.count >= self._least_share * self.search.count:
            self._choice.add(found)
        elif found:
            self._others = sorted([*self._others, found], key=self._promise)[:_GUIDES]
        return found

    def _unsettled(self, found: Candidate) -> Candidate:
        """A rough face runs on into its neighbours, so its band never settles; yet it may stand
        out. So would a thin slice of a sheet, to a curve in space."""
        is_strong = found.score > _UNSETTLED_SCORE and self.search.fitter.codimension == 1
        if is_strong and self.floor.under(found) <= found.band:
            assessed = self.search.assessed(found)
            return assessed if assessed.votes > _UNSETTLED_VOTES else found
        return found

    def _promise(self, candidate: Candidate) -> float:
        """For sorting. A band that holds most points and does not stand out leads nowhere."""
        is_fat = not self._threshold and 2 * candidate.count > self.search.count >= _SPARSE
        return 0.0 if is_fat else -candidate.score

    def _round(self, effort: int) -> None:
        search, by_contrast = self.search, not self._threshold
        is_sparse = search.count < _SPARSE and not self._has_own_normals
        if search.traits.needs_normals and (is_sparse or (effort > 4 and not self.winner)):
            self._sample_by_fitting(_FITTED_TRIALS * effort)
        if search.count >= _SPARSE and search.traits.spatial == 3 == search.fitter.codimension + 2:
            for _ in range(effort):
                self._sample_locally(_SURFACE_TRIALS, self._smoothest)
        for k in range(_NEIGHBOURHOODS * min(effort, _MOST_LOCAL_EFFORT)):
            size = int(search.count * _NEIGHBOURHOOD_SHARES[k % len(_NEIGHBOURHOOD_SHARES)])
            if size >= 4 * search.traits.sample_size:
                self._sample_locally(_LOCAL_TRIALS, self._neighbourhood(size))
        self._follow(self._sample(_GLOBAL_TRIALS * effort, by_contrast=by_contrast))

    def _sample_locally(self, trials: int, population: Rows) -> None:
        """For a rare shape, which must be sharp if it is to stand out."""
        found = self._sample(
            trials,
            population,
            least_score=_LEAST_SCORE,
            least_share=self._least_share or _RAREST,
            bands=self._sharp_bands(),
        )
        self._follow(found)

    def _sharp_bands(self) -> tuple[float, float]:
        narrowest, widest = self._bands()
        return narrowest, min(
            widest, max(_SHARP * self.search.state["spread"], SHARPER * narrowest)
        )

    def _follow(self, guide: Candidate | None) -> None:
        """Sample from the band of a shape that may lie partly on a rare one, while that helps."""
        while guide and guide in self._others and not self._is_sure_of(self.winner):
            if 2 * guide.count >= self.search.count:
                return
            rows = np.flatnonzero(
                guide.residuals <= max(guide.band, SHARPER * (self._threshold or 0))
            )
            found = self._run(_GUIDED_TRIALS, rows, bands=self._sharp_bands())
            guide = found if found and found.score > guide.score else None

    def _sample_by_fitting(self, trials: int) -> None:
        search, before = self.search, self.search.trials
        search.sample_by_fitting(True)
        trials = min(trials, _MOST_FITTED_TRIALS - self._fitted_trials)
        self._sample(trials, by_contrast=not self._threshold)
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

    # What lies around the best shape

    def fit_all_points(self) -> Candidate | None:
        """The candidate that a plain fit leads to."""
        search = self.search
        try:
            shape = search.fitter.fit_sample(search.points.copy())
        except FitError:
            return None
        reach = abs(search.fitter.distance(shape, search.points)).max() + search.state["roundoff"]
        return search.refit(shape, _WIDER * reach, self.floor.everywhere)

    def _examine(self) -> None:
        """Look for a wider shape of which the best is a piece, and for a sharper one within it."""
        while not (self._threshold or self.search.is_stopped):
            best = self.best
            if best is None or best in self._examined or not (best.is_settled or best.stands_out):
                return
            self._examined.add(best)
            is_normal = looks_normal(best, self.search.fitter.codimension)
            if not (is_normal and has_bare_flanks(best)):
                self._look_around(best)
            is_simple = is_normal and is_thin(best) and self.search.traits.freedom < _SUPPLE
            is_rare = 2 * best.count < self.search.count and not is_simple
            if best.stands_out and (is_rare or self._effort_for(best)):
                self._look_beside(best)
            outer: Candidate | None = best
            while outer and self.best is best:
                outer = self._look_inside(outer)

    def _look_around(self, piece: Candidate) -> None:
        if piece.count == self.search.count:
            return
        nearest, is_few = piece.residuals[~piece.inliers].min(), piece.count < _FEW_INLIERS
        near = max(_WIDER * piece.band, _BEYOND * nearest * is_few)
        for band in (near, _FAR_WIDER * piece.band)[: 1 if is_few else 2]:
            if nearest <= band < math.inf and self.best is piece:
                wider = self.search.refit(piece.shape, band, self.floor.everywhere)
                if wider and is_few and wider.band < _LUCKY * piece.band:
                    wider.stands_out = wider.stands_out or piece.stands_out
                self._keep(wider)

    def _look_beside(self, found: Candidate) -> None:
        """Among clutter, a fit has several minima close together."""
        rows, far = np.flatnonzero(found.inliers), found.residuals > _WIDER * found.band
        for _ in range(_MINIMA):
            bands = self.floor.everywhere, found.band / SHARPER
            self._run(_INNER_TRIALS // 2, rows, ignored=far, bands=bands)

    def _look_inside(self, outer: Candidate) -> Candidate | None:
        search, bands = self.search, (self.floor.under(outer), outer.band / (SHARPER * OUTGROWN))
        if max(bands[0], search.state["roundoff"]) >= OUTGROWN * bands[1]:
            return None
        if outer.count < _FEW_INLIERS:  # whose normals are poor, but whose worst stand out
            self._keep(search.refit(outer.shape, outer.rms, bands[0]))
        is_plain = looks_normal(outer, search.fitter.codimension)
        inner = self._run(
            _INNER_TRIALS if is_plain else _THOROUGH_INNER_TRIALS,
            np.flatnonzero(outer.inliers),
            ignored=~outer.inliers,
            least_share=max(self._least_share, LEAST_SHARE * outer.count / search.count),
            bands=bands,
        )
        return inner if inner and inner.stands_out and inner.count < outer.count else None

    def _finds_fuller_shape(self) -> bool:
        """The sharpest shape draws the eye of the search, but a fuller one may lie elsewhere."""
        winner, count = self.winner, self.search.count
        if winner is None:
            return False
        # One that looks odd may be made of parts of others, and so share points with them.
        is_odd = not looks_normal(winner, self.search.fitter.codimension)
        others, least = count - winner.count, winner.count * (1 - CONTAINED * is_odd)
        if others <= least:
            return False
        own = min(winner.count, (others + least) / 2)
        trials = self._trials_for(own, others)
        # A thick shape needs every band, and a second sheet must not fall back into a fat one.
        for bands in dict.fromkeys([(self.floor.everywhere, math.inf), self._bands()]):
            self._run(
                min(trials, max(FIRST_TRIALS, self.search.trials // 2)),
                np.flatnonzero(~winner.inliers),
                ignored=winner.inliers,
                least_share=own / count,
                least_score=_LEAST_SCORE * (count >= _SPARSE),
                bands=bands,
            )
        return self.winner is not winner and self.winner not in self._examined
