"""The user's points in the search's own units, and the measurements that it makes on them."""

import itertools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Array
from ..data.sampling import spread_rows
from ..fitters.base import Fitter
from ..jit.callback import Callback, view
from ..jit.records import span_of
from .found import Rows
from .kernels import points as point_kernels
from .kernels.points import SAMPLE
from .steps import steps_of

_KEPT = 0.999  # of normal noise in a band: 3.3 deviations, where the distance is one number
_WILDEST = 1e50  # spreads; marks for "no data" lie further out, and their squares would overflow
_FOR_FRAME = 1024  # rows
_NOTHING = np.empty(0)


def sampled(rows: Rows, count: int = SAMPLE) -> Rows:
    """At most `count` of the rows, evenly spaced. These are the ones that the kernels fit."""
    return (
        rows if len(rows) <= count else rows[(np.arange(count) * (len(rows) / count)).astype(int)]
    )


def evenness(distances: Array) -> float:
    """The mean over the rms: 0.798 for normal noise, 0.866 for an even slab, 1 for two sheets."""
    return float(abs(distances).sum()) / math.sqrt(len(distances) * (distances @ distances) or 1)


def grouped(labels: Rows, count: int) -> list[Rows]:
    """Where each label from 0 to `count` - 1 is found, in rising order. -1 is left out."""
    is_short = count < np.iinfo(np.int16).max  # and so sorted by radix
    order = np.argsort(labels.astype(np.int16) if is_short else labels, kind="stable")
    ends = np.cumsum(np.bincount(labels + 1, minlength=count + 1)).tolist()
    return [order[start:stop] for start, stop in itertools.pairwise(ends)]


def record_of(dtype: np.dtype[np.void], **members: Any) -> NDArray[np.void]:
    """A record for the kernels. The caller keeps its arrays alive."""
    record = np.zeros(1, dtype)
    for name, value in members.items():
        record[name] = span_of(value) if isinstance(value, np.ndarray) else value
    return record


class Space:
    """The points of one detection, as *places*: around the origin, and spread about one unit.

    Inside a `with` block, the kernels can also measure shapes that only Python knows.
    """

    def __init__(self, points: Array, normals: Array | None, is_timed: bool) -> None:
        self.points, self.normals = points, normals
        sample = points[spread_rows(len(points), _FOR_FRAME)]
        self.origin = np.quantile(sample, 0.5, axis=0, method="lower")
        offsets = abs(sample - self.origin)
        self.scales = np.full(points.shape[1], _typical(offsets[:, : offsets.shape[1] - is_timed]))
        if is_timed:
            self.scales[-1] = _typical(offsets[:, -1:])
        self.unit, self.frame = float(self.scales[0]), np.r_[self.origin, self.scales]
        with np.errstate(over="ignore"):
            self.places = points - self.origin
            self.places /= self.scales
        self.usable = np.arange(len(points))
        if not -_WILDEST < self.places.min() <= self.places.max() < _WILDEST:
            self.usable = np.flatnonzero((abs(self.places) < _WILDEST).all(1))
        self._steps = steps_of(points, self.places, self.usable, self.scales, is_timed)
        self._shapes: list[tuple[Fitter, Any]] = []
        self._callback, self.callback = Callback(self._measure), 0

    def __enter__(self) -> "Space":
        self.callback = self._callback.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self._callback.__exit__()

    def register(self, fitter: Fitter, shape: Any) -> int:
        """The number by which the kernels ask for this shape's distances."""
        self._shapes.append((fitter, shape))
        return len(self._shapes) - 1

    def registered(self, number: int) -> Any:
        return self._shapes[number][1]

    def _measure(self, message: Any) -> None:
        number, count, places, out = message[:4]
        fitter, shape = self._shapes[number]
        points = view(places, count * len(self.origin)).reshape(count, -1) * self.scales
        view(out, count)[:] = fitter.distance(shape, points + self.origin) / self.unit

    @property
    def is_terraced(self) -> bool:
        """Whether it is rounded as by a depth camera, and not to an even grid."""
        return any(steps.are_growing for steps in self._steps)

    def rounding(self, places: Array, normals: Array) -> Array:
        """The noise that rounding adds at each place, along its normal."""
        variances = (steps.variances(places, normals) for steps in self._steps)
        return np.sqrt(sum(variances, np.zeros(len(places))))


def _typical(offsets: Array) -> float:
    """The median size of the rows that are not zero."""
    sizes = offsets.max(1)
    return float(np.quantile(sizes[sizes > 0], 0.5, method="lower")) if sizes.any() else 1.0


class PointSet:
    """Some places, for shapes of one codimension. Lengths are in the space's unit."""

    def __init__(self, space: Space, codimension: int, rows: Rows | None = None) -> None:
        """`rows` are those of the space; all of them by default."""
        from scipy.special import gammaincinv

        self.space, self.codimension, self.columns = space, codimension, len(space.origin)
        self.band = math.sqrt(2 * gammaincinv(codimension / 2, _KEPT))
        self.places = space.places if rows is None else space.places.take(rows, 0)
        self.normals = _NOTHING if rows is None else np.empty(self.places.shape)
        given = _NOTHING
        if space.normals is not None and codimension == 1:
            given = space.normals if rows is None else space.normals.take(rows, 0)
        self._arrays = {
            "places": self.places,
            "normals": self.normals,
            "given_normals": given,
            "identity": np.r_[np.zeros(self.columns), np.ones(self.columns + 1)],
            "ones": np.ones(SAMPLE),
        }
        numbers = {"dimension": self.columns, "codimension": codimension, "band": self.band}
        self._record = record_of(
            point_kernels.POINTS.dtype, callback=space.callback, **numbers, **self._arrays
        )
        self.address: int = self._record.ctypes.data
        self._room, self._axis = np.empty(SAMPLE), np.empty(self.columns)

    def __len__(self) -> int:
        return len(self.places)

    @property
    def dimension(self) -> int:
        """Of the shapes: one for curves, two for surfaces."""
        return self.columns - self.codimension

    def costs(self, hypothesis: Array, rows: Rows) -> Array:
        """Of describing each row by its distance from the shape, in nats."""
        costs = np.empty(len(rows))
        point_kernels.measure_costs.run(self.address, hypothesis, rows, costs)
        return costs

    def distances(self, hypothesis: Array, rows: Rows) -> Array:
        distances = np.empty(len(rows))
        for start in range(0, len(rows), SAMPLE):
            part = slice(start, start + SAMPLE)
            point_kernels.measure_sample.run(self.address, hypothesis, rows[part], distances[part])
        return distances

    def variance(self, hypothesis: Array, rows: Rows) -> float:
        """Of a sample of the rows about the shape, in each direction off it."""
        room = self._room[: len(rows)]
        square: float = point_kernels.measure_sample.run(self.address, hypothesis, rows, room)
        return square / self.codimension

    def half_sides(self, rows: Rows) -> list[float]:
        """Of the box, evenly filled, that spreads as the rows do; the longest first."""
        variances = np.empty(self.columns)
        point_kernels.principal_axes.run(self.address, rows, len(rows), variances, self._axis)
        return [math.sqrt(3 * variance) for variance in variances.tolist()]

    def normal(self, rows: Rows) -> Array:
        """The direction in which the rows spread least."""
        self.half_sides(rows)
        return self._axis.copy()

    def half_width(self, rows: Rows) -> float:
        """Form error goes by width, not length, or a long stem would pass for flat."""
        return self.half_sides(rows)[self.dimension - 1]
