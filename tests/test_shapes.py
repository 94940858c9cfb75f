"""What is particular to single shapes: hard spots for distances, and conversions."""

import cv2
import numpy as np
import oracles
import pytest
from hypothesis import given
from hypothesis import strategies as st
from makers import Case, make, moved, on_map, rotation
from numpy.testing import assert_allclose
from oracles import FEATURES, assert_same_shape, design, fields_of

import shapefit as sf
from shapefit.catalog import shape_class

ORIGIN, UP = (0, 0, 0), (0, 0, 1)
seeds = st.integers(0, 2**32)


@pytest.mark.parametrize(
    ("shape", "point", "distance"),
    [
        (sf.Circle((1, 2), 3), (1, 2), -3),
        (sf.Sphere((1, 2, 3), 4), (1, 2, 3), -4),
        (sf.Ellipse((1, 2), (5, 3), 0), (1, 2), -3),
        (sf.Ellipse((1, 2), (3, 3), 1), (1, 2), -3),
        (sf.Ellipse((0, 0), (5, 3), 0), (2, 0), -(6.75**0.5)),  # two nearest points
        (sf.Ellipse((0, 0), (5, 3), 0), (3.2, 0), -1.8),  # the vertex's centre of curvature
        (sf.Ellipse((0, 0), (5, 3), 0), (4, 0), -1),
        (sf.AlignedEllipse((0, 0), (3, 5)), (0, 2), -(6.75**0.5)),
        (sf.Ellipsoid(ORIGIN, (5, 4, 3), np.eye(3)), ORIGIN, -3),
        (sf.Ellipsoid(ORIGIN, (5, 3, 3), np.eye(3)), (2, 0, 0), -(6.75**0.5)),
        (sf.Circle3D(ORIGIN, UP, 3), (0, 0, 4), 5),
        (sf.Circle3D(ORIGIN, UP, 3), (3, 0, 0), 0),
        (sf.Cylinder(ORIGIN, UP, 2), (0, 0, 9), -2),
        (sf.Cylinder(ORIGIN, (1, 1, 1), 2), (9, 9, 9), -2),
        (sf.Torus(ORIGIN, UP, 3, 1), (0, 0, 4), 4),
        (sf.Torus(ORIGIN, UP, 3, 1), (0, 3, 0), -1),
        (sf.Cone(ORIGIN, UP, np.pi / 6), ORIGIN, 0),
        (sf.Cone(ORIGIN, UP, np.pi / 6), (0, 0, 4), -2),
        (sf.Cone(ORIGIN, UP, np.pi / 6), (0, 0, -4), 4),
        (sf.Cone(ORIGIN, UP, np.pi / 6), (3, 0, -4), 5),
        (sf.Cone(ORIGIN, UP, np.pi / 6), (3e-20, 0, -4e-20), 5e-20),
        (sf.Line(ORIGIN, UP), (0, 0, 7), 0),
        (sf.Plane(ORIGIN, (0, 0, -2)), (1, 1, 7), -7),
    ],
    ids=lambda value: getattr(value, "name", None),
)
def test_distances_at_centres_on_axes_and_behind_an_apex(shape, point, distance):
    tolerance = {"rel": 1e-12, "abs": 0 if distance else 1e-15}
    assert shape.distance(point) == pytest.approx(distance, **tolerance)
    foot = shape.project(point)
    assert np.linalg.norm(foot - point) == pytest.approx(abs(distance), **tolerance)
    assert abs(oracles.distance(shape.name, fields_of(shape), foot[None])) < 1e-12


@pytest.mark.parametrize("minor", [1 - 1e-12, 1e-2, 1e-5, 1e-9])
@pytest.mark.parametrize("dimension", [2, 3])
def test_distances_to_thin_and_nearly_round_ellipses(minor, dimension):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(400, dimension)) * 10.0 ** rng.integers(-12, 2, (400, dimension))
    points[:200, 0] += 1
    if dimension == 2:
        shape = sf.Ellipse((0, 0), (1, minor), 0)
    else:
        shape = sf.Ellipsoid(ORIGIN, (1, minor**0.5, minor), np.eye(3))
    expected = oracles.distance(shape.name, fields_of(shape), points)
    assert_allclose(shape.distance(points), expected, 1e-10, 2e-15)
    feet = shape.project(points)
    assert_allclose(np.linalg.norm(feet - points, axis=1), abs(expected), 1e-10, 2e-15)
    assert abs(oracles.distance(shape.name, fields_of(shape), feet)).max() < 1e-13


