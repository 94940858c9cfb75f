"""Standard errors: against an independent Jacobian, and against the truth in simulation."""

import numpy as np
import oracles
import pytest
from makers import make, on_map, rotation
from numpy.testing import assert_allclose
from oracles import fields_of
from scipy import stats

import shapefit as sf
from benchmarks.coverage import SHAPES, coverage

every_shape = pytest.mark.parametrize("name", SHAPES)


@every_shape
@pytest.mark.parametrize("partial", [False, True])
@pytest.mark.parametrize("weights", [None, np.linspace(1, 9, 60)], ids=["plain", "weighted"])
def test_the_covariance_is_the_scaled_inverse_of_the_normal_equations(name, partial, weights):
    points = make(name, partial=partial, noise=1e-3).points
    fit = sf.fit(name, points, weights=weights)
    fields = fields_of(fit.shape)
    misses = oracles.residuals(name, fields, points)
    cost = np.sum(misses.T**2 * (1 if weights is None else weights))
    count = 120 if name == "line" else misses.size  # none lies along a line
    variance = cost / (count - oracles.chart(name, fields)[0])
    expected = variance * oracles.unit_covariance(name, fields, points, weights)
    errors = np.sqrt(np.diag(expected))
    assert np.all(abs(fit.covariance - expected) <= 1e-4 * np.outer(errors, errors))
    assert_allclose(oracles.flat(fit.stderr), errors, 1e-4)
    assert [np.shape(e) for e in fit.stderr.values()] == [np.shape(v) for v in fields.values()]
    assert fit.notes == ()


@every_shape
def test_errors_are_the_same_on_a_map(name):
    case = make(name, noise=0.01)
    near, far = sf.fit(name, case.points), sf.fit(name, on_map(case).points)
    assert_allclose(oracles.flat(far.stderr), oracles.flat(near.stderr), 1e-4)


@every_shape
@pytest.mark.parametrize("setting", ["full", "partial", "ransac"])
def test_two_standard_errors_cover_the_truth(name, setting):
    runs = 100 if setting == "ransac" else 300
    shares = coverage(name, setting, runs)
    assert set(shares) == set(make(name).fields) - {"time"}
    luck = 3.5 * np.sqrt(0.95 * 0.05 / runs)
    assert shares == pytest.approx(dict.fromkeys(shares, 0.95), abs=luck)


@pytest.mark.parametrize(
    ("name", "count"), [("line", 2), ("plane", 3), ("circle", 3), ("ellipse", 5)]
)
def test_with_nothing_to_spare_only_sigma_gives_errors(name, count):
    points = make(name, count=count).points
    plain, known = sf.fit(name, points), sf.fit(name, points, sigma=1e-4)
    assert (plain.stderr, plain.covariance, known.dof) == (None, None, 0)
    expected = oracles.unit_covariance(name, fields_of(known.shape), points)
    assert_allclose(oracles.flat(known.stderr), 1e-4 * np.sqrt(np.diag(expected)), 1e-4)


@pytest.mark.parametrize("noise", [0, 0.01])
@pytest.mark.parametrize("seed", range(10))
def test_what_symmetry_leaves_free_never_has_a_small_error(seed, noise):
    errors = sf.fit(sf.Ellipse, make("circle", seed, noise=noise).points).stderr
    assert errors["angle"] > 0.5
    assert max(*errors["center"], *errors["semi_axes"]) < 0.01
    errors = sf.fit(sf.Ellipsoid, make("sphere", seed, noise=noise).points).stderr
    assert errors["axes"].min() > 0.1


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("ellipse", sf.Ellipse((0, 0), (3, 2), 0)),
        ("cylinder", sf.Cylinder((0, 0, 0), (1, -1, 0), 1)),
        ("plane", sf.Plane((0, 0, 0), (1, -1, 0))),
        ("ellipsoid", sf.Ellipsoid((0, 0, 0), (3, 2, 1), np.eye(3))),
    ],
)
def test_a_jump_in_a_convention_is_no_error(name, shape):
    """The angle wraps, or the sign flips, right at these shapes."""
    points = shape.project(np.random.default_rng(0).normal(0, 2, (60, shape.dimension)))
    fit = sf.fit(name, points, sigma=0.01)
    expected = oracles.unit_covariance(name, fields_of(fit.shape), points)
    assert_allclose(oracles.flat(fit.stderr), 0.01 * np.sqrt(np.diag(expected)), 1e-4, 1e-7)


