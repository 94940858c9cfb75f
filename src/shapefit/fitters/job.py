"""A linked solver, and the `Fit` that reads its result only as far as the user asks."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Array
from ..kernels import state
from ..kernels.fields import Kind
from ..kernels.sensitivity import factor_covariance
from ..results import Fit
from ..shapes._shape import Model, Shape
from .uncertainty import Errors, roll_error, truncation_share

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

    def errors(self, shape: Shape, result: Array, variance: float, scatter: float) -> Errors:
        program, free = self.model.program, self.freedom
        names = ["normal_equations"] * (not self.is_refined) + ["restrict"] * (
            free < program.freedom
        )
        plan, rows = program.link(("step", "finish", *names)), np.zeros((program.size, free + 1))
        options = self.is_refined, self.request, result, variance, scatter
        is_sound = not free or factor_covariance.run(plan, *options, rows)
        if not is_sound and not self.is_refined and rows.any():
            factor = result[program.layout["factor"]].reshape(program.features, -1)
            turns = program.kinds == Kind.DIRECTION
            rows[turns] *= roll_error(factor[1:, 1:], variance) / np.linalg.norm(rows[turns, -1])
        return Errors(shape, rows, self.held)


class LazyFit(Fit[Any]):
    """Building the shape costs as much as a small fit, and the errors more."""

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
        return job.errors(self.shape, result, variance / kept, scatter)

    @cached_property
    def covariance(self) -> Array | None:  # type: ignore[override]
        return self._estimate.covariance() if self._estimate else None

    @cached_property
    def stderr(self) -> dict[str, Any] | None:  # type: ignore[override]
        return self._estimate.by_field() if self._estimate else None

    @property
    def notes(self) -> tuple[str, ...]:
        spread = self._result[SPREAD] * self._scale
        note = self._estimate.weakness(spread) if self._estimate else None
        return (*self._remarks, note) if note else self._remarks

    @notes.setter
    def notes(self, remarks: tuple[str, ...]) -> None:
        self._remarks = remarks
