"""The smallest circle or sphere that holds all the points, of any cloud.

|p − c|² ≤ r² is the same as |p|²/2 − p·c ≤ level, where r² = 2·level + |c|². So it is one
`program`, with the centre as its step. That is convex, and its optimum is the global one.
"""

from ..jit.compiler import inlined
from ..jit.memory import Floats, after, scratch
from ..jit.scalars import larger, smaller
from ..solvers import status
from ..solvers.frames import power_of_two
from ..solvers.linalg import dot
from ..solvers.refine import DISTANCE_ROUNDING
from ..solvers.state import Cloud
from .program import solve_program
from .violators import admit_extremes, find_violators, summarize
from .working_set import SAMPLE, admit_sample, highest, measure
from .workspace import FIELDS, MOST_PASSES, Workspace, slopes_of

_NO_RADIUS = 1e-140  # a distance of zero is measured as about 1e-150


@inlined
def _place_frame(work: Workspace, cloud: Cloud) -> None:
    """At the first point, which is in the ball, with a scale from a few more."""
    d, reach, farthest = work.dimension, 0.0, 0.0
    for axis in range(d):
        origin = work.frame[axis] = cloud.points[axis]
        farthest = larger(farthest, abs(origin))
        for i in range(smaller(cloud.length, SAMPLE)):
            reach = larger(reach, abs(cloud.points[i * d + axis] - origin))
    for axis in range(d):
        work.frame[d + axis] = power_of_two(reach if reach > 0 else farthest)


@inlined
def _enclose_working_set(work: Workspace, fields: Floats) -> None:
    d, largest = work.dimension, 0.0
    for i in range(work.count):
        point = after(work.points, i * d)
        work.values[i] = dot(point, point, d) / 2
        largest = larger(largest, work.values[i])
        for axis in range(d):
            slopes_of(work, axis)[i] = -point[axis]
    work.rounding = DISTANCE_ROUNDING * largest
    solve_program(work, fields)
    fields[d] = 0.0
    measure(work, fields, work.values)
    fields[d] = highest(work, work.values)
    work.rounding = DISTANCE_ROUNDING * fields[d]


def find_ball(work: Workspace, cloud: Cloud, out: Floats, table: int, options: Floats) -> int:
    """As `exchange.find_zone`, but it reads neither a table nor options."""
    d, fields = work.dimension, scratch(work.size)
    if cloud.length < 2:
        return status.TOO_FEW
    _place_frame(work, cloud)
    admit_sample(work, cloud)
    for _ in range(MOST_PASSES):
        _enclose_working_set(work, fields)
        if not find_violators(work, cloud, fields, 0.0, after(out, FIELDS + d + 1)):
            return status.NOT_FINITE
        if not admit_extremes(work, True):
            for i in range(d + 1):
                out[FIELDS + i] = fields[i] * work.frame[d] + (work.frame[i] if i < d else 0.0)
            summarize(work, 0.0, out)
            return status.OK if fields[d] > _NO_RADIUS else status.IDENTICAL
    return status.NOT_CONVERGED
