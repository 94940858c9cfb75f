"""A model in each verb, and when its function changes or its input is bad."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose

import shapefit as sf

X = np.linspace(0, 4, 60)
TRUE = {"a": 2.5, "b": 1.3, "c": 0.5}
POWER = 1


def decay(x, *, a=2.0, b=1.0, c=0.0):
    return a * np.exp(-b * x) + c


def untraceable(x, *, a=2.0, b=1.0, c=0.0):
    return decay(np.asarray(x, float), a=a, b=b, c=c)


DECAY = sf.Model.explicit(decay)


def sample(count=60, seed=0, sigma=0.01):
    x = np.linspace(0, 4, count)
    return np.c_[x, decay(x, **TRUE)] + np.random.default_rng(seed).normal(size=(count, 2)) * sigma


def values(fit):
    return [fit.shape.a, fit.shape.b, fit.shape.c]


def test_fixed_parameters_are_constants():
    fit = sf.fit(DECAY, sample(), fixed={"b": 1.25})
    plain = sf.fit(
        sf.Model.explicit(lambda x, *, a=2.0, c=0.0: decay(x, a=a, b=1.25, c=c)), sample()
    )
    assert_allclose(values(fit), [plain.shape.a, 1.25, plain.shape.c])
    assert fit.stderr == pytest.approx({**plain.stderr, "b": 0})
    assert (fit.dof, sf.fit(DECAY, sample(), fixed=TRUE).dof) == (58, 60)


def test_fit_many_and_threads_give_each_groups_fit():
    groups = [sample(20 + seed, seed) for seed in range(30)]
    fits = sf.fit_many(DECAY, [*groups, groups[0][:2]], sigma=(0.01, 0.02), start={"b": 2})
    with ThreadPoolExecutor(4) as pool:
        singles = list(pool.map(lambda points: sf.fit(DECAY, points, sigma=(0.01, 0.02)), groups))
    table = fits.to_dict(stderr=True)
    assert_allclose(table["b"][:-1], [fit.shape.b for fit in singles])
    assert_allclose(table["b_stderr"][:-1], [fit.stderr["b"] for fit in singles], 1e-5)
    assert "needs at least 3" in table["status"][-1]


@pytest.mark.parametrize(("function", "count"), [(decay, 140_000), (untraceable, 400)])
def test_chunks_and_dask_give_the_fit_of_all_the_points(function, count):
    model, points = sf.Model.explicit(function), sample(count, sigma=(0, 0.01))
    fit = sf.fit(model, points, sigma=(0, 0.01))
    lazy = sf.fit(model, da.from_array(points, (count // 3, 2)), sigma=(0, 0.01))
    assert_allclose([*values(lazy), lazy.chi2], [*values(fit), fit.chi2])
    misses = points[:, 1] - decay(points[:, 0], **fit.to_dict()["parameters"])
    assert abs(misses.sum()) < 1e-6 * misses.std() * count**0.5  # the slope of the cost by c


@pytest.mark.parametrize(
    "options", [{}, {"threshold": 0.04}, {"fixed": {"c": 0.5}}, {"start": {"b": 2}}]
)
def test_ransac_gives_the_fit_of_its_inliers(options):
    points = sample(200)
    points[::3] = np.random.default_rng(1).uniform(0, 4, (67, 2))
    fit = sf.ransac(DECAY, points, **options)
    assert_allclose(values(fit), [*TRUE.values()], 0.02)
    assert_allclose(
        values(fit), values(sf.fit(DECAY, points[fit.inliers], fixed=options.get("fixed")))
    )


def test_limits_choose_among_curves():
    points = np.r_[sample(100), sample(50, 1) + np.array([0, 3])]
    assert sf.ransac(DECAY, points, limits={"c": (2, None)}).shape.c == pytest.approx(3.5, 0.01)


@pytest.mark.parametrize("is_uneven", [False, True])
def test_ransac_measures_in_sigmas_where_the_axes_have_other_units(is_uneven):
    rng, count = np.random.default_rng(2), 300
    sigma = np.c_[
        np.zeros(count), rng.uniform(5e6, 2e7, count) if is_uneven else np.full(count, 1e7)
    ]
    points = sample(count, sigma=0) * [1, 1e9] + rng.normal(size=(count, 2)) * sigma
    points[::3, 1] += rng.uniform(1e8, 2e9, 100)
    fit = sf.ransac(DECAY, points, sigma=sigma if is_uneven else sigma[0])
    assert_allclose(values(fit), [2.5e9, 1.3, 5e8], 0.01)
    assert not fit.inliers[::3].any()
    assert fit.n_points > 190


@pytest.mark.parametrize("function", [decay, untraceable])
def test_models_and_results_pickle_and_are_stored(function):
    model, points = sf.Model.explicit(function), sample()
    fit = sf.fit(model, points)
    twin, again = pickle.loads(pickle.dumps((model, fit)))
    assert (twin, hash(twin), again.shape, again.stderr) == (
        model,
        hash(model),
        fit.shape,
        fit.stderr,
    )
    assert_allclose(again.shape.distance(points), fit.shape.distance(points))
    assert_allclose(values(sf.fit(model, points, start=again.shape)), values(fit))
    assert sf.Fit.from_dict(fit.to_dict(), model=model).shape == fit.shape


def test_a_changed_global_or_closure_never_runs_stale_code(monkeypatch):
    held = {"factor": 1.0}
    by_global = sf.Model.explicit(lambda x, *, a=1.0: a * x**POWER)
    by_closure = sf.Model.explicit(lambda x, *, a=1.0: a * held["factor"] * x**2)
    equation = sf.ImplicitModel(lambda x, y: (held["factor"] * x**2, y))
    points = np.c_[X, 6 * X**2]
    for _ in range(2):  # the second call of a kind takes a shortcut
        before, _, _ = (sf.fit(model, points).shape for model in (by_closure, by_global, equation))
    monkeypatch.setitem(globals(), "POWER", 2)
    held["factor"] = 3.0
    assert sf.fit(by_global, points).shape.a == pytest.approx(6)
    assert sf.fit(by_closure, points).shape.a == pytest.approx(2)
    assert np.divide(*sf.fit(equation, points).shape.coefficients) == pytest.approx(-2)
    assert_allclose(before.at(X), points)


def test_a_change_inside_a_helper_is_seen():
    def helper(x):
        return factor * x

    model = sf.Model.explicit(lambda x, *, a=1.0: a * helper(x))
    for factor in (1, 1, 2, np.float64(3), np.array(4.0), 1):
        assert sf.fit(model, np.c_[X, 6 * X]).shape.a == pytest.approx(6 / factor)


def test_code_that_can_tell_a_symbol_from_an_array_is_not_traced():
    tricky = sf.Model.explicit(lambda x, *, a=1.0: a * x * (2 if isinstance(x, np.ndarray) else 1))
    assert sf.fit(tricky, np.c_[X, 6 * X]).shape.a == pytest.approx(3)


def shifts_in_place(x, *, a=1.0, m=0.0):
    shifted = x
    shifted -= m
    return a * x * shifted


def adds_truths(x, *, a=1.0, m=0.0):
    return a * x + m * ((x > 601) + (x > 603))


@pytest.mark.parametrize("function", [shifts_in_place, adds_truths])
def test_a_function_means_what_it_does_to_arrays(function):
    points = np.c_[600 + X, function(600 + X, a=3, m=599)]
    shape = sf.fit(sf.Model.explicit(function), points, sigma=(0, 1)).shape
    assert_allclose([shape.a, shape.m], [3, 599])


def test_a_reloaded_function_is_traced_again():
    def line(x, *, a=1.0):
        return a * x

    model = sf.Model.explicit(line)
    assert sf.fit(model, np.c_[X, 6 * X]).shape.a == pytest.approx(6)
    line.__code__ = (lambda x, *, a=1.0: 2 * a * x).__code__  # as IPython's autoreload does
    assert sf.fit(model, np.c_[X, 6 * X]).shape.a == pytest.approx(3)


class Mine(Exception):
    pass


def test_the_users_own_exception_comes_through():
    def fails_later(x, *, a=1.0):
        if a > 2:
            raise Mine
        return a * x

    model, points = sf.Model.explicit(fails_later), np.c_[X, 6 * X]
    for call in (
        sf.fit,
        sf.ransac,
        lambda m, p: sf.fit_many(m, [p]),
        lambda m, p: sf.fit(m, da.from_array(p)),
    ):
        with pytest.raises(Mine):
            call(model, points)


def test_a_step_into_nan_is_only_rejected():
    root = sf.Model.explicit(lambda x, *, a=100.0: np.sqrt(a) * x)
    assert sf.fit(root, np.c_[X, 0.1 * X], sigma=(0, 1)).shape.a == pytest.approx(0.01)


LINE = np.c_[X, 2 * X + 1]


@pytest.mark.parametrize(
    ("function", "points", "cause"),
    [
        (lambda x, *, a=3.0: np.log(a - x), LINE, r"not finite in row 45, .* at the start, a=3"),
        (lambda x, *, a=1.0, b=1.0: a * x + 1, LINE, "parameter b changes nothing"),
        (
            lambda x, *, a=1.0, c=0.0, b=1.0: a * b * x + c,
            LINE,
            "a can stand in for the parameter b",
        ),
        (lambda x, *, c=(1, 1, 1): c[0] + c[1] * x + c[2], LINE, r"c\[0\] can stand in .* c\[2\]"),
        (lambda x, *, a=1.0: x / a + 3, np.c_[X, 0 * X + 3], "runs away: the parameter a"),
        (decay, LINE, "runs away: the parameter [ac]"),
        (decay, np.c_[LINE, X], "must have 2 columns, but they have 3"),
        (untraceable, np.c_[LINE, X], "must have 2 columns, but they have 3"),
        (decay, LINE[:2], "needs at least 3, but got 2"),
        (decay, np.r_[LINE, [[np.nan, 0]]], "row 60 is not finite"),
        (lambda x, *, a=1.0: a * (x - x.mean()), LINE, "each point alone"),
        (lambda x, *, a=1.0: a * x + 1j, LINE, "real arrays"),
        (lambda x, a, b: a * x + b, LINE, "no parameters"),
        (lambda x, *, distance=1.0: x / distance, LINE, "rename"),
        (lambda x, *, a=np.nan: x / a, LINE, "default of a"),
    ],
)
def test_bad_formulas(function, points, cause):
    with pytest.raises(sf.FitError, match=cause):
        sf.fit(sf.Model.explicit(function), points, sigma=np.eye(points.shape[1])[-1:])


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: sf.fit(DECAY, LINE, start={"d": 1}), "start names 'd', but the model has a, b, c"),
        (lambda: sf.fit(DECAY, LINE, start=[1, 2, 3]), "start must be a shape"),
        (lambda: sf.fit(DECAY, LINE, start={"b": -999}), "not finite in row 11"),
        (lambda: sf.fit(DECAY, LINE, fixed={"d": 1}), "no field 'd'"),
        (lambda: sf.fit(DECAY, LINE, sigma=(0, 0)), "sigma must be positive"),
        (lambda: sf.fit(DECAY, LINE, method="direct"), "no method"),
        (lambda: DECAY.shape_from({}).transformed(np.eye(3)), "own coordinates"),
        (lambda: sf.Model.parametric(decay), r"x=\(low, high\)"),
        (lambda: sf.Model.parametric(decay, x=(1, 0)), r"must be \(low, high\)"),
        (lambda: sf.fit(sf.Model.parametric(decay, x=(0, 1)), LINE), "tuple of all the columns"),
        (lambda: sf.fit(sf.Model.implicit(lambda x, y, *, a=1: (x, y - a)), LINE), "one value"),
        (lambda: sf.fit(sf.Model.implicit(lambda x, y, z, *, a=1: z - a), LINE), "3 columns"),
        (
            lambda: sf.fit(sf.Model.implicit(lambda x, y, *, a=1: x * x + y * y + a * a + 1), LINE),
            "no point",
        ),
    ],
)
def test_bad_calls(call, cause):
    with pytest.raises(sf.FitError, match=cause):
        call()


def spoilt(x, y, share, seed=0):
    rng = np.random.default_rng(seed)
    is_stray = rng.random(len(x)) < share
    return np.c_[x, np.where(is_stray, rng.uniform(0, 1.3, len(x)), rng.normal(y, 0.01))]


@pytest.mark.parametrize("sigma", [None, (0.002, 0.01)])
def test_ransac_does_not_take_a_steep_wave_that_is_near_every_point(sigma):
    wave = sf.Model.explicit(lambda x, *, a=1.0, w=1.0, p=0.0, c=0.0: a * np.sin(w * x + p) + c)
    x = np.linspace(0, 1, 400)
    for seed in range(4):
        points = spoilt(x, 0.5 + 0.5 * np.sin(20 * x), 0.3, seed)
        fit = sf.ransac(wave, points, sigma=sigma)
        assert abs(fit.shape.w) == pytest.approx(20, 0.01)
        assert_allclose(fit.rms, sf.fit(wave, points[fit.inliers], sigma=sigma).rms, 1e-6)


def test_a_failure_hints_at_axes_with_other_units():
    with pytest.raises(sf.FitError, match=r"runs away.*give sigma by axis: \(0, 1\)"):
        sf.fit(DECAY, np.c_[X, 1e3 * X])


@pytest.mark.parametrize("x_error", [0, 0.002])
@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_ransac_finds_a_peak_in_any_units(unit, x_error):
    peak = sf.Model.explicit(lambda x, *, a=1.0, m=0.0, w=1.0: a * np.exp(-(((x - m) / w) ** 2)))
    x = np.linspace(0, 1, 400)
    points = spoilt(x, np.exp(-(((x - 0.5) / 0.07) ** 2)), 0.1) * [unit, 1]
    shape = sf.ransac(peak, points, sigma=(x_error * unit, 0.01)).shape
    assert_allclose([shape.a, shape.m / unit, abs(shape.w) / unit], [1, 0.5, 0.07], 0.02)


@pytest.mark.parametrize("options", [{"sigma": (0, 0.01)}, {"threshold": 0.03}])
def test_ransac_finds_a_peak_that_holds_few_of_the_points(options):
    peak = sf.Model.explicit(
        lambda x, *, a=1.0, m=0.0, w=1.0, c=0.0: a * np.exp(-(((x - m) / w) ** 2)) + c
    )
    x = np.linspace(640, 680, 1000)
    y = np.exp(-(((x - 656.3) / 0.5) ** 2)) + 0.1
    groups = [spoilt(x, y, 0.3 * (seed > 0), seed) for seed in range(8)]
    for fit in (
        *sf.fit_many(peak, groups, robust=True, **options),
        sf.ransac(peak, groups[0], **options),
    ):
        assert_allclose([fit.shape.a, fit.shape.m, fit.shape.w], [1, 656.3, 0.5], 0, 0.03)


def peak(x, *, a=1.0, m=0.0, w=1.0, c=0.0):
    return a * np.exp(-(((x - m) / w) ** 2)) + c


def star(x, y, *, a=1.0, m=0.0, k=0.0, w=1.0, c=0.0):
    return peak(np.hypot(x - m, y - k), a=a, w=w, c=c)


FEATURES = {
    "peak": (peak, [np.arange(200.0)], {"m": 80.3, "w": 4, "c": 0.1}),
    "decay": (decay, [np.arange(2000.0)], {"a": 1, "b": 0.08, "c": 0.1}),
    "star": (star, np.indices((36, 36)).reshape(2, -1) * 1.0, {"m": 9.3, "k": 20, "w": 2.5}),
}


@pytest.mark.parametrize("given", ["nothing", "threshold", "sigma", "sigma by point"])
@pytest.mark.parametrize("name", FEATURES)
def test_ransac_finds_a_feature_of_a_few_dozen_points(name, given):
    function, places, truth = FEATURES[name]
    heights, sigma = function(*places, **truth), np.r_[[0] * len(places), 0.01]
    options = {
        "threshold": {"threshold": 0.03},
        "sigma": {"sigma": sigma},
        "sigma by point": {"sigma": np.tile(sigma, (len(heights), 1))},
    }.get(given, {})
    model, errors = sf.Model.explicit(function), []
    for seed in range(12):
        points = np.c_[*places, spoilt(heights, heights, 0.3, seed)[:, 1]]
        errors.append(abs(sf.ransac(model, points, **options).shape.at(*places)[:, -1] - heights))
    assert np.max(errors) < 0.08


def test_limits_choose_the_lesser_of_two_peaks():
    x = np.arange(400.0)
    points = spoilt(x, peak(x, m=100, w=12) + peak(x, m=300, w=5), 0.1)
    model = sf.Model.explicit(peak)
    assert sf.ransac(model, points, threshold=0.03).shape.m == pytest.approx(100, abs=0.1)
    lesser = sf.ransac(model, points, threshold=0.03, start={"m": 298}, limits={"m": (250, 350)})
    assert lesser.shape.m == pytest.approx(300, abs=0.1)


def test_ransac_finds_a_wave_of_many_periods():
    wave = sf.Model.explicit(lambda x, *, a=1.0, w=1.0, p=0.0, c=0.0: a * np.sin(w * x + p) + c)
    x = np.linspace(0, 1, 600)
    fit = sf.ransac(wave, spoilt(x, 0.6 + 0.5 * np.sin(1000 * x), 0.3), sigma=(0, 0.01))
    assert abs(fit.shape.w) == pytest.approx(1000, 1e-4)
