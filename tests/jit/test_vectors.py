"""Each operation on `Vec` against NumPy's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from shapefit.jit import vectors as v
from shapefit.jit.compiler import entry
from shapefit.jit.memory import data_of
from shapefit.jit.types import ARRAY, FLOAT, INT, VOID

NUMBERS = st.floats(0.01, 100) | st.floats(-100, -0.01)
REVERSED = v.picker([2, 1, 0])


@entry(VOID(ARRAY, ARRAY))
def operate(numbers, out):
    given = data_of(numbers)
    a, b, m = v.load(given, 0, 3), v.load(given, 3, 3), v.load(given, 6, 9)
    x, y, z = v.components(a)
    results = v.join(
        v.join(a + b, a - 2, 2 - a, a * b, 3 * a, a / b, 1 / a, -a, abs(a)),
        v.join(a @ b, v.norm(a), v.unit(a), v.largest(a), v.cross(a, b), v.sqrt(abs(a))),
        v.join(v.into_axes(m, a), v.from_axes(m, a), v.forward_substitute(m, a)),
        v.join(v.symmetric(v.outer(a, a)), v.accumulate(a, b), v.choose(x > 0, a, b)),
        v.join(v.head(a), v.last(a), REVERSED(a), (z, y), v.unit_axis(1, a), 7),
    )
    v.store(data_of(out), 0, results)


@given(arrays(float, 15, elements=NUMBERS))
def test_operations(numbers):
    a, b, m = numbers[:3], numbers[3:6], numbers[6:].reshape(3, 3)
    length, lower = np.linalg.norm(a), np.tril(m, -1) + np.eye(3)
    expected = np.concatenate(
        [
            *(a + b, a - 2, 2 - a, a * b, 3 * a, a / b, 1 / a, -a, abs(a)),
            *(a @ b, length, a / length, a.max(), np.cross(a, b), abs(a) ** 0.5),
            *(m @ a, m.T @ a, np.linalg.solve(lower, a)),
            *(np.outer(a, a), a + b, a if a[0] > 0 else b),
            *(a, a[::-1], a[2], a[1], (0, 1, 0), 7),
        ],
        axis=None,
    )
    out = np.empty_like(expected)
    operate.run(numbers, out)
    np.testing.assert_allclose(out, expected, 1e-12, 1e-9)


@entry(FLOAT(INT))
def component(index):
    return v.join(10.0, 20.0, 30.0)[index]


@pytest.mark.parametrize("index", range(-3, 3))
def test_an_index_counts_as_in_python(index):
    assert component.run(index) == (10, 20, 30)[index]
