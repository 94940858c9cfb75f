"""Why the fit of a model failed, in terms of its parameters and rows."""

import numpy as np

from ..data.arrays import Array
from ..data.sources import Chunk
from ..jit.tracing.interpreter import interpret
from ..solvers import status
from ..solvers.traced_passes import symbols
from .optimize import IDLE, REDUNDANT, RUNAWAY
from .user_model import FormulaSpec

_PARTNER = 1e-3  # of the largest share in a dependence; smaller ones are rounding's


def undefined_row(spec: FormulaSpec, values: Array, chunk: Chunk) -> str | None:
    """The first row at which the formula is not finite, with these parameters."""
    locus, point = spec.compiled_model.locus, symbols("point", spec.columns)
    known = dict(zip([*point, *locus.parameters], [*chunk.points.T, *values], strict=True))
    results = interpret(locus.values_at(point), known, len(chunk.points))
    is_bad = ~np.isfinite(np.broadcast_arrays(chunk.points[:, 0], *results)[1:]).all(axis=0)
    if len(chunk.weights):
        is_bad &= chunk.weights > 0
    if not is_bad.any():
        return None
    row = int(is_bad.argmax())
    return f"row {chunk.start + row}, {chunk.points[row].tolist()}"


def describe(spec: FormulaSpec, values: Array) -> str:
    return ", ".join(
        f"{name}={value:.6g}" for name, value in zip(spec.labels(), values, strict=True)
    )


def _listed(names: list[str]) -> str:
    return " and ".join([", ".join(names[:-1]), names[-1]] if names[1:] else names)


def _dependence(gram: Array) -> list[int]:
    """The first column that those before it stand in for, after the ones that it needs."""
    lengths = np.sqrt(gram.diagonal())
    cosines = gram / lengths / lengths[:, None]
    for i in range(1, len(gram)):
        shares = np.linalg.lstsq(cosines[:i, :i], cosines[:i, i])[0]
        if 1 - shares @ cosines[:i, i] <= 10 * REDUNDANT:  # this sum rounds otherwise
            return [*np.flatnonzero(abs(shares) > _PARTNER * abs(shares).max()), i]
    return []


def explain(
    spec: FormulaSpec, outcome: int, start: Array, end: Array, gram: Array, free: list[int]
) -> str:
    """For a descent from `start` to `end` that failed. `free` lists the parameters that moved."""
    names, cost = [spec.labels()[i] for i in free], gram[-1, -1]
    where = describe(spec, end)
    start, end, gram = abs(start[free]), end[free], gram[np.ix_(free, free)]
    with np.errstate(all="ignore"):
        growth = abs(end) / np.where(start > 0, start, 1)
        is_idle = (growth > 1) & (start > 0) & (gram.diagonal() * end**2 < IDLE * cost)
    if is_idle.any() or (growth.max(initial=0) > RUNAWAY and outcome != status.NOT_UNIQUE):
        i = int(np.where(is_idle if is_idle.any() else True, growth, 0).argmax())
        return _runaway(names[i], end[i])
    if outcome != status.NOT_UNIQUE:
        return f"the fit did not converge; it got as far as {where}. Give a better start"
    if not gram.diagonal().all():
        return (
            f"the parameter {names[gram.diagonal().argmin()]} changes nothing at these points, "
            f"with {where}; fix it, remove it or give a better start"
        )
    tied = _dependence(gram) or list(range(len(names)))
    i = max(tied, key=growth.__getitem__)
    if growth[i] > RUNAWAY:
        return f"{_runaway(names[i], end[i])}. There, {_stand_in([names[i] for i in tied])}"
    return (
        f"{_stand_in([names[i] for i in tied])} at these points, so they fix no unique model; fix "
        "or remove one, or if the points lie far from the origin, subtract their mean"
    )


def _runaway(name: str, value: float) -> str:
    return (
        f"the fit runs away: the parameter {name} reached {value:.3g}, and no finite value fits "
        "best; fix it, simplify the formula or give a better start"
    )


def _stand_in(names: list[str]) -> str:
    return f"{_listed(names[:-1] or ['the others'])} can stand in for the parameter {names[-1]}"
