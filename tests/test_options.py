"""`weights`, `sigma`, `start` and `fixed`."""

import itertools

import numpy as np
import odrpack
import oracles
import pytest
from makers import MAKERS, make, moved, on_map
from numpy.testing import assert_allclose, assert_array_equal
from oracles import assert_same_shape, fields_of

import shapefit as sf
from shapefit.catalog import shape_class

GEOMETRIC = sorted(set(MAKERS) - {"conic"})
every_shape = pytest.mark.parametrize("name", MAKERS)
geometric_shape = pytest.mark.parametrize("name", GEOMETRIC)


@every_shape
def test_weights_count_as_repeats_and_absent_points_may_hold_anything(name):
    points, counts = make(name, noise=0.02).points, np.arange(60) % 4
    expected = sf.fit(name, points.repeat(counts, 0))
    points[0::12], points[4::12], points[8::12] = np.nan, np.inf, 1e300
    for weights in (counts, counts.tolist(), counts * 1e-200, counts * 1e200):
        fit = sf.fit(name, points, weights=weights)
        assert_same_shape(fit.shape, fields_of(expected.shape), 1e-9)
        assert (fit.n_points, fit.rms) == (45, pytest.approx(expected.rms, rel=1e-9))


@every_shape
def test_a_boolean_weight_selects_points(name):
    points, chosen = make(name, noise=0.02).points, np.arange(60) % 3 == 1
    fit, expected = sf.fit(name, points, weights=chosen), sf.fit(name, points[chosen])
    assert_same_shape(fit.shape, fields_of(expected.shape), 1e-9)
    for field, error in (expected.stderr or {}).items():
        assert_allclose(fit.stderr[field], error, 1e-5)


@geometric_shape
def test_sigma_by_point_weighs_by_inverse_variance(name):
    case, sigma = make(name, noise=0.02), np.random.default_rng(0).uniform(0.005, 0.05, 60)
    best = oracles.optimum(*case, sigma**-2)
    misses = oracles.distance(name, best, case.points) / sigma
    errors = np.sqrt(np.diag(oracles.unit_covariance(name, best, case.points, sigma**-2)))
    rows = {"line": 2, "circle3d": 2, "ellipse3d": 2, "track": 3}.get(name, 1)
    for form in (sigma, sigma, sigma[:, None], sigma.tolist()):
        fit = sf.fit(name, case.points, sigma=form)
        assert_same_shape(fit.shape, best, 1e-8)
        assert fit.chi2 == pytest.approx(misses @ misses, rel=1e-9)
        assert fit.dof == 60 * rows - oracles.chart(name, best)[0]
        assert_allclose(oracles.flat(fit.stderr), errors, 1e-3, 1e-12)


@geometric_shape
def test_one_sigma_sets_the_errors_but_not_the_shape(name):
    points = make(name, noise=0.02).points
    plain, known = sf.fit(name, points), sf.fit(name, points, sigma=0.05)
    assert known.shape == plain.shape
    assert (plain.chi2, plain.dof) == (None, known.dof)
    assert known.chi2 == pytest.approx(60 * plain.rms**2 / 0.05**2)
    assert_allclose(known.covariance * known.chi2 / known.dof, plain.covariance, 1e-9, 1e-20)


def straight_odr(x, y, x_errors, y_errors):
    """ODRPACK's intercepts and slopes of several coordinates against one."""
    start = np.polyfit(x, y, 1)[::-1].ravel()
    return odrpack.odr_fit(
        lambda x, b: b.reshape(2, -1).T @ [np.ones(len(x)), x],
        x,
        y.T.copy(),
        start,
        weight_x=x_errors**-2,
        weight_y=y_errors.T.copy() ** -2,
        sstol=1e-15,
        partol=1e-14,
        diff_scheme="central",
    )


