"""The fits that come out of a joint fit, with errors that allow for the shared fields'."""

import uuid
from functools import cached_property
from typing import Any

import numpy as np

from ...data.arrays import Array
from ...fitters.assessment import Assessment
from ...fitters.bound_solver import COUNT, RMS
from ...fitters.notes import weaknesses
from ...noise.patterns import chi2_deviate
from ...results.fit import Fit, Joint
from ...results.uncertainty import Errors
from .elimination import Elimination, local_units
from .kernels import differentiate_groups
from .members import Solved

_LEAST_DOF = 5  # with fewer, a group's own noise is known worse than the pooled one
_RARE = 3.7  # normal deviates: a chance of 1e-4


class JointAssessment(Assessment):
    """The errors of all the groups at once, worked out when they are first read."""

    def __init__(
        self, solved: Solved, elimination: Elimination, deviation: float, alone: Assessment | None
    ) -> None:
        """`deviation` is that of a residual with weight one, in the unit of the cost. `alone` is of
        the groups' separate fits, unless `sigma` has said all about the noise."""
        super().__init__(solved.solver, solved.results, None, None)
        self._solved, self._elimination = solved, elimination
        self._deviation, self._alone, self.key = deviation, alone, uuid.uuid4().hex

    def _unevenness(self) -> Array:
        """Each group's deviation over the pooled one, if their differences are beyond chance."""
        ratios, is_known = np.ones(len(self.dof)), self.dof >= _LEAST_DOF
        if is_known.sum() > 1 and self._deviation > 0:
            dof = self.dof[is_known]
            variances = self._elimination.costs[is_known] / dof / self._deviation**2
            logs = np.log(np.maximum(variances / np.average(variances, weights=dof), 1e-300))
            if chi2_deviate(max(-dof @ logs, 0), len(dof) - 1) > _RARE * (1 + 1 / dof.min()):
                ratios[is_known] = np.sqrt(variances)  # Bartlett's test has fired
        return ratios

    def _widening(self) -> Array:
        """By group and number: how much larger its error is than even, independent noise gives."""
        widening = np.ones((len(self.results), self.solver.spec.size))
        if self._alone is not None:
            found, plain = self._alone.errors.by_number(), self._alone.independent.by_number()
            for place in self.solver.spec.places.values():
                wide, narrow = (np.hypot.reduce(e[:, place], 1, initial=0) for e in (found, plain))
                is_known = narrow > 0
                widening[is_known, place] = (wide[is_known] / narrow[is_known])[:, None]
            widening *= self._unevenness()[:, None]
        return widening

    def _factors_with(self, widening: Array) -> Array:
        """The fields' response to unit errors of the shared parameters and then of their own,
        followed by its length."""
        solver, elimination = self.solver, self._elimination
        slopes = np.empty((*widening.shape, solver.spec.compiled_model.freedom))
        differentiate_groups.run(solver.function_table, self.results, slopes)
        slopes *= (local_units(self._solved) * ~solver.is_fixed)[:, :, None]
        own = slopes @ elimination.own @ _inverse_root(elimination.own_normal)
        # Huber's sandwich, in which each group's pull on the shared fields is widened.
        by_step = widening[:, np.abs(elimination.steps).argmax(axis=0)]
        pulls = (by_step[:, :, None] * elimination.normal * by_step[:, None]).sum(axis=0)
        variances, axes = np.linalg.eigh(pulls)
        root = np.linalg.solve(elimination.normal.sum(axis=0), axes * np.sqrt(variances.clip(0)))
        shared = (slopes @ elimination.following + elimination.steps) @ root
        factors = np.dstack([shared, own * widening[:, :, None]]) * self._deviation
        return np.dstack([factors, np.hypot.reduce(factors, axis=2, initial=0)])

    @cached_property
    def independent(self) -> Errors:
        return self._errors(self._factors_with(np.ones((len(self.results), self.solver.spec.size))))

    @cached_property
    def errors(self) -> Errors:
        return self._errors(self._factors_with(self._widening()))

    @cached_property
    def covariances(self) -> Array:
        return self.errors.covariances()

    @cached_property
    def standard_errors(self) -> Array:
        return self.errors.by_number()

    @cached_property
    def notes(self) -> dict[int, str]:
        return weaknesses(self)

    def joint(self, row: int) -> Joint:
        return Joint(self.key, self.errors.factors[row, :, : self._elimination.steps.shape[1]])


def _inverse_root(normal: Array) -> Array:
    """F, where F·Fᵀ is the inverse."""
    return np.asarray(np.linalg.inv(np.linalg.cholesky(normal)).swapaxes(-1, -2))


class JointFit(Fit[Any]):
    """One group's. `dof` and `chi2` are those of the whole joint fit."""

    def __init__(
        self, solved: Solved, row: int, assessment: JointAssessment | None, **whole: Any
    ) -> None:
        self._solved, self._row, self._assessment = solved, row, assessment
        self.rms, self.n_points = solved.results.item(row, RMS), int(solved.results[row, COUNT])
        self.__dict__.update(whole)

    @cached_property
    def shape(self) -> Any:
        solver, results, _ = self._solved
        return solver.spec.build(results[self._row, solver.fields].copy())

    @cached_property
    def covariance(self) -> Array | None:  # type: ignore[override]
        return self._assessment.covariances[self._row] if self._assessment else None

    @cached_property
    def stderr(self) -> dict[str, Any] | None:  # type: ignore[override]
        if self._assessment is None:
            return None
        spec, errors = self._solved.solver.spec, self._assessment.standard_errors[self._row]
        return {
            n: field.unflatten(errors[spec.places[n]]) for n, field in spec.kind._fields.items()
        }

    @cached_property
    def joint(self) -> Joint | None:  # type: ignore[override]
        return self._assessment.joint(self._row) if self._assessment else None

    @cached_property
    def notes(self) -> tuple[str, ...]:  # type: ignore[override]
        note = self._assessment.notes.get(self._row) if self._assessment else None
        return (note,) if note else ()
