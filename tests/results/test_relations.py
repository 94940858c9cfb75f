"""Distances, angles, intersections and their errors, against geometry worked out here."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from makers import MAKERS, MAP_ORIGIN, make, on_map, revolved, rotation
from numpy import pi
from numpy.testing import assert_allclose

import shapefit as sf
from shapefit.results.fit import Joint

X, Y, Z = np.eye(3)
O = np.zeros(3)  # noqa: E741
FLOOR, POLE = sf.Plane(O, Z), sf.Line(X, Z)
seeds = st.integers(0, 2**32)


def motion(seed):
    rng = np.random.default_rng(seed)
    return np.c_[rotation(rng, 3), rng.normal(0, 50, 3)]


@pytest.mark.parametrize(
    ("a", "b", "distance"),
    [
        (sf.Sphere(O, 1), sf.Circle3D((3, 4, 0), X, 9), 5),
        (sf.Torus((5, 6, -7), X, 2, 1), FLOOR, 7),
        (sf.Sphere((1, 2, 9), 1), POLE, 2),
        (sf.Cylinder((4, 4, 9), -Z, 1), POLE, 5),
        (sf.Cone((1, 3, 7), Z, 0.1), POLE, 3),
        (sf.Line((9, 2, 7), (1, 0, 1)), POLE, 2),
        (sf.Line((9, 2, 7), X), FLOOR, 7),
        (sf.Plane((7, 7, 2), -Z), FLOOR, 2),
        (sf.Cylinder((4, 0, 0), (1e-4, 0, 1), 1), POLE, 3),  # they cross far from here
        (sf.Plane((0, 0, 2), (1e-4, 0, 1)), FLOOR, 2),
    ],
)
def test_distances(a, b, distance):
    for seed in range(5):
        a, b = a.transformed(motion(seed)), b.transformed(motion(seed))
        assert sf.distance(a, b) == pytest.approx(distance) == sf.distance(b, a)


def test_fits_and_bare_points_stand_for_shapes():
    assert sf.distance(sf.Fit(FLOOR, 0, 3), (1, 2, -3)) == 3
    assert sf.angle(sf.Fit(FLOOR, 0, 3), POLE) == pi / 2


@pytest.mark.parametrize("angle", [0, 1e-9, 0.3, pi / 2 - 1e-9, pi / 2])
def test_angles_keep_their_digits(angle):
    v = np.array([np.sin(angle), 0, -np.cos(angle)])
    close = pytest.approx(angle, abs=1e-15)
    assert sf.angle(sf.Cylinder(O, v, 1), POLE) == close
    assert sf.angle(sf.Circle3D(O, v, 1), FLOOR) == close
    assert pi / 2 - sf.angle(FLOOR, sf.Track(O, 0, 3 * v)) == close
    assert sf.angle(sf.Ellipse((0, 0), (2, 1), -angle), sf.Line((5, 5), (1, 0))) == close


BALL, PIPE, RING = sf.Sphere((1, 3, 4), 5), sf.Cylinder(Y, (1, 0, 1), 2), sf.Circle3D(Y, Y, 2)


@given(seeds)
def test_intersections_lie_on_both_shapes(seed):
    turn = np.linspace(0, 6, 7)
    for a, b, kind, size in [
        (sf.Line((1, 2, 3), (1, 1, 2)), FLOOR, np.ndarray, 3),
        (sf.Line((4, 3, 8), (1, 1, 2)), POLE, np.ndarray, 3),
        (POLE, BALL, np.ndarray, 6),
        (POLE, PIPE, np.ndarray, 6),
        (POLE, sf.Ellipsoid(Y, (2, 3, 4), np.eye(3)), np.ndarray, 6),
        (sf.Line((1, 1, 0), Z), RING, np.ndarray, 6),
        (sf.Line((2, 0, 0), Y), RING, np.ndarray, 3),
        (FLOOR, RING, np.ndarray, 6),
        (FLOOR, sf.Plane((1, 2, 3), (1, 1, 1)), sf.Line, 0),
        (FLOOR, BALL, sf.Circle3D, 0),
        (FLOOR, PIPE, sf.Ellipse3D, 0),
        (FLOOR, sf.Cylinder(Y, Z, 2), sf.Ellipse3D, 0),
        (sf.Plane(O, Y), PIPE, tuple, 0),
    ]:
        a, b = a.transformed(motion(seed)), b.transformed(motion(seed))
        for found in (sf.intersect(a, b), sf.intersect(b, a)):
            assert type(found) is kind
            if size:
                assert found.size == size == len(np.unique(found))
            else:
                shapes = found if kind is tuple else [found]
                found = np.vstack([s.project(revolved(turn, 99, turn)) for s in shapes])
            assert_allclose([a.distance(found), b.distance(found)], 0, atol=1e-9)


def test_intersections_in_the_plane_at_map_coordinates():
    origin = MAP_ORIGIN[:2]
    line = sf.Line(origin + (9, 3), (-1, 0))  # noqa: RUF005
    assert_allclose(sf.intersect(line, sf.Line(origin, (1, 1))) - origin, (3, 3), atol=1e-9)
    assert_allclose(sf.intersect(line, sf.Circle(origin, 5)) - origin, [(4, 3), (-4, 3)], atol=1e-9)
    assert_allclose(sf.intersect(line, sf.Circle(origin, 3)) - origin, [(0, 3), (0, 3)], atol=1e-9)


def test_measured_edges_meet_though_they_miss_by_their_noise():
    rng, t = np.random.default_rng(0), np.linspace(-1, 1, 21)
    a, b = (sf.fit("line", np.outer(t, v) + rng.normal(0, 0.01, (21, 3))) for v in (X, Y))
    assert_allclose(sf.intersect(a, b), 0, atol=0.01)


@pytest.mark.parametrize(
    ("function", "a", "b", "message"),
    [
        (sf.distance, FLOOR, POLE, "meet at 90°"),
        (sf.distance, sf.Line((0, 0), (1, 0)), sf.Line((0, 0), (1, 1)), "meet at 45°"),
        (sf.distance, FLOOR, sf.Circle((0, 0), 1), "in 3D, but the circle is in 2D"),
        (sf.distance, FLOOR, np.ones((5, 3)), "shape.distance"),
        (sf.distance, sf.Conic([1, 0, 1, 0, 0, -1]), (0, 0), "no centre"),
        (sf.angle, FLOOR, BALL, "sphere has no axis"),
        (sf.angle, FLOOR, sf.Ellipsoid(O, (3, 2, 1), np.eye(3)), "three axes"),
        (sf.angle, FLOOR, sf.Track(O, 0, O), "stands still"),
        (sf.intersect, FLOOR, sf.Plane(Z, -Z), "parallel"),
        (sf.intersect, FLOOR, sf.Line(Z, X), "parallel"),
        (sf.intersect, POLE, sf.Line(Y, X), "pass at a distance of 1"),
        (sf.intersect, POLE, sf.Sphere(O, 0.5), "do not meet"),
        (sf.intersect, POLE, sf.Cylinder(O, Z, 1), "runs along"),
        (sf.intersect, POLE, RING, "not in the circle's plane"),
        (sf.intersect, FLOOR, sf.Sphere(3 * Z, 1), "pass at a distance of 2"),
        (sf.intersect, FLOOR, sf.Sphere(Z, 1), "only touches"),
        (sf.intersect, FLOOR, sf.Circle((0, 0), 1), "in 3D, but the circle is in 2D"),
        (sf.intersect, BALL, PIPE, "cannot intersect a"),
        (sf.intersect, FLOOR, (1, 2, 3), "not tuple"),
    ],
)
def test_what_has_no_answer_says_why(function, a, b, message):
    with pytest.raises(sf.FitError, match=message):
        function(a, b)


def test_yorks_slope_and_intercept():
    """York, Evensen, Martínez and Delgado, American Journal of Physics 72 (2004), table II."""
    x = [0, 0.9, 1.8, 2.6, 3.3, 4.4, 5.2, 6.1, 6.5, 7.4]
    y = [5.9, 5.4, 4.4, 4.6, 3.5, 3.7, 2.8, 2.8, 2.4, 1.5]
    weights = np.c_[
        [1000, 1000, 500, 800, 200, 80, 60, 20, 1.8, 1], [1, 1.8, 4, 8, 20, 20, 70, 70, 100, 500]
    ]
    fit = sf.fit(sf.Line, np.c_[x, y], sigma=weights**-0.5)
    both = sf.derive(lambda line: (line.slope, line.intercept), fit)
    assert_allclose(both.stderr, [0.057985, 0.294971], 0, 5e-7)


@pytest.mark.parametrize("name", sorted(set(MAKERS) - {"conic"}))
@pytest.mark.parametrize("noise", [1e-7, 0.01])
def test_a_shape_derived_from_itself_has_its_own_errors_even_on_a_map(name, noise):
    fit = sf.fit(name, on_map(make(name, 1, noise=noise)).points)
    value, errors = sf.derive(lambda shape: shape, fit)
    assert value == fit.shape
    for field, error in fit.stderr.items():
        assert_allclose(errors[field], error, 1e-3, 1e-3 * np.max(error), err_msg=field)


def scenes(rng):
    """Each is a function, its true value, and the shapes and exact points of its arguments."""
    t, (u, v) = np.linspace(0, 1, 100), rng.uniform(0, 1, (2, 100))
    ring = np.c_[np.cos(3 * t), np.sin(3 * t)]
    floor, wall, roof = np.c_[u, v, 0 * t], np.c_[u, 0 * t, v], np.c_[u, v, 0.5 * v]
    bores = [("cylinder", revolved(6 * u, 1, 2 * v) + shift) for shift in (O, 5 * X)]
    return {
        "slope": (lambda line: line.slope, 2, [("line", np.c_[t, 2 * t])]),
        "dip": (lambda s: sf.angle(s, FLOOR), np.arctan(0.5), [("plane", roof)]),
        "spacing": (sf.distance, 50**0.5, [("circle", ring), ("circle", ring + 5)]),
        "bores": (sf.distance, 5, bores),
        "corner": (sf.intersect, MAP_ORIGIN[:2], [("line", np.outer(t + 1, w)) for w in np.eye(2)]),
        "squareness": (sf.angle, pi / 2, [("plane", floor), ("plane", wall)]),
    }


@pytest.mark.parametrize("name", scenes(np.random.default_rng(0)))
def test_two_errors_cover_the_truth_95_times_in_100(name):
    rng, hits = np.random.default_rng(1), []
    function, truth, parts = scenes(rng)[name]
    for _ in range(1500):
        fits = [
            sf.fit(shape, p + MAP_ORIGIN[: p.shape[1]] + rng.normal(0, 0.01, p.shape))
            for shape, p in parts
        ]
        value, error = sf.derive(function, *fits)
        hits.append(abs(value - truth) < 2 * error)
    assert 0.93 <= np.mean(hits) <= 0.97


def circle_fit(radius, own, shared=None, key="a"):
    """With an error of `own` in each number, and another in the radius that others share."""
    factor = np.array([[0], [0], [shared or 0.0]])
    covariance, joint = own**2 * np.eye(3) + factor @ factor.T, shared and Joint(key, factor)
    return sf.Fit(sf.Circle((0, 0), radius), 0.1, 9, covariance=covariance, joint=joint)


def test_correlated_fits_keep_their_correlation_also_in_json():
    def gap(*fits):
        return sf.derive(lambda a, b: a.radius - b.radius, *fits).stderr

    a, b = circle_fit(5, 0.03, 0.2), circle_fit(3, 0.04, 0.2)
    assert gap(a, a) == 0
    assert gap(a, b) == pytest.approx(0.05)
    assert gap(a, sf.Fit.from_dict(json.loads(json.dumps(b.to_dict())))) == pytest.approx(0.05)
    assert gap(a, circle_fit(3, 0.04, 0.2, "other")) == pytest.approx((0.0025 + 0.08) ** 0.5)
    assert gap(circle_fit(5, 0.03), sf.Circle((0, 0), 1)) == pytest.approx(0.03)


def test_kinks_jumps_and_edges_of_a_function_do_not_spoil_its_error():
    fit = circle_fit(5, 0.1)
    assert sf.derive(lambda c: abs(c.center[0]), fit).stderr == pytest.approx(0.1)
    assert sf.derive(lambda c: c.center[0] % 7, fit).stderr == pytest.approx(0.1)
    assert sf.derive(lambda c: 3, fit) == (3, 0)
    assert sf.derive(sf.intersect, fit, sf.Line((0, 5), (1, 0))).stderr[0, 0] > 1


def test_what_gives_no_error():
    fit = sf.fit("circle", make("circle", noise=0.01).points, method="taubin")
    assert sf.derive(lambda c: c.area, fit) == (fit.shape.area, None)
    with pytest.raises(sf.FitError, match="must give a real number"):
        sf.derive(lambda c: c.name, fit)
    with pytest.raises(TypeError, match="a function, and then the fits"):
        sf.derive(fit, abs)