@given(seeds)
def test_projection_onto_a_conic_is_orthogonal(seed):
    case = make("ellipse", seed, noise=0.1)
    ellipse = sf.Ellipse(**case.fields)
    feet = sf.Conic(ellipse.coefficients).project(case.points)
    assert_allclose(feet, ellipse.project(case.points), 0, 1e-7)


@pytest.mark.parametrize("name", FEATURES)
@given(seeds, st.sampled_from([1.0, -3.0, 1e-100, -1e100]))
def test_coefficients_state_the_equation_and_round_trip(name, seed, factor):
    options = {"dimension": 2} if name == "line" else {}
    case, noisy = make(name, seed, **options), make(name, seed, noise=0.1, **options)
    kind = shape_class(name)
    a = kind(**case.fields).coefficients
    assert abs(design(name, case.points) @ a).max() < 1e-12 * np.linalg.norm(a)
    assert np.all(design(name, noisy.points) @ a * oracles.distance(*noisy) > 0)
    again = kind.from_coefficients(factor * a)
    assert_allclose(abs(again.distance(noisy.points)), abs(oracles.distance(*noisy)), 0, 1e-11)


@pytest.mark.parametrize(
    ("kind", "a"),
    [
        (sf.Circle, (1, 0, 0, 1)),
        (sf.Circle, (1, 0, 0, 0)),
        (sf.Circle, (0, 1, 1, 1)),
        (sf.Circle, (1, 0, -1)),
        (sf.Ellipse, (1, 0, -1, 0, 0, -1)),
        (sf.Ellipse, (1, 0, 0, 0, -1, 0)),
        (sf.Ellipse, (1, 0, 1, 0, 0, 1)),
        (sf.Ellipsoid, (1, 0, 0, 1, 0, 0, 0, 0, 0, -1)),
        (sf.Plane, (0, 0, 0, 1)),
        (sf.Line, (0, 0, 1)),
    ],
)
def test_coefficients_of_another_kind_are_refused(kind, a):
    with pytest.raises(sf.FitError, match="coefficients"):
        kind.from_coefficients(a)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("kind", "curve"),
    [
        ("ellipse", lambda t: (2 * np.cos(t), np.sin(t))),
        ("parabola", lambda t: (t, t * t)),
        ("hyperbola", lambda t: (np.cosh(t), np.sinh(t))),
        ("lines", lambda t: (t, t * (-1) ** np.arange(len(t)))),
        ("lines", lambda t: (t, (-1) ** np.arange(len(t)))),
    ],
)
def test_the_kind_of_a_conic(kind, curve, seed):
    case = Case("conic", {}, np.column_stack(curve(np.linspace(-2, 2, 30))))
    case = moved(case, rotation(np.random.default_rng(seed), 2), (3, -7))
    conic = sf.fit(sf.Conic, case.points).shape
    assert conic.kind == sf.Conic(conic.coefficients).kind == kind
    assert sf.fit(sf.Conic, on_map(case).points).shape.kind == kind


@given(seeds)
def test_opencv_boxes(seed):
    case = moved(make("ellipse", seed), shift=300, scale=40)
    box, ellipse = cv2.fitEllipse(case.points.astype(np.float32)), sf.Ellipse(**case.fields)
    assert_allclose(np.hstack(ellipse.to_opencv()), np.hstack(box), 0, 1e-3)
    assert_same_shape(sf.Ellipse.from_opencv(box), case.fields, 1e-5, 100)
    assert sf.Ellipse.from_opencv(cv2.RotatedRect(*box)) == sf.Ellipse.from_opencv(box)
    assert_same_shape(sf.Ellipse.from_opencv(ellipse.to_opencv()), case.fields, 1e-14)


def test_constructors_put_fields_into_their_convention():
    ellipse = sf.Ellipse((0, 0), (1, 2), -0.25)
    assert ellipse.semi_axes.tolist() == [2, 1]
    assert ellipse.angle == pytest.approx(np.pi / 2 - 0.25)
    assert sf.Ellipse((0, 0), (2, 1), -1e-20).angle == sf.Ellipse((0, 0), (2, 1), np.pi).angle == 0
    assert sf.Line((0, 0), (-3e200, 4e200)).direction == pytest.approx([-0.6, 0.8])
    ellipsoid = sf.Ellipsoid(ORIGIN, (1, 3, 2), np.eye(3))
    assert ellipsoid.semi_axes.tolist() == [3, 2, 1]
    assert ellipsoid.axes.argmax(1).tolist() == [1, 2, 0]


