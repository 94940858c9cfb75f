"""What is drawn for each shape, against formulas written out here."""

import numpy as np
import pytest
from makers import make, moved

import shapefit as sf
from shapefit.catalog import shape_class, shape_names
from shapefit.plotting import view

MAP = np.array([512_345.0, 5_412_345.0, 300.0])


@pytest.fixture(autouse=True)
def faces_are_kept(monkeypatch):
    """Matplotlib does not give back the corners of a surface."""
    draw = view._draw_faces

    def keep(ax, faces, color):
        ax.faces = faces
        draw(ax, faces, color)

    monkeypatch.setattr(view, "_draw_faces", keep)


def drawn(*arguments, gids=("shape", "rest")):
    ax = sf.plot(*arguments)
    lines = (line for line in ax.lines if line.get_gid() in gids)
    pieces = [np.transpose(getattr(line, "get_data_3d", line.get_data)()) for line in lines]
    vertices = np.vstack(pieces + [ax.faces.reshape(-1, 3) for _ in ax.collections])
    return vertices[np.isfinite(vertices[:, 0])]


def gap(points, vertices):
    """The farthest that any of the points is from the drawing."""
    return np.linalg.norm(points[:, None] - vertices, axis=2).min(axis=1).max()


def ring(start=0.0, stop=2 * np.pi, count=60):
    angles = np.linspace(start, stop, count)
    return np.column_stack([np.cos(angles), np.sin(angles)])


@pytest.mark.parametrize("origin", [np.zeros(3), MAP], ids=["origin", "map"])
@pytest.mark.parametrize("name", shape_names())
def test_every_shape_is_drawn_on_itself_with_and_without_points(name, origin):
    case = make(name, 0, 400)
    d = case.spatial
    points = moved(case, shift=origin[:d], delay=1.7e9).points
    shape = sf.fit(name, points).shape
    for vertices in (drawn(shape), with_points := drawn(shape, points)):
        assert np.ptp(vertices, axis=0).max() > 0.5
        assert np.abs(vertices - origin[:d]).max() < 30
        if shape.timed:
            vertices = np.column_stack([vertices, shape.time_at(vertices)])
        assert np.abs(shape.distance(vertices)).max() < 0.01
    assert np.all(with_points.min(axis=0) < points.min(axis=0)[:d] + 0.2)
    assert np.all(with_points.max(axis=0) > points.max(axis=0)[:d] - 0.2)


@pytest.mark.parametrize("name", ["sphere", "ellipsoid", "torus"])
def test_without_points_a_closed_surface_is_drawn_whole(name):
    shape = shape_class(name)(**make(name).fields)
    a, b, c = sf.plot(shape).faces.swapaxes(0, 1)
    area = np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() / 2
    assert area == pytest.approx(shape.area, rel=0.01)


def test_the_rest_of_a_closed_shape_is_drawn_apart_from_what_is_covered():
    assert drawn(sf.Circle((0, 0), 2), 2 * ring(0, 1.5), gids=["shape"]).min() > -1e-9
    vertices = drawn(sf.Circle((0, 0), 2), 2 * ring(0, 1.5))
    assert np.hypot(*vertices.T) == pytest.approx(2, abs=1e-3)
    assert gap(2 * ring(), vertices) < 0.03


@pytest.mark.parametrize(
    "shape", [sf.Circle((0, 0), 1000), sf.Circle3D((0, 0, 0), (0, 0, 1), 1000)]
)
def test_a_shallow_arc_is_drawn_only_by_its_points(shape):
    points = np.pad(1000 * ring(-0.01, 0.01), [(0, 0), (0, shape.dimension - 2)])
    vertices = drawn(shape, points)
    assert gap(points, vertices) < 0.2
    assert np.abs(vertices[:, 1]).max() < 12


def test_a_very_thin_ellipse_is_drawn_to_its_tips():
    points = ring() * (1000, 1) @ np.array([[0.6, 0.8], [-0.8, 0.6]])
    assert gap(points, drawn(sf.Ellipse((0, 0), (1000, 1), np.arctan2(0.8, 0.6)), points)) < 10


def test_a_cylinder_is_as_long_as_its_inliers():
    points = np.column_stack([ring(0, 3), np.linspace(10, 14, 60)])
    points[5] = (0, 9, 99)
    fit = sf.Fit(sf.Cylinder((0, 0, 0), (0, 0, 1), 1), 0.0, 59, inliers=np.arange(60) != 5)
    vertices = drawn(fit, points)
    assert np.hypot(*vertices.T[:2]) == pytest.approx(1, abs=1e-6)
    assert [vertices[:, 2].min(), vertices[:, 2].max()] == pytest.approx([10, 14])


