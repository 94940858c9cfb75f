"""`fit_many` gives each group the answer of `fit` or `ransac`."""

import pickle

import cv2
import numpy as np
import pandas as pd
import polars as pl
import pytest
from makers import make

import shapefit as sf
from benchmarks.scenes import clutter, scene, with_noise
from shapefit.catalog import shape_names


def make_groups(name, count=6, seed=0):
    rng = np.random.default_rng(seed)
    return [with_noise(name, rng, scene(name, rng, 40 + i)[1], 0.01) for i in range(count)]


def assert_same(fits, expected):
    assert [fit.to_dict() for fit in fits] == [fit.to_dict() for fit in expected]


@pytest.mark.parametrize("name", shape_names())
def test_each_answer_is_that_of_fit(name):
    groups = make_groups(name)
    fits = sf.fit_many(name, groups)
    assert_same(fits, [sf.fit(name, group) for group in groups])
    table = pd.DataFrame(fits.to_dict())
    parameters = np.concatenate(list(fits[2].to_dict()["parameters"].values()), axis=None)
    assert table.iloc[2, 3:-1].tolist() == parameters.tolist()


def test_many_runs_on_threads_keep_their_order():
    radii = np.linspace(1, 2, 5000)
    turn = np.linspace(0, 5, 30)
    block = radii[:, None, None] * np.c_[np.cos(turn), np.sin(turn)]
    for groups in (block, list(block)):
        fits = sf.fit_many(sf.Circle, groups)
        np.testing.assert_allclose(fits.to_dict()["radius"], radii, rtol=1e-13)
        assert fits[-1].shape.radius == pytest.approx(2)


@pytest.mark.parametrize("kind", [int, str, object])
def test_labels_in_any_order(kind):
    rng = np.random.default_rng(1)
    groups = make_groups("line")
    labels = np.repeat([7, 3, 9, 1, 5, 2], [len(group) for group in groups]).astype(kind)
    order = rng.permutation(len(labels))
    points, labels, weights = np.concatenate(groups)[order], labels[order], rng.random(len(order))
    fits = sf.fit_many(sf.Line, points, by=labels, weights=weights)
    assert [int(label) for label in fits.labels] == [1, 2, 3, 5, 7, 9]
    masks = [labels == label for label in fits.labels]
    assert_same(fits, [sf.fit(sf.Line, points[m], weights=weights[m]) for m in masks])
    assert pl.DataFrame(fits.to_dict()).height == 6


def test_opencv_contours_as_they_are():
    image = np.zeros((200, 300), np.uint8)
    cv2.circle(image, (60, 70), 40, 255, -1)
    cv2.circle(image, (200, 100), 25, 255, -1)
    image[5, 5] = 255
    contours = cv2.findContours(image, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
    table = pd.DataFrame(sf.fit_many(sf.Circle, contours).to_dict()).sort_values("radius")
    np.testing.assert_allclose(table[["center_x", "radius"]][:2], [[200, 25], [60, 40]], atol=0.7)
    assert "too few" in table.status.iloc[2]


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (np.empty((0, 2)), "too few"),
        ([], "too few"),
        (np.ones((9, 2)), "identical"),
        (np.array([[0, 1], [1, 0], [2, np.nan], [3, 3.0]]), "row 2"),
        (np.ones((9, 3)), "columns"),
        (np.ones((9, 2), complex), "complex"),
        (np.ma.masked_equal([[0.0, 1], [1, 0], [5, 5], [3, 3]], 5), "masked"),
    ],
)
def test_a_failed_group_keeps_its_reason_and_the_rest_go_on(bad, reason):
    first, second = make_groups("circle", 2)
    fits = sf.fit_many(sf.Circle, [first, bad, second])
    assert fits.ok.tolist() == [True, False, True]
    assert fits[2].shape == sf.fit(sf.Circle, second).shape
    with pytest.raises(sf.FitError, match=reason):
        fits[1]
    table = pickle.loads(pickle.dumps(fits)).to_dict()
    assert reason in table["status"][1]
    assert np.isnan(table["radius"]).tolist() == [False, True, False]


