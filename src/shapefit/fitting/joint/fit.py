"""`fit_many` with `shared`."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ...data.arrays import Array
from ...data.checks import check_values
from ...data.sampling import spread_rows
from ...errors import FitError
from ...fitters.base import Fitter
from ...fitters.bound_solver import COUNT, STATUS
from ...fitters.diagnosis import failure
from ...jit.callback import Callback, view
from ...solvers import status
from ...solvers.fields import Kind
from ...solvers.refine import DISTANCE_ROUNDING
from ..groups import Groups
from ..runs import Batch
from .elimination import Elimination, cost_factors
from .kernels import EVALUATE, LINEARIZE, minimize_shared
from .members import Members, Solved, members_of
from .results import JointAssessment, JointRun
from .sharing import Sharing, shared_names

_JUDGES = 32  # groups on which the starts are compared
_STARTS = 4  # that come from single groups, in case the fullest is a poor one
_EXTENT_SAMPLE = 4096  # points; their centroid and size only set units and anchors
_ITERATIONS = 200  # three are usual; each costs a fit of every group
_TOLERANCE = 1e-16  # of the cost; the differences behind the gradient have no more digits
_LEAST_PIVOT = 1e-13  # of the shared fields' normal equations, as a share of their rounding's scale
_LEAST_SIZE = np.finfo(float).tiny ** 0.25  # of a step; a product of two is still far from zero


class _Objective:
    """The cost as a function of the shared fields, in the form that `minimize_shared` asks for."""

    def __init__(self, members: Members, sharing: Sharing, centroid: Array, scale: float) -> None:
        self.members, self.sharing, self.scale = members, sharing, scale
        self._rounding = DISTANCE_ROUNDING * (1 + np.abs(centroid).max() / scale)
        self._solved_at = b""
        self.solved: Solved

    def costs(self, values: Array) -> Array:
        """Each group's; NaN where it has no fit."""
        if values.tobytes() != self._solved_at:
            self.solved = self.members.solve(self.sharing.as_fixed(values))
        solved, self._solved_at = self.solved, values.tobytes()
        with np.errstate(all="ignore"):  # a failed fit holds anything
            costs = solved.results[:, solved.solver.size - 1] * cost_factors(solved, self.scale)
        return np.where(solved.ok, costs, np.nan)

    def eliminate(self, values: Array) -> Elimination:
        """At the values whose costs were asked for last."""
        steps = self.sharing.steps(values, self.scale)
        return Elimination(self.members, self.solved, steps, self.scale)

    @property
    def residuals(self) -> int:
        rows = self.members.spec.compiled_model.geometry.rows
        return int(self.solved.results[:, COUNT].sum()) * rows

    def __call__(self, message: Any) -> None:
        size = self.members.spec.size
        values = view(message[1], size).copy()
        if message[0] == EVALUATE:
            view(message[3], 1)[0] = (
                self.costs(values).sum() if np.isfinite(values).all() else np.nan
            )
        elif message[0] == LINEARIZE:
            elimination = self.eliminate(values)
            system = elimination.system()
            view(message[2], system.size)[:] = system.ravel()
            weight = np.trace(elimination.before.sum(axis=0))
            view(message[3], 2)[:] = weight * self._rounding**2, self.residuals
        else:
            steps = self.sharing.steps(values, self.scale)
            change = steps @ view(message[2], steps.shape[1])
            view(message[3], size)[:] = self.sharing.moved(values, change)


def _extent(members: Members) -> tuple[Array, Array, float]:
    """The centroid, principal axes and size of some of the points that count."""
    points, weights, _, _ = members.chunk
    points = points[weights > 0] if len(weights) else points
    some = points[spread_rows(len(points), _EXTENT_SAMPLE), : members.spec.spatial]
    some = some[np.isfinite(some).all(axis=1)]
    centroid = some.mean(axis=0) if len(some) else np.zeros(some.shape[1])
    scale = float(np.abs(some - centroid).max(initial=0)) or 1.0
    offsets = (some - centroid) / scale
    return centroid, np.linalg.eigh(offsets.T @ offsets)[1].T, scale


