"""Models against odrpack, SciPy and the built-in shapes."""

import functools

import numpy as np
import odrpack
import pytest
from makers import make
from numpy.testing import assert_allclose
from scipy import special, stats
from scipy.optimize import curve_fit
from scipy.spatial import KDTree

import shapefit as sf

X = np.linspace(0, 4, 60)
# Any tighter, and its penalty method for implicit models breaks down.
TIGHT = {"sstol": 1e-12, "partol": 1e-10, "maxit": 1000, "diff_scheme": "central"}


def decay(x, *, a=2.0, b=1.0, c=0.0):
    return a * np.exp(-b * x) + c


def peak(x, *, height=1.0, middle=0.0, width=1.0):
    return height * np.exp(-(((x - middle) / width) ** 2) / 2)


def dish(x, y, *, focus=1.0, x0=0.0, y0=0.0, z0=0.0):
    return ((x - x0) ** 2 + (y - y0) ** 2) / (4 * focus) + z0


def egg(x, y, *, a=1.0, b=1.0, p=2.0):
    return abs(x / a) ** p + abs(y / b) ** p - 1


DECAY, PEAK, DISH = map(sf.Model.explicit, (decay, peak, dish))
EGG = sf.Model.implicit(egg)


def noisy(columns, sigma, seed=0):
    points = np.column_stack(columns)
    return points + np.random.default_rng(seed).normal(size=points.shape) * sigma


def on_egg(p, count=80):
    circle = np.c_[np.cos(turn := np.linspace(0, 6.2, count) + 0.03), np.sin(turn)]
    return (circle / (abs(circle) ** p).sum(1, keepdims=True) ** (1 / p) * [2, 1]).T


def numbers(fit):
    fields = fit.to_dict()
    return np.hstack([*fields["parameters"].values()]), np.hstack([*fields["stderr"].values()])


def assert_as_odrpack(model, function, points, sigma, start, implicit=False):
    """With a sigma its errors are absolute; without, they come from the residuals."""
    fit, names = sf.fit(model, points, sigma=sigma), function.__kwdefaults__
    weights = np.broadcast_to(1.0 if sigma is None else sigma, points.shape).T ** -2.0
    k = points.shape[1] - (not implicit)
    other = odrpack.odr_fit(
        lambda x, beta: function(*np.atleast_2d(x), **dict(zip(names, beta, strict=True))),
        points.T[:k].squeeze().copy(),
        points[:, -1] * (not implicit),
        np.array(start, float),
        weight_x=weights[:k].squeeze().copy(),
        **({"task": "implicit-ODR"} if implicit else {"weight_y": weights[-1].copy()}),
        **TIGHT,
    )
    values, errors = numbers(fit)
    expected = other.sd_beta if sigma is None else np.sqrt(other.cov_beta.diagonal())
    assert_allclose(values / errors, other.beta / errors, 0, 1e-4)
    assert_allclose(errors, expected, 1e-4)
    cost = fit.rms**2 * len(points) if sigma is None else fit.chi2
    assert cost == pytest.approx(other.sum_square, 1e-6)


UNEVEN = np.random.default_rng(1).uniform(0.01, 0.05, (80, 3))


@pytest.mark.parametrize("kind", ["none", "number", "by axis", "by point"])
def test_values_and_errors_are_odrpacks(kind):
    def sigma_for(count, d):
        sigma = {"number": 0.02, "by axis": UNEVEN[0, :d], "by point": UNEVEN[:count, :d]}.get(kind)
        return sigma, 0.02 if sigma is None else sigma

    sigma, size = sigma_for(60, 2)
    assert_as_odrpack(
        DECAY, decay, noisy([X, decay(X, a=2.5, b=1.3, c=0.5)], size), sigma, (2, 1, 0)
    )
    sigma, size = sigma_for(80, 2)
    assert_as_odrpack(EGG, egg, noisy(on_egg(3), size), sigma, (2, 1, 3), implicit=True)
    (sigma, size), xy = sigma_for(80, 3), np.random.default_rng(2).uniform(-1, 1, (2, 80))
    points = noisy([*xy, dish(*xy, focus=0.4, x0=0.2, z0=1)], size)
    assert_as_odrpack(DISH, dish, points, sigma, (0.5, 0.1, 0.1, 1))


