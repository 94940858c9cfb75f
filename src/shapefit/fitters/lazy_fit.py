"""The `Fit` that reads a solver's result only as far as the user asks."""

from functools import cached_property
from typing import Any

import numpy as np

from ..data.arrays import Array
from ..noise.bands.sums import Bands
from ..noise.sample import Samples
from ..results.fit import Fit
from ..results.uncertainty import Errors
from .assessment import Assessment, count_dof
from .bound_solver import COUNT, RMS, BoundSolver
from .notes import notes_on, weaknesses


class LazyFit(Fit[Any]):
    """The errors and the notes cost far more than a small fit.

    Floats beyond the solver's own in `result` are a sample of the points (see `noise.sample`).
    Without one, the errors are those of independent noise.
    """

    __slots__ = ("_result", "_solver", "_unit_error", "shape")
    _remarks: tuple[str, ...] = ()
    _bands: Bands | None = None
    _usual_sigma: float | None = None  # if each point was judged by its own error

    def __init__(self, solver: BoundSolver, result: Array, unit_error: float | None) -> None:
        self._solver = solver
        self._result = result
        self._unit_error = unit_error
        self.shape = solver.spec.build(result[solver.fields])

    def _with(self, bands: Bands | None) -> "LazyFit":
        self._bands = bands
        return self

    @property
    def rms(self) -> float:  # type: ignore[override]
        return float(self._result.item(RMS))

    @property
    def n_points(self) -> int:  # type: ignore[override]
        return int(self._result.item(COUNT))

    @cached_property
    def _assessment(self) -> Assessment:
        solver, block = self._solver, self._result[self._solver.size :]
        samples = Samples(block, np.array([0, len(block)])) if len(block) else None
        offered = 0 if self.inliers is None else self.inliers.size
        return Assessment(
            solver,
            self._result[None],
            samples,
            self._unit_error,
            self.threshold,
            offered,
            self._bands,
            self._usual_sigma,
        )

    @property
    def dof(self) -> int | None:  # type: ignore[override]
        if self._solver.is_geometric or self._unit_error is not None:
            return int(count_dof(self._solver, self.n_points))
        return None

    @property
    def chi2(self) -> float | None:  # type: ignore[override]
        return None if self._unit_error is None else float(self._assessment.chi2.item())

    @property
    def _errors(self) -> Errors | None:
        has_noise = self._unit_error is not None or (self.dof or 0) > 0
        return self._assessment.errors if self._solver.is_geometric and has_noise else None

    @cached_property
    def covariance(self) -> Array | None:  # type: ignore[override]
        return errors.covariances()[0] if (errors := self._errors) else None

    @cached_property
    def stderr(self) -> dict[str, Any] | None:  # type: ignore[override]
        return errors.by_field(0) if (errors := self._errors) else None

    @property
    def _weakness(self) -> str | None:
        """The one note that needs no look at the residuals."""
        return weaknesses(self._assessment).get(0) if self._solver.is_geometric else None

    @cached_property
    def _own_notes(self) -> tuple[str, ...]:
        return next(notes_on(self._assessment, [0])) if self._solver.is_geometric else ()

    @property
    def notes(self) -> tuple[str, ...]:  # type: ignore[override]
        return self._remarks + self._own_notes

    def _residuals(self, points: Array) -> Array:
        if routine := self._solver.stretched_distances:
            return np.asarray(self.shape._by_chunks(points, routine))
        return super()._residuals(points)

    def _add_note(self, sentence: str) -> None:
        self._remarks += (sentence,)
