"""The algebraic methods and `ImplicitModel`, against the papers' eigenproblems at 50 digits."""

import pickle

import mpmath
import numpy as np
import oracles
import pytest
from hypothesis import given
from hypothesis import strategies as st
from makers import MAP_ORIGIN, make, moved, on_map
from numpy.testing import assert_allclose
from oracles import FEATURES, assert_same_shape, design, fields_of, gradients

import shapefit as sf


def symmetric(size, cells):
    matrix = np.zeros((size, size))
    for (i, j), value in cells.items():
        matrix[i, j] = matrix[j, i] = value
    return matrix


CONSTRAINTS = {
    "line": np.diag([1.0, 1, 0]),
    "plane": np.diag([1.0, 1, 1, 0]),
    "circle": symmetric(4, {(1, 1): 1, (2, 2): 1, (0, 3): -2}),  # Pratt
    "sphere": symmetric(5, {(1, 1): 1, (2, 2): 1, (3, 3): 1, (0, 4): -2}),
    "aligned-ellipse": symmetric(5, {(0, 1): 2}),
    "ellipse": symmetric(6, {(0, 2): 2, (1, 1): -1}),  # Fitzgibbon, Pilu and Fisher
    "conic": np.diag([1, 0.5, 1, 0, 0, 0]),  # Bookstein
    "ellipsoid": np.diag([1, 0.5, 0.5, 1, 0.5, 1, 0, 0, 0, 0]),
}
CURVED = sorted(set(CONSTRAINTS) - {"line", "plane"})
METHODS = [("line", "direct"), ("plane", "direct")]
METHODS += [(name, method) for name in CURVED for method in ("direct", "taubin", "hyper")]


def top_eigenvector(rows, constraint):
    """That of S⁻¹C, scaled to aᵀCa = 1."""
    with mpmath.workdps(50):
        d = mpmath.matrix(rows.tolist())
        inverse = mpmath.cholesky(d.T * d) ** -1
        values, vectors = mpmath.eigsy(inverse * mpmath.matrix(constraint.tolist()) * inverse.T)
        a = inverse.T * vectors[:, len(values) - 1] / mpmath.sqrt(values[len(values) - 1])
        return np.array(a.tolist(), float).ravel()


def constraint_of(name, method, points):
    if method == "direct":
        return CONSTRAINTS[name]
    slopes = np.vstack(gradients(name, points))
    taubin = slopes.T @ slopes / len(points)
    steps = np.eye(points.shape[1])
    half_laplacian = sum(design(name, np.array([h, -h, 0 * h])).T @ [0.5, 0.5, -1] for h in steps)
    bias = np.outer(design(name, points).mean(0), half_laplacian)
    return taubin if method == "taubin" else taubin + bias + bias.T


def assert_parallel(a, b, tolerance):
    a, b = (np.asarray(v) / np.linalg.norm(v) for v in (a, b))
    assert_allclose(a * np.sign(a @ b), b, 0, tolerance)


def points_for(name, seed=0, count=30, **options):
    options |= {"dimension": 2} if name == "line" else {}
    return make(name, seed, count, **options)


@pytest.mark.parametrize("partial", [False, True])
@pytest.mark.parametrize(("name", "method"), METHODS)
def test_a_method_solves_its_eigenproblem(name, method, partial):
    points = points_for(name, partial=partial, noise=0.02).points
    fit = sf.fit(name, points, method=method)
    a = top_eigenvector(design(name, points), constraint_of(name, method, points))
    assert_parallel(fit.shape.coefficients, a, 1e-9)
    first_order = np.linalg.norm(design(name, points) @ a) / np.linalg.norm(
        gradients(name, points) @ a
    )
    assert fit.rms == pytest.approx(first_order, rel=1e-8)
    assert name in ("line", "plane") or fit.stderr is None


@pytest.mark.parametrize(("name", "method"), METHODS)
@pytest.mark.parametrize("spare", [0, 30])
def test_exact_and_minimal_points(name, method, spare):
    case = points_for(name, count=len(CONSTRAINTS[name]) - 1 + spare)
    fit = sf.fit(name, case.points, method=method)
    assert_same_shape(fit.shape, oracles.anchored(name, case.fields, case.points.mean(0)), 1e-10)
    assert fit.rms < 1e-13