@pytest.mark.parametrize("is_uneven", [False, True])
@pytest.mark.parametrize("units", [(1, 1), (1e-9, 1e12)])
def test_an_exact_x_makes_it_curve_fit(is_uneven, units):
    errors = UNEVEN[:60, 0] if is_uneven else np.full(60, 0.03)
    points = noisy([X, decay(X, a=2.5, b=1.3, c=0.5)], np.c_[0 * X, errors])
    values, covariance = curve_fit(
        lambda x, a, b, c: decay(x, a=a, b=b, c=c), *points.T, (2, 1, 0), errors, True, ftol=1e-15
    )
    sigma = np.c_[0 * X, errors] * units
    fit = sf.fit(DECAY, points * units, sigma=sigma if is_uneven else sigma[0])
    scales = np.array([units[1], 1 / units[0], units[1]])
    assert_allclose(numbers(fit)[0], values * scales, 1e-7)
    assert_allclose(fit.covariance, covariance * np.outer(scales, scales), 1e-5)
    assert fit.notes == ()


def test_an_exact_y_makes_it_the_regression_of_x():
    points = noisy([X, decay(X, a=2.5, b=1.3)], (0.02, 0))
    slope, intercept = np.polyfit(np.log(points[:, 1]), points[:, 0], 1)
    shape = sf.fit(DECAY, points, sigma=(0.02, 0), fixed={"c": 0}).shape
    assert_allclose([shape.a, shape.b], [np.exp(-intercept / slope), -1 / slope], 1e-8)


def test_vectors_of_parameters_and_several_columns():
    rng = np.random.default_rng(3)
    x, y = rng.normal(size=(50, 4)), rng.normal(size=(50, 2))
    linear = sf.Model.explicit(lambda *x, w=(0, 0, 0, 0): w @ np.stack(x))
    fit = sf.fit(linear, np.c_[x, y[:, 0]], sigma=(0, 0, 0, 0, 1))
    assert_allclose(fit.shape.w, np.linalg.lstsq(x, y[:, 0])[0])
    assert_allclose(fit.stderr["w"] ** 2, np.linalg.inv(x.T @ x).diagonal())
    path = sf.Model.explicit(
        lambda t, *, u=(0, 0, 0), v=(0, 0): (np.polyval(u, t), np.polyval(v, t))
    )
    fit = sf.fit(path, np.c_[x[:, 0], y], sigma=(0, 1, 2))
    assert_allclose(fit.shape.u, np.polyfit(x[:, 0], y[:, 0], 2))
    assert_allclose(fit.shape.v, np.polyfit(x[:, 0], y[:, 1], 1))
    assert fit.dof == 95


def ring(t, *, center=(0, 0), radius=1.0):
    return center[0] + radius * np.cos(t), center[1] - radius * np.sin(t)


def globe(u, v, *, center=(0, 0, 0), radius=1.0):
    directions = np.sin(u) * np.cos(v), np.sin(u) * np.sin(v), np.cos(u)
    return [c + radius * direction for c, direction in zip(center, directions, strict=True)]


def ball(*p, center=(0, 0, 0), radius=1.0):
    return sum((x - c) ** 2 for x, c in zip(p, center, strict=True)) - radius**2


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (sf.Model.parametric(ring, t=(0, 2 * np.pi)), "circle"),
        (sf.Model.parametric(globe, u=(0, np.pi), v=(0, 2 * np.pi)), "sphere"),
        (sf.Model.implicit(ball), "sphere"),
    ],
    ids=repr,
)
def test_a_built_in_shape_as_a_model(model, name):
    for seed in range(5):
        points = make(name, seed, noise=0.05).points
        weights = np.arange(len(points)) % 3
        fit, expected = (
            sf.fit(model, points, weights=weights),
            sf.fit(name, points, weights=weights),
        )
        assert_allclose(numbers(fit), numbers(expected), 1e-5, 1e-8)
        assert (fit.rms, fit.n_points, fit.dof) == pytest.approx(
            (expected.rms, expected.n_points, expected.dof)
        )
        assert_allclose(fit.shape.distance(points), expected.shape.distance(points), 0, 1e-7)
        assert_allclose(fit.shape.project(points), expected.shape.project(points), 0, 1e-7)


