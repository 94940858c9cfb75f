"""Choose among the shapes that stand out.

Of separate shapes the fullest wins. Among shapes that share points, a sharper one may be the real
thing inside a fat band, or only a piece of a surface with form error. They are told apart by where
the sharper one's points end: a second sheet, a step or a bad touch leaves a valley in the
residuals, and form error runs on smoothly.
"""

import math

import numpy as np

from ..data.arrays import Array
from .scoring import surprise
from .significance import BY_CONTRAST, BY_MAJORITY, needed_surprise
from .workbench import Candidate, Search

SHARPER = 2.0  # bands that differ by less are readings of the same noise
LEAST_SHARE = 0.2  # of a band's points; a sharp patch with fewer is a detail of the surface
_LEAST_SHARE_OF_MAJORITY = 0.03  # the same, in a band with no contrast; a scan line has less
_FORM_ERROR = 0.02  # of its extent; a shape with a greater rms may be several things in one band
_GROSS_FORM_ERROR = 0.04  # the same, if most points and the cells all along it speak for it
CONTAINED = 0.6  # of a shape's points, if it lies within another and does not just cross it
_VALLEY_SCALES = 4  # the next sheet holds at least an eighth of the points beyond a band
_DEEP = 0.25  # of the residuals in a range lie in its nearer half; with no valley, over half do
_VALLEY_ODDS = 10  # against chance, for each residual; six in the farther half then show a valley
_FEW_BEYOND = 1 / 3  # of the inliers; so few are outliers, and not the rest of a surface
_STRAYS = 0.08  # of the inliers, within one more band: under half of what form error leaves there
_TAIL = 0.006  # of the inliers: twice the normal noise that lies beyond their band
_BLURRED = 0.8  # of what form error leaves there, since noise blurs its law
_AS_WIDE = 0.8  # of a shape's extent; a piece of a surface has less
_AS_FULL = 0.8  # of its points; the crests of a wavy surface have fewer
_WORTH_UNCONTRASTED, _WORTH_IN_PATCHES = 0.5, 0.15  # a fat band gathers points too easily
_WORTH_IF_MARGINAL = 0.25  # among branches, chance shapes have up to twice the stem's points
_MOMENT_SLACK = 0.02, 0.12  # what a little clutter and the cut at three deviations change
_WITNESSES = 128  # inliers, among which neighbours are sought
FEW_FOR_CLUMPS = 32  # inliers; fewer have gaps by chance
_PATCHY = 3.5  # over √n; independent neighbours correlate better once in 300 times
_CURVE_GAP, _SURFACE_GAP = 20.0, 5.0  # times the usual gap; chance leaves none so wide
_IN_TWO_PIECES = 0.8  # of a real shape's points, even if something hides its middle
NEARLY_ALL = 0.9  # of the points; a thin shape with so many was probed in a few spots


def is_thin(candidate: Candidate) -> bool:
    return candidate.rms < _FORM_ERROR * candidate.extent


def has_bare_flanks(candidate: Candidate) -> bool:
    """Whether it has many points, and next to its band lies no more than the clutter beyond."""
    within = [np.count_nonzero(candidate.residuals <= k * candidate.band) for k in (2, 4, 8)]
    beside, clutter = within[0] - candidate.count, (within[2] - within[1]) / 4
    excess = min(2 * math.sqrt(clutter) + _TAIL * candidate.count, _STRAYS * candidate.count / 2)
    return bool(candidate.count >= _WITNESSES and beside - clutter <= excess)


def is_surface(candidate: Candidate) -> bool:
    is_voted = candidate.votes > 1 and 2 * candidate.count >= len(candidate.residuals)
    return candidate.rms < (_GROSS_FORM_ERROR if is_voted else _FORM_ERROR) * candidate.extent


def is_marginal(search: Search, candidate: Candidate) -> bool:
    """Whether it only just stands out. Real clutter has more order than chance gives it."""
    is_large = candidate.count >= _WITNESSES // 2
    is_weak = is_large and candidate.votes <= 1 and 2 * candidate.count < search.count
    return is_weak or not candidate.is_settled


def looks_normal(candidate: Candidate, codimension: int) -> bool:
    """Whether the first and fourth moments of its residuals are those of normal noise."""
    if candidate.moments is None:
        sizes = candidate.residuals[candidate.inliers] / (candidate.rms + 1e-300)
        squares = sizes * sizes
        candidate.moments = float(sizes.sum()) / len(sizes), float(squares @ squares) / len(sizes)
    half, slack = codimension / 2, 1 / math.sqrt(candidate.count)
    first, fourth = math.exp(math.lgamma(half + 0.5) - math.lgamma(half)) / half**0.5, 1 + 1 / half
    return bool(
        abs(candidate.moments[0] / first - 1) < _MOMENT_SLACK[0] + slack / 2
        and abs(candidate.moments[1] / fourth - 1) < _MOMENT_SLACK[1] + 2 * slack
    )