@pytest.mark.parametrize(("name", "dimension"), [("line", 3), ("line", 4), ("track", 4)])
def test_sigma_by_axis_agrees_with_odrpack(name, dimension):
    rng = np.random.default_rng(0)
    sigma = rng.uniform(0.01, 0.1, (60, dimension))
    points = make(name, 1, dimension=dimension).points + rng.normal(0, sigma)
    fit = sf.fit(name, points, sigma=sigma)
    odr = straight_odr(points[:, -1], points[:, :-1], sigma[:, -1], sigma[:, :-1])

    def intercepts_and_slopes(change):
        values = oracles.flat(fields_of(fit.shape)) + change
        point, way = values[:dimension], np.r_[values[dimension:], 1][:dimension]
        return np.r_[(point - point[-1] * way / way[-1])[:-1], way[:-1] / way[-1]]

    assert_allclose(intercepts_and_slopes(0), odr.beta, 0, 1e-7)
    assert fit.chi2 == pytest.approx(odr.sum_square, rel=1e-9)
    carry = oracles.slopes(intercepts_and_slopes, len(fit.covariance))
    assert_allclose(np.diag(carry @ fit.covariance @ carry.T), np.diag(odr.cov_beta), 1e-4)
    distances = oracles.distance(name, fields_of(fit.shape), points)
    assert fit.rms == pytest.approx(np.sqrt(np.mean(distances**2)))


def test_an_exact_axis_gives_ordinary_regression():
    points = make("line", noise=0.2, dimension=2).points
    line = sf.fit(sf.Line, points, sigma=(0, 0.2)).shape
    assert_allclose([line.slope, line.intercept], np.polyfit(*points.T, 1), 1e-9)
    points = make("track", noise=0.2).points
    timed = sf.fit(sf.Track, points, sigma=(0.2, 0.2, 0.2, 0))
    plain = sf.fit(sf.Track, points, sigma=0.2)
    assert_same_shape(timed.shape, fields_of(plain.shape), 1e-9)
    assert (timed.chi2, timed.dof) == pytest.approx((plain.chi2, plain.dof))


@geometric_shape
def test_a_start_leads_to_the_same_optimum(name):
    case = make(name, noise=0.02)
    start = shape_class(name)(**moved(case, shift=0.1, scale=1.03).fields)
    fit = sf.fit(name, case.points, start=start)
    assert_same_shape(fit.shape, fields_of(sf.fit(name, case.points).shape), 1e-9)


def test_a_start_picks_between_two_answers():
    points, fixed = [(-3, 0), (3, 0)], {"radius": 5}
    with pytest.raises(sf.FitError, match="no unique"):
        sf.fit(sf.Circle, points, fixed=fixed)
    for side in (1, -1):
        fit = sf.fit(sf.Circle, points, fixed=fixed, start=sf.Circle((1, side), 5))
        assert_allclose(fit.shape.center, (0, 4 * side), 0, 1e-12)


def holdings(name):
    """Every set of fields that can be held."""
    fields = list(make(name).fields)
    sets = (s for n in range(len(fields)) for s in itertools.combinations(fields, n + 1))
    pairs = {"track": ("point", "time"), "ellipse3d": ("direction", "normal")}
    field, needed = pairs.get(name, (None, None))
    return [s for s in sets if field not in s or needed in s]


HOLDINGS = [pytest.param(n, s, id="-".join((n, *s))) for n in GEOMETRIC for s in holdings(n)]


@pytest.mark.parametrize("partial", [False, True])
@pytest.mark.parametrize(("name", "held"), HOLDINGS)
def test_held_fields_come_back_exactly_and_the_rest_is_optimal(name, held, partial):
    case = make(name, 2, 40, partial=partial, noise=0.01)
    fixed = {field: case.fields[field] for field in held}
    fit = sf.fit(name, case.points, fixed=fixed, sigma=0.01)
    for field, value in fixed.items():
        assert_array_equal(getattr(fit.shape, field), value)
        assert not np.any(fit.stderr[field])
    if oracles.chart(name, case.fields, held)[0] == 0:
        assert fit.rms == pytest.approx(np.sqrt(np.mean(oracles.distance(*case) ** 2)))
        return
    best = oracles.optimum(*case, None, held)
    assert_same_shape(fit.shape, best, 1e-7)
    covariance = oracles.unit_covariance(name, best, case.points, None, held)
    assert_allclose(oracles.flat(fit.stderr), 0.01 * np.sqrt(np.diag(covariance)), 5e-3, 1e-9)


@pytest.mark.parametrize(("name", "held"), [p for p in HOLDINGS if len(p.values[1]) == 1])
def test_holding_works_in_any_pose_and_on_a_map(name, held):
    for seed in range(10):
        case = on_map(make(name, seed, partial=seed % 2, noise=0.01))
        fit = sf.fit(name, case.points, fixed={field: case.fields[field] for field in held})
        assert fit.rms <= np.sqrt(np.mean(oracles.distance(*case) ** 2)), seed