def _starts(members: Members, sharing: Sharing) -> Iterator[Array]:
    """The fields of the fullest groups' own fits. If some have none, also guesses from all."""
    solver, results, _ = members.solve(sharing.fixed)
    is_fitted = (results[:, STATUS] == status.OK) | (results[:, STATUS] == status.DOUBTFUL)
    fullest = np.argsort(-results[is_fitted, COUNT], kind="stable")[:_STARTS]
    yield from results[is_fitted][fullest, solver.fields]
    if len(fullest) and is_fitted.all():
        return
    whole = Members(members.spec, members.source, members.bounds[[0, -1]], np.arange(1))
    pooled = whole.solve(sharing.fixed).results[0]
    if pooled[STATUS] in (status.OK, status.DOUBTFUL):
        yield pooled[solver.fields]
    (centroid, axes, _), kinds = _extent(members), members.spec.compiled_model.kinds
    if np.isin(kinds[sharing.is_shared], (Kind.POSITION, Kind.DIRECTION)).all():
        for axis in axes:
            values, upright = np.zeros(len(kinds)), axis * np.sign(axis[np.abs(axis).argmax()])
            for kind, vector in ((Kind.POSITION, centroid), (Kind.DIRECTION, upright)):
                values[kinds == kind] = np.resize(vector, np.count_nonzero(kinds == kind))
            yield values


def _best_start(members: Members, sharing: Sharing, centroid: Array, scale: float) -> Array:
    """The one with which the most groups fit, and among those the cheapest."""
    judges = members.subset(spread_rows(len(members.indices), _JUDGES))
    objective, best, lowest = _Objective(judges, sharing, centroid, scale), None, (math.inf, 0.0)
    for values in _starts(judges, sharing):
        costs = objective.costs(values)
        if (rank := (float(np.isnan(costs).sum()), float(np.nansum(costs)))) < lowest:
            best, lowest = values, rank
    if best is None:
        raise FitError(
            f"no group has a {members.spec.kind.name} of its own to start from; give one as start="
        )
    return best


def _reasons(members: Members, solved: Solved) -> Iterator[tuple[int, FitError]]:
    for place in np.flatnonzero(~solved.ok):
        reason = solved.solver.explain(solved.results[place])
        try:
            check_values(members.source.rows(np.arange(*members.bounds[place : place + 2])))
        except FitError as error:
            reason = FitError(*error.args)
        yield int(members.indices[place]), reason


def _optimize(objective: _Objective, values: Array, centroid: Array) -> Array:
    sharing = objective.sharing
    free = sharing.steps(values, 1.0).shape[1]
    with Callback(objective) as callback:
        outcome = minimize_shared.run(callback, values, free, _ITERATIONS, _TOLERANCE)
    if outcome != status.OK:
        raise FitError(
            f"the joint fit of the shared {' and '.join(sharing.names)} did not converge"
        )
    return sharing.anchored(values, centroid)


def _conclude(objective: _Objective, values: Array) -> Batch:
    members, sharing = objective.members, objective.sharing
    cost = float(objective.costs(values).sum())
    solved, elimination = objective.solved, objective.eliminate(values)
    sizes = np.sqrt(np.diag(elimination.before.sum(axis=0))) + _LEAST_SIZE
    normal = elimination.normal.sum(axis=0) / np.outer(sizes, sizes)
    if not (cost >= 0 and np.linalg.eigvalsh(normal)[0] > _LEAST_PIVOT):
        raise FitError(f"the groups fix no unique shared {' and '.join(sharing.names)}")
    joint = JointAssessment(members, solved, elimination, objective.scale, sharing.fixed)
    run = JointRun(0, solved.solver, solved.results, joint.unit_error, joint=joint)
    ambiguous = members.indices[solved.is_ambiguous].tolist()
    return [run], {index: failure(status.AMBIGUOUS, members.spec.kind.name) for index in ambiguous}


def fit_jointly(
    fitter: Fitter, groups: Groups, shared: Any, fixed: Mapping[str, Any], start: Any
) -> Batch:
    """Each group's outcome. One that cannot be fitted keeps its reason, and the rest go on."""
    spec = fitter.spec
    if spec is None or fitter.method != "geometric" or spec.compiled_model.geometry.row is None:
        raise FitError(
            f"only geometric fits of built-in shapes can share fields, not this {fitter.method} "
            f"fit of {fitter.name}"
        )
    sharing = Sharing(spec, shared_names(spec, shared, fixed), fixed)
    members, failures = members_of(spec, groups) if len(groups) else (None, {})
    if members is None:
        return [], {**failures}
    centroid, _, scale = _extent(members)
    values = _best_start(members, sharing, centroid, scale) if start is None else start._values
    values = sharing.anchored(values, centroid)
    objective = _Objective(members, sharing, centroid, scale)
    objective.costs(values)
    solved = objective.solved
    if not solved.ok.all():
        failures.update(_reasons(members, solved))
        if not solved.ok.any():
            return [], {**failures}
        members = members.subset(np.flatnonzero(solved.ok))
        centroid, _, scale = _extent(members)
        objective = _Objective(members, sharing, centroid, scale)
    runs, ambiguous = _conclude(objective, _optimize(objective, values, centroid))
    return runs, {**failures, **ambiguous}
