"""Paint a scene's points and shapes on equal axes."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..data.arrays import Array
from .outline import drawing_of, end_to_end
from .scene import Scene, subsample
from .style import INLIER, NEUTRAL, OUTLIER, PALETTE, SHAPE, dots, plain_text, tidy_ticks

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_DOTS = {2: 1_000_000, 3: 100_000}  # beyond them the picture gains nothing
_LEAST_DOTS = 2000  # of any one colour, so that a few outliers are all seen
_MOST_NAMED = 18  # shapes; a longer legend would crowd the plot
_DARKER = 0.75  # a shape against its own points
_OPACITY = 0.3  # of a surface, so that the points behind it show
_LIGHT = np.array([0.36, -0.48, 0.8])  # from above the usual eye
_THINNEST = 0.4  # side of the 3D box, as a share of the longest: less leaves no room for ticks
_POOR_VIEW = 0.7  # of the best view's area; the usual one is kept unless it shows less
_SHUT = 1e-6  # of a curve's size: ends this close together are those of a loop
_FARTHEST = 20  # times the size of the inliers


def draw_scene(ax: "Axes", scene: Scene, labels: Sequence[str] | None = None) -> None:
    entries = _draw_points(ax, scene) | _draw_shapes(ax, scene)
    _name_axes(ax, scene, labels)
    if scene.is_3d and not scene.is_graph:
        _equalize_3d(ax)
    elif scene.points.shape[1] - scene.timed > 1 and not scene.is_graph:
        ax.set_aspect("equal", adjustable="datalim")
    tidy_ticks(ax)
    if not ax.lines:
        ax.set_title("nothing to draw")
    if entries:
        legend = ax.legend(
            entries,
            [""] * len(entries),
            loc="lower center",
            bbox_to_anchor=(0.5, 1),
            ncols=min(len(entries), 5),
            frameon=False,
            fontsize="small",
        )
        for text, handle, label in zip(
            legend.get_texts(), legend.get_lines(), entries.values(), strict=True
        ):
            plain_text(text, label, 50)
            handle.set(markersize=6, linewidth=2, alpha=1)


def _draw_points(ax: "Axes", scene: Scene) -> dict[Any, str]:
    """Colour each point by its shape. Returns the entries for the legend."""
    points, is_single = scene.points[:, scene.shown_columns], len(scene.parts) == 1
    layers = np.full(len(points), -1)
    for i, part in enumerate(scene.parts):
        layers[part.inliers] = i % len(PALETTE)
    owned = int(np.count_nonzero(layers >= 0))
    if owned < sum(len(part.inliers) for part in scene.parts):  # rival fits of the same points
        layers[:], owned = -1, 0
    layers[~np.isfinite(scene.points).all(axis=1)] = -2

    shown = min(len(points), _MOST_DOTS[len(scene.shown_columns)])
    counts, entries = np.bincount(layers + 2, minlength=2)[1:], {}
    # Large shapes go behind small ones, and points of no shape behind all.
    for layer in [-1, *np.argsort(-counts[1:], kind="stable")]:
        if count := counts[layer + 1]:
            most = max(count * shown // len(points), _LEAST_DOTS)
            chosen = points[layers == layer]
            if layer < 0 < owned:
                chosen = _within_sight(chosen, points[layers >= 0])
            hidden = count - len(chosen)
            tally = f"{count:,}; {hidden:,} out of view" if hidden else f"{count:,}"
            chosen = subsample(chosen, most)
            rest = OUTLIER if owned else NEUTRAL
            color = rest if layer < 0 else INLIER if is_single else PALETTE[layer]
            line = dots(ax, chosen, color, shown)
            if is_single and scene.parts[0].fit.inliers is not None:
                entries[line] = f"{'outliers' if layer < 0 else 'inliers'} ({tally})"
            elif is_single or layer < 0:
                entries[line] = f"{'other ' * bool(layer < 0 < owned)}points ({tally})"
    return dict(reversed(entries.items()))


def _within_sight(outliers: Array, inliers: Array) -> Array:
    """Leave out those so far away that showing them would shrink the fit to a dot."""
    reach = _FARTHEST * np.ptp(inliers, axis=0).max() or np.inf
    near: Array = outliers[np.abs(outliers - inliers[0]).max(axis=1) <= reach]
    return near


def _draw_shapes(ax: "Axes", scene: Scene) -> dict[Any, str]:
    from matplotlib.colors import to_rgb

    parts, entries = scene.parts, {}
    artists = len(parts) if len(parts) <= _MOST_NAMED else len(PALETTE)
    for i in range(artists):
        drawings = [drawing_of(p, scene.points) for p in parts[i::artists] if p.is_drawable]
        darker = tuple(_DARKER * np.array(to_rgb(PALETTE[i % len(PALETTE)])))
        color = SHAPE if len(parts) == 1 else darker
        faces = [d.faces for d in drawings if len(d.faces)]
        lines = [line for drawing in drawings for line in drawing.lines]
        if not (faces or lines):
            continue
        if faces:
            _draw_faces(ax, np.vstack(faces), color)
        vertices = end_to_end(lines, scene.points.shape[1])[:, scene.shown_columns]
        width = 0.7 if faces or artists < len(parts) else 1.5
        (line,) = ax.plot(*vertices.T, color=color, linewidth=width, gid="shape")
        if rest := [line for drawing in drawings for line in drawing.rest]:
            vertices = end_to_end(rest, scene.points.shape[1])[:, scene.shown_columns]
            ax.plot(*vertices.T, color=color, linewidth=0.7, linestyle=(0, (4, 3)), gid="rest")
        if len(parts) > 1 and not scene.is_3d:
            _mark_ends(ax, lines, scene.shown_columns, color)
        if artists == len(parts):
            entries[line] = parts[i].label
    return entries


def _mark_ends(ax: "Axes", lines: Sequence[Array], columns: list[int], color: Any) -> None:
    """Ring the ends of open curves: the break points of a contour."""
    ends = [
        line[[0, -1]]
        for line in lines
        if math.dist(*line[[0, -1]]) > _SHUT * np.ptp(line, axis=0).max()
    ]
    if ends:
        style: dict[str, Any] = {"markersize": 5, "markerfacecolor": "white", "zorder": 3}
        ax.plot(*np.vstack(ends)[:, columns].T, "o", color=color, gid="ends", **style)


def _draw_faces(ax: Any, faces: Array, color: Any) -> None:
    from mpl_toolkits.mplot3d.art3d import Poly3DCollection  # type: ignore[import-untyped]

    style = {"alpha": _OPACITY, "linewidth": 0, "rasterized": True}
    surface = Poly3DCollection(faces, facecolors=_shaded(faces, color), gid="shape", **style)
    ax.add_collection3d(surface)
    ax.auto_scale_xyz(*faces.reshape(-1, 3).T, had_data=True)


def _shaded(faces: Array, color: Any) -> Array:
    """The colour of each triangle, lit from either side."""
    from matplotlib.colors import to_rgb

    sides = (faces[:, 1:] - faces[:, :1]) / np.ptp(faces, axis=(0, 1)).max()
    normals = np.cross(sides[:, 0], sides[:, 1])
    light = abs(normals @ _LIGHT) / (np.linalg.norm(normals, axis=1) + np.finfo(float).tiny)
    return np.outer(1 + light, to_rgb(color)) / 2


def _name_axes(ax: "Axes", scene: Scene, labels: Sequence[str] | None) -> None:
    spatial = scene.points.shape[1] - scene.timed
    usual = [*("xyz"[:spatial] if spatial <= 3 else (f"x{i + 1}" for i in range(spatial))), "time"]
    for name, column in zip("xyz", scene.shown_columns, strict=False):
        label = getattr(ax, f"{name}axis").label
        if not label.get_text():
            plain_text(label, (labels or usual)[column], 50)


def _equalize_3d(ax: Any) -> None:
    """One scale on all axes, in a box that is not too thin for its ticks."""
    limits = np.array([*ax.xy_dataLim.get_points().T, ax.zz_dataLim.intervalx])
    if not np.isfinite(limits).all():
        return
    middles, sides = limits.mean(axis=1), np.ptp(limits, axis=1)
    sides = 1.06 * np.maximum(sides, _THINNEST * sides.max() or 1)
    for name, middle, side in zip("xyz", middles, sides, strict=True):
        getattr(ax, f"set_{name}lim")(middle - side / 2, middle + side / 2)
    ax.set_box_aspect(sides, zoom=0.92)


def face_points(ax: Any) -> None:
    """Turn new 3D axes so that they do not see the shapes edge on."""
    drawn = [np.transpose(line.get_data_3d()) for line in ax.lines if line.get_gid()]
    points = np.vstack([np.empty((0, 3)), *drawn])
    points = points[np.isfinite(points).all(axis=1)]
    if len(points) < 3:
        return
    covariance = np.cov(subsample(points, _LEAST_DOTS).T)
    covariance += 1e-3 * np.trace(covariance) * np.eye(3)

    def area_seen(azimuth: float) -> float:
        across, up = np.radians([azimuth, ax.elev])
        eye = np.array([np.cos(up) * np.cos(across), np.cos(up) * np.sin(across), np.sin(up)])
        return float(np.sqrt(eye @ np.linalg.pinv(covariance) @ eye))  # of the points' ellipsoid

    best = max((-60, -30, 30, 60, 120, 150, -150, -120), key=area_seen)
    if area_seen(ax.azim) < _POOR_VIEW * area_seen(best):
        ax.view_init(ax.elev, best)
