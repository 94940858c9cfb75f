"""The extents of surfaces of revolution.

Each is unrolled into a chart: u is the angle about the axis, and v runs along the meridian. But
for the torus, v is chosen to keep areas (Archimedes' and Lambert's projection), so that points
which are even on the surface are even in the chart.
"""

import math
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from ...data.arrays import Array
from ..vectors import frame_about
from .base import Extent, length_of
from .borders import TURN, Spill, arcs_of, share_of_turn, span_of, without_strays
from .insets import BLUR
from .meshes import Mesh, signed_areas, subdivided, welded
from .region import region_of

Span = tuple[float, float]

_SAMPLE = 2**14  # points that place the seams and poles, and the axis of a cap
_SAG = 0.005  # of the radius: how far an edge may cut through the surface, as one of 11° does
_COLUMNS = 48  # of the mesh, in a full turn
_MOST_COLUMNS = 256  # of a thin torus; any more are added only where they are needed
_LONGEST = 8.0  # a chart that is longer than this for its width is squeezed, to resolve both ways
_POLE_GAP = 9.0  # a cap with room for this many points is empty by chance once in 10⁴ times
_SEAM_REACH = 4.0  # in spacings: far enough to find points where they are sparse
_STEP = 1e-6  # of the differences that give the area of a chart's unit square


def _unrolled(angles: Array, arcs: Array | None) -> tuple[Array, Span]:
    """The angles, cut open in the middle of their widest gap, and their range."""
    if arcs is None:
        return angles % TURN, (0.0, TURN)
    start, end = arcs[0, 0], arcs[-1, 1]
    cut = (start + end - TURN) / 2
    return cut + (angles - cut) % TURN, (start, end)


def _lattice(us: Array, vs: Array) -> Array:
    return np.column_stack([np.tile(us, len(vs)), np.repeat(vs, len(us))])


