"""The zone of all the points, from their least-squares fit. It knows no shape.

Only a handful of points touch. So it solves the problem on a working set, adds the points that lie
outside that answer, and repeats, as Remez's exchange does. A shape that is best for some of the
points and holds all of them is best for all.

An inscribed or circumscribed shape is found with its radius fixed, and is then widened or narrowed
by the level. That leaves the same problem, with one side counted.
"""

import math

from ..jit.compiler import inlined
from ..jit.memory import Floats, after, clear, copy, is_null, scratch
from ..jit.scalars import larger, smaller
from ..solvers import status
from ..solvers.frames import magnitude, to_local, to_world
from ..solvers.refine import DISTANCE_ROUNDING, FARTHEST
from ..solvers.state import (
    Cloud,
    FunctionTable,
    call_canonicalize,
    call_solve,
    function_table_at,
    is_fixed,
    open_result,
)
from .descent import descend
from .local_parameters import fields_at, is_crosswise, set_base
from .search import search
from .violators import admit_extremes, find_violators, summarize
from .working_set import admit_sample, breadth_of, highest, measure
from .workspace import FIELDS, MOST_PASSES, Workspace, is_inscribed, is_one_sided

NOT_ENCLOSED = -1  # a status beside those of `solvers.status`

_ESCAPES, _NEARER = 6, 0.4  # after each, the pass is this much nearer the start of its way
_FLOOR_MARGIN = 0.02  # of the radius, at most
_FLOOR_ROUNDINGS = 1e6  # at least, as exact points have no breadth
_UPRIGHT = math.cos(math.radians(30))  # a gauge that leans further does not slide along its part
_SMOOTH = 0.05  # of the radius; points in a broader band are no machined shaft, and any axis may do
_SEED = 20_240_229  # any will do; a constant makes each run the same


@inlined
def _prepare(work: Workspace, model: FunctionTable, fields: Floats) -> None:
    """Take over the frame and the fields of the least-squares fit."""
    result = open_result(model, work.result)
    copy(result.local, fields, work.size)
    copy(result.frame, work.frame, 2 * work.dimension + 1)
    to_local(model, work.frame, work.given, work.fixed)
    for i in range(work.size):
        work.fixed[i] = fields[i] if work.kept[i] else work.fixed[i]
    work.rounding, work.random = DISTANCE_ROUNDING * magnitude(fields, work.size), _SEED


@inlined
def _set_floor(work: Workspace, radius: float) -> None:
    """A shape that its contacts surround is no larger than one that holds all the points.

    A tilted cylinder can be, by less than the breadth of their band. One that is larger still has
    slipped between sparse points.
    """
    outermost = work.values[0]
    for i in range(work.count):
        outermost = larger(outermost, work.values[i])
    margin = smaller(breadth_of(work), _FLOOR_MARGIN * radius)
    work.floor = -outermost - margin - _FLOOR_ROUNDINGS * work.rounding


@inlined
def _find_local_optimum(
    work: Workspace, cloud: Cloud, fields: Floats, contacts: Floats
) -> tuple[int, float]:
    """Move the fields to a local optimum of all the points. Return a status and its level."""
    place, reached, escapes = scratch(work.full), scratch(work.size), 0
    for _ in range(MOST_PASSES):
        set_base(work, fields)
        clear(place, work.full)
        level, is_minimum = descend(work, place)
        fields_at(work, place, reached)
        if level < work.floor:  # points outside the working set may bar the way that it took
            for i in range(work.full):
                place[i] *= _NEARER**escapes
            fields_at(work, place, reached)
        if not find_violators(work, cloud, reached, level, contacts):
            return status.NOT_FINITE, level
        if level < work.floor:
            escapes += 1
            if work.is_whole or escapes > _ESCAPES:
                return NOT_ENCLOSED, level
            admit_extremes(work, False)
            continue
        copy(reached, fields, work.size)
        if not admit_extremes(work, True) and is_minimum:
            return status.OK, level
    return status.NOT_CONVERGED, math.inf


@inlined
def _optimize(
    work: Workspace, model: FunctionTable, cloud: Cloud, best: Floats, contacts: Floats
) -> tuple[int, float]:
    """Move `best` to the global optimum, which the last pass is of."""
    better = scratch(work.size)
    copy(best, work.upright, work.size)
    measure(work, best, work.values)
    fields, lowest = scratch(work.size), highest(work, work.values)
    outcome, is_scanned = NOT_ENCLOSED if is_inscribed(work) else status.NOT_CONVERGED, False
    work.floor, work.escapes = -math.inf, 0
    is_gauge = is_one_sided(work) and (
        is_inscribed(work) or breadth_of(work) < _SMOOTH * best[work.radius]
    )
    work.least_cosine = _UPRIGHT if is_gauge else 0.0
    if is_inscribed(work):
        _set_floor(work, best[work.radius])
    copy(best, fields, work.size)
    for turn in range(MOST_PASSES):
        found, level = _find_local_optimum(work, cloud, fields, contacts)
        if found == status.NOT_FINITE:
            return found, level
        is_scanned = found == status.OK and (level < lowest or turn == 0)
        # A sleeve that sparse points let slide away still holds them.
        if is_inscribed(work) or turn > 0:
            is_scanned &= not is_crosswise(work, fields)
        if is_scanned:
            outcome, lowest = status.OK, level
            copy(fields, best, work.size)
        if not search(work, best, lowest, outcome == status.OK, better):
            break
        # Its point may have slid far along the shape.
        call_canonicalize(model.canonicalize, better, open_result(model, work.result), fields)
    else:
        return status.NOT_CONVERGED, lowest
    if is_one_sided(work) and outcome == status.OK:
        best[work.radius] += work.upper * lowest
        lowest, is_scanned = 0.0, False
    if outcome == status.OK and not is_scanned:
        outcome = (
            status.OK if find_violators(work, cloud, best, lowest, contacts) else status.NOT_FINITE
        )
    return outcome, lowest


@inlined
def _publish(work: Workspace, model: FunctionTable, fields: Floats, out: Floats) -> None:
    """Write local fields in the user's coordinates and the shape's conventions."""
    tidy = scratch(work.size)
    # Its verdict is on least squares, which the points have passed.
    call_canonicalize(model.canonicalize, fields, open_result(model, work.result), tidy)
    to_world(model, work.frame, tidy, out)
    for i in range(work.size):
        out[i] = work.given[i] if is_fixed(work.given[i]) else out[i]


def find_zone(work: Workspace, cloud: Cloud, out: Floats, table: int, options: Floats) -> int:
    """Write the answer (see `workspace.FIELDS`), and return a status.

    `table` is the `FunctionTable` of the least-squares fit. With `options` that fit is made here;
    without, the workspace has its result.
    """
    model = function_table_at(table)
    fields, contacts = scratch(work.size), after(out, FIELDS + work.size)
    if not is_null(options):
        outcome = call_solve(model.solve, model, cloud, options, work.result)
        if outcome != status.OK:
            return outcome
    _prepare(work, model, fields)
    admit_sample(work, cloud)
    if not work.is_whole:
        if not find_violators(work, cloud, fields, math.inf, contacts):
            return status.NOT_FINITE
        admit_extremes(work, False)
    outcome, level = _optimize(work, model, cloud, fields, contacts)
    summarize(work, level, out)
    _publish(work, model, fields, after(out, FIELDS))
    return outcome if magnitude(fields, work.size) <= FARTHEST else status.AT_INFINITY
