"""What the runs of trials on one subsample have found, and how sure that is."""

import collections
import itertools
import math
from typing import Any, NamedTuple

from ...errors import FitError
from ...jit.compiler import inlined
from ...results.extents.sides import shows_a_corner
from ..kernels.refitting import OUTGROWN
from ..kernels.significance import BY_CONTRAST, BY_MAJORITY, NOT_AT_ALL
from ..kernels.trials import chance_of_clean_sample
from ..workbench import Candidate, Rows, Search
from .appearance import is_chain_of_clumps, is_fat, is_marginal, is_patchy, is_surface, looks_normal
from .choice import SHARPER, Choice, lies_within
from .floors import Floor
from .sides import with_moved_sides

FIRST_TRIALS = 2048  # find a plane or a circle that holds 15% of the points
_MOST_TRIALS, _MOST_PYTHON_TRIALS = 200_000, 10_000  # either takes some tenths of a second
MOST_FITTED_TRIALS = 2000  # as do so many whose samples are fitted with no minimal solver
_SAMPLE_REPEATS = 8  # of few points, every sample has been drawn after so many times their number
_ENDLESS = 1e12  # trials
_MOST_MEASURED = 2**25  # distances in one run, so that Ctrl-C is heard soon
_FEWEST_TRIALS = 64  # a run; fewer cost more in Python than in the kernels

LEAST_SCORE = 12.0  # clutter gives a local run about this much
SPARSE = 300  # fewer points tell little of their normals, and are cheap to fit
_EFFORT_IF_ODD, _EFFORT_IF_MARGINAL, _EFFORT_IN_DOUBT = 2, 4, 16  # see `effort_for`
SLAB = 0.55  # of its pairs are flat; a ring that is merely thick has fewer
_GUIDES = 30  # a shape is followed if it is among so many best; fewer are all alike
_REMEMBERED_RUNS = 1024  # bounds the memory; forgetting a run only understates the confidence

_UNSETTLED_VOTES = 2.0  # times those needed; a band that was chosen for its contrast flatters
_UNSETTLED_SCORE = 60.0  # no lower score has so many votes
_BETTER = 1.02  # times a score; a further side adds more, and one more refit less
WIDER = 4.0  # bands, from which a piece of a surface grows over the rest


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


