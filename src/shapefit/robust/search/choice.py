"""Choose among the shapes that stand out.

Of separate shapes the fullest wins. Among shapes that share points, a sharper one may be the real
thing inside a fat band, or only a piece of a surface with form error. They are told apart by where
the sharper one's points end: a second sheet, a step or a bad touch leaves a valley in the
residuals, and form error runs on smoothly.
"""

import math

import numpy as np

from ...data.arrays import Array
from ..kernels.scoring import surprise
from ..kernels.significance import BY_CONTRAST, BY_MAJORITY, needed_surprise
from ..workbench import Candidate, Search
from .appearance import MANY, is_fat, is_marginal, is_patchy, is_surface

SHARPER = 2.0  # bands that differ by less are readings of the same noise
CONTAINED = 0.6  # of a shape's points, if it lies within another and does not just cross it
LEAST_SHARE = 0.2  # of a band's points; a sharp patch with fewer is a detail of the surface
_LEAST_SHARE_OF_MAJORITY = 0.03  # the same, in a band with no contrast; a scan line has less
_LEAST_SHARE_OF_FAT = 0.1  # and in a fat one with contrast, such as a roof of eight faces
_AS_WIDE = 0.8  # of a shape's extent; a piece of a surface has less
_AS_FULL = 0.8  # of its points; the crests of a wavy surface have fewer
_SAME_POINTS, _SAME_BAND = 0.02, 0.2  # the shares by which two refits of one shape differ

_VALLEY_SCALES = 4  # the next sheet holds at least an eighth of the points beyond a band
_DEEP = 0.25  # of the residuals in a range lie in its nearer half; with no valley, over half do
_VALLEY_ODDS = 10  # against chance, for each residual; six in the farther half then show a valley
_FEW_BEYOND = 1 / 3  # of the inliers; so few are outliers, and not the rest of a surface
_STRAYS = 0.08  # of the inliers, within one more band: under half of what form error leaves there
_RUNS_ON = 0.04  # the same, past a crest of form error; the face of a kerb has fewer
_BLURRED = 0.8  # of what form error leaves there, since noise blurs its law
_LEAST_RESIDUAL = 0.25  # of a band, or about one deviation; rounding can make all seem smaller

# What the points of a doubtful shape count for, beside those of a clear one.
_WORTH_UNCONTRASTED, _WORTH_IN_PATCHES = 0.5, 0.05  # a fat band gathers points too easily
_WORTH_IF_MARGINAL = 0.25  # among branches, chance shapes have up to twice the stem's points


def _has_valley(beyond: Array, band: float) -> bool:
    """Whether the sorted residuals beyond a band are sparser next to it than farther out."""
    needed = math.log(_VALLEY_ODDS * len(beyond))
    for count in (len(beyond) >> halvings for halvings in range(_VALLEY_SCALES)):
        nearer = int(beyond.searchsorted((band + beyond[count - 1]) / 2)) if count else 0
        if nearer < _DEEP * count and surprise(count - nearer, count, 0.5) > needed:
            return True
    return False


def _has_edge(search: Search, inner: Candidate, beyond: Array) -> bool:
    """Whether too few residuals lie just beyond the band for form error to be the cause."""
    beside = int(beyond.searchsorted(2 * inner.band))
    if len(beyond) < _FEW_BEYOND * inner.count:
        return beside <= _STRAYS * inner.count
    # Form error thins out slowest where it grows as a fourth power, past an arc that hugs an oval.
    # That law fails if the arc has bent to the oval, but its own residuals then show it.
    expected = inner.count * (2**0.25 - 1)
    is_thin = beside < _BLURRED * expected - 2 * math.sqrt(expected)
    return is_thin and inner.count >= MANY and not is_patchy(search, inner)


