"""Shapes written as a distance formula alone, against the built-in ones and SciPy."""

import numpy as np
import pytest
from makers import make
from numpy.testing import assert_allclose
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

import shapefit as sf
from shapefit.shapes._fields import Axes, Direction, Length, Lengths, Position
from shapefit.shapes._shape import Shape


class Tube(Shape):
    name, dimension = "tube", 3
    point = Position(slides=1)
    direction = Direction()
    radius = Length()

    @staticmethod
    def _distance(p, point, direction, radius):
        return np.linalg.norm(np.cross(p - point, direction)) - radius


class Hoop(Shape):
    name, dimension = "hoop", 3
    center = Position()
    normal = Direction()
    radius = Length()

    @staticmethod
    def _distance(p, center, normal, radius):
        height = (p - center) @ normal
        return np.linalg.norm(p - center - height * normal) - radius, height


class Brick(Shape):
    name, dimension = "brick", 3
    center = Position()
    halves = Lengths()
    axes = Axes()

    def __init__(self, center, halves, axes):
        self._assign(center, halves, axes)

    @staticmethod
    def _distance(p, center, halves, axes):
        beyond = abs(axes @ (p - center)) - halves
        return np.linalg.norm(np.maximum(beyond, 0)) + np.minimum(np.max(beyond), 0)


@pytest.mark.parametrize(("kind", "name"), [(Tube, "cylinder"), (Hoop, "circle3d")])
def test_a_formula_gives_the_built_in_shapes_fit(kind, name):
    points = make(name, 3, 200, noise=0.01).points
    found, expected = sf.fit(kind, points), sf.fit(name, points)
    assert_allclose(found.shape._values, expected.shape._values, 0, 1e-9)
    assert_allclose(found.covariance, expected.covariance, 1e-4, 1e-12)
    assert_allclose(found.shape.distance(points), expected.shape.distance(points), 0, 1e-9)
    assert_allclose(found.shape.project(points), expected.shape.project(points), 0, 1e-9)


def test_axes_turn_and_maxima_trace():
    rng = np.random.default_rng(0)
    turn, halves = Rotation.from_rotvec([0.3, -0.2, 0.5]), np.array([3.0, 2, 1])
    own = rng.uniform(-1, 1, (300, 3))
    points = turn.apply(own / abs(own).max(1, keepdims=True) * halves) + rng.normal(
        0, 0.01, own.shape
    )

    def misses(x):
        axes = Rotation.from_rotvec(x[6:]).as_matrix().T
        return [Brick._distance(p, x[:3], x[3:6], axes) for p in points]

    best = least_squares(misses, np.r_[0, 0, 0, halves, turn.as_rotvec()], xtol=1e-14).x
    start = Brick((0.1, 0, 0), 1.1 * halves, Rotation.from_rotvec([0.35, -0.2, 0.4]).as_matrix().T)
    shape = sf.fit(Brick, points, start=start).shape
    assert_allclose(np.r_[shape.center, shape.halves], best[:6], 0, 1e-6)
    assert_allclose(shape.axes, Rotation.from_rotvec(best[6:]).as_matrix().T, 0, 1e-6)


def test_detect_takes_a_shape_that_has_no_minimal_solver():
    case = make("circle3d", 3, 300, noise=0.01)
    (fit,) = sf.detect(Hoop, case.points)
    assert_allclose(fit.shape.radius, case.fields["radius"], 0, 0.005)
    assert fit.n_points > 290
