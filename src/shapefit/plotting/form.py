"""The form plot: the points' deviations from a shape, magnified, with the zone and its contacts."""

import math
from collections.abc import Sequence
from typing import IO, TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..data.arrays import Array, as_points
from ..errors import FitError
from ..fitters.zone_methods import ZONE_METHODS
from ..results.fit import Fit
from ..results.vectors import across, cross
from ..zones.gauge import gauge_of
from .style import INLIER, NEUTRAL, SHAPE, dots, plain_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure, SubFigure

PANEL_INCHES = 10, 5.2  # two plots side by side, with a title and a legend
_RING_INCHES = 6  # the width of a panel with only a polar plot
_PANELS_A_ROW = 3  # more would be too small to read on a screen
_MOST_DOTS = 30_000  # more only hide one another
_BAND_SHARE = 0.4  # of a radius or a half length, which the magnified zone fills at most
_FINEST = 1e-14  # of the size; narrower deviations are rounding, and are not magnified further
_MARGIN = 0.3  # of the zone, shown beyond each side
_ALONG_X = 0.9  # a cosine; nearer than this to x, too little of x is left to point the way
_TURN = np.linspace(0, 2 * math.pi, 361)


class _Unrolled(NamedTuple):
    """Where the points lie on a shape."""

    along: Array  # an angle in radians if the shape has a `radius`, and otherwise a length
    across: Array | None = None  # the second coordinate of a surface
    across_name: str = ""
    radius: float | None = None


def _flattened(direction: Array, offsets: Array) -> Array:
    """Coordinates perpendicular to a direction. The first follows x, unless the direction does."""
    first = across(np.eye(3)[int(abs(direction[0]) > _ALONG_X)], direction)
    first /= np.linalg.norm(first)
    return offsets @ np.column_stack([first, cross(direction, first)])


def _angles(flat: Array) -> Array:
    return np.arctan2(flat[:, 1], flat[:, 0]) % (2 * math.pi)


def _unroll(shape: Any, points: Array) -> _Unrolled:
    origin, *others = (getattr(shape, name) for name in shape.field_kinds)
    offsets = points - origin
    if shape.name == "line":
        return _Unrolled(offsets @ shape.direction)
    if shape.name == "circle":
        return _Unrolled(_angles(offsets), radius=shape.radius)
    axis = np.array([0.0, 0.0, 1.0]) if shape.name == "sphere" else others[0]
    flat, heights = _flattened(axis, offsets), offsets @ axis
    if shape.name == "plane":
        return _Unrolled(flat[:, 0], flat[:, 1], "across")
    angles, reaches = _angles(flat), np.hypot(*flat.T)
    if shape.name == "circle3d":
        return _Unrolled(angles, radius=shape.radius)
    if shape.name == "sphere":
        return _Unrolled(
            angles, np.degrees(np.arctan2(heights, reaches)), "latitude (°)", shape.radius
        )
    if shape.name == "torus":
        round_tube = np.degrees(np.arctan2(heights, reaches - shape.major_radius))
        return _Unrolled(angles, round_tube, "angle round the tube (°)", shape.major_radius)
    return _Unrolled(angles, heights, "along the axis", getattr(shape, "radius", reaches.mean()))


def _round_factor(most: float) -> float:
    """The largest of 1, 2, 5, 10, … that is at most this, and at least one."""
    power = 10.0 ** math.floor(math.log10(max(most, 1.0)))
    return max(step * power for step in (1, 2, 5) if step == 1 or step * power <= most)


