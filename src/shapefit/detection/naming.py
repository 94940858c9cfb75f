"""Say what each region is, as a person would: the simplest shape within ordinary form error.

A ceiling that sags is best described by a huge sphere, and is a plane. Where the best shape is not
wanted, a rougher one that is wanted will do, and so will a long region cut into lengths.
"""

import math
from collections.abc import Iterator

import numpy as np

from .families import Hypothesis
from .found import Rows
from .labelling import Labelling
from .objective import Objective, is_wanted
from .points import sampled

_SLIGHT = 0.005  # of a region's half width: a departure from a shape that nobody would mention
_SLIGHT_NOISES = 10  # unless it is this far above the noise, as on an exact model
_WAVY_SHARE = 2.0  # of the form error that merging forgives: a curve must stand out from the waves
_TOLERABLE = 0.02  # of the half width, where the alternative is to report nothing
_THICK, _SLIM = 0.08, 15  # a fat region's noise is above so many reaches; its half width in noises
# The mean distance over the rms is 0.866 in an even slab, and 0.798 for normal noise.
_EVEN, _MARGIN, _EVENNESS_ERROR, _FOR_EVENNESS = 0.866, 0.025, 0.45, 1024
_LONG = 3.0  # widths; the halves of a shorter region would show too little of their length


def _is_slab(objective: Objective, own: Hypothesis, rows: Rows) -> bool:
    """Whether it is a layer of clutter. A fat region must owe that to noise, which thins out."""
    graph = objective.graph
    rounding = float(graph.rounding[sampled(rows)].mean())
    is_thick = own.misfit > max(_THICK * objective.reach, 2 * rounding, objective.allowance)
    if objective.form.slope >= _TOLERABLE or not is_thick:
        return False
    if graph.codimension > 1 or graph.half_width(rows) > _SLIM * own.misfit:
        return False
    distances = abs(graph.distances(own.values, sampled(rows, _FOR_EVENNESS)))
    evenness = distances.mean() / math.sqrt(np.mean(distances**2))
    return bool(evenness > _EVEN - max(_MARGIN, _EVENNESS_ERROR / math.sqrt(len(distances))))


def _simplest(objective: Objective, own: Hypothesis, rows: Rows) -> Hypothesis:
    simpler = objective.families[: objective.families.index(own.family) + 1]
    if len(simpler) == 1:
        return own
    slight = min(_SLIGHT * objective.graph.half_width(rows), _SLIGHT_NOISES * own.misfit)
    forgiven = max(slight, objective.forgiven(rows, _WAVY_SHARE * objective.form.slope))
    return objective.choose(rows, [own], simpler, forgiven=forgiven, is_final=True) or own


def _substitute(objective: Objective, best: Hypothesis, rows: Rows) -> Hypothesis | None:
    """A wanted shape that is simpler than the best, and not much worse."""
    tolerable = math.hypot(best.misfit, _TOLERABLE * objective.graph.half_width(rows))
    for family in objective.families[: objective.families.index(best.family)]:
        other = objective.choose(rows, (), [family]) if family.limits else None
        if other and other.misfit < tolerable and is_wanted(other):
            return other
    return None


def _wanted_parts(
    objective: Objective, own: Hypothesis, rows: Rows
) -> Iterator[tuple[Hypothesis, Rows]]:
    best, graph = _simplest(objective, own, rows), objective.graph
    if found := best if is_wanted(best) else _substitute(objective, best, rows):
        yield found, rows
        return
    length, width = graph.half_sides(rows)[:2]
    simpler = objective.families[: objective.families.index(best.family)]
    can_follow = any(family.limits and not family.is_flat for family in simpler)
    if can_follow and graph.dimension > 1 and length > _LONG * width:
        places = graph.places[rows] - graph.places[rows].mean(0)
        along = places @ np.linalg.eigh(places.T @ places)[1][:, -1]
        for half in (rows[along < 0], rows[along >= 0]):
            if part := objective.choose(half, [best]):
                yield from _wanted_parts(objective, part, half)


def name_regions(labelling: Labelling) -> list[bool]:
    """Give the regions their final shapes. Returns for each label whether it is a result."""
    objective, results = labelling.objective, set()
    for label, rows in labelling.regions().items():
        if _is_slab(objective, labelling.hypotheses[label], rows):
            continue
        for part, own in _wanted_parts(objective, labelling.hypotheses[label], rows):
            results.add(labelling.assign(part, own))
    return [label in results for label in range(len(labelling.hypotheses))]