@pytest.mark.parametrize(("name", "method"), METHODS)
def test_map_coordinates_and_weights(name, method):
    far, counts = on_map(points_for(name, noise=0.02)).points, np.arange(30) % 3
    near = far - MAP_ORIGIN[: far.shape[1]]
    found = sf.fit(name, far, method=method, weights=counts).shape.distance(far)
    expected = sf.fit(name, near.repeat(counts, 0), method=method).shape.distance(near)
    assert_allclose(found, expected, 0, 3e-9)


@given(st.integers(0, 2**32), st.integers(6, 40))
def test_the_direct_ellipse_is_an_ellipse_even_on_a_hyperbola(seed, count):
    a, b, c = sf.fit(
        "ellipse", make("conic", seed, count, noise=0.05).points, method="direct"
    ).shape.coefficients[:3]
    assert 4 * a * c - b * b == pytest.approx(1)


def test_the_default_does_not_shrink_an_arc_as_the_direct_method_does():
    turn = np.linspace(-1, 1.1, 3000)
    arc = np.c_[50 * np.cos(turn), 30 * np.sin(turn)]
    points = arc + np.random.default_rng(0).normal(0, 0.3, arc.shape)
    assert sf.fit("ellipse", points, method="direct").shape.semi_axes[0] < 45
    assert sf.fit("ellipse", points).shape.semi_axes[0] == pytest.approx(50, abs=2)


@pytest.mark.parametrize("name", CONSTRAINTS)
@pytest.mark.parametrize("constrained", [False, True])
def test_an_implicit_model_solves_the_same_eigenproblem(name, constrained):
    points, constraint = points_for(name, noise=0.02).points, CONSTRAINTS[name]
    model = sf.ImplicitModel(FEATURES[name], constraint if constrained else None)
    shape, rows = sf.fit(model, points).shape, design(name, points)
    a = top_eigenvector(rows, constraint if constrained else np.eye(len(constraint)))
    a *= np.sign(a[0])
    assert_allclose(shape.coefficients, a, 0, 1e-10 * abs(a).max())
    assert_allclose(shape.algebraic_error(points), abs(rows @ a), 0, 1e-9)
    slopes = np.linalg.norm(gradients(name, points) @ a, axis=0)
    assert_allclose(shape.distance(points), rows @ a / slopes, 0, 1e-9)


@pytest.mark.parametrize("name", CONSTRAINTS)
@pytest.mark.parametrize("spare", [0, 30])
def test_an_implicit_model_on_exact_and_minimal_points(name, spare):
    count = len(CONSTRAINTS[name]) - 1 + spare
    points = points_for(name, count=60).points
    shape = sf.fit(sf.ImplicitModel(FEATURES[name], CONSTRAINTS[name]), points[:count]).shape
    assert shape.coefficients @ CONSTRAINTS[name] @ shape.coefficients == pytest.approx(1)
    assert abs(shape.distance(points)).max() < 1e-9


@pytest.mark.parametrize(("shift", "scale"), [(1e3, 1), (1e4, 1), (0, 1e-20), (0, 1e20)])
def test_an_implicit_model_far_from_unit_coordinates(shift, scale):
    points = moved(make("circle", noise=0.01), shift=shift, scale=scale).points
    shape = sf.fit(sf.ImplicitModel(FEATURES["circle"], CONSTRAINTS["circle"]), points).shape
    expected = fields_of(sf.fit("circle", points, method="direct").shape)
    assert_same_shape(sf.Circle.from_coefficients(shape.coefficients), expected, 1e-6, scale)


def wave(x, y):
    return np.sin(x), np.cos(x), y, 1


def test_a_model_that_is_no_polynomial():
    x, counts = np.linspace(0, 9, 10_000), np.arange(10_000) % 3
    points = np.c_[x, 2 * np.sin(x) - np.cos(x) + 5]
    points[counts == 0] = np.nan
    fit = sf.fit(sf.ImplicitModel(wave), points, weights=counts)
    assert_parallel(fit.shape.coefficients, [2, -1, -1, 5], 1e-12)
    assert fit.n_points == np.count_nonzero(counts)
    assert pickle.loads(pickle.dumps(fit)).shape == fit.shape
    assert fit.to_dict()["parameters"] == {"coefficients": fit.shape.coefficients.tolist()}


