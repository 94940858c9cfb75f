"""Colours, markers and text that all the plots share."""

import functools
import os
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
_REGULAR = 400  # the weight of a font that is neither light nor bold
_PLACEHOLDERS = "Last Resort High-Efficiency"  # Matplotlib's font of boxes, which has every letter


def plain_text(artist: "Text", text: object, longest: int = 100) -> None:
    """Show a user's text as it is: never as mathtext or TeX, and in fonts that have its letters.

    Controls are spelled out, and so is a letter that no installed font has.
    """
    from matplotlib.font_manager import findfont, get_font

    shown = printable(str(text) if len(str(text)) <= longest else f"{str(text)[: longest - 1]}…")
    font, families = get_font(findfont(artist.get_fontproperties())), [*artist.get_fontfamily()]
    for letter in dict.fromkeys(shown):
        if font.get_char_index(ord(letter)):
            continue
        if family := _family_with(letter):
            families.append(family)
        else:
            shown = shown.replace(letter, letter.encode("ascii", "backslashreplace").decode())
    artist.set(text=shown, fontfamily=[*dict.fromkeys(families)], parse_math=False, usetex=False)


def _family_with(letter: str) -> str | None:
    from matplotlib.font_manager import fontManager

    fonts = (font for font in fontManager.ttflist if font.style == "normal")
    for font in sorted(fonts, key=lambda font: (font.weight != _REGULAR, font.name)):
        if font.name != _PLACEHOLDERS and ord(letter) in _letters_in(font.fname):
            return font.name
    return None


@functools.cache
def _letters_in(path: str) -> Array:
    from matplotlib.font_manager import get_font

    is_there = os.path.isfile(path)  # Matplotlib's list of fonts outlives them
    return np.array([*get_font(path).get_charmap()] if is_there else [])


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
