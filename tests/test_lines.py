"""Lines, planes and `principal_axes` against LAPACK's SVD; tracks against regression."""

import numpy as np
import oracles
import pytest
from makers import UNIX_TIME, make, on_map, rotation
from numpy.testing import assert_allclose
from oracles import assert_same_shape, fields_of

import shapefit as sf


def test_the_diagonal():
    line = sf.fit(sf.Line, [(i, i, i) for i in range(1, 6)]).shape
    assert_allclose(line.point, 3, 1e-15)
    assert_allclose(line.direction, 3**-0.5, 1e-15)
    assert_allclose(line.coordinate([(1, 1, 1), (4, 4, 4)]), [-(12**0.5), 3**0.5])
    assert_allclose(line.at([0, 3**0.5]), [(3, 3, 3), (4, 4, 4)])


@pytest.mark.parametrize("dimension", [2, 3, 4, 8, 17, 200])
def test_a_line_in_any_dimension(dimension):
    case = make("line", 0, 50, noise=0.01, dimension=dimension)
    fit, center = sf.fit(sf.Line, case.points), case.points.mean(0)
    _, values, axes = np.linalg.svd(case.points - center, full_matrices=False)
    assert_same_shape(fit.shape, {"point": center, "direction": axes[0]}, 1e-13)
    assert fit.shape.direction @ (case.points[-1] - case.points[0]) > 0
    assert fit.rms == pytest.approx(np.linalg.norm(values[1:]) / 50**0.5, rel=1e-9)
    fields = fields_of(fit.shape)
    assert_allclose(fit.shape.distance(case.points), oracles.distance("line", fields, case.points))
    feet = center + np.outer((case.points - center) @ axes[0], axes[0])
    assert_allclose(fit.shape.project(case.points), feet, 0, 1e-12)
    error = np.linalg.norm(values[1:]) / np.sqrt(48 * (dimension - 1))
    expected = error * np.sqrt(np.diag(oracles.unit_covariance("line", fields, case.points)))
    assert_allclose(oracles.flat(fit.stderr), expected, 1e-3)


def test_what_wide_lines_and_tracks_do_not_take():
    case = make("line", dimension=17)
    for name, options in [
        ("line", {"fixed": {"point": case.fields["point"]}}),
        ("line", {"sigma": np.arange(1, 18)}),
        ("track", {}),
    ]:
        with pytest.raises(sf.FitError, match="16 columns"):
            sf.fit(name, case.points, **options)


@pytest.mark.parametrize("dimension", [2, 3, 4, 7, 40])
@pytest.mark.parametrize("count", [4, 30])
@pytest.mark.parametrize("weighted", [False, True])
def test_principal_axes_are_the_svd(dimension, count, weighted):
    rng = np.random.default_rng(dimension)
    points = 5 + rng.normal(size=(count, dimension)) * np.geomspace(1, 1e-6, dimension)
    points = points @ rotation(rng, dimension)
    counts = rng.integers(1, 4, count) if weighted else np.ones(count, int)
    found = sf.principal_axes(points, weights=counts if weighted else None)
    repeated = points.repeat(counts, 0)
    u, s, vt = np.linalg.svd(repeated - repeated.mean(0), full_matrices=False)
    kept, rank = min(count, dimension), min(count - 1, dimension)
    assert_allclose(found.center, repeated.mean(0), 0, 1e-14)
    assert_allclose(found.singular_values, s[:kept], 0, 1e-13)
    assert_allclose(found.axes @ found.axes.T, np.eye(kept), 0, 1e-14)
    signs = np.sign(np.sum(found.axes[:rank] * vt[:rank], axis=1))
    assert_allclose(found.axes[:rank], signs[:, None] * vt[:rank], 0, 1e-8)
    assert_allclose(found.scores(repeated)[:, :rank], (u * s)[:, :rank] * signs, 0, 1e-9)


def test_principal_axes_take_points_that_fix_no_line():
    found = sf.principal_axes(np.full((5, 3), 7))
    assert (found.center.tolist(), found.singular_values.tolist()) == ([7, 7, 7], [0, 0, 0])
    for bad, cause in [(np.empty((0, 3)), "too few"), ([(0, 1), (np.nan, 2)], "row 1")]:
        with pytest.raises(sf.FitError, match=cause):
            sf.principal_axes(bad)