def test_a_model_in_any_dimension():
    rng = np.random.default_rng(0)
    directions = rng.normal(size=(50, 5))
    points = 1 + 3 * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    shape = sf.fit(sf.ImplicitModel(lambda *x: (sum(c * c for c in x), *x, 1)), points).shape
    assert_parallel(shape.coefficients, [1, -2, -2, -2, -2, -2, 5 - 9], 1e-12)
    assert_allclose(shape.project(1 + 1.2 * (points - 1)), points, 0, 1e-7)


def test_an_implicit_models_weights_count_as_repeats():
    points, counts = make("conic", noise=0.05).points, np.arange(60) % 4
    model = sf.ImplicitModel(FEATURES["conic"])
    found, expected = sf.fit(model, points, weights=counts), sf.fit(model, points.repeat(counts, 0))
    assert_allclose(found.shape.coefficients, expected.shape.coefficients, 0, 1e-12)
    assert found.rms == pytest.approx(expected.rms)


def test_features_cannot_change_the_points():
    def careless(x, y):
        x -= 1
        return x, y, 1

    points = np.asfortranarray(make("line", dimension=2).points)
    before = points.copy()
    assert abs(sf.fit(sf.ImplicitModel(careless), points).shape.distance(points)).max() < 1e-12
    assert np.array_equal(points, before)


@pytest.mark.parametrize(
    ("features", "constraint", "cause"),
    [
        (FEATURES["circle"], np.eye(3), "wrong size"),
        (FEATURES["circle"], np.ones((4, 3)), "square"),
        (FEATURES["circle"], np.triu(np.ones((4, 4))), "symmetric"),
        (FEATURES["circle"], -np.eye(4), "no vector satisfies"),
        (FEATURES["circle"], np.zeros((4, 4)), "no vector satisfies"),
        (FEATURES["circle"], np.full((4, 4), np.nan), "finite"),
        (FEATURES["sphere"], None, "3 columns"),
        (lambda x, y: (x, 2 * x, y, y + x, 1), None, "no unique"),
        (lambda x, y: (np.log(x - 100), y, 1), None, "not finite in row 0"),
        (lambda x, y: (x + 1j * y, 1), None, "real arrays"),
        (lambda x, y: (x,), None, "2 to 100 features"),
    ],
)
def test_bad_models(features, constraint, cause):
    with pytest.raises(sf.FitError, match=cause):
        sf.fit(sf.ImplicitModel(features, constraint), make("circle", noise=0.01).points)


def test_bad_points_for_an_implicit_model():
    model, points = sf.ImplicitModel(FEATURES["conic"]), make("conic").points
    for bad, cause in [
        (points[:4], "too few"),
        (make("line", dimension=2).points, "no unique"),
        (np.r_[points, [[np.nan, 0]]], "row 60"),
    ]:
        with pytest.raises(sf.FitError, match=cause):
            sf.fit(model, bad)


@pytest.mark.parametrize("count", [300, 300_000])
def test_many_points_on_a_line_fix_no_implicit_conic(count):
    points = make("line", count=count, dimension=2).points
    with pytest.raises(sf.FitError, match="no unique"):
        sf.fit(sf.ImplicitModel(FEATURES["conic"]), points)


def test_an_implicit_model_on_many_weighted_points_agrees_with_lapack():
    points = make("conic", count=300_000, noise=0.01).points
    weights = np.random.default_rng(0).integers(0, 3, len(points))
    fit = sf.fit(sf.ImplicitModel(FEATURES["conic"]), points, weights=weights)
    rows = design("conic", points) * np.sqrt(weights)[:, None]
    _, values, vectors = np.linalg.svd(rows, full_matrices=False)
    assert_parallel(fit.shape.coefficients, vectors[-1], 1e-11)
    slopes = np.square(gradients("conic", points) @ vectors[-1]).sum(0)
    assert fit.rms == pytest.approx(values[-1] / np.sqrt(weights @ slopes), 1e-8)


def test_features_are_differenced_on_one_side_at_the_edge_of_their_domain():
    x = np.linspace(0, 4, 50)
    shape = sf.fit(sf.ImplicitModel(lambda x, y: (x**1.5, y, 1)), np.c_[x, x**1.5]).shape
    assert abs(shape.distance((0, 0.1))) == pytest.approx(0.1, 1e-4)


def test_features_that_change_their_number_are_refused():
    model = sf.ImplicitModel(lambda x, y: (x, y, 1, x * y)[: 3 + (len(x) > 1)])
    with pytest.raises(sf.FitError, match="same number"):
        sf.fit(model, make("circle").points)