def test_a_short_noisy_arc_gets_a_note():
    turn = np.linspace(0, np.radians(20), 20)
    arc = np.c_[np.cos(turn), np.sin(turn)] + np.random.default_rng(0).normal(0, 0.005, (20, 2))
    (note,) = sf.fit(sf.Circle, arc).notes
    assert "barely fix" in note
    assert "radius" in note


@pytest.mark.parametrize("width", [1e-3, 1e-6, 1e-7, 1e-8, 1e-10])
def test_the_error_of_a_narrow_strips_normal_is_that_of_its_roll(width):
    rng = np.random.default_rng(0)
    own = rng.normal(size=(200, 3)) * (1, width, width / 100)
    own -= own.mean(0)
    turn = rotation(rng, 3)
    errors = sf.fit(sf.Plane, own @ turn).stderr["normal"]
    slope_variance = np.linalg.inv(own[:, :2].T @ own[:, :2])[1, 1] * own[:, 2].var(ddof=3)
    assert_allclose(errors, abs(turn[1]) * np.sqrt(slope_variance), 0.02)


def test_a_plane_through_a_line_with_tiny_noise_says_that_it_is_barely_fixed():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(20, 3)) * (1, 1e-10, 1e-10) @ rotation(rng, 3)
    assert "barely fix the plane's normal" in sf.fit(sf.Plane, points).notes[0]


def test_an_exact_narrow_strip_has_no_error():
    flat = np.random.default_rng(0).normal(size=(50, 2)) * (1, 1e-8) @ [[0.6, 0.8], [-0.8, 0.6]]
    assert_allclose(sf.fit(sf.Plane, np.c_[flat, np.zeros(50)]).stderr["normal"], 0, 0, 1e-12)


@pytest.mark.parametrize("level", [0.68, 0.95, 0.999])
def test_an_interval_is_students_unless_sigma_is_known(level):
    x, y = np.arange(6.0), np.array([0.1, 0.9, 2.2, 2.8, 4.1, 5.05])
    expected, fit = stats.linregress(x, y), sf.fit(sf.Track, np.c_[y, x])
    assert fit.dof == 4
    ends = stats.t.interval(level, 4, expected.slope, expected.stderr)
    assert_allclose(fit.interval("velocity", level), np.c_[ends].T)
    ends = stats.norm.interval(level, expected.slope, 0.1 / np.sqrt(6 * x.var()))
    assert_allclose(
        sf.fit(sf.Track, np.c_[y, x], sigma=0.1).interval("velocity", level), np.c_[ends].T
    )


@pytest.mark.parametrize(
    ("options", "arguments", "words"),
    [
        ({}, ("radius", 95), "between 0 and 1"),
        ({}, ("size",), "choose from center, radius"),
        ({"method": "taubin"}, ("radius",), "no standard errors"),
    ],
)
def test_an_interval_that_cannot_be_given_says_why(options, arguments, words):
    with pytest.raises(sf.FitError, match=words):
        sf.fit(sf.Circle, make("circle", noise=0.01).points, **options).interval(*arguments)


@every_shape
@pytest.mark.parametrize("sigma", [None, 0.02])
def test_a_batchs_table_has_the_errors_and_weaknesses_of_its_single_fits(name, sigma):
    """The groups range from well fixed to hopeless."""
    noises = np.geomspace(1e-3, 1, 30)
    groups = [make(name, k, 14, partial=True, noise=noises[k]).points for k in range(30)]
    fits = sf.fit_many(name, [*groups, groups[0][:1]], sigma=sigma)
    table = fits.to_dict(stderr=True)
    assert (
        table["status"]
        == sf.fit_many(name, [*groups, groups[0][:1]], sigma=sigma).to_dict()["status"]
    )
    errors = np.transpose([table[column] for column in table if column.endswith("_stderr")])
    assert np.isnan(errors[~fits.ok]).all()
    for k in np.flatnonzero(fits.ok):
        single = sf.fit(name, groups[k], sigma=sigma)
        weak = [note for note in single.notes if "barely fix" in note]
        assert [table["status"][k]] == (weak or ["ok"])
        if single.stderr is not None:
            assert table["dof"][k] == single.dof
            assert_allclose(errors[k], oracles.flat(single.stderr), 1e-6)
