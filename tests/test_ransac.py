"""`ransac` finds the shape, its threshold and its inliers, or says why not."""

import _thread
import math
import signal
import threading

import numpy as np
import pytest

import shapefit as sf
from benchmarks.reliability import is_recovered
from benchmarks.scenes import clutter, scene, with_noise
from shapefit.catalog import shape_names

CIRCLE = sf.ImplicitModel(lambda x, y: (x * x + y * y, x, y, 1))


class Parabola:
    min_points = 3

    def fit(self, points):
        return np.polyfit(*points.T, 2)

    def distance(self, model, points):
        return np.polyval(model, points[:, 0]) - points[:, 1]


def cluttered(name, seed=0, inliers=300, outliers=300, **form):
    rng = np.random.default_rng(seed)
    truth, exact = scene(name, rng, inliers, **form)
    return truth, np.r_[with_noise(name, rng, exact, 0.01), clutter(rng, exact, outliers)]


@pytest.mark.parametrize("given", [True, False])
@pytest.mark.parametrize("name", shape_names())
def test_every_shape_is_recovered(name, given):
    assert all(is_recovered(name, seed, share, given) for seed in range(3) for share in (1, 0.5))


@pytest.mark.parametrize("given", [True, False])
@pytest.mark.parametrize(("share", "kind"), [(0.15, "uniform"), (0.5, "clusters"), (0.5, "rival")])
def test_a_circle_is_recovered_in_hard_scenes(share, kind, given):
    assert sum(is_recovered("circle", seed, share, given, kind) for seed in range(50)) >= 49


def test_a_half_pipe_is_recovered_with_no_threshold_or_normals():
    assert sum(is_recovered("cylinder", s, 0.5, False, arc=math.pi) for s in range(50)) >= 49


@pytest.mark.parametrize("threshold", [0.03, None])
@pytest.mark.parametrize("name", ["plane", "circle", "ellipse", "cylinder"])
def test_the_result_is_the_fit_of_its_own_inliers_on_every_run(name, threshold):
    points = cluttered(name)[1] + 5e6
    fit = sf.ransac(name, points, threshold=threshold)
    assert np.array_equal(fit.inliers, abs(fit.shape.distance(points)) <= fit.threshold)
    plain = sf.fit(name, points[fit.inliers])
    np.testing.assert_allclose(fit.shape.distance(points), plain.shape.distance(points), atol=1e-7)
    assert (fit.n_points, fit.rms) == (plain.n_points, pytest.approx(plain.rms))
    assert fit.to_dict() == sf.ransac(name, points, threshold=threshold).to_dict()
    assert 0.024 < fit.threshold < 0.04


