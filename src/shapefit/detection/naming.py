"""Say what each region is, as a person would: the simplest shape within ordinary form error.

A ceiling that sags is best described by a huge sphere, and is a plane. Where the best shape is not
wanted, a rougher one that is wanted will do, and so will a long region cut into lengths.
"""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from ..catalog import shape_names
from .clumps import tufts
from .families import Family, Hypothesis
from .found import Rows
from .labelling import Labelling
from .models import SURFACES
from .moves.merging import is_seamless, merge_kin
from .objective import Objective, is_wanted

Part = tuple[Hypothesis, Rows]

_WAVY_SHARE = 2.0  # of the form error that merging forgives: a curve must stand out from the waves
_TOLERABLE = 0.02  # of the half width, where the alternative is to report nothing
_STRIP = 2.0  # widths
_AS_WELL = 1.1  # a ratio of misfits
_INEXACT = 1.4  # noises: a misfit that shows the shape not to be the true one
_PEER = 0.2  # the least ratio of the sizes of two tiles of one surface
_ROUGHER, _COVERED = 3.0, 0.8  # lengths replace tiles if at most so much rougher, and cover so much
_LONG = 2.0  # widths; the halves of a shorter region would show too little of their length


def _plausible(objective: Objective, best: Hypothesis, rows: Rows) -> list[Family]:
    """The families that cost no more than the best's.

    Some sphere passes near any curved strip, such as the mixed pixels at the edge of a scan.
    """
    families = objective.families[: objective.families.index(best.family) + 1]
    length, width = objective.graph.half_sides(rows)[:2]
    is_strip = length > _STRIP * width and not objective.is_exact
    return [family for family in families if not (is_strip and family.fitter.name == "sphere")]


def _simpler(
    objective: Objective, best: Hypothesis, rows: Rows, slack: float
) -> Iterator[Hypothesis]:
    """The shapes, simplest first, that depart from the best by an rms of less than `slack`."""
    for family in _plausible(objective, best, rows):
        if family.freedom < best.family.freedom:
            other = objective.choose(rows, (), [family], is_final=True)
            if other and other.misfit < math.hypot(best.misfit, slack):
                yield other


def _simplest(objective: Objective, own: Hypothesis, rows: Rows) -> Hypothesis:
    if own.family is objective.families[0]:
        return own
    is_true = own.misfit <= _INEXACT * max(objective.noise, own.floor)
    families = _plausible(objective, own, rows) + [own.family] * is_true
    forgiven = objective.forgiven(rows, _WAVY_SHARE * objective.form.slope)
    best = objective.choose(rows, [own], families, forgiven=forgiven, is_final=True) or own
    return next(_simpler(objective, best, rows, objective.slight(rows, best.misfit)), best)


def _general(objective: Objective, best: Hypothesis, rows: Rows) -> Iterator[Hypothesis]:
    """The shapes that fit as well as a usual curved surface, which may be one of their cases.

    A sphere is an ellipsoid, and any of them may be a model of the user's.
    """
    name = best.family.fitter.name
    others = [family for family in objective.families if family.fitter.name not in SURFACES]
    for family in others if name in SURFACES and not best.family.is_flat else ():
        if name == "sphere" or family.fitter.name not in shape_names():
            other = objective.choose(rows, (), [family], is_final=True)
            if other and other.misfit < _AS_WELL * best.misfit:
                yield other


def _wanted_parts(
    objective: Objective, best: Hypothesis, rows: Rows, most: float = math.inf
) -> Iterator[Part]:
    """A wanted shape for the rows or for lengths of them, with a misfit of at most `most`."""
    graph = objective.graph
    substitutes = _simpler(objective, best, rows, _TOLERABLE * graph.half_width(rows))
    for shape in itertools.chain([best], _general(objective, best, rows), substitutes):
        if shape.misfit <= most and is_wanted(shape):
            yield shape, rows
            return
    length, width = graph.half_sides(rows)[:2]
    if _can_follow(objective) and length > _LONG * width:
        places = graph.places[rows] - graph.places[rows].mean(0)
        along = places @ np.linalg.eigh(places.T @ places)[1][:, -1]
        for half in (rows[along < 0], rows[along >= 0]):
            if own := objective.choose(half, [best]):
                parts = _wanted_parts(objective, _simplest(objective, own, half), half, most)
                yield from (part for part in parts if _is_tube(part[0].family))


def _is_tube(family: Family) -> bool:
    return not family.is_flat and family.fitter.name != "sphere"


def _can_follow(objective: Objective) -> bool:
    """Whether a curved surface was asked for, lengths of which may follow a long thing."""
    asked = (family for family in objective.families if family.limits)
    return objective.graph.dimension > 1 and any(map(_is_tube, asked))


def _tiled_surfaces(labelling: Labelling) -> Iterator[list[Part]]:
    """Sets of curved regions that together form one smooth surface."""
    from scipy.cluster.hierarchy import DisjointSet

    shapes, regions = labelling.hypotheses, labelling.regions()
    free = (label for label in regions if not shapes[label].is_anchored)
    sets = DisjointSet(label for label in free if not shapes[label].family.is_flat)
    for pair in labelling.borders():
        small, large = sorted((regions[label] for label in pair), key=len)
        are_peers = pair[0] in sets and pair[1] in sets and len(small) > _PEER * len(large)
        if are_peers and is_seamless(labelling, small, large):
            sets.merge(*pair)
    for labels in map(sorted, sets.subsets()):
        if len(labels) > 1:
            yield [(shapes[label], regions[label]) for label in labels]


def _lengths_for(objective: Objective, tiles: list[Part]) -> list[Part]:
    """Strips along a stem that tapers and bends each fit well, but only lengths of it are round.

    Lengths replace wanted tiles only if they are fewer and no worse.
    """
    rows, misfit = np.concatenate([own for _, own in tiles]), max(t.misfit for t, _ in tiles)
    are_wanted = 2 * sum(len(own) for tile, own in tiles if is_wanted(tile)) > len(rows)
    most = math.hypot(misfit, 2 * _TOLERABLE * objective.graph.half_width(rows))
    most = min(most, (_AS_WELL if are_wanted else _ROUGHER) * misfit)
    whole = objective.choose(rows)
    parts = list(_wanted_parts(objective, whole, rows, most)) if whole else []
    covered = sum(len(own) for _, own in parts) / len(rows)
    is_better = covered == 1 and len(parts) < len(tiles) if are_wanted else covered > _COVERED
    return parts if is_better else []


def simplify_regions(labelling: Labelling) -> None:
    for label, rows in labelling.regions().items():
        own = labelling.hypotheses[label]
        labelling.hypotheses[label] = _simplest(labelling.objective, own, rows)


def name_regions(labelling: Labelling) -> set[int]:
    """Give the regions their final shapes. Returns the labels of those that are results."""
    objective = labelling.objective
    results: set[int] = set()
    merge_kin(labelling)
    if _can_follow(objective) and not objective.is_exact:
        for tiles in list(_tiled_surfaces(labelling)):
            for part in _lengths_for(objective, tiles):
                labelling.assign(*part)
    foliage = tufts(labelling)
    for label, rows in labelling.regions().items():
        if label not in foliage:
            parts = _wanted_parts(objective, labelling.hypotheses[label], rows)
            results.update(labelling.assign(*part) for part in parts)
    return results
