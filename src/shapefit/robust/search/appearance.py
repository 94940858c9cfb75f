"""What a candidate's points look like: one surface with its noise, or something to doubt."""

import math

import numpy as np

from ...data.arrays import Array
from ..kernels.significance import BY_CONTRAST, BY_MAJORITY
from ..workbench import Candidate, Mask, Rows, Search

WITNESSES = 128  # inliers, among which neighbours are sought
MANY = 64  # inliers; the looks of fewer are mostly chance
FEW_FOR_CLUMPS = 32  # inliers; fewer have gaps by chance
NEARLY_ALL = 0.9  # of the points; a thin shape with so many was probed in a few spots

_FORM_ERROR = 0.02  # of its extent; a shape with a greater rms may be several things in one band
_GROSS_FORM_ERROR = 0.04  # the same, if most points and the cells all along it speak for it
_TAIL = 0.006  # of the inliers: twice the normal noise that lies beyond their band
_BARE = 0.04  # of the inliers; past an arc that has bent to an oval, one more band holds more
_MOMENT_SLACK = 0.02, 0.12  # what a little clutter and the cut at three deviations change
_PATCHY = 3.5  # over √n; independent neighbours correlate better once in 300 times
_NEIGHBOURS = 4  # show clumps that overlap, in a band that has no contrast to speak for it
_CURVE_GAP, _SURFACE_GAP = 20.0, 5.0  # times the usual gap; chance leaves none so wide
_IN_TWO_PIECES = 0.8  # of a real shape's points, even if something hides its middle


def is_thin(candidate: Candidate) -> bool:
    return candidate.rms < _FORM_ERROR * candidate.extent


def has_bare_flanks(candidate: Candidate) -> bool:
    """Whether it has many points, and next to its band lies no more than the clutter beyond."""
    within = [np.count_nonzero(candidate.residuals <= k * candidate.band) for k in (2, 4, 8)]
    beside, clutter = within[0] - candidate.count, (within[2] - within[1]) / 4
    excess = min(2 * math.sqrt(clutter) + _TAIL * candidate.count, _BARE * candidate.count)
    return bool(candidate.count >= WITNESSES and beside - clutter <= excess)


def is_surface(candidate: Candidate) -> bool:
    """Whether it is thin enough for form error to explain its residuals."""
    is_voted = candidate.votes > 1 and 2 * candidate.count >= len(candidate.residuals)
    return candidate.rms < (_GROSS_FORM_ERROR if is_voted else _FORM_ERROR) * candidate.extent


def is_fat(search: Search, candidate: Candidate) -> bool:
    """Whether it is too thick for a surface, and no white noise with a contrast either."""
    if candidate.stands_out != BY_CONTRAST:
        return not is_surface(candidate)
    return candidate.rms >= _GROSS_FORM_ERROR * candidate.extent and is_patchy(search, candidate)


def is_marginal(search: Search, candidate: Candidate, fewest: int = MANY) -> bool:
    """Whether it only just stands out. Real clutter has more order than chance gives it.
    A shape with under the `fewest` points cannot have many votes, and is excused."""
    is_weak = (
        candidate.count >= fewest and candidate.votes <= 1 and 2 * candidate.count < search.count
    )
    return is_weak or not candidate.is_settled


def looks_normal(candidate: Candidate, codimension: int) -> bool:
    """Whether the first and fourth moments of its residuals are those of normal noise."""
    if candidate.moments is None:
        sizes = candidate.residuals.compress(candidate.inliers) / (candidate.rms + 1e-300)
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
    if candidate.count < MANY:
        return False
    # A curve in space is spared the keener test: a thick slice is real, and a little uneven.
    is_keen = candidate.stands_out == BY_MAJORITY and search.fitter.codimension == 1
    several = _NEIGHBOURS if is_keen else 1
    if candidate.correlation is None:
        feet, distances = search.feet_of(candidate, WITNESSES)
        distances -= distances.mean()
        gaps = _squared_gaps(feet)
        nearest = (
            gaps.argpartition(several)[:, :several] if several > 1 else gaps.argmin(1)[:, None]
        )
        together = distances @ distances[nearest].mean(1)
        candidate.correlation = float(together / (distances @ distances + 1e-300))
    return candidate.correlation > _PATCHY / math.sqrt(several * min(candidate.count, WITNESSES))


def _sizes_of_pieces(is_linked: Mask) -> Rows:
    """Rising. Each point takes the least label among its neighbours, until none changes."""
    labels, before = np.arange(len(is_linked), dtype=np.int16), None
    while before is None or (labels != before).any():
        least = np.where(is_linked, labels, labels[:, None]).min(1)
        before, labels = labels, np.minimum(least, labels)
        np.minimum.at(labels, before, least)  # its old piece follows it
        labels = labels[labels]
    return np.sort(np.bincount(labels))


def is_chain_of_clumps(search: Search, candidate: Candidate) -> bool:
    """Whether it only joins some of the clumps that there are, as any shape can."""
    if candidate.stands_out != BY_MAJORITY or candidate.count < FEW_FOR_CLUMPS:
        return False
    if candidate.count >= NEARLY_ALL * search.count and (
        is_surface(candidate) or search.options.threshold
    ):
        return False
    squares = _squared_gaps(search.feet_of(candidate, WITNESSES)[0])
    is_curve = search.fitter.columns - search.fitter.codimension == 1
    link = (_CURVE_GAP if is_curve else _SURFACE_GAP) ** 2 * float(np.median(squares.min(1)))
    pieces = _sizes_of_pieces(squares < max(link, 1.0))
    return bool(pieces[-2:].sum() < _IN_TWO_PIECES * len(squares))
