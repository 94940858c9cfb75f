"""The track: a point that moves at constant velocity."""

import numpy as np
from numpy.typing import ArrayLike

from ..data.arrays import Array, real_array
from ..errors import FitError
from ..jit.compiler import inlined
from ..jit.memory import Floats
from ..jit.vectors import Vec, head, join, last, load, norm, store, unit_axis
from ..solvers import status
from ..solvers.geometry import Geometry
from ..solvers.state import FunctionTable, ResultBuffer
from ._directions import TINY
from ._fields import Position, Time, Velocity
from ._shape import Shape
from .line import weighted_foot

Pose = tuple[Vec, Vec]  # an event (position, time), and the velocity

_SAME_TIME = 1e-28  # a variance of local times that is only their rounding


@inlined
def _miss(p: Vec, pose: Pose) -> tuple[Vec, float]:
    """From the track at the point's own time to the point; and the time since the event."""
    event, velocity = pose
    elapsed = last(p - event)
    return head(p - event) - elapsed * velocity, elapsed


@inlined
def _measure_on_axis(p: Vec, pose: Pose) -> tuple[float, Vec]:
    return _miss(p, pose)[0][0], join(1.0, 0.0)


@inlined
def _measure_in_space(p: Vec, pose: Pose) -> tuple[float, Vec]:
    offset = _miss(p, pose)[0]
    distance = norm(offset)
    return distance, join(offset * (1 / (distance + TINY)), 0.0)


@inlined
def _row(p: Vec, pose: Pose, k: int) -> Vec:
    offset, elapsed = _miss(p, pose)
    shift = -unit_axis(k, offset)
    return join(shift, shift * elapsed, offset[k])


@inlined
def _axis_row(p: Vec, errors: Vec, pose: Pose, k: int) -> Vec:
    offset, elapsed = _miss(p, pose)
    gradient, later = weighted_foot(join(offset, 0.0), join(pose[1], 1.0), errors, k)
    shift = -head(gradient)
    return join(shift, shift * (elapsed + later), head(gradient) @ offset)


def _track_geometry(columns: int) -> Geometry:
    d = columns - 1

    @inlined
    def pose(fields: Floats) -> Pose:
        return load(fields, 0, columns), load(fields, columns, d)

    def estimate(model: FunctionTable, result: ResultBuffer, method: int) -> int:
        """The regression of position on time."""
        factor, moments = result.factor, unit_axis(-1, columns)
        for i in range(1, factor.rows):
            row = load(factor.data, i * factor.columns + 1, columns)
            moments = moments + row * last(row)
        velocity, cost = head(moments) / last(moments), 0.0
        for i in range(1, factor.rows):
            row = load(factor.data, i * factor.columns + 1, columns)
            offset = head(row) - last(row) * velocity
            cost += offset @ offset
        result.stats.cost = cost
        store(result.local, 0, join(load(factor.data, 1, columns) / factor[0, 0], velocity))
        return status.OK if last(moments) > _SAME_TIME * result.stats.weight else status.NOT_UNIQUE

    def retract(fields: Floats, delta: Floats, out: Floats) -> None:
        event, velocity = pose(fields)
        store(out, 0, join(event + join(load(delta, 0, d), 0.0), velocity + load(delta, d, d)))

    def solve_minimal(points: Floats, normals: Floats, out: Floats) -> bool:
        first = load(points, 0, columns)
        travel = load(points, columns, columns) - first
        store(out, 0, join(first, head(travel) / last(travel)))
        return last(travel) != 0

    def canonicalize(fields: Floats, result: ResultBuffer, out: Floats) -> int:
        (event, velocity), time = pose(fields), result.anchor[d]
        store(out, 0, join(head(event) + (time - last(event)) * velocity, time, velocity))
        return status.OK

    return Geometry(
        pose=pose,
        measure=_measure_on_axis if d == 1 else _measure_in_space,
        row=_row,
        rows=d,
        axis_row=_axis_row,
        retract=retract,
        canonicalize=canonicalize,
        estimate=estimate,
        linear=True,
        solve_minimal=solve_minimal,
        sample_size=2,
        span=0,
    )


class Track(Shape):
    """Straight motion that passes `point` at `time`. Its points have time as their last column.

    Distances are in space, at each point's own time. A fit's `time` is the mean time.

    >>> import shapefit as sf
    >>> sf.Track((0, 0), 10, (3, 4)).at(12).tolist()
    [6.0, 8.0]
    """

    name, dimension, timed = "track", None, True
    point = Position()
    time = Time()
    velocity = Velocity()

    _advice = {status.NOT_UNIQUE: "the last column must hold at least two different times"}
    _geometry = staticmethod(_track_geometry)

    def __init__(self, point: ArrayLike, time: float, velocity: ArrayLike) -> None:
        self._assign(point, time, velocity)

    def at(self, time: ArrayLike) -> Array:
        """The position at each time."""
        elapsed = np.subtract(real_array(time, "time"), self.time, dtype=np.float64)
        positions: Array = self.point + np.multiply.outer(elapsed, self.velocity)
        return positions

    def time_at(self, point: ArrayLike) -> Array:
        """The time at which the track passes nearest to a position, or to each of several."""
        places, speed_squared = real_array(point, "point"), self.velocity @ self.velocity
        if places.shape[-1:] != self.point.shape:
            raise FitError(
                f"a position has {len(self.point)} coordinates, not shape {places.shape}"
            )
        if speed_squared == 0:
            raise FitError("a track that stands still passes no point")
        times: Array = self.time + (places - self.point) @ self.velocity / speed_squared
        return times