def test_a_helix_of_many_turns():
    helix = sf.Model.parametric(
        lambda t, *, r=1.0, k=0.02: (r * np.cos(t), r * np.sin(t), k * t), t=(0, 99)
    )
    t = np.random.default_rng(4).uniform(0, 99, 300)
    points = noisy(helix.shape_from({"r": 1.2, "k": 0.0202}).at(t).T, 0.005)
    fit = sf.fit(helix, points)
    assert_allclose(numbers(fit)[0] / numbers(fit)[1], (1.2, 0.0202) / numbers(fit)[1], 0, 3)
    assert_allclose(fit.shape.coordinate(points), t, 0, 0.02)
    nearest = KDTree(fit.shape.at(np.linspace(-1, 100, 400_000))).query(points)[0]
    assert_allclose(fit.shape.distance(points), nearest, 0, 1e-4)
    assert (fit.dof, fit.shape.signed) == (598, False)


@pytest.mark.parametrize("p", [1, 1.3, 12])
def test_corners_and_sharp_bends(p):
    shape = sf.fit(EGG, noisy(on_egg(p, 200), 0.01)).shape
    assert_allclose([shape.a, shape.b, shape.p], [2, 1, p], 0.05)


def test_the_nearest_point_from_a_centre_or_a_ridge():
    ellipse = EGG.shape_from({"a": 2})
    assert_allclose(ellipse.distance([(0, 0), (0.75, 0), (5, 0)]), [-1, -(0.8125**0.5), 3])
    parabola = sf.Model.explicit(lambda x, *, a=1.0: a * x * x).shape_from({})
    assert_allclose(parabola.distance([(0, 2), (0, -2)]), [1.75**0.5, -2])


def test_a_root_through_the_origin():
    law = sf.Model.explicit(lambda x, *, a=1.0, b=1.0: a * x**b)
    shape = sf.fit(law, np.c_[X, 2 * X**0.5]).shape
    assert_allclose([shape.a, shape.b, shape.distance((0, 0.1))], [2, 0.5, 0.0025], 2e-3)


def test_defaults_far_from_the_answer():
    rng = np.random.default_rng(5)
    for seed in range(25):
        xy = rng.uniform(-2, 2, (2, 100)) + rng.normal(0, 3, (2, 1))
        x0, y0 = xy.mean(axis=1) + rng.normal(size=2)
        z = dish(*xy, focus=rng.uniform(0.2, 3) * (-1) ** seed, x0=x0, y0=y0, z0=rng.normal(0, 5))
        assert sf.fit(DISH, noisy([*xy, z], 0.01, seed)).rms < 0.013
        true = {"height": 900, "middle": rng.uniform(490, 510), "width": rng.uniform(1, 5)}
        points = noisy([480 + 10 * X, peak(480 + 10 * X, **true)], (0, 5), seed)
        assert_allclose(numbers(sf.fit(PEAK, points, sigma=(0, 5)))[0], [*true.values()], 0.02)


def test_a_start_chooses_between_minima():
    y = peak(X, middle=1, width=0.2) + peak(X, height=2, middle=3, width=0.2)
    for start, middle in (({"middle": 1.1, "width": 0.3}, 1), (None, 3)):
        fit = sf.fit(PEAK, np.c_[X, y], sigma=(0, 1), start=start)
        assert fit.shape.middle == pytest.approx(middle, 1e-3)


def test_a_narrow_curved_valley():
    """The formula and start of NIST's Bennett5."""
    law = sf.Model.explicit(lambda x, *, a=-2000, b=50, c=0.8: a * (b + x) ** (-1 / c))
    points = law.shape_from({"a": -2523.5, "b": 46.7, "c": 0.932}).at(7.5 + X)
    assert_allclose(numbers(sf.fit(law, points, sigma=(0, 1)))[0], [-2523.5, 46.7, 0.932], 1e-7)