class Findings:
    """Makes the runs, and keeps their candidates."""

    def __init__(self, search: Search, floor: Floor, least_share: float) -> None:
        """`least_share` of the points is the least that a winner holds."""
        self.search, self.floor, self.least_share = search, floor, least_share
        self._choice, self.threshold = Choice(search), search.options.threshold
        self.others: list[Candidate] = []  # the best that do not stand out
        self.runs: collections.deque[_Run] = collections.deque(maxlen=_REMEMBERED_RUNS)
        self._efforts: dict[Candidate, int] = {}
        self._stopped_at: Candidate | None = None
        traits = search.traits
        self.exhaustive = int(
            exhaustive_trials(search.count, traits.sample_size, traits.usable_share)
        )
        is_fitted = not (search.python or traits.has_minimal_solver)
        default = _MOST_PYTHON_TRIALS if search.python else _MOST_TRIALS
        self.most_trials = MOST_FITTED_TRIALS if is_fitted else default

    @property
    def winner(self) -> Candidate | None:
        """The best shape that stands out."""
        return self._stopped_at or self._choice.winner

    @property
    def best(self) -> Candidate | None:
        return self.winner or (self.others[0] if self.others else None)

    @property
    def candidates(self) -> list[Candidate]:
        return self._choice.candidates

    @property
    def trials_left(self) -> int:
        is_over = self.search.is_stopped or self.search.options.is_cancelled
        return 0 if is_over else self.most_trials - self.search.trials

    @property
    def ran_out(self) -> bool:
        """Whether more trials could have found more."""
        return self.most_trials <= self.search.trials < self.exhaustive

    def is_doubtful(self, winner: Candidate) -> bool:
        """Whether it may be several things in one band, and only its share speaks for it."""
        return self.effort_for(winner) == _EFFORT_IN_DOUBT

    def confidence_in(self, candidate: Candidate) -> float:
        """The chance that a sample of its inliers alone was drawn, if not on its own advice.
        Neighbourhoods do not count for a weak shape, which may be only a piece of another."""
        is_weak = not candidate.stands_out or is_marginal(self.search, candidate)
        locally, log_miss = not (is_weak and candidate.is_settled), 0.0
        for population, trials, size, usable_share in self.runs:
            inliers, count = candidate.count, self.search.count
            if population is not None:
                if not locally:
                    continue
                inliers, count = int(candidate.inliers[population].sum()), len(population)
            chance = chance_of_clean_sample(inliers, count, size, usable_share)
            log_miss += trials * math.log1p(-chance)
        return -math.expm1(log_miss)

    def effort_for(self, winner: Candidate) -> int:
        """A thick band may hide the real shape, unless it holds nothing but white noise."""
        if winner not in self._efforts:
            search, effort = self.search, 0
            if is_marginal(search, winner):
                effort = _EFFORT_IF_MARGINAL
            elif not (self.threshold or is_surface(winner)):
                is_slab = winner.flat_pairs >= SLAB and winner.count >= SPARSE
                is_unproven = winner.stands_out == BY_MAJORITY and winner.count >= SPARSE
                is_unproven &= search.fitter.codimension == 1  # a thick slice has only its share
                if is_slab or is_patchy(search, winner):
                    effort = _EFFORT_IF_ODD if winner.votes > 1 else _EFFORT_IN_DOUBT
                elif is_unproven or not looks_normal(winner, search.fitter.codimension):
                    effort = _EFFORT_IF_ODD
            self._efforts[winner] = effort
        return self._efforts[winner]

    def trials_for(self, inliers: float, population: int) -> float:
        search = self.search
        chance = chance_of_clean_sample(
            inliers, population, search.traits.sample_size, search.traits.usable_share
        )
        return math.log1p(-search.options.confidence) / math.log1p(-chance) if chance else math.inf

    def run(self, trials: float, population: Rows | None, **options: Any) -> Candidate | None:
        """Make a run, and keep what it finds."""
        search = self.search
        trials = min(trials, self.trials_left, max(_MOST_MEASURED // search.count, _FEWEST_TRIALS))
        if trials <= 0:
            return None
        options.setdefault("least_share", self.least_share)
        options.setdefault("bands", self.bands())
        found = search.run(math.ceil(trials), population, **options)
        return self.keep(
            self._with_all_sides(found) if found and search.traits.has_sides else found
        )

    def _with_all_sides(self, found: Candidate) -> Candidate:
        """Move the sides along each axis in turn, until no move raises the score."""
        search, axes, failures = self.search, itertools.cycle(range(self.search.traits.spatial)), 0
        while failures < search.traits.spatial and not search.is_stopped:
            shape = with_moved_sides(found.shape, search.points, found.band, next(axes))
            moved = shape and search.refit(shape, found.band, self.floor.everywhere)
            if moved and moved.score > _BETTER * found.score and moved.band < SHARPER * found.band:
                found, failures = moved, 0
            failures += 1
        return found

    def bands(self) -> tuple[float, float]:
        if self.threshold:
            return self.threshold, math.inf
        winner, fat = self.winner, self._choice.narrowest_ruled_out
        if winner and self.is_doubtful(winner):
            fat = winner.band
        return self.floor.everywhere, fat / (SHARPER * OUTGROWN)

    def sample(
        self, trials: int, population: Rows | None = None, **options: Any
    ) -> Candidate | None:
        """A run that adds to the confidence."""
        search, before = self.search, self.search.trials
        found = self.run(trials, population, **options)
        made = search.trials - before
        self.runs.append(
            _Run(population, made, search.traits.sample_size, search.traits.usable_share)
        )
        return found

    def keep(self, found: Candidate | None) -> Candidate | None:
        """Judge a candidate, file it, and return it as it was filed."""
        if (
            found
            and found.is_settled
            and not self.threshold
            and (floor := self.floor.under(found)) > found.band
        ):
            found = self.search.refit(found.shape, floor, floor)
        if found and not found.is_settled:
            found = self._unsettled(found)
        if found and found.stands_out and self._is_spurious(found):
            found.stands_out = NOT_AT_ALL
        if found and self.search.is_stopped:
            self._stopped_at = found
        elif found and found.stands_out and found.count >= self.least_share * self.search.count:
            self._choice.add(found)
        elif found:
            self.others = sorted([*self.others, found], key=self._promise)[:_GUIDES]
        return found

    def _is_spurious(self, found: Candidate) -> bool:
        search = self.search
        if search.traits.has_sides and not shows_a_corner(found.shape, search.points, found.band):
            return True
        return is_chain_of_clumps(search, found)

    def _unsettled(self, found: Candidate) -> Candidate:
        """A rough face runs on into its neighbours, so its band never settles; yet it may stand
        out. So would a thin slice of a sheet, to a curve in space."""
        is_strong = found.score > _UNSETTLED_SCORE and self.search.fitter.codimension == 1
        if is_strong and self.floor.under(found) <= found.band:
            assessed = self.search.assessed(found)
            if assessed.votes > _UNSETTLED_VOTES:
                return self._as_face(assessed) or assessed
        return found

    def _as_face(self, found: Candidate) -> Candidate | None:
        """With the band of its own noise, unless it may be a piece of a surface with form error."""
        winner = self.winner
        if winner and lies_within(found, winner) and not is_fat(self.search, winner):
            return None
        face = self.search.refit_adjoined(found, self.floor.under(found))
        if face is None or not face.is_settled or face.band >= OUTGROWN * found.band:
            return None
        return face if face.stands_out == BY_CONTRAST else None

    def _promise(self, candidate: Candidate) -> float:
        """For sorting. A band that holds most points and does not stand out leads nowhere."""
        is_fat = not self.threshold and 2 * candidate.count > self.search.count >= SPARSE
        return 0.0 if is_fat else -candidate.score

    def fit_all_points(self) -> Candidate | None:
        """The candidate that a plain fit leads to."""
        search = self.search
        try:
            shape = search.fitter.fit_sample(search.points.copy())
        except FitError:
            return None
        reach = abs(search.fitter.distance(shape, search.points)).max() + search.state["roundoff"]
        return search.refit(shape, WIDER * reach, self.floor.everywhere)