def test_a_square_patch_is_drawn_as_that_square():
    points = np.random.default_rng(0).uniform(-1, 1, (900, 3)) * (1, 1, 0)
    assert np.abs(drawn(sf.Plane((0, 0, 0), (0, 0, 1)), points)).max() < 1.03


def test_without_points_a_fitted_line_spans_about_what_they_did():
    x = np.linspace(100, 140, 200)
    y = np.random.default_rng(0).normal(0, 0.1, 200)
    assert sorted(drawn(sf.fit("line", np.column_stack([x, y])))[:, 0]) == pytest.approx(
        [100, 140], abs=2
    )


@pytest.mark.parametrize("scale", [1e-150, 1e-20, 1e150])
def test_the_unit_does_not_matter(scale):
    points = ring() * scale
    fit = sf.fit("conic", points)
    for vertices in (drawn(fit, points) / scale, drawn(fit) / scale):
        assert np.hypot(*vertices.T) == pytest.approx(1, abs=1e-3)
        assert gap(ring(), vertices) < 0.02


def test_an_equation_with_no_solution_says_so():
    assert sf.plot(sf.Conic([1, 0, 1, 0, 0, 1])).get_title() == "nothing to draw"


def test_both_branches_of_a_hyperbola_are_drawn():
    t = np.linspace(-1, 1, 40)
    points = MAP[:2] + np.column_stack([np.cosh(t) * (-1) ** np.arange(40), np.sinh(t)])
    fit = sf.fit("conic", points)
    for vertices in (drawn(fit, points), drawn(fit)):
        x, y = (vertices - MAP[:2]).T
        assert x * x - y * y == pytest.approx(1, abs=0.01)
        assert gap(points, vertices) < 0.1


@pytest.mark.parametrize(
    ("features", "curve"),
    [
        (lambda x, y: (x * x, y, 1), np.square),
        (lambda x, y: (np.log(x), y, 1), np.log),
        (lambda x, y: (np.sin(5 * x), y, 1), lambda x: np.sin(5 * x)),
    ],
)
def test_an_implicit_curve_follows_its_equation(features, curve):
    x = np.linspace(0.2, 3, 50)
    points = np.column_stack([x, curve(x)])
    fit = sf.fit(sf.ImplicitModel(features), points)
    vertices = drawn(fit, points)
    assert gap(points, vertices) < 0.05
    inside = vertices[vertices[:, 0] > 0.2]
    assert inside[:, 1] == pytest.approx(curve(inside[:, 0]), abs=0.02)
    assert len(drawn(fit)) > 50


def test_no_line_is_drawn_at_a_pole_of_an_equation():
    x = np.concatenate([np.linspace(-3, -0.3, 30), np.linspace(0.3, 2, 30)])
    points = np.column_stack([x, 1 / x])
    vertices = drawn(sf.fit(sf.ImplicitModel(lambda x, y: (1 / x, y)), points), points)
    assert vertices.prod(axis=1) == pytest.approx(1, abs=0.02)


def test_an_implicit_surface_follows_its_equation():
    x, y = np.random.default_rng(0).uniform(-1, 1, (2, 100))
    points = np.column_stack([x, y, x * y / 2])
    vertices = drawn(sf.fit(sf.ImplicitModel(lambda x, y, z: (x * y, z, 1)), points), points)
    assert vertices[:, 2] == pytest.approx(vertices[:, 0] * vertices[:, 1] / 2, abs=0.01)
    assert gap(points, vertices) < 0.25


def test_a_line_of_many_dimensions_shows_its_first_three():
    points = np.outer(np.linspace(0, 1, 9), np.arange(1, 21))
    assert drawn(sf.fit("line", points), points) == pytest.approx(np.outer([0, 1], [1, 2, 3]))


def test_a_track_along_one_axis_is_drawn_against_time():
    points = np.array([(5.0, 0), (5, 1e-9), (5, 2e-9)])
    vertices = drawn(sf.Track([5], 0, [0]), points)
    vertices = np.sort(vertices, axis=0)
    assert vertices == pytest.approx(np.array([(0, 5), (2e-9, 5)]), rel=1e-6, abs=1e-20)
