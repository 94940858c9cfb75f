"""Each shape's Jacobian rows against differences of the oracle's residuals along its own step."""

import numpy as np
import oracles
import pytest
from makers import MAKERS, make
from scipy.linalg import null_space

from shapefit.catalog import shape_class
from shapefit.data.sources import NO_ERRORS, NO_WEIGHTS
from shapefit.jit.compiler import Entry
from shapefit.jit.memory import data_of
from shapefit.jit.types import ARRAY, INT, VOID
from shapefit.solvers.evaluate import run_pass
from shapefit.solvers.state import call_retract


def _step(routine, fields, delta, out):
    call_retract(routine, data_of(fields), data_of(delta), data_of(out))


step = Entry(_step, VOID(INT, ARRAY, ARRAY, ARRAY), vectorize=False)


def compare(case, misses):
    """The pass must give the Gram matrix of [Jacobian | residuals]."""
    shape = shape_class(case.name)(**case.fields)
    spec, columns = shape._spec, case.points.shape[1]
    model, values = spec.compiled_model, shape._values.copy()

    def misses_after(delta):
        out = np.empty(model.size)
        step.run(model.routine("retract"), values, delta, out)
        return misses(oracles.fields_of(spec.build(out))).ravel()

    rows = np.c_[oracles.slopes(misses_after, model.freedom), misses(case.fields).ravel()]
    expected = rows.T @ rows
    frame, sums = np.r_[np.zeros(columns), np.ones(columns + 1)], np.empty(expected.size + 1)
    weights = np.ones(len(case.points)) if model.geometry.linear else NO_WEIGHTS
    routine = model.routine("normal_equations")
    run_pass.run(routine, case.points, weights, NO_ERRORS, frame, values, sums)
    units = np.sqrt(np.outer(np.diag(expected), np.diag(expected)))
    np.testing.assert_allclose(sums[:-1].reshape(units.shape) / units, expected / units, 0, 1e-6)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", sorted(set(MAKERS) - {"conic"}))
def test_rows_are_the_slopes_of_the_distances(name, seed):
    case = make(name, seed, 20, partial=seed % 2, noise=0.2)
    # A line's residuals turn with it, so they gain no part along it.
    across = null_space([case.fields["direction"]]) if name == "line" else None

    def misses(fields):
        rows = oracles.residuals(name, fields, case.points)
        return rows if across is None else rows @ across

    compare(case, misses)


def test_rows_behind_the_apex_of_a_cone():
    case = make("cone", 0, 20, noise=0.2)
    case.points[:5] = case.fields["apex"] - case.fields["direction"] + 0.03 * case.points[:5]
    compare(case, lambda fields: oracles.residuals("cone", fields, case.points))
