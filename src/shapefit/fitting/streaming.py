"""`Accumulator`: a fit to points that arrive in chunks."""

import copy
import threading
from typing import Any, Self

from numpy.typing import ArrayLike

from ..data.inputs import source_of
from ..errors import FitError
from ..fitters import fitter_for, resolve
from ..fitters.base import Fitter
from ..fitters.compiled import CompiledFitter
from ..results.fit import Fit

_merging = threading.Lock()


class Accumulator:
    """The closed-form fit of all the points added so far, in constant memory.

    Lines, planes and tracks get their geometric fit; other shapes the "hyper" method, unless
    `method` says otherwise. Accumulators add with `+`, and pickle.

    >>> import shapefit as sf
    >>> circle = sf.Accumulator(sf.Circle).add([(5, 0), (3, 4)]).add([(0, 5), (-4, 3)])
    >>> round(circle.fit().shape.radius, 9)
    5.0
    """

    def __init__(self, model: Any, *, method: str | None = None) -> None:
        self._model = resolve(model)
        has_hyper = "hyper" in getattr(self._model, "_methods", ())
        self._method = "hyper" if method is None and has_hyper else method
        self._columns: int | None = None
        self._summary: Any = None
        if self._model.dimension:
            self._fitter(self._model.dimension)

    def _fitter(self, columns: int) -> Fitter:
        fitter = fitter_for(self._model, columns, self._method)
        if isinstance(fitter, CompiledFitter) and "refine" in fitter.routines():
            raise FitError(
                f"the geometric fit of a {fitter.name} reads the points several times, so it "
                "cannot be accumulated; give `fit` a memory map or a Dask array"
            )
        return fitter

    def _absorb(self, columns: int, summary: Any) -> None:
        with _merging:
            if self._columns not in (None, columns):
                raise FitError(f"the points so far have {self._columns} columns, these {columns}")
            if self._columns is not None:
                summary = self._fitter(columns).merge(self._summary, summary)
            self._columns, self._summary = columns, summary

    def add(self, points: ArrayLike, weights: ArrayLike | None = None) -> Self:
        """Take in more points. A chunk that is refused leaves the accumulator as it was."""
        source = source_of(points, self._model, weights)
        if source.count and (summary := self._fitter(source.dimension).summarize(source)):
            self._absorb(source.dimension, summary)
        return self

    def __add__(self, other: "Accumulator") -> Self:
        if not isinstance(other, Accumulator):
            return NotImplemented
        if (self._model, self._method) != (other._model, other._method):
            raise FitError("only accumulators of the same model and method can be added")
        total = copy.copy(self)
        if other._columns is not None:
            total._absorb(other._columns, other._summary)
        return total

    def fit(self) -> Fit[Any]:
        """The fit so far."""
        if self._columns is None:
            raise FitError("too few points: none have been added")
        return self._fitter(self._columns).conclude(self._summary)
