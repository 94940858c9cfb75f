"""The geometric fit of an `ImplicitModel` and of a conic."""

import numpy as np
import odrpack
import pytest
from makers import MAP_ORIGIN, make
from numpy.testing import assert_allclose
from scipy import special

import shapefit as sf


def features(x, y):
    return x * x, x * y, y * y, x, y, 1


CONIC = sf.ImplicitModel(features)
POINTS = make("ellipse", 1, 80, noise=0.02).points


@pytest.mark.parametrize("square", [np.square, lambda x: special.binom(x, 2) * 2 + x])
def test_a_parabola_has_odrpacks_values_and_errors(square):
    x = np.linspace(-1, 1, 200)
    points = np.c_[x, 3 * x * x - 1] + np.random.default_rng(0).normal(0, (0.05, 0.1), (200, 2))
    model = sf.ImplicitModel(lambda x, y: (square(x), y, 1), np.diag([0, 1, 0]))
    fit = sf.fit(model, points, method="geometric", sigma=(0.05, 0.1))
    other = odrpack.odr_fit(
        lambda x, b: b[0] * x * x + b[1],
        *points.T.copy(),
        np.array([3.0, -1]),
        weight_x=400.0,
        weight_y=100.0,
        sstol=1e-15,
        partol=1e-15,
        maxit=999,
    )
    assert_allclose(fit.shape.coefficients, [other.beta[0], -1, other.beta[1]], 1e-5)
    assert_allclose(fit.stderr["coefficients"][[0, 2]] ** 2, other.cov_beta.diagonal(), 1e-3)
    assert (fit.chi2, fit.dof) == (pytest.approx(other.sum_square), 198)


@pytest.mark.parametrize("model", [CONIC, sf.Conic])
def test_a_conic_on_an_ellipse_is_that_ellipse_with_its_errors(model):
    fit, ellipse = sf.fit(model, POINTS, method="geometric"), sf.fit("ellipse", POINTS)

    def unit(shape):
        return shape.coefficients / np.linalg.norm(shape.coefficients)

    expected = sf.derive(unit, ellipse)
    assert_allclose(fit.shape.coefficients, expected.value, 0, 1e-8)
    assert_allclose(fit.stderr["coefficients"], expected.stderr, 1e-3)
    assert (fit.rms, fit.dof) == (pytest.approx(ellipse.rms), ellipse.dof)


@pytest.mark.parametrize("model", [CONIC, sf.Conic])
@pytest.mark.parametrize("first", [None, 2.0])
def test_fixed_coefficients(model, first):
    fixed = {"coefficients": [first, 0, None, None, None, np.nan]}
    fit, aligned = (
        sf.fit(model, POINTS, method="geometric", fixed=fixed),
        sf.fit("aligned-ellipse", POINTS),
    )
    a, expected = fit.shape.coefficients, aligned.shape.coefficients
    assert_allclose(np.delete(a, 1) / a[0], expected / expected[0], 1e-6)
    assert (a[1], fit.stderr["coefficients"][1], fit.dof) == (0, 0, aligned.dof)
    assert a[0] == first if first else np.linalg.norm(a) == pytest.approx(1)


def test_a_conic_on_a_map_and_in_the_other_verbs():
    origin, options = np.array(MAP_ORIGIN[:2]), {"method": "geometric", "sigma": (0.02, 0.03)}
    near, far = sf.fit("conic", POINTS, **options), sf.fit("conic", POINTS + origin, **options)
    assert_allclose(
        far.shape.project(POINTS + origin) - origin, near.shape.project(POINTS), 0, 1e-7
    )
    assert (far.chi2, far.shape.kind) == (pytest.approx(near.chi2), "ellipse")
    for model in (CONIC, "conic"):
        expected = sf.fit(model, POINTS, method="geometric").shape
        for fit in (
            sf.fit_many(model, [POINTS], method="geometric")[0],
            sf.fit(model, POINTS, method="geometric", start=sf.fit(model, POINTS).shape),
            sf.ransac(model, np.r_[POINTS, POINTS[:9] + 50], method="geometric", threshold=0.5),
        ):
            assert_allclose(fit.shape.coefficients, expected.coefficients, 0, 1e-8)


def test_many_features_are_left_to_numpy():
    x = np.linspace(0, 6.2, 500)
    series = sf.ImplicitModel(lambda x, y: (y, *(np.sin(k * x) for k in range(1, 90))))
    a = sf.fit(series, np.c_[x, np.sin(x) + np.sin(89 * x)]).shape.coefficients
    assert_allclose(a / a[0], np.r_[1, -1, np.zeros(87), -1], 0, 1e-10)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"sigma": (1, 2)}, 'need method="geometric"'),
        ({"method": "geometric", "fixed": {"coefficients": [0]}}, "6 numbers"),
        ({"method": "geometric", "fixed": {"coefficients": [0] * 6}}, "not all zero"),
        ({"method": "geometric", "fixed": {"a": 1}}, "no field 'a'"),
    ],
)
def test_bad_options(options, cause):
    with pytest.raises(sf.FitError, match=cause):
        sf.fit(CONIC, POINTS, **options)


def test_a_constraint_that_the_best_curve_cannot_meet():
    constraint = np.zeros((6, 6))
    constraint[[0, 2, 1], [2, 0, 1]] = 2, 2, -1  # an ellipse
    x = np.linspace(0.3, 3, 30)
    with pytest.raises(sf.FitError, match="meets the constraint"):
        sf.fit(sf.ImplicitModel(features, constraint), np.c_[x, 1 / x], method="geometric")