@pytest.mark.parametrize("count", [12, 50, 1000, 20_000])
@pytest.mark.parametrize("name", ["line", "plane", "circle", "ellipse", "sphere", "circle3d"])
def test_clean_points_are_kept(name, count):
    runs = [cluttered(name, seed, count, 0)[1] for seed in range(max(2, 600 // count))]
    assert np.mean([sf.ransac(name, points).inliers.mean() for points in runs]) > 0.98


@pytest.mark.parametrize("name", ["line", "plane", "circle", "sphere", "cylinder"])
def test_exact_points_are_all_kept(name):
    rng = np.random.default_rng(0)
    exact = scene(name, rng, 200)[1]
    assert sf.ransac(name, exact).inliers.all()
    assert sf.ransac(name, np.r_[exact, clutter(rng, exact, 100)]).n_points == 200


@pytest.mark.parametrize("form", ["uniform", "normal", "grid"])
@pytest.mark.parametrize(("name", "d"), [("line", 2), ("line", 3), ("circle", 2), ("plane", 3)])
def test_pure_clutter_is_refused(name, d, form):
    for seed, count in enumerate([30, 300, 10_000]):
        rng = np.random.default_rng(seed)
        points = rng.normal(size=(count, d)) if form == "normal" else rng.uniform(0, 20, (count, d))
        with pytest.raises(sf.FitError, match="no consensus"):
            sf.ransac(name, points.round() if form == "grid" else points, max_trials=20_000)


def test_gridded_and_repeated_points_are_kept():
    truth, points = cluttered("circle", inliers=3000, outliers=100)
    fit = sf.ransac(sf.Circle, points.round(1))
    assert fit.inliers[:3000].mean() > 0.98
    assert fit.shape.radius == pytest.approx(truth.radius, abs=0.01)


def test_outliers_that_hug_the_shape_do_not_pass_for_noise():
    rng = np.random.default_rng(0)
    heights = np.r_[rng.normal(0, 1e-4, 600), rng.uniform(1e-3, 6e-3, 400)]
    fit = sf.ransac(sf.Plane, np.c_[rng.uniform(-1, 1, (1000, 2)), heights])
    assert abs(fit.shape.point[2]) < 2e-5


def test_far_outliers_do_no_harm():
    truth, points = cluttered("circle")
    points[-20:] *= 1e9
    assert sf.ransac(sf.Circle, points).shape.radius == pytest.approx(truth.radius, abs=0.003)


def test_a_few_probe_points_need_no_normals():
    turn = np.linspace(0, 2 * np.pi, 8, endpoint=False)
    rings = np.concatenate(
        [np.c_[np.cos(turn + z), np.sin(turn + z), turn * 0 + z] for z in (0, 2, 4)]
    )
    points = rings + np.random.default_rng(0).normal(0, 1e-3, rings.shape)
    points[[3, 12]] *= (1.2, 1.2, 1)
    fit = sf.ransac(sf.Cylinder, points)
    assert np.flatnonzero(~fit.inliers).tolist() == [3, 12]
    assert fit.shape.radius == pytest.approx(1, abs=1e-3)


def test_given_normals_are_used():
    truth, points = cluttered("cylinder", inliers=100, outliers=900)
    offsets = points - truth.point
    normals = offsets - np.outer(offsets @ truth.direction, truth.direction)
    fit = sf.ransac(sf.Cylinder, points, normals=normals, threshold=0.03)
    assert fit.shape.radius == pytest.approx(1, abs=0.01)
    with pytest.raises(sf.FitError, match="normals must have"):
        sf.ransac(sf.Cylinder, points, normals=normals[:5])


@pytest.mark.parametrize("threshold", [0.03, None])
def test_implicit_models_and_users_objects(threshold):
    truth, points = cluttered("circle")
    found = sf.Circle.from_coefficients(
        sf.ransac(CIRCLE, points, threshold=threshold).shape.coefficients
    )
    np.testing.assert_allclose(found.center, truth.center, atol=0.005)
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 400)
    y = np.r_[x[:200] ** 2 + rng.normal(0, 0.01, 200), rng.uniform(-1, 2, 200)]
    fit = sf.ransac(Parabola(), np.c_[x, y], threshold=threshold)
    np.testing.assert_allclose(fit.shape, (1, 0, 0), atol=0.01)
    np.testing.assert_allclose(fit.shape, np.polyfit(x[fit.inliers], y[fit.inliers], 2))


def test_a_fault_in_a_users_model_reaches_them():
    class Broken(Parabola):
        def distance(self, model, points):
            raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        sf.ransac(Broken(), cluttered("circle")[1])


@pytest.mark.parametrize("threshold", [0.03, None])
def test_limits_and_fixed_choose_the_lesser_shape(threshold):
    truth, points = cluttered("circle")
    points = np.r_[points, (points[:120] - truth.center) * 0.5 + (0.2, 0) + truth.center]
    limited = sf.ransac(sf.Circle, points, threshold=threshold, limits={"radius": (0.3, 0.7)})
    held = sf.ransac(sf.Circle, points, threshold=threshold, fixed={"radius": 0.5})
    assert (limited.shape.radius, held.shape.radius) == (pytest.approx(0.5, abs=0.005), 0.5)
    np.testing.assert_allclose(held.shape.center, truth.center + np.array([0.2, 0]), atol=0.005)


def test_a_limit_on_the_normal_finds_the_wall_beside_the_floor():
    rng = np.random.default_rng(0)
    points = rng.uniform(0, 1, (1000, 3))
    points[:700, 2], points[700:, 0] = rng.normal(0, 1e-3, 700), rng.normal(0, 1e-3, 300)
    fit = sf.ransac(sf.Plane, points, limits={"normal": ((-1, 0, 0), 0.2)})
    assert fit.shape.normal[0] > 0.9999


def test_running_out_of_trials_is_said():
    points = cluttered("circle")[1]
    short = sf.ransac(sf.Circle, points, threshold=0.03, max_trials=20)
    assert (short.trials, short.confidence < 0.999) == (20, True)
    assert "ran out" in short.notes[0]
    full = sf.ransac(sf.Circle, points, threshold=0.03)
    assert (full.confidence >= 0.999, full.notes) == (True, ())
    early = sf.ransac(sf.Circle, points, threshold=0.03, stop_rms=0.015, min_inliers=250)
    assert early.trials < full.trials
    assert early.n_points >= 250


def test_weights_of_zero_are_absent():
    truth, points = cluttered("circle", inliers=100, outliers=50)
    rival = cluttered("circle", seed=1, outliers=0)[1]
    fit = sf.ransac(sf.Circle, np.r_[points, rival], weights=np.arange(450) < 150)
    assert not fit.inliers[150:].any()
    np.testing.assert_allclose(fit.shape.center, truth.center, atol=0.01)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"threshold": 0}, "threshold"),
        ({"threshold": math.nan}, "threshold"),
        ({"confidence": 1}, "confidence"),
        ({"max_trials": 0}, "max_trials"),
        ({"min_inliers": 500}, "fewer than min_inliers|no consensus"),
        ({"min_inliers": 601}, "only 600"),
        ({"limits": {"size": (0, 1)}}, "center, radius"),
        ({"limits": {"radius": (2, 1)}}, "low, high"),
        ({"limits": {"radius": (1e-4, 2e-4)}}, "limits"),
        ({"weights": -np.ones(600)}, "negative"),
    ],
)
def test_bad_options_are_named(options, reason):
    with pytest.raises(sf.FitError, match=reason):
        sf.ransac(sf.Circle, cluttered("circle")[1], **options)


