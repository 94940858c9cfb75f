"""Look for a better optimum of the working set than a local one.

The problem is convex but for the curvature of the distances. A better shape must lie within a
small reach of a good one. If the level rises from the optimum more steeply than that curvature can
bring it down within the reach, there is no other; on machined parts that is the rule. Otherwise
descents `restart` all over the reach.
"""

import math

from ..jit.compiler import inlined
from ..jit.memory import Floats, after, clear, scratch
from ..jit.scalars import larger, smaller
from ..solvers.linalg import add_multiple, dot
from ..solvers.state import function_table_at
from .local_parameters import measure_along, set_base
from .program import decompose, move_member, solve_program
from .restarts import DISTINCT, restart
from .working_set import breadth_of, highest
from .workspace import Workspace, axis_of, is_inscribed, slopes_of

_SAFETY = 2.0  # the curvature is probed along the axes only
_PINNED = 10.0  # contacts so many levels apart hold a line a hundred times as firmly as tilt gains
_WIDE = 0.25  # a reach in radians or in the points' own size, over which the curvature changes
_STARTS_IF_WIDE = 24  # for each axis: a far optimum may draw few starts


@inlined
def _find_edges(work: Workspace, edges: Floats) -> float:
    """Write, for each contact, the way that frees it and keeps the others level. Return the least
    slope of the level along them, which is the least in any direction."""
    size, least, shares = work.support, math.inf, scratch(work.support)
    for i in range(size - 1, -1, -1):  # each goes last in turn
        move_member(work, i, size)
        move_member(work, size - 1, i)
        move_member(work, size, size - 1)
        height = math.sqrt(decompose(work, size - 1, shares, after(edges, i * work.free)))
        least = smaller(least, work.multipliers[size - 1] * height)
    return least


@inlined
def _sag(work: Workspace, reach: float) -> float:
    """How far the excess of any contact falls below its tangent, within the reach."""
    origin, bends, sags = scratch(work.full), scratch(work.support), scratch(work.support)
    clear(origin, work.full)
    clear(sags, work.support)
    largest = 0.0
    for j in range(work.free):
        clear(bends, work.support)
        for side in range(-1, 2, 2):
            measure_along(work, origin, side * reach, axis_of(work, j), work.trial)
            for i in range(work.support):
                point = work.members[i]
                bends[i] += work.signs[i] * (work.trial[point] - work.values[point]) / 2
        for i in range(work.support):
            sags[i] += larger(-bends[i], 0.0)
            largest = larger(sags[i], largest)
    return largest


@inlined
def _contact_spread(work: Workspace) -> float:
    """The contacts' rms distance from their centroid, weighted by their multipliers.

    Distances from a line are convex, but for the foreshortening that comes with a tilt. That only
    decides where the contacts lie together, so that the line can pivot about them.
    """
    d, variance = work.dimension, 0.0
    for i in range(work.support):
        for j in range(i):
            for axis in range(d):
                gap = (
                    work.points[work.members[i] * d + axis]
                    - work.points[work.members[j] * d + axis]
                )
                variance += work.multipliers[i] * work.multipliers[j] * gap * gap
    return math.sqrt(variance)


@inlined
def _inscribed_reach(work: Workspace, breadth: float, edges: Floats, edge_count: int) -> float:
    """Where the points enclose it weakly, an inscribed shape can move far and barely near them.
    It is stopped at the latest where their curvature uses up the breadth."""
    reach = 0.0 if edge_count else math.inf
    for e in range(edge_count):
        edge = after(edges, e * work.free)
        clear(work.trial, work.count)
        for j in range(work.free):
            add_multiple(work.trial, -edge[j], slopes_of(work, j), work.count)
        nearing = highest(work, work.trial) / math.sqrt(dot(edge, edge, work.free))
        reach = larger(reach, _SAFETY * breadth / nearing if nearing > 0 else math.inf)
    return larger(breadth, smaller(reach, math.sqrt(2 * work.base[work.radius] * breadth)))


@inlined
def _is_wide(work: Workspace, reach: float) -> bool:
    widest = 0.0
    for i in range(work.free * work.full):
        widest = larger(widest, abs(work.basis[i]))
    return widest * reach > _WIDE


@inlined
def search(work: Workspace, best: Floats, lowest: float, is_optimum: bool, out: Floats) -> bool:
    """Write fields that may lead to a level below `lowest`. False if there are none."""
    edges, step = scratch((work.free + 1) * work.free), scratch(work.free)
    length, breadth = set_base(work, best), breadth_of(work)
    if work.free == 0 or breadth <= DISTINCT * work.rounding:
        return False
    solve_program(work, step)
    edge_count = work.support if is_optimum and work.support > work.free else 0
    steepness = _find_edges(work, edges) if edge_count else 0.0
    # Two shapes that both hold the points in such a band are no farther apart than it is broad.
    reach = breadth / length
    if is_inscribed(work):
        reach = _inscribed_reach(work, breadth, edges, edge_count)
    is_signed, is_near = function_table_at(work.table).rows == 1, not _is_wide(work, reach)
    if is_optimum and is_near and is_signed:
        sag = _sag(work, reach)
        if sag <= work.free * work.rounding or _SAFETY * sag < steepness * reach:
            return False
    elif is_optimum and is_near and _contact_spread(work) > _PINNED * breadth:
        return False
    fewest = 0 if is_near and is_signed else _STARTS_IF_WIDE * work.free
    return restart(work, lowest, reach, fewest, edges, edge_count, out)
