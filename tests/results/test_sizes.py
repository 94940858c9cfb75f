"""Sizes against numerical integrals, and moved shapes against moved points."""

import numpy as np
import oracles
import pytest
from hypothesis import given
from hypothesis import strategies as st
from makers import MAKERS, make, moved, on_map, rotation
from numpy import cos, pi, sin
from numpy.testing import assert_allclose
from scipy.integrate import dblquad, quad

import shapefit as sf
from shapefit.catalog import shape_class

ORIGIN, UP = (1, 2, 3), (0, 0, 1)


def test_round_shapes():
    for circle in (sf.Circle((1, 2), 3), sf.Circle3D(ORIGIN, UP, 3)):
        assert (circle.diameter, circle.perimeter, circle.area) == (6, 6 * pi, 9 * pi)
    ball = sf.Sphere(ORIGIN, 2)
    assert (ball.diameter, ball.area, ball.volume) == pytest.approx((4, 16 * pi, 32 * pi / 3))
    assert sf.Cylinder(ORIGIN, UP, 3).diameter == 6


@pytest.mark.parametrize("b", [5, 4.999999, 3, 1e-3])
def test_ellipses(b):
    perimeter = 4 * quad(lambda t: np.hypot(5 * sin(t), b * cos(t)), 0, pi / 2, epsabs=1e-13)[0]
    for shape in (sf.Ellipse((0, 0), (b, 5), 1), sf.AlignedEllipse((0, 0), (b, 5))):
        assert shape.perimeter == pytest.approx(perimeter, rel=1e-9)
        assert shape.area == pytest.approx(5 * pi * b)
        assert shape.eccentricity == pytest.approx(np.sqrt(1 - b * b / 25))


def test_an_ellipsoid():
    def element(t, z):
        ring = np.sqrt(1 - z * z)
        return 24 * np.linalg.norm([ring * cos(t) / 4, ring * sin(t) / 3, z / 2])

    shape = sf.Ellipsoid(ORIGIN, (2, 4, 3), np.eye(3))
    assert shape.area == pytest.approx(8 * dblquad(element, 0, 1, 0, pi / 2)[0])
    assert shape.volume == pytest.approx(32 * pi)


@pytest.mark.parametrize("major", [3, 2, 0.5])
def test_a_torus_counts_only_its_outer_surface(major):
    def reach(t):
        return max(major + 2 * cos(t), 0)

    shape = sf.Torus(ORIGIN, UP, major, 2)
    assert shape.area == pytest.approx(8 * pi * quad(reach, 0, pi)[0])
    assert shape.volume == pytest.approx(
        4 * pi * quad(lambda t: reach(t) ** 2 * cos(t), 0, pi)[0], rel=1e-6
    )


def homogeneous(linear, shift):
    return np.block([[linear, shift[:, None]], [0 * shift, 1]])


@pytest.mark.parametrize("name", MAKERS)
@given(st.integers(0, 2**32), st.floats(0.01, 100), st.booleans())
def test_a_moved_shape_is_as_far_from_the_moved_points(name, seed, scale, is_mirrored):
    case, rng = make(name, seed, noise=0.1), np.random.default_rng(seed + 1)
    turn, shift = rotation(rng, case.spatial), rng.normal(0, 9, case.spatial)
    turn[0] *= -1 if is_mirrored else 1
    shape = shape_class(name)(**case.fields).transformed(homogeneous(scale * turn, shift))
    distances = shape.distance(moved(case, turn, shift, scale).points)
    assert_allclose(distances / scale, oracles.distance(*case), 0, 1e-10)


def test_a_conic_comes_home_from_map_coordinates_with_its_digits():
    case = make("conic", 1)
    far = on_map(case).points
    home = homogeneous(np.eye(2), np.round(case.points[0] - far[0]))
    assert abs(sf.fit("conic", far).shape.transformed(home).distance(case.points)).max() < 1e-8


def test_an_aligned_ellipse_stays_one_only_while_it_is_aligned():
    shape = sf.AlignedEllipse((1, 0), (1, 3))
    assert shape.transformed([[2, 0, 0], [0, 2, 5]]) == sf.AlignedEllipse((2, 5), (2, 6))
    assert shape.transformed([[0, -1, 0], [1, 0, 0]]) == sf.AlignedEllipse((0, 1), (3, 1))
    assert type(shape.transformed([[0.6, -0.8, 0], [0.8, 0.6, 0]])) is sf.Ellipse


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (np.eye(4), "3×3"),
        (np.diag([1, 2, 1]), "must keep angles"),
        (np.diag([0, 0, 1]), "must keep angles"),
        ([[1, 0, 0], [0, 1, 0], [5, 6, 1]], r"matrix\.T"),
        (np.full((3, 3), np.nan), "finite"),
    ],
)
def test_a_matrix_that_is_no_such_motion_is_refused(matrix, message):
    with pytest.raises(sf.FitError, match=message):
        sf.Circle((0, 0), 1).transformed(matrix)
