"""A shape that a search has found, and what its points look like.

Its *band* holds its inliers, and its *flanks* lie next to that on both sides. A band is one of:

| Neighbours' residuals | Flanks | What it holds |
|---|---|---|
| Independent | Any | One face, with its noise |
| Alike: it is *patchy* | Bare | A whole surface with form error; or, if thick, several things |
| Alike | Full | A *slice*, cut from something that goes on |

Clutter blurs both signs. Where it matters, `sheet.py` tells the surface from the clutter first.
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
from .neighbours import NEIGHBOURS, lie_mixed, neighbours, squared_gaps
from .sheet import Sheet, sheet_through

MANY = 64  # inliers; the looks of fewer are mostly chance
PLENTY = 128  # inliers, which show a tail of a few in a hundred
FEW_FOR_CLUMPS = 32  # inliers; fewer have gaps by chance
NEARLY_ALL = 0.9  # of the points; a thin shape with so many was probed in a few spots
CONTAINED = 0.6  # of a shape's points, if it lies within another and does not just cross it
LEAST_SHARE = 0.2  # of a band's points; a sharp patch with fewer is a detail of the surface
AS_FULL = 0.8  # of a shape's points; the crests of a wavy surface have fewer
TAILS = 1.5  # bands; of a million points with normal noise, seven lie farther

_SAME_BAND = 0.2  # the share by which two refits of one shape differ
_FORM_ERROR = 0.02  # of its extent; a shape with a greater rms may be several things in one band
_GROSS_FORM_ERROR = 0.04  # the same, if most points and the cells all along it speak for it
_MOST_FORM_ERROR = 0.075  # the same, on one smooth sheet; a rough roof passes for one from 0.09
_SMOOTH = 2.0  # times a sheet's noise, which an rms that is mostly form error exceeds
_LEEWAY = 0.8, 1.4  # a face's rms over a sheet's, from none of it to all: any small part is flat
_TAIL = 0.006  # of the inliers: twice the normal noise that lies beyond their band
_BARE = 0.04  # of the inliers; past an arc that has bent to an oval, one more band holds more
_FULL_FLANKS = 0.15  # of the inliers, in one more band; whole real surfaces have up to 0.08
_MOST_ACROSS = 2  # the codimension of a wire; in more, a sheet is not sought
_DROWNED = 0.5  # the same; a band with fuller flanks is one layer of something thicker
_MOMENT_SLACK = 0.02, 0.12  # what a little clutter and the cut at three deviations change
_BINS = 4  # of a histogram, in a deviation
_NORMAL = np.diff([math.erf(edge / _BINS / math.sqrt(2)) for edge in range(2 * _BINS + 1)])
_TALLER, _RARE = 1.15, 3.0  # times a bin's due, and deviations of its count beyond that
_MOST_COMPARED = 256  # inliers, each with its neighbours
_PATCHY = 2.2  # over √n; independent neighbours correlate better once in a thousand times
_LEAST_PATCHY = 0.15  # a weaker correlation leaves most of the residuals to noise
_SUPPLE = 5  # parameters, as an ellipse or a cylinder has
_STRAYS = 2  # so few points in the flanks show nothing that crosses or adjoins
CLUMPED = 0.45  # of the evenness of a filled shape
_CLUMPED_IF_FULL, _FULL = 0.25, 0.8  # the same, with this share of the points: a skewed scatter
_MOST_IN_A_SECTION = 0.1  # of the points; one row of an image or of a lidar has fewer


class Feet(NamedTuple):
    """Points in and beside a band. Lengths are in bands."""

    rows: Rows
    places: Array  # their nearest points on the shape
    heights: Array  # their distances from it
    offsets: Array  # a column of those, if they have a sign; or else the vectors

    def part(self, chosen: Rows | Mask) -> "Feet":
        return Feet._make(member[chosen] for member in self)


class _Subsample(Protocol):
    traits: Traits

    @property
    def local_points(self) -> Array: ...
    def vote_in_full(self, candidate: "Candidate") -> tuple[float, Feet]: ...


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

    @property
    def is_stiff(self) -> bool:
        """A shape with more parameters has several minima, and can hug half of another curve."""
        return self.subsample.traits.freedom < _SUPPLE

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
        """Whether it is too thick for form error, unless it `is_sheet`."""
        return self.rms >= _GROSS_FORM_ERROR * self.extent

    @property
    def is_fat(self) -> bool:
        """Whether it is too thick even then."""
        return self.rms >= _MOST_FORM_ERROR * self.extent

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

    @property
    def has_spike(self) -> bool:
        """Whether some size is far commoner than in normal noise. A sharp surface among even
        clutter may have its moments, but not its histogram."""
        if self.subsample.traits.codimension > 1:
            return False
        bins = self.residuals.compress(self.inliers) * (_BINS / (self.rms + 1e-300))
        counts = np.bincount(bins.astype(np.intp), minlength=len(_NORMAL))[: len(_NORMAL)]
        expected = _NORMAL * self.count
        return bool((counts > _TALLER * expected + _RARE * np.sqrt(expected)).any())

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

    @cached_property
    def is_plain(self) -> bool:
        """Whether its residuals show nothing but noise and clutter."""
        return self.looks_normal and self.ends_at_its_band and not self.is_thick

    # Where its points lie

    @cached_property
    def clear_part(self) -> Feet:
        """The half of its points that lie farthest, along the shape, from any in its flanks.
        Whatever crosses or adjoins the shape has points in the band too, but not there."""
        feet = self._full_vote[1]
        is_own = abs(feet.heights) <= TAILS
        own = np.flatnonzero(is_own)
        if len(is_own) - len(own) > _STRAYS and len(own):
            room = squared_gaps(feet.places[own], feet.places[~is_own]).min(1)
            half = np.count_nonzero(abs(feet.heights) <= 1) // 2
            kept = min(half, max(np.count_nonzero(room > TAILS**2), FEW_FOR_CLUMPS))
            own = np.sort(own[room.argsort()[::-1][:kept]])
        return feet.part(own)

    @cached_property
    def is_patchy(self) -> bool:
        """Whether neighbours have like residuals, even in its clear part.
        With no contrast it must answer for all its points, unless it may be a thick slice."""
        if self.count < MANY:
            return False
        feet = self._full_vote[1]
        is_clear = self.stands_out != BY_MAJORITY or self.subsample.traits.codimension > 1
        _, places, heights, _ = (
            self.clear_part if is_clear else feet.part(abs(feet.heights) <= TAILS)
        )
        if len(heights) <= NEIGHBOURS:
            return False
        heights, own = heights - heights.mean(), np.arange(min(len(places), _MOST_COMPARED))
        together = heights[own] @ heights[neighbours(places, own)].mean(1)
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
    def _sheet(self) -> Sheet | None:
        traits = self.subsample.traits
        if (
            self.count < MANY
            or self.is_fat
            or self.flanks > _DROWNED
            or traits.codimension > _MOST_ACROSS
        ):
            return None
        feet = self._full_vote[1]
        is_inside = abs(feet.heights) <= 1
        sheet = sheet_through(feet.places, feet.offsets, is_inside, traits)
        own = np.count_nonzero(sheet.holds & is_inside)
        is_whole = 2 * own > is_inside.sum() and sheet.holds.sum() <= (1 + _BARE) * own
        return sheet if is_whole and _SMOOTH * sheet.rms * self.band < self.rms else None

    @property
    def is_sheet(self) -> bool:
        """Whether most of its points lie on one smooth sheet, which never leaves its band."""
        return self._sheet is not None

    def bends_with(self, outer: "Candidate") -> bool:
        """Whether it is only a piece of the outer shape's sheet, which then fits its points better
        than it does itself. No sheet does so for a true face, whose residuals are noise."""
        is_large = self.count >= min(PLENTY, outer.count / 2)  # a small one looks anyhow by chance
        is_bare = is_large and self.flanks <= _TAIL + 1 / self.count
        if is_bare or not self.lies_within(outer) or (sheet := outer._sheet) is None:
            return False
        rows = outer._full_vote[1].rows
        shared = sheet.holds & self.inliers[rows]
        part = np.count_nonzero(shared) / np.count_nonzero(sheet.holds)
        own = np.linalg.norm(self.residuals[rows[shared]] / outer.band)
        leeway = np.interp(part * self.is_stiff, (0, 1), _LEEWAY) if part < AS_FULL else _SMOOTH
        is_detail = part < LEAST_SHARE and (self.flanks > _BARE or not is_large)
        return bool(is_detail or own > leeway * np.linalg.norm(sheet.misses[shared]))

    def runs_through(self, outer: "Candidate") -> bool:
        """Whether the outer shape's other points are clutter all along it."""
        feet = outer._full_vote[1]
        return lie_mixed(feet.places, self.inliers[feet.rows])

    @cached_property
    def is_section(self) -> bool:
        """Whether it only crosses something denser, as a plane does that holds one row of a depth
        image: the nearest neighbours of most of its points are not its own."""
        if self.share > _MOST_IN_A_SECTION or self.count < FEW_FOR_CLUMPS:
            return False
        points, own = self.subsample.local_points, np.flatnonzero(self.inliers)[:FEW_FOR_CLUMPS]
        return bool(self.inliers[neighbours(points, own)].mean() < 0.5)

    def is_chain_of_clumps(self, has_threshold: bool) -> bool:
        """Whether it only joins some of the clumps that there are, as any shape can."""
        if self.stands_out != BY_MAJORITY or self.count < FEW_FOR_CLUMPS:
            return False
        is_probed = self.share >= NEARLY_ALL and (self.is_surface or has_threshold)
        least = _CLUMPED_IF_FULL if self.share >= _FULL else CLUMPED
        return self.evenness < least and not is_probed
