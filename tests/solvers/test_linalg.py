"""The small linear algebra against LAPACK's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shapefit.jit.compiler import entry, inlined
from shapefit.jit.memory import as_matrix, data_of
from shapefit.jit.types import ARRAY, FLOAT, INT, INTEGER_ARRAY, TABLE, VOID, tuple_of
from shapefit.solvers import linalg


@st.composite
def designs(draw):
    """Tall matrices whose columns differ in size by up to 10⁴."""
    rng, columns = np.random.default_rng(draw(st.integers(0, 2**32))), draw(st.integers(2, 9))
    return rng.normal(size=(columns + 5, columns)) * 10 ** rng.uniform(-2, 2, columns)


@inlined
def matrix(table):
    return as_matrix(data_of(table), table.shape[0], table.shape[1])


@entry(FLOAT(TABLE, FLOAT, TABLE, ARRAY))
def factorize_and_solve(gram, damping, factor, x):
    linalg.factorize(matrix(gram), damping, matrix(factor))
    return linalg.least_squares(matrix(gram), damping, data_of(x))


@entry(VOID(TABLE, INTEGER_ARRAY, INT, ARRAY))
def triangulate(a, order, rank, null):
    linalg.triangulate(matrix(a), data_of(order))
    linalg.null_vector(matrix(a), data_of(order), rank, rank, data_of(null))


@entry(tuple_of(FLOAT, 2)(TABLE, TABLE, TABLE, ARRAY))
def eigenvectors(a, vectors, again, top):
    linalg.diagonalize(matrix(a), matrix(vectors))
    return linalg.top_eigenvector(matrix(again), data_of(top))


@given(designs(), st.sampled_from([0.0, 0.3]))
def test_factorize_and_least_squares(design, damping):
    gram, size = design.T @ design, design.shape[1]
    factor, x = np.zeros_like(gram), np.empty(size - 1)
    decrease = factorize_and_solve.run(gram, damping, factor, x)
    lower, damped = np.tril(factor, -1) + np.eye(size), gram + damping * np.diag(np.diag(gram))
    np.testing.assert_allclose(lower * np.diag(factor) ** 0.5, np.linalg.cholesky(damped), 1e-8)
    expected = np.linalg.solve(damped[:-1, :-1], -gram[-1, :-1])
    np.testing.assert_allclose(x, expected, 1e-8)
    assert decrease == pytest.approx(-gram[-1, :-1] @ expected, rel=1e-9)


def test_a_repeated_column_takes_no_part_in_a_solution():
    a, b = np.random.default_rng(0).normal(size=(2, 20))
    design, x = np.c_[a, a, b], np.empty(2)
    factorize_and_solve.run(design.T @ design, 0.0, np.zeros((3, 3)), x)
    np.testing.assert_allclose(x, [-(a @ b) / (a @ a), 0])


@given(designs())
def test_triangulate_reveals_the_rank_and_the_null_space(design):
    size = design.shape[1]
    design[:, 0] = design[:, 1:].sum(axis=1)
    r, order, null = design.copy(), np.empty(size, np.int64), np.empty(size)
    triangulate.run(r, order, size - 1, null)
    scale, pivots = np.linalg.norm(design), abs(np.diag(r))
    np.testing.assert_allclose(r.T @ r, design[:, order].T @ design[:, order], 0, 1e-13 * scale**2)
    assert not np.tril(r, -1).any()
    assert (np.diff(pivots) <= 0).all()
    assert pivots[-1] < 1e-14 * scale < pivots[-2]
    np.testing.assert_allclose(null / null[0], [1, *[-1] * (size - 1)], 1e-8)


@given(designs())
def test_eigenvalues_keep_their_digits(design):
    gram, size = design.T @ design, design.shape[1]
    _, singular, rows = np.linalg.svd(design)
    diagonal, vectors, top = gram.copy(), np.empty((size, size)), np.empty(size)
    largest, bound = eigenvectors.run(diagonal, vectors, gram.copy(), top)
    order = np.argsort(-np.diag(diagonal))
    np.testing.assert_allclose(np.diag(diagonal)[order], singular**2, 1e-10)
    np.testing.assert_allclose(abs(vectors[order] @ rows.T), np.eye(size), 0, 1e-8)
    assert largest == pytest.approx(singular[0] ** 2, rel=1e-13)
    assert abs(top @ rows[0]) == pytest.approx(1, abs=1e-13)
    assert singular[1] ** 2 * (1 - 1e-10) <= bound < largest
