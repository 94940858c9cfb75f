"""Choose among the shapes that stand out.

Of separate shapes the fullest wins, if it is as sure as the others. A shape that lies within
another's band may be the real thing, or only a piece of a surface with form error. It is the real
thing if its points end where its band does: a second sheet, a step or a bad touch leaves a valley
in the residuals, and form error runs on smoothly.
"""

import functools
import math

import numpy as np

from ...data.arrays import Array
from ..kernels.scoring import surprise
from ..kernels.significance import BY_CONTRAST, BY_MAJORITY, needed_surprise
from .candidate import AS_FULL, LEAST_SHARE, MANY, Candidate

SHARPER = 2.0  # bands that differ by less may be readings of the same noise
_SURELY_SHARPER = 1.5  # but not if one is white and the other patchy
_LEAST_FACE = 0.1  # the same, for a patch that shows itself to be a face, as of a roof of eight
_LEAST_OF_CLUTTER = 0.03  # and in a thick band with no contrast; a scan line has less
_OUTVOTED = 2.0  # a slice of a slice needs so many times its votes, since it has more cells
_SAME_POINTS = 0.02  # the share by which two refits of one shape differ

_VALLEY_SCALES = 4  # the next sheet holds at least an eighth of the points beyond a band
_DEEP = 0.25  # of the residuals in a range lie in its nearer half; with no valley, over half do
_VALLEY_ODDS = 10  # against chance, for each residual; six in the farther half then show a valley
_FEW_BEYOND = 1 / 3  # of the inliers; so few are outliers, and not the rest of a surface
_STRAYS = 0.08  # of the inliers, within one more band: under half of what form error leaves there
_GROUND = 1 / 3  # the same, of even clutter; beside the core of normal noise there is twice that
_RUNS_ON = 0.04  # the same, past a crest of form error; the face of a kerb has fewer
_LEAST_RESIDUAL = 0.25  # of a band, or about one deviation; rounding can make all seem smaller

# What the points of a doubtful shape count for, beside those of a clear one.
_WORTH_IF_MARGINAL = 0.25  # among branches, chance shapes have up to twice the stem's points
_WORTH_OF_A_SHEET = 0.6  # an eyelid and most of a pupil's rim make one, with a third more points
_WORTH_OF_SEVERAL = 0.1  # a slice through a part has up to five times the points of a true face


def _has_valley(beyond: Array, band: float) -> bool:
    """Whether the sorted residuals beyond a band are sparser next to it than farther out."""
    needed = math.log(_VALLEY_ODDS * len(beyond))
    for count in (len(beyond) >> halvings for halvings in range(_VALLEY_SCALES)):
        nearer = int(beyond.searchsorted((band + beyond[count - 1]) / 2)) if count else 0
        if nearer < _DEEP * count and surprise(count - nearer, count, 0.5) > needed:
            return True
    return False


