"""Draw fits with Matplotlib, which is imported only when something is drawn.

`scene` pairs each shape with its points; `extent` chooses the part of a shape to show, and
`outline` turns that into lines; `view` and `residuals` paint the axes.
"""

import importlib.util
import os
from collections.abc import Sequence
from typing import IO, TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from ..errors import FitError
from .residuals import draw_residuals
from .scene import Scene, scene_of
from .style import plain_text
from .view import draw_scene, face_points

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def require_matplotlib() -> None:
    if importlib.util.find_spec("matplotlib") is None:
        raise ImportError(
            'plots need an extra; in the source folder of shapefit, run: pip install ".[plot]"'
        )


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
    Without `ax` this makes a figure, whose other axes show the residuals.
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
    figure.set_size_inches(10.5 if scene.has_residuals else 7, 6)
    grid = figure.add_gridspec(2, 2, width_ratios=(7, 3.5))
    place = grid[:, 0] if scene.has_residuals else grid[:, :]
    ax: Axes = figure.add_subplot(place, projection="3d" if scene.is_3d else None)
    draw_scene(ax, scene, labels)
    if scene.is_3d:
        face_points(ax)
    if scene.has_residuals:
        draw_residuals(figure.add_subplot(grid[0, 1]), figure.add_subplot(grid[1, 1]), scene)
    figure.sca(ax)
    return ax