def _seam_pins(chart: Array, spans: Array, spacing: float, axis: int) -> Array:
    """Points on both lips of a cut, as far as there are points near it, so that the mesh closes."""
    across, along = chart[:, axis], chart[:, 1 - axis]
    sample = np.sort(across[:: 1 + len(across) // _SAMPLE])
    reach = max(_SEAM_REACH * spacing, np.diff(sample).max(initial=0))
    near = along[(across < spans[axis, 0] + reach) | (across > spans[axis, 1] - reach)]
    if not len(near):
        return chart[:0]
    levels = np.linspace(near.min(), near.max(), int(np.ptp(near) / spacing) + 2)
    return _lattice(levels, spans[1]) if axis else _lattice(spans[0], levels)


def _pins(chart: Array, spans: Array, poles: list[float], has_seams: tuple[bool, bool]) -> Array:
    """Points along the edges of the chart that are no edges of the surface."""
    spacing = math.sqrt(np.diff(spans).prod() / min(max(len(chart), 1), _SAMPLE))
    ring = np.linspace(spans[0, 0], spans[0, 1], int(np.ptp(spans[0]) / spacing) + 2)
    inward = np.sign(spans[1].mean() - poles) * min(spacing, np.ptp(spans[1])) / 4
    pins = _lattice(ring, np.append(poles, poles + inward))  # the second ring makes a clean fan
    for axis in np.flatnonzero(has_seams).tolist():
        pins = np.vstack([pins, _seam_pins(np.vstack([chart, pins]), spans, spacing, axis)])
    return pins


class Revolved(Extent):
    """Subclasses set the frame, in which the usual distance from the axis is about one."""

    _origin: Array
    _frame: Array  # its rows are the own axes, at their length in the world
    _poles: tuple[float, ...] = ()  # the v at which the meridian meets the axis
    _whole: Span | None = None  # the range of v, if the surface is closed
    _columns, _rows = _COLUMNS, _COLUMNS // 2  # of the mesh, round the axis and along the meridian
    _thickness = 1.0  # the surface's least radius, in the frame

    def _coordinate(self, reach: Array, height: Array) -> Array:
        """The v of points at these distances from the axis and along it."""
        raise NotImplementedError

    def _meridian(self, v: Array) -> tuple[Array, Array]:
        """The distances from the axis and along it of the surface's points at v."""
        raise NotImplementedError

    @property
    def _unit(self) -> float:
        return float(np.hypot.reduce(self._frame, axis=1).mean())

    @cached_property
    def _chart(self) -> tuple[Array, Array]:
        x, y, z = np.linalg.inv(self._frame).T @ (self._points - self._origin).T
        return np.arctan2(y, x), self._coordinate(np.sqrt(x * x + y * y), z)

    @cached_property
    def _arcs(self) -> Array | None:
        return arcs_of(self._chart[0], self._spill.per(self._unit))

    @cached_property
    def _span(self) -> Span:
        """It reaches a pole that is no farther from the points than they are from each other."""
        v, spill = self._chart[1], self._spill.per(self._unit)
        low, high = span_of(v, spill)
        gap = _POLE_GAP * (high - low) / len(v)
        for pole in self._poles:
            is_near = max(low - pole, pole - high) < gap + BLUR * spill.noise
            if is_near and abs(v - pole).min() < gap:
                low, high = min(low, pole), max(high, pole)
        return low, high

    def _along(self) -> tuple[Array, Span, bool]:
        """Each point's v, the range of v that is covered, and whether that closes on itself."""
        return self._chart[1], self._span, False

    def _levels(self, low: float, high: float) -> Array:
        """The v of each row of the mesh."""
        return np.linspace(low, high, self._rows + 1)

    def _place(self, chart: Array) -> Array:
        (reach, height), angle = self._meridian(chart[:, 1]), chart[:, 0] % TURN
        return np.column_stack([reach * np.cos(angle), reach * np.sin(angle), height])

    @cached_property
    def _region(self) -> Mesh:
        """In the chart."""
        (u, u_span), (v, v_span, is_tube) = _unrolled(self._chart[0], self._arcs), self._along()
        spans, clutter = np.array([u_span, v_span]), self._spill.clutter
        width, height = np.diff(spans)[:, 0]
        if not (width > 0 and height > 0):
            return region_of(np.empty((0, 2)))
        aspect = height * self._thickness / width
        wanted = self._thickness * min(max(aspect, 1 / _LONGEST), _LONGEST) / aspect
        squeeze = np.array([1, 2.0 ** round(math.log2(wanted))])  # which rounds nothing

        blur = BLUR * self._spill.noise / self._unit / self._thickness
        u_inside, v_inside = np.clip(u, *u_span), np.clip(v, *v_span)
        is_near = (abs(u - u_inside) <= blur) & (abs(v - v_inside) <= blur)
        chart = np.column_stack([u_inside[is_near], v_inside[is_near] * squeeze[1]])
        chart = without_strays(chart, clutter)

        poles = [pole * squeeze[1] for pole in self._poles if pole in v_span]
        pins = _pins(chart, spans * squeeze[:, None], poles, (self._arcs is None, is_tube))
        columns = np.linspace(*u_span, math.ceil(self._columns * width / TURN) + 1)
        nodes = _lattice(columns[1:-1], self._levels(*v_span)[1:-1]) * squeeze
        # Random points fall short of each open end of a range by the share of one point.
        is_open = [(self._arcs is not None, not (is_tube or v in self._poles)) for v in v_span]
        bounds = spans.T + np.outer((-1, 1), (width, height)) * is_open / len(u)
        noise = self._spill.noise / self._unit * max(1, squeeze[1] / self._thickness)
        vertices, triangles = region_of(chart, Spill(noise, clutter), nodes, pins, bounds * squeeze)
        return Mesh(vertices / squeeze, triangles)

    @cached_property
    def area(self) -> float:
        middles = self._region.vertices[self._region.triangles].mean(axis=1)
        along_u, along_v = (
            (self._place(middles + step) - self._place(middles - step)) @ self._frame / self._unit
            for step in _STEP / 2 * np.eye(2)
        )
        stretch = np.linalg.norm(np.cross(along_u, along_v), axis=1) / _STEP**2
        return float(signed_areas(self._region) @ stretch) * self._unit * self._unit

    def _in_space(self, chart: Mesh) -> Mesh:
        vertices, triangles = welded(Mesh(self._place(chart.vertices), chart.triangles))
        return Mesh(self._origin + vertices @ self._frame, triangles)

    def mesh(self) -> Mesh:
        return self._in_space(subdivided(self._region, self._place, _SAG * self._thickness))

    def _filled(self) -> Mesh:
        us, vs = np.linspace(0, TURN, _COLUMNS + 1), self._levels(*(self._whole or self._span))
        squares = (np.arange(len(vs) - 1)[:, None] * len(us) + np.arange(_COLUMNS)).reshape(-1, 1)
        triangles = squares + np.array([0, 1, len(us) + 1, 0, len(us) + 1, len(us)])
        return self._in_space(Mesh(_lattice(us, vs), triangles.reshape(-1, 3)))

    def _circles(self, levels: Iterable[float]) -> list[Array]:
        charts = (_lattice(np.linspace(0, TURN, 2 * _COLUMNS + 1), np.array([v])) for v in levels)
        return [self._origin + self._place(chart) @ self._frame for chart in charts]


class Pipe(Revolved):
    """Part of a cylinder."""

    _rows = 6  # its meridian is straight

    def __init__(self, shape: Any, points: Array, spill: Spill) -> None:
        super().__init__(shape, points, spill)
        self._origin, self._frame = shape.point, shape.radius * frame_about(shape.direction)

    def _coordinate(self, reach: Array, height: Array) -> Array:
        return height

    def _meridian(self, v: Array) -> tuple[Array, Array]:
        return np.ones(len(v)), v

    @property
    def ends(self) -> Array:
        heights = self._meridian(np.array(self._span))[1]
        return np.asarray(self._origin + np.outer(heights, self._frame[2]))

    @property
    def length(self) -> float:
        return length_of([self.ends])

    @property
    def coverage(self) -> float:
        return share_of_turn(self._arcs)

    def _skeleton(self) -> list[Array]:
        return self._circles(self._span)


class Funnel(Pipe):
    """Part of a cone."""

    _poles, _rows = (0.0,), 12

    def __init__(self, shape: Any, points: Array, spill: Spill) -> None:
        Revolved.__init__(self, shape, points, spill)
        self._sine, self._cosine = math.sin(shape.half_angle), math.cos(shape.half_angle)
        radius = self._sine * np.hypot.reduce(points - shape.apex, axis=1).mean()
        self._origin, self._frame = shape.apex, (radius or 1) * frame_about(shape.direction)

    def _coordinate(self, reach: Array, height: Array) -> Array:
        slant = np.maximum(reach * self._sine + height * self._cosine, 0)
        return np.asarray(slant * slant * (self._sine / 2))

    def _meridian(self, v: Array) -> tuple[Array, Array]:
        slant = np.sqrt(np.maximum(v, 0) * (2 / self._sine))
        return slant * self._sine, slant * self._cosine


class Shell(Revolved):
    """Part of a sphere or an ellipsoid. The axis is put through the middle of a cap or a band."""

    _poles = _whole = (-1.0, 1.0)

    def __init__(self, shape: Any, points: Array, spill: Spill) -> None:
        is_sphere = hasattr(shape, "radius")
        super().__init__(shape, points if is_sphere else shape.project(points), spill)
        stretch = shape.radius * np.eye(3) if is_sphere else shape.semi_axes[:, None] * shape.axes
        stretch[2] *= np.linalg.slogdet(stretch).sign
        sample = self._points[:: 1 + len(points) // _SAMPLE] - shape.center
        own = sample @ np.linalg.inv(stretch)
        own -= own.mean(axis=0)
        flattest = np.linalg.eigh(own.T @ own).eigenvectors[:, 0]
        self._origin, self._frame = shape.center, frame_about(flattest) @ stretch

    def _coordinate(self, reach: Array, height: Array) -> Array:
        return np.sin(np.arctan2(height, reach))

    def _meridian(self, v: Array) -> tuple[Array, Array]:
        return np.sqrt(np.maximum((1 - v) * (1 + v), 0)), v

    def _levels(self, low: float, high: float) -> Array:
        return np.sin(super()._levels(math.asin(low), math.asin(high)))

    def _skeleton(self) -> list[Array]:
        own = self._place(_lattice(np.linspace(0, TURN, 2 * _COLUMNS + 1), np.zeros(1)))
        return [self._origin + np.roll(own, k, axis=1) @ self._frame for k in range(3)]


class Bend(Revolved):
    """Part of a torus. Its ends and its length are those of the tube's spine."""

    _whole, _rows = (0.0, TURN), _COLUMNS

    def __init__(self, shape: Any, points: Array, spill: Spill) -> None:
        super().__init__(shape, points, spill)
        unit = max(shape.major_radius, shape.minor_radius)
        self._spine, self._thickness = shape.major_radius / unit, shape.minor_radius / unit
        self._origin, self._frame = shape.center, unit * frame_about(shape.normal)
        # A chord sags as the radius times the square of its angle.
        self._columns = min(
            round(_COLUMNS * (1 + self._spine / self._thickness) ** 0.5), _MOST_COLUMNS
        )

    def _coordinate(self, reach: Array, height: Array) -> Array:
        angles: Array = np.arctan2(height, reach - self._spine)
        return angles

    def _meridian(self, v: Array) -> tuple[Array, Array]:
        reach = self._spine + self._thickness * np.cos(v % TURN)
        return np.maximum(reach, 0), self._thickness * np.sin(v % TURN)

    def _along(self) -> tuple[Array, Span, bool]:
        arcs = arcs_of(self._chart[1], self._spill.per(self.shape.minor_radius))
        return *_unrolled(self._chart[1], arcs), arcs is None

    def _levels(self, low: float, high: float) -> Array:
        return np.linspace(low, high, math.ceil(self._rows * (high - low) / TURN) + 1)

    @property
    def ends(self) -> Array | None:
        if self._arcs is None:
            return None
        angles = self._arcs.flat[[0, -1]]
        spokes: Array = np.column_stack([np.cos(angles), np.sin(angles)]) @ self._frame[:2]
        return np.asarray(self._origin + self._spine * spokes)

    @property
    def length(self) -> float:
        return float(self.coverage * TURN * self.shape.major_radius)

    @property
    def coverage(self) -> float:
        return share_of_turn(self._arcs)

    def _skeleton(self) -> list[Array]:
        return self._circles(np.arange(4) * TURN / 4)
