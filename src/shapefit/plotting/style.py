"""Colours, markers and text that all the plots share."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..data.arrays import Array
from ..data.text import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D
    from matplotlib.text import Text

# Matplotlib's own cycle without its grey, which is kept for points that belong to no shape.
_HUES = ("blue", "orange", "green", "red", "purple", "brown", "pink", "olive", "cyan")
PALETTE = tuple(f"tab:{hue}" for hue in _HUES)
INLIER, OUTLIER, SHAPE, NEUTRAL = PALETTE[0], "#b0b0b0", "#d1351b", "#606060"


def plain_text(artist: "Text", text: object, longest: int = 100) -> None:
    """Show a user's text as it is: never as mathtext or TeX, and with controls spelled out."""
    shown = str(text) if len(str(text)) <= longest else f"{str(text)[: longest - 1]}…"
    artist.set(text=printable(shown), parse_math=False, usetex=False)


def dots(ax: "Axes", points: Array, color: str, among: int, **style: Any) -> "Line2D":
    """Points as markers, sized for a picture that holds `among` of them."""
    size = float(np.clip((20 if ax.name == "3d" else 24) / max(among, 1) ** 0.28, 1.0, 6.0))
    style = {"markersize": size, "markeredgewidth": 0, "rasterized": among > 5000} | style
    return ax.plot(*points.T, linestyle="none", marker="o", color=color, **style)[0]


def tidy_ticks(ax: "Axes") -> None:
    """Write map coordinates and time stamps in full, with room for their digits."""
    from matplotlib.ticker import MaxNLocator, ScalarFormatter

    is_3d = ax.name == "3d"
    axes = [getattr(ax, f"{name}axis") for name in "xyz"[: 2 + is_3d]]
    widest = max(np.ptp(axis.get_view_interval()) for axis in axes)
    for axis in axes:
        low, high = sorted(axis.get_view_interval())
        digits = np.log10(max(-low, high, 1) / min(high - low, 10))
        if isinstance(formatter := axis.get_major_formatter(), ScalarFormatter):
            formatter.set_useOffset(bool(digits > 11))
            formatter.set_powerlimits((-5, 11))
        bins = (4 if digits > 3 else 6) * ((high - low) / widest if is_3d else 1)
        if is_3d or (digits > 3 and axis is ax.xaxis):
            axis.set_major_locator(MaxNLocator(max(round(bins), 2), steps=[1, 2, 2.5, 5, 10]))
        if is_3d:
            room = 2.0 * min(digits, 11) if digits > 2 else 0
            axis.set_tick_params(labelsize=8, pad=1 if axis is ax.xaxis else max(4, 1 + room / 1.5))
            axis.labelpad = max(6, 2 + 1.5 * room)
