"""The fits that come out of a joint fit, with errors that allow for the shared fields'."""

import dataclasses
import math
import uuid
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...data.arrays import Array
from ...fitters.assessment import RARE, Assessment
from ...fitters.bound_solver import COUNT, RMS
from ...fitters.notes import weaknesses
from ...noise.patterns import chi2_deviate
from ...results.fit import Fit, Joint
from ...results.uncertainty import Errors
from ..fits import Run
from .elimination import Elimination, local_units
from .kernels import differentiate_groups
from .members import Members, Solved

_LEAST_DOF = 5  # with fewer, a group's own noise is known worse than the pooled one


class JointAssessment(Assessment):
    """The errors of all the groups at once, worked out when they are first read.

    `dof` and `chi2` are those of the whole joint fit, and the same in each row.
    """

    def __init__(
        self,
        members: Members,
        solved: Solved,
        elimination: Elimination,
        scale: float,
        fixed: Mapping[str, Any],
    ) -> None:
        """`scale` is the unit of the costs, and `fixed` the user's own option."""
        super().__init__(solved.solver, solved.results, None, members.source.unit_error)
        self.indices, self.key = members.indices, uuid.uuid4().hex
        self._solved, self._elimination, self._own_dof = solved, elimination, self.dof
        cost, dof = elimination.costs.sum(), self._own_dof.sum() - elimination.steps.shape[1]
        self.dof, self._alone = np.full(len(self.results), dof), None
        if self.unit_error is None:
            self._deviation = math.sqrt(cost / dof) if dof > 0 else math.nan  # for weight one
            self._alone = members.assess_alone(fixed)
        else:
            self._deviation = 1.0 if solved.solver.by_axis else self.unit_error / scale
            self.chi2 = np.full(len(self.results), cost / self._deviation**2)
        self.has_errors = not math.isnan(self._deviation)

    def _unevenness(self) -> Array:
        """Each group's deviation over the pooled one, if their differences are beyond chance."""
        ratios, is_known = np.ones(len(self.dof)), self._own_dof >= _LEAST_DOF
        if is_known.sum() > 1 and self._deviation > 0:
            dof = self._own_dof[is_known]
            variances = self._elimination.costs[is_known] / dof / self._deviation**2
            logs = np.log(np.maximum(variances / np.average(variances, weights=dof), 1e-300))
            if chi2_deviate(max(-dof @ logs, 0), len(dof) - 1) > RARE * (1 + 1 / dof.min()):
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

    def weak_numbers(self) -> dict[int, list[bool]]:
        """By group, which is not its row if earlier groups were left out."""
        with np.errstate(all="ignore"):
            is_weak = self.independent.weak_numbers(self.spreads)
        weak = np.flatnonzero(is_weak.any(axis=1) & self.has_errors)
        return {self.indices.item(row): is_weak[row].tolist() for row in weak}

    @cached_property
    def notes(self) -> dict[int, str]:
        return weaknesses(self)

    def joint(self, row: int) -> Joint:
        return Joint(self.key, self.errors.factors[row, :, : self._elimination.steps.shape[1]])


def _inverse_root(normal: Array) -> Array:
    """F, where F·Fᵀ is the inverse."""
    return np.asarray(np.linalg.inv(np.linalg.cholesky(normal)).swapaxes(-1, -2))


class JointFit(Fit[Any]):
    """One group's."""

    def __init__(self, assessment: JointAssessment, row: int) -> None:
        self._assessment, self._row, result = assessment, row, assessment.results[row]
        self.shape = assessment.solver.spec.build(result[assessment.solver.fields].copy())
        self.rms, self.n_points = result.item(RMS), int(result[COUNT])
        self.dof = int(assessment.dof[row])
        self.chi2 = None if assessment.unit_error is None else assessment.chi2.item(row)

    @cached_property
    def covariance(self) -> Array | None:  # type: ignore[override]
        return self._assessment.covariances[self._row] if self._assessment.has_errors else None

    @cached_property
    def stderr(self) -> dict[str, Any] | None:  # type: ignore[override]
        return self._assessment.errors.by_field(self._row) if self._assessment.has_errors else None

    @cached_property
    def joint(self) -> Joint | None:  # type: ignore[override]
        return self._assessment.joint(self._row) if self._assessment.has_errors else None

    @cached_property
    def notes(self) -> tuple[str, ...]:  # type: ignore[override]
        note = self._assessment.notes.get(self._assessment.indices.item(self._row))
        return (note,) if note else ()


@dataclasses.dataclass(kw_only=True)
class JointRun(Run):
    """All the groups that took part, as one table. Others may lie between them."""

    joint: JointAssessment

    @property
    def rows(self) -> NDArray[np.intp]:  # type: ignore[override]
        return self.joint.indices

    @cached_property
    def assessment(self) -> Assessment:
        return self.joint

    def outcome(self, index: int) -> Fit[Any]:
        return JointFit(self.joint, int(self.rows.searchsorted(index)))

    def evaluated(self) -> Iterator[tuple[int, Fit[Any]]]:
        return ((index, JointFit(self.joint, row)) for row, index in enumerate(self.rows.tolist()))