@pytest.mark.parametrize("threshold", [0.1, None])
def test_bad_points_are_named(threshold):
    for points, reason in (
        ([(0, 0), (1, 1)], "too few"),
        ([(i, i) for i in range(9)], "collinear"),
        ([(1, 1)] * 9, "identical"),
        ([(0, 0), (1, 1), (2, math.inf), (4, 1)], "row 2"),
    ):
        with pytest.raises(sf.FitError, match=reason):
            sf.ransac(sf.Circle, points, threshold=threshold)


@pytest.mark.parametrize("is_batch", [False, True])
def test_ctrl_c_ends_a_long_search(request, is_batch):
    # A shell starts background jobs with the signal ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    points = np.random.default_rng(0).random((2000, 2))

    def search(**options):
        if is_batch:
            return sf.fit_many(sf.Ellipse, [points] * 4, robust=True, **options)
        return sf.ransac(sf.Ellipse, points, **options)

    search(threshold=0.1)  # compile first
    threading.Timer(0.2, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        search(threshold=1e-12, max_trials=10**8)


def test_a_handful_of_whole_numbers():
    fit = sf.ransac(sf.Line, [(0, 0), (1, 1), (2, 2), (3, 3), (4, 9)])
    assert fit.inliers.tolist() == [True, True, True, True, False]


@pytest.mark.parametrize(
    ("name", "count", "fixed"),
    [
        ("plane", 150_000, None),
        ("circle", 30_000, {"radius": 1.0}),
        ("ellipse", 30_000, None),
        ("circle3d", 30_000, None),
    ],
)
def test_far_more_points_than_the_search_samples(name, count, fixed):
    truth, points = cluttered(name, inliers=count, outliers=count)
    fit = sf.ransac(name, points, threshold=0.03, fixed=fixed)
    distances, plain = fit.shape.distance(points), sf.fit(name, points[fit.inliers], fixed=fixed)
    assert np.array_equal(fit.inliers, abs(distances) <= 0.03)
    np.testing.assert_allclose(distances, plain.shape.distance(points), atol=1e-9)
    np.testing.assert_allclose(
        abs(distances[:count]), abs(truth.distance(points[:count])), atol=1e-3
    )


def test_a_fit_prints_with_numpy_numbers_in_it():
    assert repr(sf.Fit(None, np.float64(1), 1)).endswith("n_points=1)")


@pytest.mark.parametrize("seed", [2, 3, 6, 8, 10])
def test_a_wide_band_of_clutter_neither_wins_nor_ends_the_search(seed):
    assert is_recovered("conic", seed, 0.15, False)


def test_many_weighted_points_with_every_field_held_or_none():
    truth, points = cluttered("circle", inliers=30_000, outliers=20_000)
    weights = np.arange(len(points)) % 3
    points[weights == 0] = np.nan
    held = {"center": truth.center, "radius": truth.radius}
    for fixed in (None, held):
        fit = sf.ransac(sf.Circle, points, threshold=0.03, weights=weights, fixed=fixed)
        distances = np.linalg.norm(points - fit.shape.center, axis=1) - fit.shape.radius
        assert np.array_equal(fit.inliers, abs(distances) <= 0.03)
        assert fit.shape.radius == pytest.approx(truth.radius, abs=3e-4)
    assert fit.stderr["radius"] == 0


def test_few_clean_points_end_soon_and_say_that_they_are_few():
    turn = np.arange(7) * 2 * np.pi / 7
    for seed in range(20):
        points = np.random.default_rng(seed).normal(10 * np.c_[np.cos(turn), np.sin(turn)], 0.01)
        fit = sf.ransac(sf.Circle, points)
        assert (fit.n_points, fit.trials < 2000) == (7, True)
        assert "too few points to tell an outlier" in fit.notes[0]


@pytest.mark.parametrize("threshold", [0.03, None])
def test_a_start_is_tried_first_and_a_bad_one_does_no_harm(threshold):
    truth, points = cluttered("circle", inliers=100, outliers=900)
    fit = sf.ransac(sf.Circle, points, threshold=threshold, start=truth, max_trials=1)
    assert fit.inliers[:100].mean() > 0.95
    fit = sf.ransac(sf.Circle, points, threshold=threshold, start=sf.Circle((50, 50), 1))
    assert fit.inliers[:100].mean() > 0.95
    with pytest.raises(sf.FitError, match="start must be a circle"):
        sf.ransac(sf.Circle, points, start=sf.Line((0, 0), (1, 0)))


def test_normals_that_would_not_be_used_are_refused():
    points = cluttered("sphere")[1]
    with pytest.raises(sf.FitError, match="leave normals out"):
        sf.ransac(sf.Sphere, points, normals=points)


@pytest.mark.parametrize("threshold", [0.01, None])
def test_points_that_fix_no_shape_are_refused_as_by_fit(threshold):
    corners = [(x, y, z) for x, y in ((10, 0), (0, 10), (-10, 0), (0, -10)) for z in (0, 10)]
    with pytest.raises(sf.FitError, match="no unique cylinder"):
        sf.ransac(sf.Cylinder, np.random.default_rng(0).normal(corners, 0.001), threshold=threshold)


def test_an_error_advises_only_what_can_help():
    points = np.random.default_rng(0).random((30, 2))
    with pytest.raises(sf.FitError, match="raise max_trials"):
        sf.ransac(sf.Line, points, max_trials=10)
    with pytest.raises(sf.FitError, match=r"if there is one, give a threshold$"):
        sf.ransac(sf.Line, points)  # every pair of points has been tried


@pytest.mark.parametrize("given", [True, False])
@pytest.mark.parametrize("name", ["rectangle", "box"])
def test_a_side_that_no_sample_lay_on_is_found(name, given):
    assert all(is_recovered(name, seed, 0.35, given) for seed in range(6))


def test_clutter_that_widened_a_rare_cones_band_is_shed():
    assert is_recovered("cone", 39, 0.15, False)
