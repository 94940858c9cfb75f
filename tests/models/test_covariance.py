"""Correlated errors, against York's iteration and the whole likelihood minimised by SciPy."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import least_squares

import shapefit as sf


def disturbed(true, seed=0, size=0.05):
    """Noisy points, and the covariance of each: long and thin, in a direction of its own."""
    rng, (count, d) = np.random.default_rng(seed), true.shape
    factors = size * (rng.normal(size=(count, d, d)) * [1, 0.3, 0.2][:d] + 0.2 * np.eye(d))
    noise = factors @ rng.normal(size=(count, d, 1))
    return true + noise[..., 0], factors @ factors.transpose(0, 2, 1)


def likeliest(surface, start, places, points, covariance):
    """The parameters, their errors and χ², with each point's true place as an unknown too."""
    whiten, size = np.linalg.inv(np.linalg.cholesky(covariance)), len(start)

    def misses(x):
        offsets = surface(x[size:].reshape(places.shape), *x[:size]) - points
        return (whiten @ offsets[..., None]).ravel()

    best = least_squares(misses, np.r_[start, places.ravel()], "cs", xtol=1e-15, ftol=1e-15)
    errors = np.sqrt(np.diag(np.linalg.inv(best.jac.T @ best.jac)))
    return best.x[:size], errors[:size], 2 * best.cost


T = np.linspace(0, 4, 25)


def straight(t, a, b):
    return np.c_[t, a + b * t]


def test_a_line_in_the_plane():
    points, covariance = disturbed(straight(T, 1, 0.6))
    values, errors, chi2 = likeliest(straight, (1, 0.6), T, points, covariance)
    fit = sf.fit(sf.Line, points, covariance=covariance)
    assert_allclose((fit.shape.intercept, fit.shape.slope), values, 1e-7)
    assert (fit.chi2, fit.dof) == (pytest.approx(chi2), 23)
    assert fit.stderr["direction"][1] / fit.shape.direction[0] ** 3 == pytest.approx(
        errors[1], 1e-4
    )


def test_a_line_in_space_and_a_track():
    def path(t, x, y, u, v):
        return np.c_[x + u * t, y + v * t, t]

    points, covariance = disturbed(path(T, 1, 2, 0.5, -3))
    values, errors, chi2 = likeliest(path, (1, 2, 0.5, -3), T, points, covariance)
    line, track = (sf.fit(name, points, covariance=covariance) for name in ("line", "track"))
    assert_allclose(line.shape.direction[:2] / line.shape.direction[2], values[2:], 1e-7)
    assert_allclose([*track.shape.at(0), *track.shape.velocity], values, 1e-7)
    assert_allclose(track.stderr["velocity"], errors[2:], 1e-4)
    assert_allclose([line.chi2, track.chi2], chi2)


def sloping(places, a, b, c):
    return np.c_[places, a + places @ [b, c]]


@pytest.mark.parametrize("kind", ["each", "shared", "sigma", "sigmas"])
def test_a_plane(kind):
    places = np.random.default_rng(1).uniform(-2, 2, (25, 2))
    points, covariance = disturbed(sloping(places, 1, 0.5, -2))
    options = {"covariance": covariance}
    if kind != "each":
        given = covariance if kind == "sigmas" else covariance[0]
        sigma = np.sqrt(given.diagonal(0, -2, -1))
        options = {"covariance": given} if kind == "shared" else {"sigma": sigma}
        covariance = given if kind == "shared" else given * np.eye(3)
    values, _, chi2 = likeliest(sloping, (1, 0.5, -2), places, points, covariance)
    fit = sf.fit(sf.Plane, points, **options)
    assert_allclose(-fit.shape.normal[:2] / fit.shape.normal[2], values[1:], 1e-7)
    assert fit.chi2 == pytest.approx(chi2)


def bend(t, a, b):
    return np.c_[t, a * np.exp(-b * t)]


@pytest.mark.parametrize(
    "model",
    [
        sf.Model.explicit(lambda x, *, a=1.0, b=1.0: a * np.exp(-b * x)),
        sf.Model.implicit(lambda x, y, *, a=2.0, b=1.0: y * np.exp(b * x) - a),
        sf.Model.parametric(lambda t, *, a=1.0, b=1.0: (t, a * np.exp(-b * t)), t=(0, 4)),
    ],
    ids=repr,
)
def test_each_form_of_a_model(model):
    points, covariance = disturbed(bend(T, 3, 0.7), size=0.02)
    values, errors, chi2 = likeliest(bend, (3, 0.7), T, points, covariance)
    fit = sf.fit(model, points, covariance=covariance)
    assert_allclose([fit.shape.a, fit.shape.b, fit.chi2], [*values, chi2], 1e-7)
    assert_allclose([fit.stderr["a"], fit.stderr["b"]], errors, 1e-5)