class _Form:
    """One fit's deviations, and the ways to draw them."""

    def __init__(self, fit: Fit[Any], points: Any, magnification: float | None) -> None:
        shape = fit.shape
        table = as_points(points, shape._spec.columns, "this plot").astype(np.float64, copy=False)
        count = fit.n_points if fit.inliers is None else len(fit.inliers)
        if (fit.inliers is not None or fit.contacts is not None) and len(table) != count:
            raise FitError(f"the fit was made from {count} points, but here are {len(table)}")
        deviations = gauge_of(shape).distance(table)
        is_used = np.isfinite(deviations) & (
            True if fit.inliers is None else np.asarray(fit.inliers)
        )
        rows = np.flatnonzero(is_used)
        if not len(rows):
            raise FitError("a form plot needs the points of the fit")
        self.is_signed = gauge_of(shape).signed
        self.high = deviations[rows].max()
        self.low = deviations[rows].min() if self.is_signed else -self.high
        contacts = np.arange(0) if fit.contacts is None else fit.contacts[:_MOST_DOTS]
        ends = rows[[deviations[rows].argmin(), deviations[rows].argmax()]]
        rows = np.union1d(
            np.random.default_rng(0).permutation(rows)[:_MOST_DOTS], [*contacts, *ends]
        )
        self.fit, self.points, self.deviations = fit, table[rows], deviations[rows]
        self.touches, self.unrolled = np.isin(rows, contacts), _unroll(shape, table[rows])
        size = self.unrolled.radius or np.ptp(self.unrolled.along) / 2 or 1.0
        self.width = max(self.high - self.low, _FINEST * size)
        self.factor = magnification or _round_factor(_BAND_SHARE * size / self.width)

    @property
    def title(self) -> str:
        kind = "peak-to-valley" if self.fit.zone is None else "minimum zone"
        factor = f"{self.factor:,.0f}" if self.factor >= 100 else f"{self.factor:g}"
        return f"{self.fit.shape.name}: {kind} {self.high - self.low:.4g}, magnified ×{factor}"

    def _mark_contacts(self, ax: "Axes", places: Array) -> None:
        if self.touches.any():
            style = {"markersize": 9, "markerfacecolor": "none", "markeredgewidth": 1.4}
            dots(ax, places[self.touches], SHAPE, 1, label="contacts", **style)

    def _levels(self) -> list[tuple[float, dict[str, Any]]]:
        edge = {"color": SHAPE, "linewidth": 0.9, "linestyle": "--"}
        middle = {"color": NEUTRAL, "linewidth": 0.7, "label": "fitted shape"}
        digits = 3 - math.floor(math.log10(self.width))  # so that rounding shows as zero
        low, high = (round(end, digits) + 0.0 for end in (self.low, self.high))
        label = f"zone, {low:+g} to {high:+g}" if self.is_signed else "zone"
        return [(self.high, edge | {"label": label}), (0.0, middle), (self.low, edge)]

    def draw_polar(self, ax: Any, radius: float) -> None:
        """A deviation e is drawn at the radius + factor · e."""
        places = np.column_stack([self.unrolled.along, self.deviations])
        dots(ax, places, INLIER, 4 * len(places))
        for level, style in self._levels():
            ax.plot(_TURN, np.full_like(_TURN, level), **style)
        self._mark_contacts(ax, places)
        center, margin = -radius / self.factor, _MARGIN * self.width
        ax.set_rlim(min(center, self.low), max(self.high, 0) + margin)
        ax.set_rticks([])
        ax.grid(linewidth=0.3)

    def draw_profile(self, ax: "Axes") -> None:
        """From the side, with the deviations stretched by the factor."""
        places = np.column_stack([self.unrolled.along, self.deviations])
        dots(ax, places, INLIER, 4 * len(places))
        for level, style in self._levels()[: 2 + self.is_signed]:
            ax.axhline(level, **style)
        self._mark_contacts(ax, places)
        margin, low = _MARGIN * self.width, min(self.low, 0) if self.is_signed else 0.0
        ax.set(xlabel="along", ylabel="deviation", ylim=(low - margin, max(self.high, 0) + margin))
        ax.set_aspect(self.factor)

    def draw_map(self, ax: "Axes") -> None:
        along, second, name, radius = self.unrolled
        places = np.column_stack([along if radius is None else np.degrees(along), second])  # type: ignore[list-item]
        size = float(np.clip(8000 / len(places), 2, 40))
        colors: Any = {"cmap": "coolwarm", "vmin": self.low, "vmax": self.low + self.width}
        x, y = places.T
        marks = ax.scatter(x, y, size, self.deviations, linewidths=0, rasterized=True, **colors)
        self._mark_contacts(ax, places)
        ax.figure.colorbar(marks, ax=ax, label="deviation", shrink=0.8)
        ax.set(xlabel="along" if radius is None else "angle (°)", ylabel=name)
        if radius is None:
            ax.set_aspect("equal", "datalim")
        else:
            ax.set(xlim=(-5, 365), xticks=range(0, 361, 90))

    def draw_end_view(self, ax: "Axes") -> None:
        """A line in space, seen along itself."""
        places = _flattened(self.fit.shape.direction, self.points - self.fit.shape.point)
        dots(ax, places, INLIER, 4 * len(places))
        ax.plot(self.high * np.cos(_TURN), self.high * np.sin(_TURN), **self._levels()[0][1])
        self._mark_contacts(ax, places)
        ax.set(aspect="equal", xlabel="deviation", ylabel="deviation")
        ax.locator_params(nbins=4)


