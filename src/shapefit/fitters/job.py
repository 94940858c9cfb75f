"""A linked solver, and the `Fit` that reads its result only as far as the user asks."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Array
from ..kernels import state
from ..kernels.sensitivity import linearize
from ..results import Fit
from ..shapes._shape import Model
from .uncertainty import (
    Errors,
    Linearization,
    covariance_of,
    split_by_field,
    truncation_share,
    weakness_note,
)

STATUS, RMS, COUNT, COST, SPREAD = map(
    list(state.Summary.__annotations__).index, ("status", "rms", "count", "cost", "spread")
)
_FREEDOM = list(state.Request.__annotations__).index("freedom")


class Job:
    """A plan with its options, ready to run on any points of one kind."""

    def __init__(
        self, model: Model, plan: int, routines: tuple[str, ...], is_geometric: bool, request: Array
    ) -> None:
        self.model, self.plan, self.routines, self.request = model, plan, routines, request
        self.is_geometric, self.is_refined = is_geometric, "refine" in routines
        layout = model.program.layout
        self.fields, self.frame = layout["fields"], layout["frame"]
        self.size = layout["gram"].stop if self.is_refined else layout["gram"].start

    @property
    def by_axis(self) -> bool:
        return "weighted_equations" in self.routines or "shared_equations" in self.routines

    @property
    def freedom(self) -> int:
        return int(self.request[_FREEDOM])

    @property
    def held(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.request[state.REQUEST_SIZE :][: self.model.size])

    def linearize(self, result: Array) -> Linearization:
        program, full = self.model.program, self.model.program.freedom
        names = ["normal_equations"] * (not self.is_refined) + ["restrict"] * (self.freedom < full)
        plan = program.link(("step", "finish", *names))
        gram, basis = np.empty((full + 1, full + 1)), np.eye(self.freedom, full)
        moved = np.empty((2 * full + 1, program.size + 1))
        linearize.run(plan, self.is_refined, self.request, result, gram, basis, moved)
        return Linearization(gram[:-1, :-1], basis, moved)


class LazyFit(Fit[Any]):
    """Building the shape costs as much as a small fit, and the errors far more."""

    __slots__ = ("_job", "_result", "_unit_error")
    _remarks: tuple[str, ...] = ()

    def __init__(self, job: Job, result: Array, unit_error: float | None) -> None:
        self._job, self._result, self._unit_error = job, result, unit_error

    @cached_property
    def shape(self) -> Any:
        return self._job.model.build(self._result[self._job.fields])

    @property
    def rms(self) -> float:  # type: ignore[override]
        return float(self._result.item(RMS))

    @property
    def n_points(self) -> int:  # type: ignore[override]
        return int(self._result.item(COUNT))

    @property
    def _spare(self) -> int:
        return self.n_points * self._job.model.program.geometry.rows - self._job.freedom

    @property
    def _scale(self) -> float:
        return float(self._result[self._job.frame][self._job.model.columns])

    @property
    def _known_variance(self) -> float | None:
        """Of a residual with weight one, as the solver sees it."""
        if self._unit_error is None:
            return None
        error = 1.0 if self._job.by_axis else self._unit_error / self._scale
        return error * error / float(self._result[self._job.frame][-1])

    @property
    def dof(self) -> int | None:  # type: ignore[override]
        return None if self._unit_error is None else self._spare

    @property
    def chi2(self) -> float | None:  # type: ignore[override]
        variance, cost = self._known_variance, self._result[-1 if self._job.by_axis else COST]
        return None if variance is None else float(cost) / (variance or 5e-324)

    @cached_property
    def _estimate(self) -> Errors | None:
        job, result, program = self._job, self._result, self._job.model.program
        variance, kept = self._known_variance, 1.0
        if not job.is_geometric or (variance is None and self._spare <= 0):
            return None
        if self.threshold is not None:
            kept = truncation_share(self.rms / self.threshold, program.geometry.rows)
        if variance is None:
            variance = result[COST] / self._spare / kept
        is_flat = program.geometry.linear and not job.by_axis
        scatter = result[COST] / program.geometry.rows if is_flat else 0.0
        return covariance_of(self.shape, job.linearize(result), job.held, variance / kept, scatter)

    @property
    def covariance(self) -> Array | None:  # type: ignore[override]
        return self._estimate and self._estimate.covariance

    @cached_property
    def stderr(self) -> dict[str, Any] | None:  # type: ignore[override]
        return self._estimate and split_by_field(self.shape, self._estimate.standard)

    @property
    def notes(self) -> tuple[str, ...]:
        spread = self._result[SPREAD] * self._scale
        note = self._estimate and weakness_note(self.shape, self._estimate.of_fixed, spread)
        return (*self._remarks, note) if note else self._remarks

    @notes.setter
    def notes(self, remarks: tuple[str, ...]) -> None:
        self._remarks = remarks