@pytest.mark.parametrize("form", ["explicit", "implicit", "parametric"])
def test_a_function_that_cannot_be_traced_gives_the_same_fit(form):
    def model(sigmoid):
        def curve(x, *, a=1.0, k=1.0):
            return a * sigmoid(k * (x - 2))

        if form == "explicit":
            return sf.Model.explicit(curve)
        if form == "implicit":
            return sf.Model.implicit(lambda x, y, *, a=1.0, k=1.0: y - curve(x, a=a, k=k))
        return sf.Model.parametric(lambda t, *, a=1.0, k=1.0: (t, curve(t, a=a, k=k)), t=(0, 4))

    points = noisy([X, 2 * special.expit(3 * (X - 2))], 0.02)
    slow, fast = (sf.fit(model(f), points) for f in (stats.logistic.cdf, special.expit))
    assert_allclose(numbers(slow), numbers(fast), 1e-7)
    assert_allclose(slow.shape.project(points), fast.shape.project(points), 0, 1e-7)


def wave(x, *, a=1.0, w=1.0, phase=0.0, c=0.0):
    return a * np.sin(w * x + phase) + c


def doublet(x, *, a=1.0, m=0.0, g=1.0, b=1.0, n=1.0, h=1.0):
    return a / (1 + ((x - m) / g) ** 2) + b / (1 + ((x - n) / h) ** 2)


@pytest.mark.parametrize("x_error", [0, 0.001])
@pytest.mark.parametrize(
    ("function", "true", "span"),
    [
        (peak, (3e4, 656.3, 0.12), (655, 657.5)),
        (doublet, (500, 1330, 8, 900, 1580, 15), (1200, 1700)),
        (wave, (325, 100 * np.pi, 1, 0), (0, 0.1)),
        (wave, (10, 2 * np.pi / 365.25, 1, 12), (0, 1500)),
    ],
)
def test_defaults_in_other_units_than_the_points(function, true, span, x_error):
    """With an error on x, a wave of endless frequency would come nearest to the points."""
    model, true = sf.Model.explicit(function), dict(zip(function.__kwdefaults__, true, strict=True))
    for seed in range(4):
        x = np.random.default_rng(seed).uniform(*span, 200)
        y = function(x, **true)
        sigma = x_error * np.ptp(span), 0.02 * np.ptp(y)
        found = sf.fit(model, noisy([x, y], sigma, seed), sigma=sigma).shape.at(x)[:, 1]
        assert abs(found - y).max() < 3 * sigma[1]


def seasons(t, *, a=1.0, period=1.0, phase=0.0, slope=0.0, c=0.0):
    return a * np.cos(2 * np.pi * t / period + phase) + slope * t + c


def beats(t, *, a=1.0, w=1.0, p=0.0, b=1.0, v=2.0, q=0.0):
    return wave(t, a=a, w=w, phase=p) + wave(t, a=b, w=v, phase=q)


NIGHTS = (np.random.default_rng(0).choice(900, 30, replace=False)[:, None] + [0, 0.07, 0.2]).ravel()
HIDDEN = {
    "two points a period": (wave, (3, 24.1, 1, 5), np.linspace(0, 10, 80), 0.1),
    "thousands of periods": (wave, (3, 2e4, -2, 5), np.linspace(0, 1, 20_000), 0.1),
    "a wave below the noise": (wave, (0.2, 700, 1, 5), np.linspace(0, 10, 10_000), 1),
    "a default that is an alias": (wave, (3, 1 - 2 * np.pi / 7, 0, 0), 7.0 * np.arange(80), 0.1),
    "a few nights": (wave, (55, 2 * np.pi / 4.23, 1, 0), NIGHTS, 5),
    "even bursts": (wave, (3, 0.4, 1, 0), (np.arange(99)[:, None] + [0, 1e-6]).ravel(), 0.1),
    "seasons on a trend": (seasons, (3, 365.25, 1, 0.004, 315), np.linspace(0, 2e4, 600), 0.3),
    "beats": (beats, (2, 440, 1, 1.5, 452, -1), np.linspace(0, 1, 400), 0.1),
    "a narrow line": (peak, (9, 656.3, 0.03), np.linspace(400, 700, 20_000), 0.3),
    "a peak below the noise": (peak, (0.3, 656.3, 9), np.linspace(400, 700, 20_000), 1),
    "two narrow lines": (doublet, (9, 430, 0.1, 2, 656, 0.2), np.linspace(400, 700, 5000), 0.1),
}


