"""The solver on a problem with no points: Rosenbrock's valley, with a wall beside it."""

import math

import numpy as np
import pytest

from shapefit.jit.compiler import entry, inlined
from shapefit.jit.memory import data_of, scratch_matrix
from shapefit.jit.types import ARRAY, FLOAT, INT
from shapefit.jit.vectors import join, load, outer, store, symmetric
from shapefit.solvers import status
from shapefit.solvers.levenberg_marquardt import Linearization, levenberg_marquardt


@inlined
def evaluate(wall, x):
    return (10 * (x[1] - x[0] ** 2)) ** 2 + (1 - x[0]) ** 2 if x[1] > wall else math.nan


@inlined
def linearize(wall, x, system):
    first, second = join(-20 * x[0], 10, 10 * (x[1] - x[0] ** 2)), join(-1, 0, 1 - x[0])
    store(system.data, 0, symmetric(outer(first, first) + outer(second, second)))
    return Linearization(1e-30, 2.0)


@inlined
def retract(wall, x, step, out):
    store(out, 0, load(x, 0, 2) + load(step, 0, 2))


minimize = levenberg_marquardt(evaluate, linearize, retract)


@entry(INT(ARRAY, FLOAT, INT))
def solve(x, wall, iterations):
    return minimize(wall, data_of(x), 2, scratch_matrix(3, 3), iterations, 1e-20)[0]


@pytest.mark.parametrize("wall", [-math.inf, -0.5], ids=["open", "a first step into NaN"])
def test_it_finds_the_minimum(wall):
    x = np.array([-1.2, 1.0])
    assert solve.run(x, wall, 200) == status.OK
    np.testing.assert_allclose(x, [1, 1], 1e-12)


@pytest.mark.parametrize(("wall", "iterations"), [(2.0, 200), (-math.inf, 3)])
def test_a_start_out_of_bounds_or_too_few_iterations_do_not_converge(wall, iterations):
    assert solve.run(np.array([-1.2, 1.0]), wall, iterations) == status.NOT_CONVERGED