@pytest.mark.parametrize(
    ("name", "held", "count"),
    [
        ("line", ["direction"], 1),
        ("line", ["point"], 1),
        ("plane", ["normal"], 1),
        ("plane", ["point"], 2),
        ("circle", ["center"], 1),
        ("sphere", ["center"], 1),
        ("aligned-ellipse", ["center"], 2),
        ("ellipse", ["center"], 3),
        ("ellipse", ["angle"], 4),
        ("ellipsoid", ["center"], 6),
        ("circle3d", ["center", "normal"], 1),
        ("cylinder", ["direction"], 3),
        ("cylinder", ["point", "direction"], 1),
        ("cone", ["apex", "direction"], 1),
        ("torus", ["center", "normal", "major_radius"], 1),
        ("track", ["velocity"], 1),
        ("track", ["point", "time"], 1),
    ],
)
def test_held_fields_need_fewer_points(name, held, count):
    case = make(name, 3)
    fixed = {field: case.fields[field] for field in held}
    shape = sf.fit(name, case.points[:count], fixed=fixed).shape
    assert abs(shape.distance(case.points)).max() < 1e-8
    with pytest.raises(sf.FitError, match=f"at least {count}, but got {count - 1}"):
        sf.fit(name, case.points[: count - 1], fixed=fixed)


def test_a_held_direction_makes_one_ring_a_cylinder():
    case = make("circle3d", noise=1e-3)
    fit = sf.fit(sf.Cylinder, case.points, fixed={"direction": -5 * case.fields["normal"]})
    assert_allclose(fit.shape.direction, -case.fields["normal"], 1e-15)
    assert fit.shape.radius == pytest.approx(case.fields["radius"], abs=1e-3)


def test_each_call_holds_its_own_value():
    points, center = make("circle", noise=0.01).points, make("circle").fields["center"]
    for _ in range(3):
        center += 0.01
        assert_array_equal(sf.fit("circle", points, fixed={"center": center}).shape.center, center)


@pytest.mark.parametrize(
    ("name", "fixed", "cause"),
    [
        ("circle", {"diameter": 2}, "no field 'diameter'; circle can hold center, radius"),
        ("circle", {"radius": -1}, "positive.*can hold center, radius"),
        ("circle", {"radius": np.nan}, "finite"),
        ("circle", {"radius": "big"}, "numbers"),
        ("circle", {"center": (0, 0, 0)}, "2 numbers"),
        ("cylinder", {"direction": (0, 0, 0)}, "not be zero"),
        ("cone", {"half_angle": 45}, "radians"),
        ("ellipse", {"semi_axes": (1, 3)}, "longest first"),
        ("track", {"point": (0, 0, 0)}, "needs its time"),
        ("conic", {"coefficients": [1] * 6}, "only a geometric fit"),
    ],
)
def test_impossible_holdings(name, fixed, cause):
    with pytest.raises(sf.FitError, match=cause):
        sf.fit(name, make(name, noise=0.01).points, fixed=fixed)


@pytest.mark.parametrize("fixed", [None, {"point": (1, 2, 3)}])
@pytest.mark.parametrize("count", [40, 200_000])
def test_errors_that_all_points_share_give_the_line_of_the_rescaled_points(count, fixed):
    points, sigma = make("line", count=count, noise=0.2).points, (0.1, 0.4, 0.25)
    weights = np.random.default_rng(0).uniform(0, 2, count)
    for options in ({}, {}, {"weights": weights}):  # the second call takes the remembered path
        shares = options.get("weights", np.ones(count))
        center = np.array(fixed["point"]) if fixed else np.average(points, 0, shares)
        scaled = (points - center) / sigma * np.sqrt(shares)[:, None]
        _, values, axes = np.linalg.svd(scaled, full_matrices=False)
        fit = sf.fit("line", points, sigma=sigma, fixed=fixed, **options)
        assert np.linalg.norm(np.cross(fit.shape.direction, axes[0] * sigma)) < 1e-9
        assert fit.shape.distance(center) < 1e-9
        assert fit.chi2 == pytest.approx(values[1:] @ values[1:], 1e-9)
        by_point = sf.fit("line", points, sigma=np.tile(sigma, (count, 1)), fixed=fixed, **options)
        assert_allclose(fit.covariance, by_point.covariance, 1e-6, 1e-14)