@pytest.mark.parametrize("case", HIDDEN)
def test_what_only_a_look_at_all_the_points_shows(case):
    function, true, x, error = HIDDEN[case]
    model, names = sf.Model.explicit(function), list(function.__kwdefaults__)

    def curve(x, *values):
        return function(x, **dict(zip(names, values, strict=True)))

    between = np.random.default_rng(0).uniform(x.min(), x.max(), 50_000)
    for seed in range(3):
        points = noisy([x, curve(x, *true)], (0, error), seed)
        expected = curve(between, *curve_fit(curve, *points.T, true)[0])
        found = sf.fit(model, points, sigma=(0, error)).shape.at(between)[:, 1]
        assert_allclose(found, expected, 0, 0.01 * error)


@pytest.mark.parametrize("case", ["two points a period", "a narrow line"])
def test_the_search_knows_the_parameters_of_a_function_that_cannot_be_traced(case):
    function, true, x, error = HIDDEN[case]
    model = sf.Model.explicit(
        functools.wraps(function)(lambda x, **p: function(np.float64(x), **p))
    )
    y = function(x, **dict(zip(function.__kwdefaults__, true, strict=True)))
    shape = sf.fit(model, noisy([x, y], (0, error)), sigma=(0, error)).shape
    assert abs(shape.at(x)[:, 1] - y).max() < 3 * error


def star(x, y, *, a=1.0, u=0.0, v=0.0, s=1.0, c=0.0):
    return peak(x, height=a, middle=u, width=s) * peak(y, middle=v, width=s) + c


def fringes(x, y, *, a=1.0, k=1.0, m=1.0, p=0.0):
    return a * np.sin(k * x + m * y + p)


def quadratures(t, *, a=1.0, w=1.0, p=0.0):
    return a * np.cos(w * t + p), a * np.sin(w * t + p)


@pytest.mark.parametrize(
    ("function", "true", "inputs"),
    [
        (star, (50, 131.4, 63.7, 1.5, 20), np.mgrid[:200, :200].reshape(2, -1)),
        (fringes, (50, 2.1, 2.4, 1), np.mgrid[:32, :32].reshape(2, -1)),
        (quadratures, (50, 470, 1), [np.linspace(0, 1, 400)]),
    ],
)
def test_graphs_of_more_columns_need_no_start(function, true, inputs):
    outputs = np.atleast_2d(
        function(*inputs, **dict(zip(function.__kwdefaults__, true, strict=True)))
    )
    sigma = (0,) * len(inputs) + (1,) * len(outputs)
    for seed in range(3):
        fit = sf.fit(
            sf.Model.explicit(function), noisy([*inputs, *outputs], sigma, seed), sigma=sigma
        )
        assert_allclose(numbers(fit)[0], true, 0.05)


def test_a_wave_has_the_signs_and_the_turn_of_its_defaults():
    model, x = sf.Model.explicit(wave), np.linspace(0, 10, 200)
    for w, phase in np.random.default_rng(0).uniform((0.5, -3), (50, 3), (20, 2)):
        points = noisy([x, wave(x, a=2, w=w, phase=phase)], (0, 0.01))
        assert_allclose(numbers(sf.fit(model, points, sigma=(0, 1)))[0], (2, w, phase, 0), 0, 0.02)


def test_peaks_have_the_order_of_their_defaults():
    model, x = sf.Model.explicit(doublet), np.linspace(1200, 1700, 300)
    for heights in ((500, 900), (900, 500)):
        true = dict(zip("abmngh", (*heights, 1330, 1580, 8, 15), strict=True))
        shape = sf.fit(model, noisy([x, doublet(x, **true)], (0, 5)), sigma=(0, 5)).shape
        assert_allclose([getattr(shape, name) for name in true], list(true.values()), 0.03)


def test_each_repeated_call_takes_its_own_start():
    model, x = sf.Model.explicit(peak), np.linspace(-4, 12, 200)
    points = noisy([x, peak(x) + peak(x, middle=8)], (0, 0.01))
    for middle in (0.0, 8.0, 8, 0.0):
        for start in ({"middle": middle}, model.shape_from({"middle": middle})):
            assert abs(sf.fit(model, points, sigma=(0, 1), start=start).shape.middle - middle) < 0.1
    with pytest.raises(sf.FitError, match="start names 'centre'"):
        sf.fit(model, points, sigma=(0, 1), start={"centre": 1.0})