def test_options_reach_each_group():
    groups = make_groups("circle")
    weights = [np.arange(len(group)) % 3 for group in groups]
    options = {"fixed": {"radius": 1.0}, "sigma": 0.01}
    fits = sf.fit_many(sf.Circle, groups, weights=weights, **options)
    pairs = zip(groups, weights, strict=True)
    assert_same(fits, [sf.fit(sf.Circle, p, weights=w, **options) for p, w in pairs])
    assert fits.to_dict()["chi2"][0] == fits[0].chi2


def test_sigma_by_group_and_by_axis():
    groups = make_groups("line")
    assert_same(
        sf.fit_many(sf.Line, groups, sigma=(0.01, 0.03)),
        [sf.fit(sf.Line, group, sigma=(0.01, 0.03)) for group in groups],
    )
    sigmas = [np.linspace(0.01, 0.02 + i, len(group)) for i, group in enumerate(groups)]
    for fit, group, sigma in zip(
        sf.fit_many("line", groups, sigma=sigmas), groups, sigmas, strict=True
    ):
        assert fit.chi2 == pytest.approx(np.sum((fit.shape.distance(group) / sigma) ** 2))


def test_robust_groups_are_those_of_ransac():
    rng = np.random.default_rng(2)
    groups = [np.r_[group, clutter(rng, group, 20)] for group in make_groups("circle")]
    for options in ({}, {"threshold": 0.03, "rng": 5}):
        fits = sf.fit_many(sf.Circle, groups, robust=True, **options)
        assert_same(fits, [sf.ransac(sf.Circle, group, **options) for group in groups])
        np.testing.assert_allclose(fits.to_dict()["radius"], 1, atol=0.01)


def test_implicit_models_and_huge_groups():
    model = sf.ImplicitModel(lambda x, y: (x * x + y * y, x, y, 1))
    groups = [*make_groups("circle", 2), scene("circle", np.random.default_rng(0), 140_000)[1]]
    for each in (model, sf.Circle):
        assert_same(sf.fit_many(each, groups), [sf.fit(each, group) for group in groups])


def test_mistakes_in_the_call_are_raised_at_once():
    groups = make_groups("circle")
    with pytest.raises(sf.FitError, match="no method"):
        sf.fit_many(sf.Circle, groups, method="best")
    with pytest.raises(sf.FitError, match="needs `by`"):
        sf.fit_many(sf.Circle, groups[0])
    with pytest.raises(sf.FitError, match="by must have"):
        sf.fit_many(sf.Circle, groups[0], by=[1, 2])
    with pytest.raises(TypeError, match="threshold"):
        sf.fit_many(sf.Circle, groups, threshold=1)
    assert len(sf.fit_many(sf.Circle, [])) == 0


def test_a_hopeless_start_gives_each_group_the_fit_as_it_does_singly():
    turn = np.arange(40.0)
    points, start = np.c_[2 * np.cos(turn), np.sin(turn)], sf.Ellipse((5, 5), (1, 1), 0)
    fits = sf.fit_many(sf.Ellipse, [points, points], start=start)
    np.testing.assert_allclose([fit.shape.semi_axes for fit in fits], [(2, 1), (2, 1)])


@pytest.mark.parametrize(
    "form",
    [
        lambda p: p,
        lambda p: p.astype(np.float32),
        lambda p: p.astype(">f8"),
        lambda p: p[::-1],
        lambda p: p[:, None],
        lambda p: p[:0],
        lambda p: p[:, 0],
        lambda p: np.c_[p, p],
        np.asfortranarray,
        np.ma.array,
        np.ndarray.tolist,
    ],
)
@pytest.mark.parametrize("place", [0, 3, 5])
def test_one_group_of_another_form_among_alike_ones(form, place):
    groups = [make("circle", seed, 10 + seed, noise=0.01).points for seed in range(6)]
    groups[place] = form(groups[place])
    fits = sf.fit_many(sf.Circle, groups)
    for index, points in enumerate(groups):
        if fits.ok[index]:
            assert fits[index].shape == sf.fit(sf.Circle, points).shape
        else:
            with pytest.raises(sf.FitError):
                sf.fit(sf.Circle, points)
