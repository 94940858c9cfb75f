"""Paint the points' distances from their shapes: by row, and as a histogram."""

from typing import TYPE_CHECKING

import numpy as np

from ..data.arrays import Array
from ..fitting.pairing import Part, Rows
from .scene import Scene, subsample
from .style import OUTLIER, PALETTE, SHAPE, dots

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_DOTS = 50_000  # more only slow the drawing, and cover each other


def draw_residuals(by_row: "Axes", histogram: "Axes", scene: Scene) -> None:
    def measured(part: Part, rows: Rows) -> Array:
        pairs = np.column_stack([rows, part.fit._residuals(scene.points[rows])])
        finite: Array = pairs[np.isfinite(pairs[:, 1])]
        return finite

    pieces: dict[str, list[Array]] = {OUTLIER: []}
    for i, part in enumerate(scene.parts):
        if part.is_drawable:
            pieces[OUTLIER].append(measured(part, part.outliers))
            pieces.setdefault(PALETTE[i % len(PALETTE)], []).append(measured(part, part.inliers))
    layers = {color: np.vstack(pairs) for color, pairs in pieces.items()}

    # Far outliers would flatten the inliers into a line, so the scale is set by the inliers.
    thresholds = {part.fit.threshold for part in scene.parts}
    kept = np.vstack([pairs for color, pairs in layers.items() if color != OUTLIER])[:, 1]
    high = max(1.1 * np.abs(kept).max(initial=0), *(2 * (t or 0) for t in thresholds)) or 1.0
    is_signed = any(part.is_drawable and part.fit.shape.signed for part in scene.parts)
    low = -high if is_signed else 0.0
    beyond = np.count_nonzero(np.abs(layers[OUTLIER][:, 1]) > high)
    layers[OUTLIER] = layers[OUTLIER][np.abs(layers[OUTLIER][:, 1]) <= high]

    total = sum(map(len, layers.values()))
    edges = np.linspace(low, high, int(np.clip(total**0.5, 5, 30)) * 2 + 2)
    stacked = np.zeros(len(edges) - 1)
    for color, pairs in layers.items():
        most = max(len(pairs) * _MOST_DOTS // max(total, 1), 1000)
        dots(by_row, subsample(pairs, most), color, 4 * min(total, _MOST_DOTS))
    for color, pairs in reversed(layers.items()):
        below, stacked = stacked, stacked + np.histogram(pairs[:, 1], edges)[0]
        histogram.stairs(stacked, edges, baseline=below, fill=True, color=color, linewidth=0)

    by_row.axhline(0, color="black", linewidth=0.6)
    title = f"residuals, rms {np.sqrt(np.sum(kept**2) / max(len(kept), 1)):.3g}"
    if len(thresholds) == 1 and (threshold := thresholds.pop()):
        title += f", threshold {threshold:.3g}"
        for level in (threshold, -threshold)[: 1 + is_signed]:
            for rule in (by_row.axhline, histogram.axvline):
                rule(level, color=SHAPE, linewidth=0.8, linestyle="--")
    if beyond:
        title += f"\n{beyond:,} {'outlier is' if beyond == 1 else 'outliers are'} off this scale"
    by_row.set_title(title, fontsize="medium")
    by_row.set(xlabel="row", ylabel="distance", ylim=(low, high))
    histogram.set(xlabel="distance", ylabel="points", xlim=(low, high))
    by_row.locator_params(axis="x", nbins=4, integer=True)
    histogram.locator_params(axis="x", nbins=5)
    histogram.locator_params(axis="y", nbins=5, integer=True)
    for ax, distance in ((by_row, "y"), (histogram, "x")):
        ax.ticklabel_format(axis=distance, scilimits=(-3, 4))  # type: ignore[arg-type]
