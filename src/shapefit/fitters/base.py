"""What every fitter offers the verbs."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from ..data.arrays import Array
from ..data.sources import ArraySource, Source
from ..errors import FitError
from ..results.fit import Fit
from ..solvers import status
from ..solvers.fields import Kind
from .diagnosis import failure

Part = TypeVar("Part")


class Fitter:
    """A model, a number of columns and a method. It can be pickled if its model can."""

    name: str
    columns: int
    method: str
    min_points: int
    codimension: int = 1
    takes_start: bool = False
    reads_once: bool = False  # and so quickly that copying the points would cost more

    def fit(self, source: Source, start: Any = None) -> Fit[Any]:
        """The fit, or a `FitError`. Only a geometric fit can use a `start`."""
        summary = self.summarize(source)
        if summary is None:
            raise failure(status.TOO_FEW, self.name, 0, self.min_points)
        return self.conclude(summary)

    def public_fields(self) -> dict[str, tuple[Kind, int]]:
        """The kind and size of each field of the shapes that it gives."""
        return {}

    def fit_sample(self, points: Array, start: Any = None) -> Any:
        """The shape of a few finite points, quickly, where nothing else of the fit is wanted."""
        return self.fit(ArraySource(points)).shape

    def distance(self, shape: Any, points: Array) -> Array:
        distances: Array = shape.distance(points)
        return distances

    # A closed-form fit needs only a summary of the points, whose size does not grow with them.
    # It is None where no point has weight.

    def summarize(self, source: Source) -> Any:
        raise NotImplementedError

    def merge(self, first: Any, second: Any) -> Any:
        raise NotImplementedError

    def conclude(self, summary: Any) -> Fit[Any]:
        raise NotImplementedError


def choose_method(name: str, method: str | None, methods: tuple[str, ...]) -> str:
    if method is not None and method not in methods:
        raise FitError(f"{name} has no method {method!r}; choose from {', '.join(methods)}")
    return method or methods[0]


def merged(merge: Callable[[Part, Part], Part], parts: list[Part | None]) -> Part | None:
    """The summary of all the chunks, from those of each."""
    present = [part for part in parts if part is not None]
    return functools.reduce(merge, present) if present else None


def refuse_axis_errors(name: str, source: Source) -> None:
    if source.by_axis:
        raise FitError(
            f"{name} takes one sigma a point; errors that differ by axis are for lines and tracks "
            "of up to 16 columns"
        )


def reduced(*blocks: Array) -> Array:
    """The R of the blocks' QR: no more rows than columns, with the same scatter."""
    return np.asarray(np.linalg.qr(np.concatenate(blocks) if blocks[1:] else blocks[0], mode="r"))


def triangular(*blocks: Array) -> Array:
    """The square R, with no negative diagonal, whose RᵀR is the scatter of all the blocks' rows."""
    r = reduced(*blocks)
    square = np.zeros((r.shape[1],) * 2)
    square[: len(r)] = r * np.copysign(1.0, np.diag(r))[:, None]
    return square