def _ends_at_valley(inner: Candidate, outer: Candidate) -> bool:
    """Whether the inner shape's points end at its band, and are too sharp to be so by chance."""
    residuals, traits = np.sort(inner.residuals[outer.inliers]), inner.subsample.traits
    count, total = int(residuals.searchsorted(inner.band, "right")), len(residuals)
    free = traits.freedom / traits.codimension
    if not (max(LEAST_SHARE * total, free) < count < total):
        return False
    beyond = residuals[count:]
    beside = beyond.searchsorted(2 * inner.band) / inner.count
    are_strays = len(beyond) < _FEW_BEYOND * inner.count and beside <= _STRAYS
    is_parted = are_strays or _has_valley(beyond, inner.band)
    # Form error and rounding have valleys of their own; but they run on past the band.
    if is_parted and beside > _RUNS_ON and outer.is_surface:
        is_parted = not (inner.has_full_flanks or inner.is_patchy)
    if not (is_parted or (beside <= _GROUND and inner.runs_through(outer))):
        return False
    # By order statistics: of the residuals below a farther one, would so many be this small?
    largest = max(residuals[count - 1], _LEAST_RESIDUAL * inner.band)
    return any(
        surprise(count - free, rank - free, (largest / residuals[rank]) ** traits.codimension)
        > needed_surprise(total, free)
        for rank in (count, (count + total) // 2, total - 1)
    )


def _is_one_face_of(inner: Candidate, outer: Candidate) -> bool:
    """Whether it has only noise, where the outer one has more."""
    is_sharper = _SURELY_SHARPER * inner.band < outer.band
    return is_sharper and not _is_piece_of(inner, outer) and outer.is_patchy and inner.is_white


def _is_piece_of(inner: Candidate, outer: Candidate) -> bool:
    """The middle of a piece of a surface with form error may look white; but the piece runs on.

    Clutter fills flanks too, but those of the wider band more.
    """
    runs_on = inner.flanks > outer.flanks + _RUNS_ON and not outer.is_white
    is_cut_off = inner.has_full_flanks and inner.flanks > outer.flanks
    if outer.is_thick or not (runs_on or is_cut_off):
        return False
    return not outer.is_sheet or inner.is_patchy or inner.bends_with(outer)


def _is_part_of_sheet(inner: Candidate, outer: Candidate) -> bool:
    is_on_sheet = inner.lies_within(outer) and outer.is_sheet
    return is_on_sheet and (inner.bends_with(outer) or _is_piece_of(inner, outer))


def _outvotes(inner: Candidate, outer: Candidate) -> bool:
    """A narrower band has more cells, so more votes alone do not make it the better shape."""
    if inner.all_votes <= max(outer.all_votes, 1 if outer.is_surface else 0):
        return False
    if inner.count >= AS_FULL * outer.count:
        is_cut_off = inner.is_slice or (inner.is_patchy and _is_piece_of(inner, outer))
        return outer.is_thick or outer.is_slice or not is_cut_off
    if _is_piece_of(inner, outer):
        return False
    if inner.is_white or outer.is_white:  # either way, form error is not the cause
        return True
    if outer.is_surface:
        return False
    return not outer.is_slice or inner.all_votes >= _OUTVOTED * outer.all_votes


def _rules_out(inner: Candidate, outer: Candidate) -> bool:
    """Only a shape with fewer points does, so one is always left."""
    if not inner.lies_within(outer) or (inner.is_section and not outer.is_section):
        return False
    if SHARPER * inner.band <= outer.band and _ends_at_valley(inner, outer):
        return not inner.bends_with(outer)
    is_clutter = outer.stands_out != BY_CONTRAST and not outer.is_surface
    least = outer.count * (_LEAST_OF_CLUTTER if is_clutter else _LEAST_FACE)
    if inner.stands_out != BY_CONTRAST or inner.count < least:
        return False
    is_better = _is_one_face_of(inner, outer) or _outvotes(inner, outer)
    return is_better and not inner.bends_with(outer)


def _worth(candidate: Candidate, has_threshold: bool) -> float:
    """Its points, discounted for each doubt. Among few points no shape has many votes."""
    worth, has_many = float(candidate.count), candidate.count >= MANY
    if candidate.stands_out == BY_MAJORITY and has_many and not candidate.is_surface:
        worth *= candidate.votes**2
    elif candidate.votes <= 1 and 2 * candidate.share < 1 and len(candidate.residuals) >= 2 * MANY:
        worth *= _WORTH_IF_MARGINAL
    if has_threshold:  # the band is then the user's choice
        return worth
    doubts = candidate.is_thick, candidate.is_patchy, candidate.has_full_flanks
    is_several = sum(doubts) > 1  # any one alone is usual: rough noise, form error, or clutter
    worth *= _WORTH_OF_SEVERAL**is_several
    is_bent = not candidate.is_thin and candidate.is_patchy
    if (is_bent or worth < candidate.count) and candidate.is_sheet:  # which answers those doubts
        worth = _WORTH_OF_A_SHEET * candidate.count
    return worth * _WORTH_OF_SEVERAL**candidate.is_section


class Choice:
    """The candidates that stand out, which of them rule out others, and the `winner`."""

    def __init__(self, has_threshold: bool) -> None:
        self._worth = functools.partial(_worth, has_threshold=has_threshold)
        self._has_threshold = has_threshold
        self.candidates: list[Candidate] = []
        self.winner: Candidate | None = None
        self.too_wide = math.inf  # the narrowest band that a sharper one has ruled out
        self._ruled_out: set[Candidate] = set()

    def add(self, new: Candidate) -> None:
        if any(new.is_like(old, _SAME_POINTS) for old in self.candidates):
            return
        for old in self.candidates:
            inner, outer = (new, old) if new.count <= old.count else (old, new)
            if outer not in self._ruled_out and _rules_out(inner, outer):
                self._ruled_out.add(outer)
                if SHARPER * inner.band <= outer.band:
                    self.too_wide = min(self.too_wide, outer.band)
        self.candidates.append(new)
        left = [candidate for candidate in self.candidates if candidate not in self._ruled_out]
        self.winner, *others = sorted(left, key=lambda candidate: -candidate.count)
        for other in others:  # none is worth more than its points, so most need no closer look
            lead = self._worth(self.winner)
            if other.count > lead and self._worth(other) > lead:
                is_piece = not self._has_threshold and _is_part_of_sheet(other, self.winner)
                self.winner = self.winner if is_piece else other