def test_the_map_to_the_unit_sphere_is_symmetric():
    case = make("ellipsoid")
    ellipsoid = sf.Ellipsoid(**case.fields)
    assert_allclose(np.linalg.norm(ellipsoid.to_unit_sphere(case.points), axis=1), 1)
    matrix = ellipsoid.to_unit_sphere(ellipsoid.center + np.eye(3))
    assert_allclose(matrix, matrix.T)
    assert np.linalg.eigvalsh(matrix).min() > 0


def test_the_coordinate_along_a_cylinder():
    assert sf.Cylinder((1, 1, 1), (0, 0, -2), 5).coordinate([(7, 7, 4)]).tolist() == [-3]


def reach_of_rays(a, point):
    """How far each of many rays from the point runs until it meets the conic."""
    turns = np.linspace(0, 2 * np.pi, 20_001)
    rays = np.c_[np.cos(turns), np.sin(turns)]
    square, here = design("conic", rays)[:, :3] @ a[:3], design("conic", point[None]) @ a
    slope = rays @ (oracles.gradients("conic", point[None]) @ a)[:, 0]
    with np.errstate(all="ignore"):
        reach = -2 * here / (slope + np.copysign(np.sqrt(slope**2 - 4 * square * here), slope))
    return abs(reach) if here else here


@pytest.mark.parametrize(
    "a",
    [
        (1, 0, 25, 0, 0, -4),  # an ellipse
        (1, 0, 1, 0, 0, -1),  # a circle
        (1, 0, -4, 0, 0, -1),  # a hyperbola
        (0, 1, 0, 0, 0, 0),  # two crossing lines
        (1, 0, 0, 0, 0, -1),  # two parallel lines
        (3, 0, 0, 0, -1, -1),  # a parabola
        (0, 0, 0, 1, 2, -1),  # one line
        *np.random.default_rng(0).normal(size=(12, 6)) * (1, 1, 1, 2, 2, 0.1),
    ],
)
def test_projection_onto_a_conic_finds_the_nearest_point_from_anywhere(a):
    a, on_axes = np.array(a, float), np.mgrid[-2:3, -2:3].reshape(2, -1).T * 0.75
    points = np.r_[on_axes, np.random.default_rng(1).normal(0, 3, (25, 2))]
    feet = sf.Conic(a).project(points)
    assert abs(design("conic", feet) @ a).max() < 1e-12
    nearest = [np.nanmin(reach_of_rays(a, point)) for point in points]
    assert_allclose(np.linalg.norm(feet - points, axis=1), nearest, 1e-6, 1e-12)


def test_projection_onto_conics_with_few_points_or_none():
    assert_allclose(sf.Conic((1, 0, 0, -2, 0, 1)).project((5, 2)), (1, 2), 1e-6)  # a double line
    assert_allclose(sf.Conic((1, 0, 1, 0, 0, 0)).project((3, 4)), (0, 0), 0, 1e-6)
    assert np.isnan(sf.Conic((1, 0, 1, 0, 0, -1)).project((np.nan, 0))).all()
    with pytest.raises(sf.FitError, match="no real points"):
        sf.Conic((1, 0, 1, 0, 0, 1)).project((3, 4))


def test_projection_onto_conics_of_any_proportions_lands_on_them():
    rng = np.random.default_rng(0)
    for _ in range(300):
        a = rng.normal(size=6) * 10.0 ** rng.integers(-6, 3, 6) * (rng.random(6) > 0.25)
        a[5] = 0  # so the origin is one of its points
        points = rng.normal(size=(40, 2)) * 10.0 ** rng.integers(-6, 7, (40, 1))
        if a.any():
            feet = sf.Conic(a).project(points)
            reach, gaps = np.linalg.norm([points, points - feet], axis=2)
            assert np.all(gaps <= reach * (1 + 1e-6))
            assert np.all(
                abs(design("conic", feet) @ a) <= 1e-12 * abs(a).max() * (reach + reach**2)
            )


def test_projection_from_the_centre_of_a_very_flat_hyperbola():
    foot = sf.Conic((0.001948689444903215, 0, -6.312636697125235, 0, 0, -8.9e-6)).project((0, 0))
    assert_allclose(abs(foot), (np.sqrt(8.9e-6 / 0.001948689444903215), 0), 1e-12, 1e-12)
