"""Turn any shape into lines, knowing only its `distance`, `project` and kinds of field.

A straight shape is a segment. A shape with two sides is the zero contour of its distance: in
the plane, or on slices through space. Any other curve is followed step by step.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..data.arrays import Array
from ..models.implicit_shape import ImplicitShape
from ..results.fit import Fit
from ..solvers.fields import Kind
from .extent import LARGEST_WHOLE, covered, directions, feet_of, size_of, whole
from .scene import Drawable, fields_of

Chart = Callable[[Array], Array]  # from coordinates that suit the shape to the user's


def outline(fit: Fit[Any], points: Array, detail: float = 1.0) -> Array:
    """The shape's lines, end to end with a row of NaN after each. `detail` is at most 1."""
    gap = np.full((1, points.shape[1]), np.nan)
    with np.errstate(all="ignore"):  # a user's equation may not be defined everywhere
        lines = list(_lines(fit.shape, covered(fit, points), detail))
    return np.vstack([gap[:0], *(piece for line in lines for piece in (line, gap))])


def _lines(shape: Drawable, feet: Array, detail: float) -> Iterator[Array]:
    columns, cells = feet.shape[1], int(24 + 200 * detail)
    if size_of(feet) == 0:
        return
    center, axes = _principal_frame(feet)
    rank = _flat_rank(shape, feet)
    if rank <= 1:
        along = (feet - center) @ axes[0]
        start, end = feet[along.argmin()], feet[along.argmax()]
        yield feet_of(shape, start + np.outer([-0.03, 1.03], end - start))
        return
    if columns > 3:
        return
    closed = whole(shape, feet)
    if closed is not None:
        feet = closed
        center, axes = _principal_frame(feet)
    if not shape.signed:
        yield _followed(shape, feet, closed is not None, cells)
    elif columns == 2:
        low, high = _padded((feet - center) @ axes.T, [0.06, 0.15])
        yield from _contour(shape, lambda at: center + at @ axes, low, high, cells)
    else:
        axis = None if rank == 2 else _axis_of(shape, feet, closed is not None)
        if axis is None:
            yield from _patch(shape, feet, closed is not None, detail)
        else:
            yield from _cage(shape, feet, *axis, closed is not None, detail)


def _principal_frame(points: Array) -> tuple[Array, Array]:
    center = points.mean(axis=0)
    offsets = points - center
    return center, np.linalg.svd(offsets, full_matrices=len(points) < points.shape[1])[2]


def _flat_rank(shape: Drawable, feet: Array) -> int:
    """The dimension of the least flat space that holds the shape around these points."""
    center, size = feet.mean(axis=0), size_of(feet)
    around = np.vstack([feet, feet_of(shape, center + size * directions(feet.shape[1]))])
    spreads = np.linalg.svd(around - around.mean(axis=0), compute_uv=False) / len(around) ** 0.5
    return int(np.sum(spreads > 1e-7 * size + 1e-14 * np.abs(center).max()))


def _padded(points: Array, shares: Any) -> tuple[Array, Array]:
    """The corners of the points' box, widened by a share of each side."""
    margin = np.multiply(shares, np.ptp(points, axis=0) + 1e-3 * np.ptp(points, axis=0).max())
    return points.min(axis=0) - margin, points.max(axis=0) + margin


def _contour(shape: Drawable, chart: Chart, low: Array, high: Array, cells: int) -> Iterator[Array]:
    """Where the shape cuts a box of chart coordinates that has two sides of any length."""
    from contourpy import contour_generator  # comes with Matplotlib

    free = np.flatnonzero(high > low)
    if len(free) != 2:
        return
    steps = np.diag(high - low)[free] / (cells - 1)
    grid = np.indices((cells, cells))[::-1].reshape(2, -1).T
    distances = shape.distance(chart(low + grid @ steps)).reshape(cells, cells)
    contours = contour_generator(z=np.ma.masked_invalid(distances), line_type="Separate")
    for line in contours.lines(0.0):
        at = low + np.asarray(line) @ steps
        if isinstance(shape, ImplicitShape):
            # The sign also changes at a pole, as of 1/x. There |f| is a ridge, not a valley.
            around = [shape.algebraic_error(chart(at + step)) for step in (*steps, *-steps)]
            at[shape.algebraic_error(chart(at)) > np.prod(np.power(around, 0.25), axis=0)] = np.nan
        yield chart(at)