def has_form(fit: Fit[Any]) -> bool:
    """Whether `draw_form` can show it."""
    spec = getattr(fit.shape, "_spec", None)
    return spec is not None and spec.kind.name in ZONE_METHODS["minimum-zone"] and spec.columns <= 3


def draw_form(
    figure: "Figure | SubFigure",
    fit: Fit[Any],
    points: Any,
    magnification: float | None = None,
    label: object = None,
) -> "Axes":
    """Fill a figure or subfigure, and return the axes with the magnified deviations."""
    if not isinstance(fit, Fit):
        raise TypeError(f"a form plot is of one Fit, not of {fit!r:.60}")
    if not has_form(fit):
        shapes = ", ".join(ZONE_METHODS["minimum-zone"])
        raise FitError(f"a form plot is for these shapes, in 2D or 3D: {shapes}")
    if magnification is not None and not 0 < magnification < math.inf:
        raise FitError(f"magnification must be a positive number, not {magnification!r}")
    form = _Form(fit, points, magnification)
    radius, has_second = (
        form.unrolled.radius,
        form.unrolled.across is not None or not form.is_signed,
    )
    is_wide = figure.bbox.width > figure.bbox.height
    grid = figure.add_gridspec(*((1, 1 + has_second) if is_wide else (1 + has_second, 1)))
    ax: Axes = figure.add_subplot(grid[0], projection=None if radius is None else "polar")
    if radius is None:
        form.draw_profile(ax)
    else:
        form.draw_polar(ax, radius)
    if has_second:
        (form.draw_map if form.is_signed else form.draw_end_view)(figure.add_subplot(grid[1]))
    title = form.title if label is None else f"{label!s:.40}, {form.title}"
    plain_text(figure.suptitle("", fontsize="medium"), title, longest=120)
    figure.legend(
        *ax.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False
    )
    return ax


def save_forms(
    file: IO[bytes], format: str, panels: Sequence[tuple[Fit[Any], Array, object]]
) -> None:
    """Write a figure with a panel for each fit, its points and its label, with no display."""
    from matplotlib.figure import Figure

    columns = min(len(panels), _PANELS_A_ROW)
    rows, (width, height) = math.ceil(len(panels) / columns), PANEL_INCHES
    if panels[0][0].shape.name.startswith("circle"):
        width = _RING_INCHES
    figure = Figure((columns * width, rows * height), layout="constrained")
    places = np.ravel(figure.subfigures(rows, columns, squeeze=False))
    for place, (fit, points, label) in zip(places, panels, strict=False):
        draw_form(place, fit, points, label=label)
    figure.savefig(file, format=format, dpi=110)
