"""What the runs of trials on one subsample have found, and how sure that is."""

import bisect
import collections
import itertools
import math
from typing import Any, NamedTuple

from ...errors import FitError
from ...jit.compiler import inlined
from ...results.extents.sides import shows_a_corner
from ..kernels.refitting import OUTGROWN
from ..kernels.significance import BY_CONTRAST, BY_MAJORITY, NOT_AT_ALL
from ..kernels.trials import STRONG_SCORE, chance_of_clean_sample
from ..workspace import Rows
from .candidate import Candidate
from .choice import SHARPER, Choice
from .clearing import refit_where_clear
from .rounding import Floor
from .sides import with_moved_sides
from .subsample import Subsample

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
_SLOPPY = 1 / 3  # of its inliers; a thick band with so many in its flanks is largely clutter
SLAB = 0.55  # of its pairs are flat; a ring that is merely thick has fewer
_GUIDES = 30  # a shape is followed if it is among so many best; fewer are all alike
_REMEMBERED_RUNS = 1024  # bounds the memory; forgetting a run only understates the confidence

_RESCUES = 6  # each takes milliseconds, so only the best so many shapes so far get one
_NEARLY_SAME = 0.2  # shapes whose inliers differ by no greater share have the same clear part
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

    def __init__(self, subsample: Subsample, floor: Floor, least_share: float) -> None:
        """`least_share` of the points is the least that a winner holds."""
        self.subsample, self.floor, self.least_share = subsample, floor, least_share
        self.threshold = subsample.options.threshold
        self._choice = Choice(bool(self.threshold))
        self.others: list[Candidate] = []  # the best that do not stand out
        self.runs: collections.deque[_Run] = collections.deque(maxlen=_REMEMBERED_RUNS)
        self._tried_to_rescue: list[Candidate] = []
        self._stopped_at: Candidate | None = None
        traits = subsample.traits
        self.exhaustive = int(
            exhaustive_trials(subsample.count, traits.sample_size, traits.usable_share)
        )
        is_fitted = not (subsample.python or traits.has_minimal_solver)
        default = _MOST_PYTHON_TRIALS if subsample.python else _MOST_TRIALS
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
        is_over = self.subsample.is_stopped or self.subsample.options.is_cancelled
        return 0 if is_over else self.most_trials - self.subsample.trials

    @property
    def ran_out(self) -> bool:
        """Whether more trials could have found more."""
        return self.most_trials <= self.subsample.trials < self.exhaustive

    def is_doubtful(self, winner: Candidate) -> bool:
        """Whether it may be several things in one band, and too few cells speak for it."""
        if self.threshold or winner.is_surface or winner.votes > 1:
            return False
        is_slab = winner.flat_pairs >= SLAB and winner.count >= SPARSE
        return is_slab or (winner.is_patchy and not winner.is_sheet)

    def confidence_in(self, candidate: Candidate) -> float:
        """The chance that a sample of its inliers alone was drawn, if not on its own advice.
        Neighbourhoods do not count for a weak shape, which may be only a piece of another."""
        is_weak = candidate.is_settled and (candidate.is_marginal or not candidate.stands_out)
        log_miss = 0.0
        for population, trials, size, usable_share in self.runs:
            inliers, count = candidate.count, self.subsample.count
            if population is not None:
                if is_weak:
                    continue
                inliers, count = int(candidate.inliers[population].sum()), len(population)
            chance = chance_of_clean_sample(inliers, count, size, usable_share)
            log_miss += trials * math.log1p(-chance)
        return -math.expm1(log_miss)

    def effort_for(self, winner: Candidate) -> int:
        """How hard to go on looking. A thick band may hide the real shape, unless it is white."""
        if self.threshold:
            return _EFFORT_IF_MARGINAL * winner.is_marginal
        if self.is_doubtful(winner) or (winner.is_thick and winner.flanks > _SLOPPY):
            return _EFFORT_IN_DOUBT
        if winner.is_marginal or winner.is_slice or winner.is_section:
            return _EFFORT_IF_MARGINAL
        if winner.is_thin or winner.is_plain:
            return 0
        is_unproven = winner.stands_out == BY_MAJORITY and winner.count >= SPARSE
        is_odd = is_unproven or winner.is_patchy or not (winner.is_surface or winner.looks_normal)
        return _EFFORT_IF_ODD * is_odd

    def trials_for(self, inliers: float, population: int) -> float:
        """To draw a sample of so many inliers alone, with the confidence asked for."""
        traits, confidence = self.subsample.traits, self.subsample.options.confidence
        chance = chance_of_clean_sample(
            inliers, population, traits.sample_size, traits.usable_share
        )
        return math.log1p(-confidence) / math.log1p(-chance) if chance else math.inf

    def run(self, trials: float, population: Rows | None, **options: Any) -> Candidate | None:
        """Make a run, and keep what it finds."""
        subsample = self.subsample
        trials = min(
            trials, self.trials_left, max(_MOST_MEASURED // subsample.count, _FEWEST_TRIALS)
        )
        if trials <= 0:
            return None
        options.setdefault("least_share", self.least_share)
        options.setdefault("bands", self.bands())
        found = subsample.run(math.ceil(trials), population, **options)
        if found and subsample.traits.has_sides:
            found = self._with_all_sides(found)
        return self.keep(found)

    def _with_all_sides(self, found: Candidate) -> Candidate:
        """Move the sides along each axis in turn, until no move raises the score."""
        subsample, dimension = self.subsample, self.subsample.traits.spatial
        if self.winner and 2 * dimension * found.score < self.winner.score:
            return found  # not even so many times its sides would win
        axes, failures = itertools.cycle(range(dimension)), 0
        while failures < dimension and not subsample.is_stopped:
            shape = with_moved_sides(found.shape, subsample.points, found.band, next(axes))
            moved = shape and subsample.refit(shape, found.band, self.floor.everywhere)
            if moved and moved.score > _BETTER * found.score and moved.band < SHARPER * found.band:
                found, failures = moved, 0
            failures += 1
        return found

    def bands(self) -> tuple[float, float]:
        """The narrowest and the widest band that a run should score."""
        if self.threshold:
            return self.threshold, math.inf
        winner, fat = self.winner, self._choice.too_wide
        if winner and self.is_doubtful(winner):
            fat = winner.band
        return self.floor.everywhere, fat / (SHARPER * OUTGROWN)

    def sample(
        self, trials: int, population: Rows | None = None, **options: Any
    ) -> Candidate | None:
        """A run that adds to the confidence."""
        subsample, before = self.subsample, self.subsample.trials
        found = self.run(trials, population, **options)
        made = subsample.trials - before
        self.runs.append(
            _Run(population, made, subsample.traits.sample_size, subsample.traits.usable_share)
        )
        return found

    def keep(self, found: Candidate | None) -> Candidate | None:
        """Judge a candidate, file it, and return it as it was filed."""
        is_free = found and found.is_settled and not self.threshold
        if found and is_free and (floor := self.floor.under(found)) > found.band:
            found = self.subsample.refit(found.shape, floor, floor)
        if found and not (found.stands_out or self.threshold):
            found = self._rescued(found) or found
        if found and found.stands_out and self._is_spurious(found):
            found.stands_out = NOT_AT_ALL
        if found and self.subsample.is_stopped:
            self._stopped_at = found
        elif found and found.stands_out and found.count >= self.least_share * self.subsample.count:
            self._choice.add(found)
        elif found:
            bisect.insort(self.others, found, key=self._promise)
            del self.others[_GUIDES:]
        return found

    def _is_spurious(self, found: Candidate) -> bool:
        traits, points = self.subsample.traits, self.subsample.points
        if traits.has_sides and not shows_a_corner(found.shape, points, found.band):
            return True
        return found.is_chain_of_clumps(bool(self.threshold))

    def _rescued(self, found: Candidate) -> Candidate | None:
        """A rough face runs on into its neighbours, and clumps lie across an edge, so the band
        never settles, or too wide. Yet the shape may stand out with the band of its clear part."""
        if found.score <= STRONG_SCORE or (found.is_settled and 2 * found.share > 1):
            return None
        if self.subsample.traits.codimension > 1:  # a thin slice of a sheet would pass for a curve
            return None
        winner = self.winner
        if winner and winner.is_surface and found.lies_within(winner) and not winner.is_slice:
            return None  # it is a piece of that
        tried = self._tried_to_rescue
        if sum(old.score > found.score for old in tried) >= _RESCUES:
            return None
        if any(found.is_like(old, _NEARLY_SAME) for old in tried):
            return None
        tried.append(found)
        face = refit_where_clear(self.subsample, found, self.floor.under(found))
        if face and face.stands_out and face.votes <= 1:  # a rough face has more cells at its core
            core = self.subsample.assess(face.shape, face.band / SHARPER)
            if core and core.votes > 1:
                face.votes, face.stands_out = core.votes, BY_CONTRAST
        return face if face and face.stands_out == BY_CONTRAST else None

    def _promise(self, candidate: Candidate) -> float:
        """For sorting. A band that holds most points and does not stand out leads nowhere."""
        is_fat = not self.threshold and 2 * candidate.count > self.subsample.count >= SPARSE
        return 0.0 if is_fat else -candidate.score

    def fit_all_points(self) -> Candidate | None:
        """The candidate that a plain fit leads to."""
        subsample = self.subsample
        try:
            shape = subsample.fitter.fit_sample(subsample.points.copy())
        except FitError:
            return None
        reach = (
            abs(subsample.fitter.distance(shape, subsample.points)).max()
            + subsample.state["roundoff"]
        )
        return subsample.refit(shape, WIDER * reach, self.floor.everywhere)
