"""The parts of shapes that a file's points cover: their sizes for reports, and `--export`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

import shapefit as sf

from ..io.loading import Loaded

if TYPE_CHECKING:
    from ..results.extents import Extent
    from .results import Result


def extent_in(loaded: Loaded, fit: Any, rows: NDArray[np.intp] | None) -> "Extent":
    """Of a fit to these rows, or to all. Points with no weight were no part of it."""
    chosen = slice(None) if rows is None else rows
    points = loaded.points[chosen]
    if loaded.weights is not None and fit.inliers is None:
        points = points[loaded.weights[chosen] > 0]
    return sf.extent(fit, points)


def sizes_of(extent: "Extent") -> dict[str, float]:
    """Those that apply, by name."""
    sizes = {name: getattr(extent, name) for name in ("length", "coverage", "area")}
    return {name: size for name, size in sizes.items() if size is not None}


def write_export(path: str, results: Sequence["Result"]) -> None:
    from ..exporting import write_extents

    found = (result for result in results if result.fit is not None)
    write_extents(path, ((_name_of(result), result.extent) for result in found))


def _name_of(result: "Result") -> str:
    """As the report heads it."""
    name = str(result.fit.shape.name)
    if result.loaded.groups is not None:
        return str(result.label)
    return name if result.label is None else f"{result.label} {name}"
