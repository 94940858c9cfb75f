"""Why the fit of a model failed, in terms of its parameters and rows."""

import numpy as np

from ..data.arrays import Array
from ..data.sources import Chunk
from ..jit.tracing.interpreter import interpret
from ..solvers import state, status
from ..solvers.traced.passes import symbols
from .exact_inputs import has_unlike_axes
from .loci import Explicit, Locus
from .user_model import FormulaSpec
from .verdicts import REDUNDANT, RUNAWAY

LAST_ERROR = state.statistic_place("last_error")

_PARTNER = 1e-3  # of the largest share in a dependence; smaller ones are rounding's


def undefined_row(spec: FormulaSpec, values: Array, chunk: Chunk) -> str | None:
    """The first row at which the formula is not finite, with these parameters."""
    locus, point = spec.compiled_model.locus, symbols("point", spec.columns)
    known = dict(zip([*point, *locus.parameters], [*chunk.points.T, *values], strict=True))
    results = interpret(locus.values_at(point), known)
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


def explain(spec: FormulaSpec, outcome: int, start: Array, result: Array, free: list[int]) -> str:
    """For a descent from `start` that failed. `free` lists the parameters that could move."""
    layout, names = spec.compiled_model.layout, spec.labels()
    end, gram = result[layout["local"]], result[layout["gram"]].reshape(spec.size + 1, -1)
    growth = abs(end) / np.where(start != 0, abs(start), 1)
    if outcome == status.AT_INFINITY:
        return _runaway(spec, end, int(result[LAST_ERROR]))
    if outcome == status.NOT_CONVERGED:
        if growth.max() > RUNAWAY:
            return _runaway(spec, end, int(growth.argmax()))
        return (
            f"the fit did not converge; it got as far as {describe(spec, end)}. Give a better start"
        )
    if idle := [i for i in free if gram[i, i] == 0]:
        return (
            f"the parameter {names[idle[0]]} changes nothing at these points, with "
            f"{describe(spec, end)}; fix it, remove it or give a better start"
        )
    tied = [free[i] for i in _dependence(gram[np.ix_(free, free)])] or free
    others = _listed([names[i] for i in tied[:-1]])
    stand_in = f"{others} can stand in for the parameter {names[tied[-1]]}"
    if growth[tied].max() > RUNAWAY:
        return f"{_runaway(spec, end, tied[growth[tied].argmax()])}. There, {stand_in}"
    return (
        f"{stand_in} at these points, so they fix no unique model; fix or remove one, or if the "
        "points lie far from the origin, subtract their mean"
    )


def hint_at_units(spec: FormulaSpec, points: Array) -> str:
    """A sentence to add, if a graph's axes seem to have different units."""
    locus = spec.compiled_model.locus
    if not (isinstance(locus, Explicit) and has_unlike_axes(points)):
        return ""
    sigma = _regression_sigma(locus)
    return f". If the axes have different units, give sigma by axis: {sigma} is ordinary regression"


def _regression_sigma(locus: Locus) -> tuple[int, ...]:
    return (0,) * locus.graph.arity + (1,) * locus.codimension


def note_on_regression(locus: Locus) -> str:
    return (
        "The noise is as wide as the graph's features, and lies along the last axis alone. So this "
        "is ordinary regression, along that axis, and not a fit of orthogonal distances. To choose "
        f"for yourself, give sigma by axis, as {_regression_sigma(locus)}, or method='geometric'."
    )


def _runaway(spec: FormulaSpec, end: Array, place: int) -> str:
    return (
        f"the fit runs away: the parameter {spec.labels()[place]} reached {end[place]:.3g}, and no "
        "finite value fits best; fix it, simplify the formula or give a better start"
    )