def test_a_start_may_choose_an_alias():
    x, fast = np.arange(80.0), 2 * np.pi + 0.3
    points, model = noisy([x, wave(x, w=0.3)], (0, 0.01)), sf.Model.explicit(wave)
    assert abs(sf.fit(model, points, sigma=(0, 1), start={"w": fast}).shape.w - fast) < 1e-3


def test_a_dish_on_a_map_needs_no_start():
    x, y = np.random.default_rng(0).uniform(-15, 15, (2, 500))
    points = noisy([x + 5e5, y + 5.4e6, dish(x, y, focus=12) + 312], 0.01)
    assert_allclose(numbers(sf.fit(DISH, points))[0], (12, 5e5, 5.4e6, 312), 0, 0.01)


def test_a_foot_stays_on_its_fold_of_a_wave():
    """An error on x of half a radian puts points deep below the crests."""
    x, sigma = np.random.default_rng(0).uniform(0, 10, 300), (0.02, 0.04)
    points = noisy([x, wave(x, w=25)], sigma)
    fit = sf.fit(sf.Model.explicit(wave), points, sigma=sigma, start={"w": 25})
    curve = fit.shape.at(np.linspace(-1, 11, 400_000))
    assert_allclose(fit.chi2, np.sum(KDTree(curve / sigma).query(points / sigma)[0] ** 2), 1e-3)


def test_a_loose_fit_is_searched_only_if_it_leaves_more_than_noise():
    calls = []

    def counted(x, *, height=1.0, middle=0.0, width=1.0):
        calls.append(x)
        return peak(np.asarray(x, float), height=height, middle=middle, width=width)

    model, x = sf.Model.explicit(counted), np.random.default_rng(0).uniform(-4, 12, 200)
    for _ in range(2):  # the first fit also probes the function
        calls.clear()
        sf.fit(model, noisy([x, peak(x, middle=0.3)], (0, 0.1)), sigma=(0, 1))
    assert len(calls) < 150  # a search takes many hundreds
    two = noisy([x, peak(x) + 1.3 * peak(x, middle=8)], (0, 0.1))
    assert sf.fit(model, two, sigma=(0, 1)).shape.middle == pytest.approx(8, abs=0.1)


BRANCHING = {
    "peak": lambda x, *, a=2.0: a * np.exp(-x * x / 0.02),
    "cubic": lambda x, *, a=1.0: a * x**3 - 2 * x,
    "step": lambda x, *, a=1.0: a * np.tanh(20 * x),
}


@pytest.mark.parametrize("name", BRANCHING)
def test_from_afar_the_nearest_branch_of_a_graph_is_found(name):
    formula, points = BRANCHING[name], np.random.default_rng(0).uniform(-3, 3, (300, 2))
    x = np.linspace(-5, 5, 100_001)
    nearest = np.array([np.hypot(x - u, y - v).min() for y in [formula(x)] for u, v in points])
    shape = sf.Model.explicit(formula).shape_from({})
    assert_allclose(
        shape.distance(points), nearest * np.sign(points[:, 1] - formula(points[:, 0])), atol=1e-3
    )
    assert_allclose(np.linalg.norm(shape.project(points) - points, axis=1), nearest, atol=1e-3)
    assert_allclose(shape.at(shape.coordinate(points)), shape.project(points), atol=1e-12)


def test_from_afar_the_nearest_branch_of_an_implicit_model_is_found():
    points, x = np.random.default_rng(0).uniform(-3, 3, (300, 2)), np.linspace(-5, 5, 20_001)
    y = x**3 - 2 * x
    shape = sf.Model.implicit(lambda x, y, *, a=2.0: y - x**3 + a * x).shape_from({})
    nearest = [np.hypot(x - u, y - v).min() for u, v in points]
    assert_allclose(abs(shape.distance(points)), nearest, atol=0.01)


def test_the_foot_on_an_implicit_wave_does_not_wander_off():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 3000)
    points = np.c_[x, np.sin(30 * x)] + rng.normal(0, 0.01, (3000, 2)) * (1, 5)
    fit = sf.fit(sf.Model.implicit(lambda x, y, *, a=1.0: y - a * np.sin(30 * x)), points)
    assert abs(fit.shape.a - 1) < 0.1
    assert fit.rms < 0.1