def _slices(
    shape: Drawable, chart: Chart, low: Array, high: Array, levels: list[Array], detail: float
) -> Iterator[Array]:
    """Contours with the first chart coordinate held at each of its levels, then the second."""
    for held, values in enumerate(levels):
        for value in values:
            start, end = low.copy(), high.copy()
            start[held] = end[held] = value
            yield from _contour(shape, chart, start, end, int(20 + 60 * detail))


def _patch(shape: Drawable, feet: Array, is_closed: bool, detail: float) -> Iterator[Array]:
    """A net over the surface, in the smallest rectangle that holds the points."""
    center, axes = _principal_frame(feet)
    turns = np.exp(1j * np.radians(np.arange(90)))
    turned = np.outer(turns, (feet - center) @ (axes[0] + 1j * axes[1]))
    areas = np.ptp(turned.real, axis=1) * np.ptp(turned.imag, axis=1)
    best = turns[areas.argmin()] * (axes[0] + 1j * axes[1])
    axes = np.array([best.real, best.imag, axes[2]])
    low, high = _padded((feet - center) @ axes.T, [0.1 * is_closed, 0.1 * is_closed, 0.2])
    levels = [np.linspace(low[i], high[i], int(3 + 6 * detail) + 4 * is_closed) for i in (0, 1)]
    return _slices(shape, lambda at: center + at @ axes, low, high, levels, detail)


def _axis_of(shape: Drawable, feet: Array, is_closed: bool) -> tuple[Array, Array] | None:
    """The shape's own axis, as a point and a frame that starts along it, if it is near by."""
    anchors = fields_of(shape, Kind.POSITION).values()
    headings = [*fields_of(shape, Kind.DIRECTION, Kind.AXES).values()]
    if not anchors or not (headings or is_closed):
        return None
    origin = next(iter(anchors))
    heading = np.ravel(headings[0])[:3] if headings else np.array([0.0, 0.0, 1.0])
    frame = np.linalg.svd(heading[None])[2]
    radius = np.linalg.norm((feet - origin) @ frame[1:].T, axis=1).max()
    return (origin, frame) if 2 * radius < LARGEST_WHOLE * size_of(feet) else None


def _cage(
    shape: Drawable, feet: Array, origin: Array, frame: Array, is_closed: bool, detail: float
) -> Iterator[Array]:
    """Rings about an axis, and meridians along it."""

    def chart(at: Array) -> Array:
        height, angle, radius = at.T
        own = np.column_stack([height, radius * np.cos(angle), radius * np.sin(angle)])
        return np.asarray(origin + own @ frame)

    own = (feet - origin) @ frame.T
    profile = np.column_stack([own[:, 0], np.hypot(own[:, 1], own[:, 2])])
    (bottom, inner), (top, outer) = _padded(profile, [0.1 * is_closed, 0.5])
    rings = np.linspace(own[:, 0].min(), own[:, 0].max(), int(3 + 4 * detail) + 2 * is_closed)
    meridians = np.linspace(0, 2 * np.pi, 2 * int(2 + 4 * detail), endpoint=False)
    low = np.array([bottom, 0, 0 if is_closed and inner < outer / 4 else max(inner, 0)])
    high = np.array([top, 2 * np.pi, outer])
    return _slices(
        shape, chart, low, high, [rings[1:-1] if is_closed else rings, meridians], detail
    )


def _followed(shape: Drawable, feet: Array, is_closed: bool, cells: int) -> Array:
    """Step along the curve both ways, until it closes or leaves the points."""
    center, axes = _principal_frame(feet)
    low, high = _padded((feet - center) @ axes.T, [0.2 if is_closed else 0.03, 0.5, 0.5])
    start, length = feet[0], 2 * size_of(feet) / cells
    tries = feet_of(shape, start + length * directions(len(start))) - start
    tangent = tries[np.linalg.norm(tries, axis=1).argmax()]
    halves = []
    for step in (tangent, -tangent):
        path = [start]
        while len(path) < 20 * cells and step.any():
            path.append(shape.project(path[-1] + step * (length / np.linalg.norm(step))))
            step, own = path[-1] - path[-2], axes @ (path[-1] - center)
            if len(path) > 3 and np.linalg.norm(path[-1] - start) < length:
                return np.array([*path, start])
            if not np.all((low < own) & (own < high)):
                break
        halves.append(path)
    return np.array(halves[0][::-1] + halves[1][1:])
