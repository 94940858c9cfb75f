"""A shape that a search has found, and what its points look like.

Its *band* holds its inliers, and its *flanks* lie next to that on both sides. A band is one of:

| Neighbours' residuals | Flanks | What it holds |
|---|---|---|
| Independent | Any | One face, with its noise |
| Alike: it is *patchy* | Bare | A whole surface with form error; or, if thick, several things |
| Alike | Full | A *slice*, cut from something that goes on |
"""

import dataclasses
import math
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from ...data.arrays import Array
from ..kernels.estimator import Traits
from ..kernels.significance import BY_MAJORITY
from ..workspace import Mask, Rows

MANY = 64  # inliers; the looks of fewer are mostly chance
PLENTY = 128  # inliers, which show a tail of a few in a hundred
FEW_FOR_CLUMPS = 32  # inliers; fewer have gaps by chance
NEARLY_ALL = 0.9  # of the points; a thin shape with so many was probed in a few spots
CONTAINED = 0.6  # of a shape's points, if it lies within another and does not just cross it
TAILS = 1.5  # bands; of a million points with normal noise, seven lie farther

_SAME_BAND = 0.2  # the share by which two refits of one shape differ
_FORM_ERROR = 0.02  # of its extent; a shape with a greater rms may be several things in one band
_GROSS_FORM_ERROR = 0.04  # the same, if most points and the cells all along it speak for it
_TAIL = 0.006  # of the inliers: twice the normal noise that lies beyond their band
_BARE = 0.04  # of the inliers; past an arc that has bent to an oval, one more band holds more
_FULL_FLANKS = 0.15  # of the inliers, in one more band; whole real surfaces have up to 0.08
_MOMENT_SLACK = 0.02, 0.12  # what a little clutter and the cut at three deviations change
_NEIGHBOURS, _MOST_COMPARED = 4, 256  # so many neighbours, of each of so many inliers
_PATCHY = 2.2  # over √n; independent neighbours correlate better once in a thousand times
_LEAST_PATCHY = 0.15  # a weaker correlation leaves most of the residuals to noise
_STRAYS = 2  # so few points in the flanks show nothing that crosses or adjoins
CLUMPED = 0.45  # of the evenness of a filled shape
_CLUMPED_IF_FULL, _FULL = (
    0.25,
    0.8,
)  # the same, with this share of the points: a skewed scatter plot
_MOST_IN_A_SECTION = 0.1  # of the points; one row of an image or of a lidar has fewer


class Feet(NamedTuple):
    """Points in and beside a band. Lengths are in bands."""

    rows: Rows
    places: Array  # their nearest points on the shape
    heights: Array  # their distances from it


class _Subsample(Protocol):
    traits: Traits

    @property
    def local_points(self) -> Array: ...
    def vote_in_full(self, candidate: "Candidate") -> tuple[float, Feet]: ...


def _squared_gaps(first: Array, second: Array) -> Array:
    """Between all pairs. For a few hundred points that is quicker than a tree."""
    gaps = first @ (-2 * second.T)
    gaps += (second * second).sum(1)
    gaps += (first * first).sum(1)[:, None]
    return np.asarray(gaps)


def _neighbours(points: Array, rows: Rows) -> Rows:
    """For each of these rows, those of the nearest other points."""
    gaps, each, found = _squared_gaps(points[rows], points), np.arange(len(rows)), [rows]
    for _ in range(_NEIGHBOURS):  # far quicker than a partition
        gaps[each, found[-1]] = np.inf
        found.append(gaps.argmin(1))
    return np.transpose(found[1:])