@pytest.mark.parametrize("width", [1e-2, 1e-4, 1e-6, 1e-8])
def test_the_normal_of_a_strip_is_as_accurate_as_the_svd(width):
    rng = np.random.default_rng(0)
    turn = rotation(rng, 3)
    points = rng.uniform(-1, 1, (500, 3)) * [1, width, 0] @ turn
    normal = sf.fit(sf.Plane, points).shape.normal
    assert np.linalg.norm(np.cross(normal, turn[2])) < 1e-16 / width


def test_slope_and_intercept():
    line = sf.fit(sf.Line, [(2, 5), (1, 3), (0, 1)]).shape
    assert (line.slope, line.intercept) == pytest.approx((2, 1))
    assert line.distance((0, 0)) == pytest.approx(5**-0.5)  # on its left
    vertical = sf.fit(sf.Line, [(3, 0), (3, 1), (3, 5)]).shape
    assert (vertical.slope, vertical.direction.tolist()) == (np.inf, [0, 1])
    with pytest.raises(sf.FitError, match="vertical"):
        vertical.intercept  # noqa: B018
    with pytest.raises(sf.FitError, match="2D"):
        sf.Line((0, 0, 0), (1, 1, 1)).slope  # noqa: B018


@pytest.mark.parametrize("dimension", [2, 3, 4])
def test_a_track_is_the_regression_of_position_on_time(dimension):
    points = make("track", noise=0.05, dimension=dimension).points
    places, times = points[:, :-1], points[:, -1]
    fit = sf.fit(sf.Track, points, sigma=0.05)
    (velocity, point), covariance = np.polyfit(
        times - times.mean(), places, 1, w=np.full(60, 20), cov="unscaled"
    )
    expected = {"point": point, "time": times.mean(), "velocity": velocity}
    assert_same_shape(fit.shape, expected, 1e-13)
    assert_allclose(fit.stderr["velocity"], np.sqrt(covariance[0, 0].item()), 1e-7)
    assert_allclose(fit.stderr["point"], np.sqrt(covariance[1, 1].item()), 1e-7)
    assert (fit.stderr["time"], fit.dof) == (0, 58 * (dimension - 1))


@pytest.mark.parametrize("unit", [1e-12, 1e-3, 3600, 1e12])
@pytest.mark.parametrize("sigma", [None, np.array([0.05, 0.05, 0.1, 0.02])])
def test_a_track_does_not_depend_on_the_unit_of_time(unit, sigma):
    points, units = make("track", noise=0.05).points, np.array([1, 1, 1, unit])
    plain = sf.fit(sf.Track, points, sigma=sigma)
    other = sf.fit(sf.Track, points * units, sigma=None if sigma is None else sigma * units)
    assert_allclose(other.shape.velocity * unit, plain.shape.velocity, 1e-9)
    assert_allclose(other.stderr["velocity"] * unit, plain.stderr["velocity"], 1e-6)
    assert_allclose(other.shape.at(2 * unit), plain.shape.at(2), 1e-9)


def test_unix_times_lose_no_accuracy():
    times = UNIX_TIME + np.arange(50) ** 2 / 1024
    points = np.c_[np.outer(times - UNIX_TIME, [300, -200, 100]), times]
    track = sf.fit(sf.Track, points).shape
    assert_allclose(track.velocity, [300, -200, 100], 1e-14)
    assert_allclose(track.at(times), points[:, :3], 0, 1e-12)
    assert sf.fit(sf.Track, on_map(make("track")).points).rms < 1e-6


def test_the_time_of_passing():
    track = sf.Track((1, 0, 0), 10, (0, 2, 0))
    assert track.time_at((5, 6, 7)) == 13
    assert track.time_at([(1, 0, 0), (0, -2, 0)]).tolist() == [10, 9]
    with pytest.raises(sf.FitError, match="3 coordinates"):
        track.time_at((1, 2))
    standing = sf.fit(sf.Track, [(1, 2, 3, t) for t in range(5)]).shape
    with pytest.raises(sf.FitError, match="stands still"):
        standing.time_at((0, 0, 0))
