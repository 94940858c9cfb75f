"""The working set: the few points that may touch, in the local frame."""

import math

from ..golden import GOLDEN
from ..jit.compiler import compiled, inlined
from ..jit.memory import Floats, after, no_floats, scratch
from ..jit.scalars import larger, smaller
from ..solvers.scatter import set_identity
from ..solvers.state import Cloud, call_pass, function_table_at
from .workspace import CAPACITY, Workspace, excess, is_inscribed

SAMPLE = 16  # points from all over, so that the set has the extent of the whole

_WHOLE = 48  # up to this many points, all are in the set from the start
_WHOLE_IF_INSCRIBED = 256  # a shape slips out of a subset where all the points would hold it


@compiled
def measure(work: Workspace, fields: Floats, out: Floats) -> None:
    """Write the distances of the working set."""
    frame = scratch(2 * work.dimension + 1)
    set_identity(frame, work.dimension)
    cloud = Cloud(work.points, no_floats(), no_floats(), work.count, 0)
    call_pass(function_table_at(work.table).distances, cloud, frame, fields, out)


@compiled
def highest(work: Workspace, distances: Floats) -> float:
    """The largest excess in the working set."""
    level = excess(work, distances[0])
    for i in range(work.count):
        level = larger(level, excess(work, distances[i]))
    return level


@compiled
def breadth_of(work: Workspace) -> float:
    """Of the band that holds the working set; where distances have no sign, from the shape."""
    low, high = smaller(work.values[0], 0.0), larger(work.values[0], 0.0)
    for i in range(work.count):
        low, high = smaller(low, work.values[i]), larger(high, work.values[i])
    return high - low


@compiled
def admit(work: Workspace, point: Floats) -> None:
    """Add a point. In a full set it replaces the one that is farthest from touching."""
    d, place = work.dimension, work.count
    if place == CAPACITY:
        place -= 1
        for i in range(SAMPLE, CAPACITY):
            place = i if excess(work, work.values[i]) < excess(work, work.values[place]) else place
    else:
        work.count += 1
    work.values[place] = math.inf * work.upper
    for axis in range(d):
        work.points[place * d + axis] = (point[axis] - work.frame[axis]) / work.frame[d]


@inlined
def admit_sample(work: Workspace, cloud: Cloud) -> None:
    """Begin the working set."""
    work.count = work.support = 0
    work.is_whole = cloud.length <= (_WHOLE_IF_INSCRIBED if is_inscribed(work) else _WHOLE)
    for k in range(cloud.length if work.is_whole else SAMPLE):
        share = (k + k * k * GOLDEN - int(k * k * GOLDEN)) / SAMPLE
        row = k if work.is_whole else int(share * cloud.length)
        admit(work, after(cloud.points, row * work.dimension))