@dataclasses.dataclass(eq=False)
class Candidate:
    """From `band` on, its members are the kernels' `state.Statistics`."""

    shape: Any
    residuals: Array  # of the subsample, with no sign, as if each point had the median sigma
    subsample: _Subsample
    band: float
    count: int
    rms: float
    score: float
    is_settled: bool
    extent: float
    votes: float  # counted only until it stood out
    evenness: float
    stands_out: int
    flat_pairs: float

    @cached_property
    def inliers(self) -> Mask:
        return self.residuals <= self.band

    @property
    def share(self) -> float:
        return self.count / len(self.residuals)

    @cached_property
    def _full_vote(self) -> tuple[float, Feet]:
        return self.subsample.vote_in_full(self)

    @property
    def all_votes(self) -> float:
        return self._full_vote[0]

    def lies_within(self, outer: "Candidate") -> bool:
        return bool(np.count_nonzero(self.inliers & outer.inliers) >= CONTAINED * self.count)

    def is_like(self, other: "Candidate", share: float) -> bool:
        """Whether their bands agree, and their inliers but for this share."""
        is_as_wide = math.isclose(self.band, other.band, rel_tol=_SAME_BAND)
        return is_as_wide and bool((self.inliers ^ other.inliers).sum() <= share * self.count)

    # How thick it is

    @property
    def is_thin(self) -> bool:
        return self.rms < _FORM_ERROR * self.extent

    @property
    def is_surface(self) -> bool:
        """Whether it is thin enough for form error to explain its residuals."""
        is_voted = self.votes > 1 and 2 * self.share >= 1
        return self.rms < (_GROSS_FORM_ERROR if is_voted else _FORM_ERROR) * self.extent

    @property
    def is_thick(self) -> bool:
        """Whether it is too thick for any form error."""
        return self.rms >= _GROSS_FORM_ERROR * self.extent

    @property
    def is_marginal(self) -> bool:
        """Whether it only just stands out. Real clutter has more order than chance gives it."""
        return self.count >= MANY and self.votes <= 1 and 2 * self.share < 1

    # Its residuals

    @cached_property
    def looks_normal(self) -> bool:
        """Whether their first and fourth moments are those of normal noise."""
        sizes = self.residuals.compress(self.inliers) / (self.rms + 1e-300)
        squares, half = sizes * sizes, self.subsample.traits.codimension / 2
        first = sizes.sum() / math.exp(math.lgamma(half + 0.5) - math.lgamma(half)) * half**0.5
        fourth, slack = squares @ squares / (1 + 1 / half), 1 / math.sqrt(self.count)
        return bool(
            abs(first / len(sizes) - 1) < _MOMENT_SLACK[0] + slack / 2
            and abs(fourth / len(sizes) - 1) < _MOMENT_SLACK[1] + 2 * slack
        )

    def count_within(self, bands: float) -> int:
        return int(np.count_nonzero(self.residuals <= bands * self.band))

    @cached_property
    def flanks(self) -> float:
        """The points within one more band, for each inlier."""
        return self.count_within(2) / self.count - 1

    @property
    def has_full_flanks(self) -> bool:
        return self.flanks > _FULL_FLANKS

    @property
    def ends_at_its_band(self) -> bool:
        """Whether it has plenty of points, and beside them no more than the clutter beyond."""
        clutter = (self.count_within(8) - self.count_within(4)) / 4
        excess = min(2 * math.sqrt(clutter) + _TAIL * self.count, _BARE * self.count)
        return self.count >= PLENTY and self.flanks * self.count - clutter <= excess

    # Where its points lie

    @cached_property
    def clear_part(self) -> Feet:
        """The half of its points that lie farthest, along the shape, from any in its flanks.
        Whatever crosses or adjoins the shape has points in the band too, but not there.
        With no contrast it must answer for all its points, unless it may be a thick slice."""
        feet = self._full_vote[1]
        is_own = abs(feet.heights) <= TAILS
        own = np.flatnonzero(is_own)
        has_one = self.stands_out != BY_MAJORITY or self.subsample.traits.codimension > 1
        if has_one and len(is_own) - len(own) > _STRAYS and len(own):
            room = _squared_gaps(feet.places[own], feet.places[~is_own]).min(1)
            half = np.count_nonzero(abs(feet.heights) <= 1) // 2
            kept = min(half, max(np.count_nonzero(room > TAILS**2), FEW_FOR_CLUMPS))
            own = np.sort(own[room.argsort()[::-1][:kept]])
        return Feet(feet.rows[own], feet.places[own], feet.heights[own])

    @cached_property
    def is_patchy(self) -> bool:
        """Whether neighbours have like residuals, even in its clear part."""
        if self.count < MANY or len(self.clear_part.rows) <= _NEIGHBOURS:
            return False
        _, places, heights = self.clear_part
        heights, own = heights - heights.mean(), np.arange(min(len(places), _MOST_COMPARED))
        together = heights[own] @ heights[_neighbours(places, own)].mean(1)
        least = max(_LEAST_PATCHY, _PATCHY / math.sqrt(len(own)))
        return bool(together > least * (heights[own] @ heights[own]))

    @property
    def is_white(self) -> bool:
        """Whether it has enough points to show that their residuals are independent."""
        return self.count >= MANY and not self.is_patchy

    @property
    def is_slice(self) -> bool:
        return self.has_full_flanks and self.is_patchy

    @cached_property
    def is_section(self) -> bool:
        """Whether it only crosses something denser, as a plane does that holds one row of a depth
        image: the nearest neighbours of most of its points are not its own."""
        if self.share > _MOST_IN_A_SECTION or self.count < FEW_FOR_CLUMPS:
            return False
        points, own = self.subsample.local_points, np.flatnonzero(self.inliers)[:FEW_FOR_CLUMPS]
        return bool(self.inliers[_neighbours(points, own)].mean() < 0.5)

    def is_chain_of_clumps(self, has_threshold: bool) -> bool:
        """Whether it only joins some of the clumps that there are, as any shape can."""
        if self.stands_out != BY_MAJORITY or self.count < FEW_FOR_CLUMPS:
            return False
        is_probed = self.share >= NEARLY_ALL and (self.is_surface or has_threshold)
        least = _CLUMPED_IF_FULL if self.share >= _FULL else CLUMPED
        return self.evenness < least and not is_probed
