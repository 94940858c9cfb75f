"""While the winner is a line or plane in disguise, set that aside and search again."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...data.arrays import Array
from ...data.sources import Source
from ...errors import FitError
from ..kernels.significance import BY_CONTRAST
from .candidate import CONTAINED
from .findings import SLAB, Findings
from .flats import FlatRival, flat_rival
from .searches import Searches

_MOST_FLATS = 12  # a room has six, and a block with a pocket eleven
_TRIALS = 30_000  # there is an answer already, and there may be nothing else to find
_NO_BETTER = 1.25  # times a shape's rms; a line or plane that does so well leaves its size open
_SCRAPS = 0.03  # of all the points; what the flats leave of their own may pass for a majority


class Outcome(NamedTuple):
    findings: Findings
    source: Source  # the points that are left to its winner
    set_aside: Sequence[FlatRival] = ()
    as_good: str | None = None  # the name of a flat that fits the winner's points about as well


def beside_flats(searches: Searches, first: Findings) -> Outcome:
    """The first search stands, unless another finds a sound shape beside the flats."""
    if first.subsample.is_stopped:
        return Outcome(first, searches.source)
    findings, rest, rivals = first, searches.source, list[FlatRival]()
    while (winner := findings.winner) and len(rivals) <= _MOST_FLATS:
        subsample, is_whole = findings.subsample, len(searches.rows[findings]) == rest.count
        rival = flat_rival(winner, subsample, findings.floor.steps, is_whole)
        if rival is None:
            if not (rivals and _is_other(findings, first, rivals[0])):
                break
            if not subsample.traits.has_sides:
                rest = searches.source.select(functools.partial(_is_nearer, findings, rivals))[0]
            return Outcome(findings, rest, rivals)
        rivals.append(rival)
        rest = rest.select(rival.misses)[0]
        try:
            findings = searches.explore(rest, _TRIALS)
        except FitError:  # too few are left
            break
    is_open = rivals and rivals[0].rms_ratio < _NO_BETTER
    return Outcome(first, searches.source, (), rivals[0].fitter.name if is_open else None)


def _is_nearer(
    findings: Findings, rivals: list[FlatRival], points: Array, sigma: Any = None
) -> Any:
    """Which points are left to the winner: where it meets a flat, the nearer takes each."""
    assert findings.winner
    with np.errstate(all="ignore"):  # an absent point may hold anything
        own = abs(findings.subsample.fitter.distance(findings.winner.shape, points))
        return np.all([rival.misses(points, within=own) for rival in rivals], axis=0)


def _is_other(findings: Findings, first: Findings, flat: FlatRival) -> bool:
    """Whether the winner beside the flats is sound, and not just the ends of a shallow arc."""
    winner, old, subsample = findings.winner, first.winner, findings.subsample
    assert winner
    assert old
    if findings.is_doubtful(winner):
        return False
    if subsample.traits.has_sides:  # a box that took in the floor holds the true one too
        return True
    if winner.stands_out != BY_CONTRAST and winner.count < _SCRAPS * first.subsample.count:
        return False
    is_curved = flat.rms_ratio >= _NO_BETTER and old.flat_pairs < SLAB
    if is_curved and winner.is_marginal:  # as among a stem's branches
        return False
    distances = subsample.fitter.distance(old.shape, subsample.points[winner.inliers])
    return bool(np.mean(abs(distances) <= old.band) <= CONTAINED)