def test_every_verb_and_source_gives_the_same():
    points, covariance = disturbed(straight(np.linspace(0, 4, 60), 1, 0.6))
    expected = sf.fit("line", points, covariance=covariance)
    lazy, twice = da.from_array(points, (25, 2)), np.r_[points[::-1], points]
    both = np.r_[covariance[::-1], covariance]
    for fit in (
        sf.fit("line", lazy, covariance=covariance),
        sf.fit("line", lazy, covariance=da.from_array(covariance, (7, 1, 2))),
        sf.fit_many("line", [points[:9], points], covariance=[covariance[:9], covariance])[1],
        sf.fit_many("line", twice, by=np.arange(120) // 60, covariance=both)[1],
        sf.fit_many("line", [points] * 2, covariance=[covariance] * 2, shared="direction")[1],
    ):
        assert_allclose(
            [fit.shape.slope, fit.shape.intercept], [expected.shape.slope, expected.shape.intercept]
        )
    shared = sf.fit("line", points, covariance=covariance[0]).shape.slope
    assert sf.fit("line", lazy, covariance=covariance[0]).shape.slope == pytest.approx(shared)
    assert sf.fit_many("line", [points] * 2, covariance=covariance[0])[1].shape.slope == shared

    points[::6, 1] += 3
    robust = sf.ransac("line", points, covariance=covariance)
    assert np.array_equal(robust.inliers, np.arange(60) % 6 > 0)
    alone = sf.fit("line", points[robust.inliers], covariance=covariance[robust.inliers])
    assert robust.shape.slope == pytest.approx(alone.shape.slope)


def test_a_diagonal_covariance_is_a_sigma():
    points = disturbed(np.c_[np.cos(T), np.sin(T)])[0]
    assert (
        sf.fit("circle", points, covariance=0.25 * np.eye(2)).chi2
        == sf.fit("circle", points, sigma=0.5).chi2
    )


def test_errors_along_one_direction_only():
    points = straight(T, 1, 0.6) + np.random.default_rng(0).normal(0, 0.1, (25, 1)) * [1, -2]
    fit = sf.fit("line", points, covariance=[[1, -2], [-2, 4]])
    slope = np.polyfit(points @ [2, 1], points[:, 0], 1)[0]  # 2x + y is exact
    assert fit.shape.slope == pytest.approx(1 / slope - 2)


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("line", {"covariance": np.eye(2)}, r"shape \(3, 3\), or \(25, 3, 3\)"),
        ("line", {"covariance": np.eye(3), "sigma": 1}, "not both"),
        ("line", {"covariance": np.triu(np.ones((3, 3)))}, "symmetric"),
        ("line", {"covariance": 2 - np.eye(3)}, "correlation beyond"),
        ("line", {"covariance": 1.9 * np.eye(3) - 0.9}, "semi-definite"),
        (
            "line",
            {"covariance": np.eye(3) * (T[:, None, None] - 0.1) * -1},
            "negative variance; row 1",
        ),
        ("line", {"covariance": np.full((3, 3), np.nan)}, "finite"),
        ("line", {"covariance": np.zeros((3, 3))}, "positive"),
        ("sphere", {"covariance": np.eye(3) + 0.5}, "lines, planes, tracks and models"),
    ],
)
def test_bad_covariances(name, options, cause):
    with pytest.raises(sf.FitError, match=cause):
        sf.fit(name, np.c_[T, T**2, np.sin(T)], **options)


def test_round_covariances_of_many_groups_are_their_sigmas():
    """There are groups enough for several runs, whose samples share one array."""
    rng = np.random.default_rng(0)
    turns, sigma = rng.uniform(0, 2 * np.pi, (1500, 30)), rng.uniform(0.01, 0.03, (1500, 30))
    groups = np.dstack([rng.normal(np.cos(turns), sigma), rng.normal(np.sin(turns), sigma)])
    fits = sf.fit_many(sf.Circle, groups, covariance=sigma[..., None, None] ** 2 * np.eye(2))
    for g in (0, 1, 750, 1499):
        single = sf.fit(sf.Circle, groups[g], sigma=sigma[g])
        assert fits[g].notes == single.notes
        assert_allclose(fits[g].chi2, single.chi2, 1e-9)
        assert_allclose(fits[g].stderr["radius"], single.stderr["radius"], 1e-9)