def _ends_at_valley(search: Search, inner: Candidate, outer: Candidate) -> bool:
    """Whether the inner shape's points end at its band, and are too sharp to be so by chance."""
    residuals = np.sort(inner.residuals[outer.inliers])
    count, total = int(residuals.searchsorted(inner.band, "right")), len(residuals)
    rows = search.fitter.codimension
    free = search.traits.freedom / rows
    if not (max(LEAST_SHARE * total, free) < count < total):
        return False
    beyond = residuals[count:]
    if not (_has_valley(beyond, inner.band) or _has_edge(search, inner, beyond)):
        return False
    # Smooth form error has valleys of its own, between its crests; but it runs on past the band.
    runs_on = beyond.searchsorted(2 * inner.band) > _RUNS_ON * inner.count
    if runs_on and is_surface(outer) and is_patchy(search, inner):
        return False
    # By order statistics: of the residuals below a farther one, would so many be this small?
    largest = max(residuals[count - 1], _LEAST_RESIDUAL * inner.band)
    needed = needed_surprise(total, free)
    return any(
        surprise(count - free, rank - free, (largest / residuals[rank]) ** rows) > needed
        for rank in (count, (count + total) // 2, total - 1)
    )


def lies_within(inner: Candidate, outer: Candidate) -> bool:
    return bool(np.count_nonzero(inner.inliers & outer.inliers) >= CONTAINED * inner.count)


def _is_same(first: Candidate, second: Candidate) -> bool:
    differing = np.count_nonzero(first.inliers ^ second.inliers)
    is_alike = math.isclose(first.band, second.band, rel_tol=_SAME_BAND)
    return is_alike and bool(differing <= _SAME_POINTS * first.count)


class Choice:
    """The candidates that stand out, which of them rule out others, and the `winner`."""

    def __init__(self, search: Search) -> None:
        self._search = search
        self.candidates: list[Candidate] = []
        self.winner: Candidate | None = None
        self._ruled_out: set[Candidate] = set()
        self._votes: dict[Candidate, float] = {}

    @property
    def narrowest_ruled_out(self) -> float:
        return min((candidate.band for candidate in self._ruled_out), default=math.inf)

    def add(self, new: Candidate) -> None:
        if any(_is_same(new, old) for old in self.candidates):
            return
        for old in self.candidates:
            inner, outer = (new, old) if new.count <= old.count else (old, new)
            if outer not in self._ruled_out and self._rules_out(inner, outer):
                self._ruled_out.add(outer)
        self.candidates.append(new)
        left = [candidate for candidate in self.candidates if candidate not in self._ruled_out]
        self.winner = max(left, key=self._worth) if left[1:] else left[0]

    def _worth(self, candidate: Candidate) -> float:
        is_weak = is_marginal(self._search, candidate, MANY * (self._search.count < 2 * MANY))
        worth = _WORTH_IF_MARGINAL if is_weak else 1.0
        is_uncontrasted = candidate.stands_out == BY_MAJORITY and not is_surface(candidate)
        if is_uncontrasted and candidate.count >= MANY:
            worth = _WORTH_IN_PATCHES if is_patchy(self._search, candidate) else _WORTH_UNCONTRASTED
        return worth * candidate.count

    def _rules_out(self, inner: Candidate, outer: Candidate) -> bool:
        """Only a shape with fewer points does, so one is always left."""
        if not lies_within(inner, outer):
            return False
        # A band that has settled is better than a guess, unless it is merely fat.
        if inner.is_settled < outer.is_settled and not is_fat(self._search, outer):
            return False
        if inner.is_settled > outer.is_settled and inner.count > CONTAINED * outer.count:
            return True
        is_sharper = SHARPER * inner.band <= outer.band
        if is_sharper and _ends_at_valley(self._search, inner, outer):
            return True
        return self._outvotes(inner, outer, is_sharper)

    def _outvotes(self, inner: Candidate, outer: Candidate, is_sharper: bool) -> bool:
        least = LEAST_SHARE if outer.stands_out == BY_CONTRAST else _LEAST_SHARE_OF_MAJORITY
        least = min(least, _LEAST_SHARE_OF_FAT) if is_fat(self._search, outer) else least
        if inner.stands_out != BY_CONTRAST or inner.count < least * outer.count:
            return False
        if not is_surface(outer):
            is_several = is_fat(self._search, outer) and not is_patchy(self._search, inner)
            return self._votes_for(inner) > min(
                self._votes_for(outer), 1 if is_several else math.inf
            )
        # A piece or a crest of a surface has more cells than the whole, so its votes mislead.
        is_piece = inner.extent < _AS_WIDE * outer.extent
        if is_piece or self._votes_for(inner) <= 1:
            return False
        is_as_full = inner.count >= _AS_FULL * outer.count
        if self._votes_for(inner) <= self._votes_for(outer):  # unless clutter has bent the outer
            if not is_as_full or inner.band > (1 - _SAME_BAND) * outer.band:
                return False
            return is_patchy(self._search, outer) and not is_patchy(self._search, inner)
        return is_as_full or (is_sharper and not is_patchy(self._search, inner))

    def _votes_for(self, candidate: Candidate) -> float:
        if candidate not in self._votes:
            self._votes[candidate] = self._search.assessed(candidate).votes
        return self._votes[candidate]
