"""`Accumulator` gives the fit of all that it was given."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from makers import make, on_map
from numpy.testing import assert_allclose
from oracles import FEATURES, assert_same_shape, fields_of

import shapefit as sf

CURVED = ["circle", "sphere", "aligned-ellipse", "ellipse", "conic", "ellipsoid"]
MODELS = [(name, None) for name in ("line", "plane", "track")]
MODELS += [(name, method) for name in CURVED for method in ("direct", "taubin", "hyper")]
every_model = pytest.mark.parametrize(("name", "method"), MODELS)


def accumulated(model, chunks, method=None):
    total = sf.Accumulator(model, method=method)
    for chunk in chunks:
        total.add(chunk)
    return total


def assert_same_fit(found, expected, points, tolerance=1e-11):
    assert_allclose(found.shape.distance(points), expected.shape.distance(points), 0, tolerance)
    assert found.rms == pytest.approx(expected.rms, abs=tolerance)
    assert found.n_points == expected.n_points


@every_model
@pytest.mark.parametrize("noise", [0, 0.01])
def test_chunks_of_any_size(name, method, noise):
    points = make(name, noise=noise).points
    fit = accumulated(name, np.split(points, [0, 1, 2, 2, 5, 40]), method).fit()
    expected = sf.fit(name, points, method=method)
    assert_same_fit(fit, expected, points)
    assert_same_shape(fit.shape, fields_of(expected.shape), 1e-10)
    if noise and method is None:
        assert_allclose(fit.covariance, expected.covariance, 1e-6, 1e-15)


@every_model
def test_sorted_chunks_at_map_coordinates(name, method):
    points = on_map(make(name, count=2000, noise=0.01)).points
    points = points[np.argsort(points[:, 0])]
    fit = accumulated(name, np.split(points, 100), method).fit()
    assert_same_fit(fit, sf.fit(name, points, method=method), points, 5e-9)


@pytest.mark.parametrize("scale", [1e-100, 1e-20, 1e20, 1e100])
def test_single_points_at_extreme_scales(scale):
    points = np.r_[[[0, 0]], make("ellipse", noise=0.01).points * scale]
    fit = accumulated("ellipse", points[:, None], "direct").fit()
    assert_same_fit(fit, sf.fit("ellipse", points, method="direct"), points, 1e-10 * scale)


@pytest.mark.parametrize(
    ("model", "points"),
    [
        ("sphere", make("sphere", noise=0.01).points),
        ("line", make("line", noise=0.01, dimension=20).points),
        (sf.ImplicitModel(FEATURES["conic"]), make("conic", noise=0.01).points),
    ],
    ids=["sphere", "wide line", "implicit"],
)
def test_weighted_parts_add_and_stay_as_they_were(model, points):
    weights = np.repeat([1e3, 0, 1], 20) * np.linspace(1, 2, 60)
    first, empty, last = (
        sf.Accumulator(model).add(points[i : i + 20], weights[i : i + 20]) for i in (0, 20, 40)
    )
    before = first.fit().shape
    total = sf.Accumulator(model) + empty + first + last + sf.Accumulator(model)
    method = "hyper" if model == "sphere" else None
    assert_same_fit(
        total.fit(), sf.fit(model, points, weights=weights, method=method), points, 1e-9
    )
    assert first.fit().shape == before


def test_it_pickles_to_a_constant_size():
    points = make("ellipse", count=10_000, noise=0.01).points
    small, large = (
        accumulated("ellipse", [points[:9]]),
        accumulated("ellipse", np.split(points, 50)),
    )
    assert len(pickle.dumps(large)) < len(pickle.dumps(small)) + 100
    resumed = pickle.loads(pickle.dumps(small)).add(points[9:])
    assert_same_fit(resumed.fit(), large.fit(), points)


def test_threads_may_add_to_one_accumulator():
    points, total = make("plane", count=2000, noise=0.01).points, sf.Accumulator("plane")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(total.add, np.split(points, 200)))
    assert_same_fit(total.fit(), sf.fit("plane", points), points)


def test_a_refused_chunk_changes_nothing():
    points = make("line", noise=0.01).points
    total = sf.Accumulator("line").add(points)
    before = total.fit().to_dict()
    for chunk, weights, cause in [
        (np.r_[points, [[0, np.nan, 0]]], None, "row 60"),
        (points[:, :2], None, "3 columns"),
        (points, -np.ones(60), "negative"),
    ]:
        with pytest.raises(sf.FitError, match=cause):
            total.add(chunk, weights)
    assert total.fit().to_dict() == before


def test_what_cannot_be_accumulated_or_fitted():
    for attempt, cause in [
        (lambda: sf.Accumulator("cylinder"), "cannot be accumulated"),
        (lambda: sf.Accumulator("circle", method="geometric"), "cannot be accumulated"),
        (lambda: sf.Accumulator("circle") + sf.Accumulator("ellipse"), "same model"),
        (lambda: sf.Accumulator("circle").fit(), "too few"),
        (lambda: accumulated("circle", [[(0, 0)], [(1, 0)]]).fit(), "too few"),
        (lambda: accumulated("circle", [[(i, i)] for i in range(5)]).fit(), "collinear"),
        (lambda: accumulated("line", [[(0.1, 0.7)]] * 9).fit(), "identical"),
    ]:
        with pytest.raises(sf.FitError, match=cause):
            attempt()