def _squared_gaps(feet: Array) -> Array:
    lengths = (feet * feet).sum(1)
    squares = lengths + lengths[:, None] - 2 * feet @ feet.T
    np.fill_diagonal(squares, np.inf)
    return np.asarray(squares)


def is_patchy(search: Search, candidate: Candidate) -> bool:
    """Whether neighbours have like residuals, as in a band that holds clumps or other shapes."""
    if candidate.count < _WITNESSES // 2:
        return False
    if candidate.correlation is None:
        feet, distances = search.feet_of(candidate, _WITNESSES)
        distances -= distances.mean()
        together = distances @ distances[_squared_gaps(feet).argmin(1)]
        candidate.correlation = float(together / (distances @ distances + 1e-300))
    return candidate.correlation > _PATCHY / math.sqrt(min(candidate.count, _WITNESSES))


def is_chain_of_clumps(search: Search, candidate: Candidate) -> bool:
    """Whether it only joins some of the clumps that there are, as any shape can."""
    if candidate.stands_out != BY_MAJORITY or candidate.count < FEW_FOR_CLUMPS:
        return False
    if candidate.count >= NEARLY_ALL * search.count and (
        is_surface(candidate) or search.options.threshold
    ):
        return False
    squares = _squared_gaps(search.feet_of(candidate, _WITNESSES)[0])
    is_curve = search.fitter.columns - search.fitter.codimension == 1
    link = (_CURVE_GAP if is_curve else _SURFACE_GAP) ** 2 * float(np.median(squares.min(1)))
    reach = (squares < max(link, 1.0)) + np.eye(len(squares), dtype=np.float32)
    for _ in range(len(reach).bit_length()):
        reach = np.sign(reach @ reach)
    pieces = np.sort(np.bincount(reach.argmax(1)))
    return bool(pieces[-2:].sum() < _IN_TWO_PIECES * len(reach))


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
    return is_thin and inner.count >= _WITNESSES // 2 and not is_patchy(search, inner)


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
    # By order statistics: of the residuals below a farther one, would so many be this small?
    largest, needed = max(residuals[count - 1], inner.band / 4), needed_surprise(total, free)
    return any(
        surprise(count - free, rank - free, (largest / residuals[rank]) ** rows) > needed
        for rank in (count, (count + total) // 2, total - 1)
    )


class Choice:
    """The candidates that stand out, and which of them rule out others."""

    def __init__(self, search: Search) -> None:
        self._search = search
        self.candidates: list[Candidate] = []
        self._winner: Candidate | None = None
        self._ruled_out: set[Candidate] = set()
        self._votes: dict[Candidate, float] = {}

    @property
    def winner(self) -> Candidate | None:
        return self._winner

    def _worth(self, candidate: Candidate) -> float:
        """Its points, of which a doubtful shape's count for less."""
        worth = _WORTH_IF_MARGINAL if is_marginal(self._search, candidate) else 1.0
        is_large = candidate.count >= _WITNESSES // 2
        if candidate.stands_out == BY_MAJORITY and is_large and not is_surface(candidate):
            worth = _WORTH_IN_PATCHES if is_patchy(self._search, candidate) else _WORTH_UNCONTRASTED
        return worth * candidate.count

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
        self._winner = max(left, key=self._worth) if left[1:] else left[0]

    def _rules_out(self, inner: Candidate, outer: Candidate) -> bool:
        if np.count_nonzero(inner.inliers & outer.inliers) < CONTAINED * inner.count:
            return False
        if not inner.is_settled and (
            outer.is_settled and (outer.stands_out == BY_CONTRAST or is_surface(outer))
        ):
            return False
        if inner.is_settled and not outer.is_settled and inner.count > CONTAINED * outer.count:
            return True
        is_sharper = SHARPER * inner.band <= outer.band
        if is_sharper and _ends_at_valley(self._search, inner, outer):
            return True
        is_piece = is_surface(outer) and inner.extent < _AS_WIDE * outer.extent
        least = LEAST_SHARE if outer.stands_out == BY_CONTRAST else _LEAST_SHARE_OF_MAJORITY
        if is_piece or inner.count < least * outer.count or inner.stands_out != BY_CONTRAST:
            return False
        if self.votes_for(inner) <= self.votes_for(outer):
            return False
        is_crest = is_surface(outer) and inner.count < _AS_FULL * outer.count
        return not (is_crest and (not is_sharper or is_patchy(self._search, inner)))

    def votes_for(self, candidate: Candidate) -> float:
        if candidate not in self._votes:
            self._votes[candidate] = self._search.assessed(candidate).votes
        return self._votes[candidate]


def _is_same(first: Candidate, second: Candidate) -> bool:
    differing = np.count_nonzero(first.inliers ^ second.inliers)
    return bool(differing <= 0.02 * first.count and 0.8 < first.band / second.band < 1.25)
