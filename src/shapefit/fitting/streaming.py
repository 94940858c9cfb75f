"""`Accumulator`: a fit to points that arrive in chunks."""

import copy
import threading
from typing import Any, Self

from numpy.typing import ArrayLike

from ..data.inputs import source_of
from ..errors import FitError
from ..fitters import fitter_for, resolve
from ..fitters.base import Fitter
from ..fitters.scatter import Scatter, merge_all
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
        self._scatter: Scatter | None = None
        if self._model.dimension:
            self._fitter(self._model.dimension)

    def _fitter(self, columns: int) -> Fitter:
        fitter = fitter_for(self._model, columns, self._method)
        if not fitter.has_closed_form:
            raise FitError(
                f"the {fitter.method} fit of a {fitter.name} reads the points several times, so it "
                "cannot be accumulated; give `fit` a memory map or a Dask array"
            )
        return fitter

    def _absorb(self, scatter: Scatter | None) -> Self:
        with _merging:
            own = self._scatter
            if own and scatter and own.columns != scatter.columns:
                raise FitError(
                    f"the points so far have {own.columns} columns, these {scatter.columns}"
                )
            self._scatter = merge_all([own, scatter])
        return self

    def add(self, points: ArrayLike, weights: ArrayLike | None = None) -> Self:
        """Take in more points. A chunk that is refused leaves the accumulator as it was."""
        source = source_of(points, self._model, weights)
        return (
            self._absorb(self._fitter(source.dimension).scatter_of(source))
            if source.count
            else self
        )

    def __add__(self, other: "Accumulator") -> Self:
        if not isinstance(other, Accumulator):
            return NotImplemented
        if (self._model, self._method) != (other._model, other._method):
            raise FitError("only accumulators of the same model and method can be added")
        return copy.copy(self)._absorb(other._scatter)

    def fit(self) -> Fit[Any]:
        """The fit so far."""
        if self._scatter is None:
            raise FitError("too few points: none have been added")
        return self._fitter(self._scatter.columns).fit_scatter(self._scatter)
