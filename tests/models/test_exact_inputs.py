"""Graphs with wide noise along y alone, against SciPy's regression."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import curve_fit

import shapefit as sf

NOTE = "ordinary regression"


def decay(x, *, a=1.0, tau=1.0, c=0.0):
    return a * np.exp(-x / tau) + c


def peak(x, *, a=1.0, middle=0.0, width=1.0, c=0.0):
    return a * np.exp(-(((x - middle) / width) ** 2)) + c


def parabola(x, *, a=1.0, b=0.0, c=0.0):
    return a * x * x + b * x + c


TRUTHS = {decay: (1000, 2, 100), peak: (1000, 6.3, 0.4, 100), parabola: (40, -300, 700)}
MODELS = {function: sf.Model.explicit(function) for function in TRUTHS}


def positional(function):
    return lambda x, *values: function(x, **dict(zip(function.__kwdefaults__, values, strict=True)))


def counts(function, seed=0, count=300, outliers=0.0):
    rng, x = np.random.default_rng(seed), np.linspace(0, 10, count)
    y = positional(function)(x, *TRUTHS[function]) + rng.normal(0, 20, count)
    return np.c_[x, np.where(rng.random(count) < outliers, rng.uniform(0, 1500, count), y)]


def regression(function, points, **options):
    values, covariance = curve_fit(
        positional(function), *points.T, TRUTHS[function], xtol=1e-13, ftol=1e-13, **options
    )
    return values, np.sqrt(covariance.diagonal())


def numbers(fit):
    values = [getattr(fit.shape, name) for name in fit.stderr]
    return np.array(values), np.array([*fit.stderr.values()])


@pytest.mark.parametrize("function", TRUTHS)
def test_counts_get_ordinary_regression_in_every_call(function):
    for seed in range(3):  # later calls take a shortcut
        fit = sf.fit(MODELS[function], points := counts(function, seed))
        (values, errors), (expected, expected_errors) = numbers(fit), regression(function, points)
        assert_allclose(values, expected, rtol=1e-6)
        assert_allclose(errors, expected_errors, rtol=1e-4)
        assert len(fit.notes) == 1
        assert NOTE in fit.notes[0]


def test_one_sigma_a_point_is_then_the_error_of_y():
    points, sigma = counts(peak), np.linspace(18, 22, 300)
    fit = sf.fit(MODELS[peak], points, sigma=sigma)
    values, errors = regression(peak, points, sigma=sigma, absolute_sigma=True)
    assert_allclose(numbers(fit), (values, errors), rtol=1e-5)
    misses = (points[:, 1] - positional(peak)(points[:, 0], *values)) / sigma
    assert_allclose(fit.chi2, misses @ misses, rtol=1e-6)


def test_the_counts_of_a_decay_have_errors_that_cover_the_truth():
    x, truth, deviates = np.linspace(0, 10, 400), (5000, 2, 5), []
    for seed in range(20):
        y = np.random.default_rng(seed).poisson(positional(decay)(x, *truth))
        values, errors = numbers(sf.fit(MODELS[decay], np.c_[x, y]))
        deviates.append((values - truth) / errors)
    assert 0.6 < np.sqrt(np.mean(np.square(deviates))) < 1.4


@pytest.mark.parametrize("count", [300, 70_000])
def test_a_peak_of_counts_among_outliers(count):
    points = counts(peak, count=count, outliers=0.25)
    fit = sf.ransac(MODELS[peak], points)
    (values, errors), (expected, expected_errors) = (
        numbers(fit),
        regression(peak, points[fit.inliers]),
    )
    assert_allclose(values, expected, rtol=1e-6)
    assert (abs(values - TRUTHS[peak]) < 4 * errors).all()
    assert (errors < 1.5 * expected_errors).all()


def test_a_batch_chooses_as_a_single_fit_does():
    groups = [counts(peak, seed) for seed in range(4)]
    for fit, points in zip(sf.fit_many(MODELS[peak], groups), groups, strict=True):
        assert_allclose(numbers(fit)[0], regression(peak, points)[0], rtol=1e-6)


@pytest.mark.parametrize("function", TRUTHS)
def test_a_steep_graph_with_noise_on_both_axes_keeps_orthogonal_distances(function):
    x = np.linspace(0, 10, 300)
    points = np.c_[x, positional(function)(x, *TRUTHS[function])]
    points += np.random.default_rng(0).normal(0, 0.02, points.shape)
    fit = sf.fit(MODELS[function], points)
    values, errors = numbers(fit)
    assert (abs(values - TRUTHS[function]) < 4 * errors).all()
    assert not any(NOTE in note for note in fit.notes)


def test_a_named_method_is_kept():
    points = counts(decay)
    fit, regressed = (
        sf.fit(MODELS[decay], points, method="geometric"),
        sf.fit(MODELS[decay], points),
    )
    assert np.std(fit.shape.distance(points)) < np.std(regressed.shape.distance(points))


def spectrum(seed, count=400):
    x = np.linspace(0, 10, count)
    mean = positional(peak)(x, *TRUTHS[peak])
    return x, mean, np.random.default_rng(seed).poisson(mean)


def says_correlated(fit):
    return any("go together" in note for note in fit.notes)


@pytest.mark.parametrize("errors", ["none", "exact x", "by point", "both axes"])
def test_independent_counts_are_not_called_correlated(errors):
    alarms = 0
    for seed in range(30):
        x, mean, y = spectrum(seed)
        options = {
            "none": {},
            "exact x": {"sigma": (0, 1)},
            "by point": {"sigma": np.c_[0 * x, np.sqrt(mean)]},
            "both axes": {"sigma": np.c_[0 * x + 1e-4, np.sqrt(mean)]},
        }[errors]
        alarms += says_correlated(sf.fit(MODELS[peak], np.c_[x, y], **options))
    assert alarms <= 2


def smoothed(seed, count):
    x, mean, _ = spectrum(seed, count)
    noise = gaussian_filter1d(np.random.default_rng(seed).normal(size=count), count / 50)
    return np.c_[x, mean + 15 * noise / noise.std()]


def test_the_errors_of_a_peak_cover_the_truth_in_smoothed_noise():
    fits = [numbers(sf.fit(MODELS[peak], smoothed(seed, 1000))) for seed in range(60)]
    covered = [abs(values - TRUTHS[peak]) < 2 * errors for values, errors in fits]
    assert np.mean(covered, axis=0).min() > 0.85


def test_each_regression_of_a_batch_has_its_own_patterns():
    x, _, y = spectrum(0)
    groups = [smoothed(0, 300), np.c_[x, y], np.c_[x, y][:2], smoothed(1, 500)]
    fits = sf.fit_many(MODELS[peak], groups, sigma=(0, 15))
    assert [says_correlated(fits[g]) for g in (0, 1, 3)] == [True, False, True]
