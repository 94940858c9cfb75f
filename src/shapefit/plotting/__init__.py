"""Draw fits with Matplotlib, which is imported only when something is drawn.

`scene` pairs each shape with its points; `stand_ins` makes some up where there are none, and
`outline` turns what they cover into lines; `view`, `residuals` and `form` paint the axes.
"""

import os
from collections.abc import Sequence
from typing import IO, TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from ..data.extras import require
from ..errors import FitError
from .residuals import draw_residuals
from .scene import Scene, scene_of
from .style import plain_text
from .view import draw_scene, face_points

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def require_matplotlib() -> None:
    require("matplotlib", "plot", "plots need an extra")


def plot(
    fit_or_fits: Any,
    points: Any = None,
    *,
    ax: "Axes | None" = None,
    by: ArrayLike | None = None,
) -> "Axes":
    """Draw shapes, with their inliers and outliers, on equal axes, and return those axes.

    `fit_or_fits` is a `Fit`, a shape, `Fits`, a list such as `detect` gives, or a dict of
    fits by name.
    `points` and `by` are what was fitted, as it was given to the fit.
    Without `ax` this makes a figure, whose other axes show the residuals or, for a fit with
    `contacts`, its form as `plot_form` does.

    >>> import shapefit as sf
    >>> ring = [(5, 0), (3, 4), (0, 5.1), (-4, 3), (0, -5)]
    >>> ax = sf.plot(sf.fit(sf.Circle, ring), ring)
    >>> title = ax.set_title("Bore 3")
    """
    require_matplotlib()
    scene = scene_of(fit_or_fits, points, by)
    if ax is None:
        from matplotlib import pyplot

        return _fill(pyplot.figure(), scene)
    if (ax.name == "3d") != scene.is_3d:
        wanted = 'with projection="3d"' if scene.is_3d else "that are 2D"
        raise FitError(f"this plot needs axes {wanted}; pass such axes, or leave out ax")
    draw_scene(ax, scene)
    return ax


def plot_form(fit: Any, points: Any, *, magnification: float | None = None) -> "Axes":
    """Draw the points' deviations from a fitted shape, magnified, with the zone and its contacts.

    A ring gets a polar plot, a cylinder also its surface unrolled, and a plane a map. The title
    states the `magnification`, which is chosen if left out. Returns the magnified plot's axes.

    >>> import shapefit as sf
    >>> ring = [(5.01, 0), (0, 4.99), (-5.01, 0), (0, -4.99), (3, 4)]
    >>> sf.plot_form(sf.fit(sf.Circle, ring, method="minimum-zone"), ring).name
    'polar'
    """
    require_matplotlib()
    from matplotlib import pyplot

    from .form import PANEL_INCHES, draw_form

    figure = pyplot.figure(figsize=PANEL_INCHES, layout="constrained")
    try:
        return draw_form(figure, fit, points, magnification)
    except (TypeError, FitError):
        pyplot.close(figure)
        raise


def save_plot(
    file: str | os.PathLike[str] | IO[bytes],
    fit_or_fits: Any,
    points: Any,
    *,
    format: str | None = None,
    title: str | None = None,
    labels: Sequence[str] | None = None,
    by: ArrayLike | None = None,
) -> None:
    """Write the figure of `plot` to a file, with no display. `labels` name the columns."""
    require_matplotlib()
    from matplotlib.figure import Figure

    figure = Figure()
    if format is None and isinstance(file, str | os.PathLike):
        format = os.path.splitext(file)[1][1:]
    format, formats = (format or "png").lower(), figure.canvas.get_supported_filetypes()
    if format not in formats:
        raise FitError(f"cannot write a plot as {format!r}; the formats are {', '.join(formats)}")
    _fill(figure, scene_of(fit_or_fits, points, by), labels)
    if title:
        plain_text(figure.suptitle(""), title)
    figure.savefig(file, format=format, dpi=130)


def _fill(figure: "Figure", scene: Scene, labels: Sequence[str] | None = None) -> "Axes":
    figure.set_layout_engine("constrained")
    if len(scene.parts) == 1 and scene.parts[0].fit.contacts is not None:
        from .form import draw_form, has_form

        fit = scene.parts[0].fit
        if has_form(fit) and len(scene.points) == fit.n_points:
            figure.set_size_inches(12, 7)
            halves = figure.add_gridspec(1, 2, width_ratios=(6, 5))
            whole = figure.add_subplot(halves[0], projection=_projection(scene))
            draw_form(figure.add_subfigure(halves[1]), fit, scene.points)
            return _show(figure, whole, scene, labels)
    figure.set_size_inches(10.5 if scene.has_residuals else 7, 6)
    grid = figure.add_gridspec(2, 2, width_ratios=(7, 3.5))
    place = grid[:, 0] if scene.has_residuals else grid[:, :]
    ax = figure.add_subplot(place, projection=_projection(scene))
    if scene.has_residuals:
        draw_residuals(figure.add_subplot(grid[0, 1]), figure.add_subplot(grid[1, 1]), scene)
    return _show(figure, ax, scene, labels)


def _projection(scene: Scene) -> str | None:
    return "3d" if scene.is_3d else None


def _show(figure: "Figure", ax: "Axes", scene: Scene, labels: Sequence[str] | None) -> "Axes":
    draw_scene(ax, scene, labels)
    if scene.is_3d:
        face_points(ax)
    figure.sca(ax)
    return ax
