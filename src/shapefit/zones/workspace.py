"""The memory of one zone fit, which all its kernels share."""

from typing import Any

import numpy as np

from ..jit.compiler import inlined
from ..jit.memory import Floats, Integers, after
from ..jit.records import RecordType, record_dtype, span_of, viewer_of
from ..jit.scalars import larger
from ..solvers.compiled_model import CompiledModel

CAPACITY = 1024  # of the working set; a few dozen points are the rule
FACETS = 4 * CAPACITY  # at most, on the front of a walk among empty balls
STRATA = 128  # at most: runs of rows, each of which offers its two worst points to the working set
MOST_PASSES = 500  # three are usual, and a smooth form on a million points takes ten

# An answer has these numbers, then the fields, and then the rows that touch. SQUARES sums the
# squared distances in units of SCALE.
LEVEL, SCALE, SQUARES, TOUCHING, FIELDS = range(5)
# A query for violators has the distances from which a point touches, the excess from which it is
# outside, and then a frame and the fields in it.
LOW, HIGH, BOUND, FRAME = range(4)


class Workspace:
    """All lengths are in the local frame."""

    # The problem.
    table: int  # the `FunctionTable` with the `retract` and `distances` to use
    find: int  # the address of `find_zone` or `find_ball`
    scan: int  # the address of `violators._scan`
    walk: int  # that of `empty_balls._walk`, if the shape is inscribed and its position is free
    upper: float  # a point's excess is the larger of its distance times this
    lower: float  # and times this
    given: Floats  # the fixed fields, in the user's coordinates
    kept: Integers  # whether each number of the fields stays as least squares left it
    radius: int  # where the fields have it, if only one side counts; otherwise -1
    dimension: int
    size: int  # numbers in the fields
    full: int  # numbers in a place of the local parameters
    free: int  # those that are not fixed: the local axes
    result: Floats  # of the least-squares fit
    frame: Floats
    fixed: Floats
    rounding: float  # of a distance
    floor: float  # a shape with a lower level has slipped out between the points
    upright: Floats  # the fields of the least-squares fit
    least_cosine: float  # of the turn from its axis; zero where any is allowed
    escapes: int  # how many of the search's descents have slipped out
    random: int  # the state of the search's generator
    # The working set.
    count: int
    is_whole: int  # whether it has all the points
    points: Floats
    values: Floats  # their distances from the current shape
    trial: Floats  # and from one that is tried
    # The local parameters.
    base: Floats  # the fields at their origin
    basis: Floats  # their first axes, as places
    axes: Floats  # see `axis_of`
    # The last program's support: the points that hold its solution.
    support: int
    members: Integers
    signs: Floats
    multipliers: Floats
    gradients: Floats  # by rows, with the sign
    # The walk.
    lifted: Floats
    facets: Integers
    # The last pass over all the points.
    query: Floats
    report: Floats
    strata: int
    touching: int


WORKSPACE = RecordType(Workspace)
workspace_at = viewer_of(WORKSPACE)


def report_size(dimension: int, strata: int) -> int:
    """See `violators._scan`."""
    return 1 + 2 * strata * (1 + dimension)


class Memory:
    """A `Workspace` at `address`, for one fit at a time."""

    def __init__(self, model: CompiledModel, full: int, **problem: Any) -> None:
        d = model.dimension
        sizes = {
            **dict.fromkeys(("fixed", "base", "upright"), model.size),
            **dict.fromkeys(("values", "trial"), CAPACITY),
            **dict.fromkeys(("signs", "multipliers"), full + 2),
            "frame": 2 * d + 1,
            "points": CAPACITY * d,
            "lifted": 4 * CAPACITY,
            "basis": full * full,
            "axes": full * (full + CAPACITY),
            "gradients": (full + 2) * full,
            "report": report_size(d, STRATA),
            "query": FRAME + 2 * d + 1 + model.size,
        }
        self.members = {name: np.zeros(size) for name, size in sizes.items()} | problem
        self.members |= {"dimension": d, "size": model.size, "full": full}
        self.members["members"] = np.zeros(full + 2, np.int64)
        self.members["facets"] = np.empty(FACETS, np.int64)
        self._record = np.zeros(1, record_dtype(Workspace))
        for name, value in self.members.items():
            self._record[name] = span_of(value) if isinstance(value, np.ndarray) else value
        self.address = int(self._record.ctypes.data)


@inlined
def is_inscribed(work: Workspace) -> bool:
    return work.upper < 0


@inlined
def is_one_sided(work: Workspace) -> bool:
    """Whether the shape is inscribed or circumscribed, and so is found with its radius fixed."""
    return work.radius >= 0


@inlined
def excess(work: Workspace, distance: float) -> float:
    return larger(work.upper * distance, work.lower * distance)


@inlined
def axis_of(work: Workspace, j: int) -> Floats:
    """Local axis j as a place. Its slopes follow, and change as it does."""
    axis: Floats = after(work.axes, j * (work.full + CAPACITY))
    return axis


@inlined
def slopes_of(work: Workspace, j: int) -> Floats:
    """How the distance of each point of the working set changes along axis j."""
    slopes: Floats = after(work.axes, j * (work.full + CAPACITY) + work.full)
    return slopes
