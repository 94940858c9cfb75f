"""Extents of generated parts, against their true sizes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from makers import MAKERS, MAP_ORIGIN, make, moved, on_map, revolved, rotation
from numpy import cos, pi, sin
from numpy.testing import assert_allclose
from scipy.integrate import quad
from scipy.spatial import ConvexHull, KDTree

import shapefit as sf
from shapefit.results.extents import delaunay

seeds = st.integers(0, 2**32)


def extent(name, points):
    return sf.extent(sf.fit(name, points), points)


def posed(points, rng, noise=0.002):
    turn = rotation(rng, points.shape[1])
    return points @ turn + rng.normal(0, noise, points.shape) + MAP_ORIGIN[: points.shape[1]]


def lattice(*lines):
    return np.reshape(np.meshgrid(*lines), (len(lines), -1))


def vector_area(corners):
    """Of closed polygons in space, whose corners run along the last axis but one."""
    corners = corners - corners[..., :1, :]
    return np.cross(corners, np.roll(corners, -1, -2)).sum(-2) / 2


def mesh_area(mesh):
    return np.linalg.norm(vector_area(mesh.vertices[mesh.triangles]), axis=1).sum()


def euler_number(mesh):
    """2 for a closed ball, 1 for a disc, and 0 for a tube or a torus."""
    edges = np.sort(mesh.triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2))
    return len(mesh.vertices) - len(np.unique(edges, axis=0)) + len(mesh.triangles)


@given(seeds, st.integers(3, 200), st.sampled_from([3, 12, 10**6]))
def test_the_triangulation_fills_the_hull_with_empty_circles(seed, count, levels):
    whole = delaunay.snapped(np.random.default_rng(seed).integers(0, levels, (count, 2)) / 2**20)
    whole = whole[delaunay.sweep_order(whole)]
    corners = whole[delaunay.triangulate(whole).triangles]
    if np.linalg.matrix_rank(whole - whole[0]) < 2:
        assert not len(corners)
        return
    areas = np.linalg.det(corners[:, 1:] - corners[:, :1]) / 2
    assert areas.min() > 0
    assert areas.sum() == pytest.approx(ConvexHull(whole).volume)
    sides = corners[:, 1:] - corners[:, :1]
    centres = np.linalg.solve(sides, (sides**2).sum(2, keepdims=True) / 2)[..., 0]
    nearest = KDTree(whole).query(corners[:, 0] + centres)[0]
    assert_allclose(nearest, np.linalg.norm(centres, axis=1), 1e-8)


def ell_with_a_hole(xy):
    kept = xy[(xy.min(axis=1) <= 1) & (np.hypot(*(xy - 0.5).T) > 0.3)]
    return np.c_[kept, np.zeros(len(kept))]


@pytest.mark.parametrize(
    ("count", "noise"), [(4000, 0), (4000, 0.005), (30_000, 0.002), (200_000, 0.01), (0, 0.001)]
)
def test_an_ell_with_a_hole(count, noise):
    rng, line = np.random.default_rng(count), np.linspace(0, 2, 101)
    xy = rng.uniform(0, 2, (count, 2)) if count else lattice(line, line).T
    fit = sf.fit("plane", points := posed(ell_with_a_hole(xy), rng, noise))
    part = sf.extent(fit, points)
    assert part.area == pytest.approx(3 - 0.09 * pi, rel=0.03)
    outer, hole = (vector_area(ring) @ fit.shape.normal for ring in part.outline)
    assert (outer, hole) == (pytest.approx(3, rel=0.03), pytest.approx(-0.09 * pi, rel=0.12))
    assert all(np.array_equal(ring[0], ring[-1]) for ring in part.outline)
    assert mesh_area(part.mesh()) == pytest.approx(part.area, rel=1e-3)
    assert (part.ends, part.length, part.coverage, part.paths) == (None,) * 4


def sampled(part, rng, count):
    """A shape, random points on part of it, and the area of that."""
    x, y = rng.uniform(0, 2, (2, 4 * count))
    flat, plane = np.c_[x, y, 0 * x], sf.Plane((0, 0, 0), (0, 0, 1))
    return {
        "disc": (plane, flat[np.hypot(x - 1, y - 1) < 1], pi),
        "triangle": (plane, flat[x < y], 2),
        "ell": (plane, ell_with_a_hole(flat[:, :2]), 3 - 0.09 * pi),
        "strip": (plane, flat * (2, 0.05, 1), 0.4),
        "pipe": (sf.Cylinder((0, 0, 0), (0, 0, 1), 0.5), revolved(pi * x, 0.5, y), 2 * pi),
        "cap": (sf.Sphere((0, 0, 0), 2), revolved(pi * x, np.sqrt(4 - y * y), y), 8 * pi),
    }[part]


@pytest.mark.parametrize("part", ["disc", "triangle", "ell", "strip", "pipe", "cap"])
@pytest.mark.parametrize("noise", [0, 0.005])
def test_the_area_from_few_random_points_is_not_short(part, noise):
    rng, errors = np.random.default_rng(0), []
    for _ in range(20):
        shape, points, area = sampled(part, rng, 500)
        errors.append(sf.extent(shape, rng.normal(points[:500], noise)).area / area - 1)
    assert abs(np.mean(errors)) < 0.015
    assert np.sqrt(np.mean(np.square(errors))) < 0.03


@pytest.mark.parametrize("columns", [60, 400])
def test_noisy_rows_along_the_borders_do_not_widen_a_thin_part(columns):
    rng = np.random.default_rng(0)
    along, across = lattice(np.linspace(0, pi, columns), np.linspace(0, 0.12, 4))
    strip = extent("plane", posed(np.c_[along, across, 0 * along], rng, 0.004))
    assert strip.area == pytest.approx(0.12 * pi, rel=0.03)
    collar = extent("cylinder", posed(revolved(along, 1, across), rng, 0.004))
    assert (collar.length, collar.area) == pytest.approx((0.12, 0.12 * pi), rel=0.03)


@pytest.mark.parametrize(("lines", "count"), [(2, 100), (2, 4000), (4, 400), (10, 4000)])
@pytest.mark.parametrize("noise", [1e-7, 0.002, 0.01])
def test_noisy_scan_lines_cover_what_lies_between_them(lines, count, noise):
    rng = np.random.default_rng(0)
    along, across = lattice(np.linspace(0, pi, count), np.linspace(0, 2, lines))
    for shape, points in (
        (sf.Plane((0, 0, 0), (0, 0, 1)), np.c_[along, across, 0 * along]),
        (sf.Cylinder((0, 0, 0), (0, 0, 1), 1), revolved(along, 1, across)),
    ):
        assert sf.extent(shape, rng.normal(points, noise)).area == pytest.approx(2 * pi, rel=0.03)


@pytest.mark.parametrize(("count", "radius"), [(200_000, 0.02), (1_000_000, 0.007)])
def test_small_holes_in_a_dense_plate(count, radius):
    rng = np.random.default_rng(0)
    xy = rng.uniform(0, 1, (count, 2))
    xy = xy[np.hypot(*(xy % 0.5 - 0.25).T) > radius]
    assert len(extent("plane", posed(np.c_[xy, 0 * xy[:, 0]], rng, 2e-4)).outline) == 5


def test_holes_of_eight_spacings_are_seen():
    rng = np.random.default_rng(0)
    xy = rng.uniform(0, 2, (6000, 2))
    xy = xy[np.hypot(*(xy % 0.5 - 0.25).T) > 0.1]
    part = extent("plane", posed(np.c_[xy, 0 * xy[:, 0]], rng, 5e-4))
    assert (len(part.outline), part.area) == (17, pytest.approx(4 - 0.16 * pi, rel=0.03))


def test_furniture_does_not_make_strays_of_the_far_floor():
    tilt, turn = lattice(np.linspace(0.1, np.arctan(12), 100), np.linspace(0, 2 * pi, 200))
    rng = np.random.default_rng(0)
    furniture = rng.uniform((-1, -1, 0), (1, 1, 0.2), (20_000, 3))
    points = posed(np.vstack([revolved(turn, np.tan(tilt), 0), furniture]), rng)
    fit = sf.ransac("plane", points, threshold=0.01)
    assert sf.extent(fit, points).area == pytest.approx(pi * 144, rel=0.03)


def test_a_floor_that_thins_out_with_range_has_no_false_holes():
    tilt, turn = lattice(np.linspace(0.6, np.arctan(12), 150), np.linspace(0, 2 * pi, 400))
    rng = np.random.default_rng(0)
    part = extent("plane", posed(revolved(turn, np.tan(tilt), 0), rng))
    assert part.area == pytest.approx(pi * (144 - np.tan(0.6) ** 2), rel=0.01)
    assert len(part.outline) == 2


@pytest.mark.parametrize("layout", ["scan lines", "repeats", "strip", "frame", "corners"])
def test_uneven_patches(layout):
    rng = np.random.default_rng(1)
    xy, area = {
        "scan lines": (lattice(np.linspace(0, 1, 2000), np.linspace(0, 1, 16)).T, 1),
        "repeats": (np.repeat(lattice(*[np.linspace(0, 1, 6)] * 2).T, 30, axis=0), 1),
        "strip": (rng.uniform(0, (200, 1), (20_000, 2)), 200),
        "frame": ((xy := rng.uniform(-1, 1, (200_000, 2)))[abs(xy).max(1) > 0.95], 0.39),
        "corners": (np.array([(0, 0), (1, 0), (1, 2), (0, 2)]), 2),
    }[layout]
    points = posed(np.c_[xy, 0 * xy[:, 0]], rng, 1e-4)
    assert extent("plane", points).area == pytest.approx(area, rel=0.03)


@given(seeds, st.sampled_from([0.25, 0.5, 1]), st.sampled_from([1, 6, 200]))
def test_a_pipe(seed, share, length):
    rng = np.random.default_rng(seed)
    turn, height = rng.uniform(0, (2 * pi * share, length), (4000, 2)).T
    points = posed(revolved(turn, 0.5, height), rng)
    part = sf.extent(fit := sf.fit("cylinder", points), points)
    assert part.length == pytest.approx(length, rel=0.01)
    assert part.coverage == pytest.approx(share, abs=0.005)
    assert part.area == pytest.approx(pi * share * length, rel=0.03)
    assert mesh_area(part.mesh()) == pytest.approx(pi * share * length, rel=0.03)
    assert_allclose(fit.shape.distance(part.ends), -fit.shape.radius)


@pytest.mark.parametrize(("columns", "rings"), [(8, 2), (12, 3), (36, 50), (400, 4)])
@pytest.mark.parametrize("share", [0.5, 1])
def test_a_pipe_that_was_probed_in_rows(columns, rings, share):
    turns = np.linspace(0, 2 * pi * share, columns, endpoint=share < 1)
    turn, height = lattice(turns, np.linspace(0, 3, rings))
    points = revolved(turn, 1, height) + np.random.default_rng(0).normal(0, 1e-3, (len(turn), 3))
    part = sf.extent(sf.Cylinder((0, 0, 0), (0, 0, 1), 1), points)
    assert (part.length, part.coverage) == pytest.approx((3, share), rel=0.01)
    assert part.area == pytest.approx(6 * pi * share, rel=0.03)


def test_noise_does_not_lengthen_a_dense_pipe():
    rng = np.random.default_rng(0)
    turn, height = rng.uniform(0, (pi, 1), (100_000, 2)).T
    part = extent("cylinder", posed(revolved(turn, 0.5, height), rng, 0.01))
    assert (part.length, part.coverage) == pytest.approx((1, 0.5), rel=0.01)


@pytest.mark.parametrize("name", ["line", "circle", "plane", "cylinder"])
def test_clutter_that_falls_in_the_band_does_not_count(name):
    rng = np.random.default_rng(2)
    u, v = rng.uniform(0, 1, (2, 5000))
    own, measure, size = {
        "line": (np.c_[2 * u, 0 * u], "length", 2),
        "circle": (np.c_[cos(2 * u), sin(2 * u)], "length", 2),
        "plane": (np.c_[2 * u, v, 0 * u], "area", 2),
        "cylinder": (revolved(pi * u, 1, 2 * v), "area", 2 * pi),
    }[name]
    points = posed(np.vstack([own, rng.uniform(-4, 4, own.shape)]), rng)
    fit = sf.ransac(name, points, threshold=0.01)
    assert fit.inliers[5000:].any()
    found = getattr(sf.extent(fit, points), measure)
    assert found == pytest.approx(size, rel=0.01 if measure == "length" else 0.03)


@pytest.mark.parametrize("seed", range(8))
def test_a_mitred_pipe_among_clutter_ends_at_its_sparse_tip(seed):
    rng = np.random.default_rng(seed)
    turn, height = rng.uniform((0, -0.5), (2 * pi, 2), (6000, 2)).T
    mitred = revolved(turn, 0.5, height)[height > 0.5 * cos(turn)]
    points = posed(np.vstack([mitred, rng.uniform(-2, 3, (4000, 3))]), rng)
    length = sf.extent(sf.ransac("cylinder", points), points).length
    assert length == pytest.approx(np.ptp(mitred[:, 2]), rel=0.005)


@pytest.mark.parametrize("seed", range(4))
def test_a_wall_that_a_sweep_sees_at_a_grazing_angle_keeps_its_far_end(seed):
    turn = np.radians(np.arange(0.1, 360, 0.25))
    ways = np.c_[cos(turn), sin(turn)]
    ranges = (np.where(ways > 0, (12, 4), (-3, -0.6)) / ways).min(axis=1)
    points = ways * np.random.default_rng(seed).normal(ranges, 0.015)[:, None]
    wall = points[np.isclose(ranges * ways[:, 1], -0.6)]
    length = sf.extent(sf.ransac("line", points), points).length
    assert length == pytest.approx(np.ptp(wall[:, 0]), rel=0.015)


def test_a_fit_that_does_not_say_which_points_it_used(tmp_path):
    rng = np.random.default_rng(0)
    turn = rng.uniform(0, 3, 2000)
    points = posed(np.vstack([np.c_[cos(turn), sin(turn)], rng.uniform(-2, 2, (500, 2))]), rng)
    stored = sf.Fit.from_dict(sf.ransac("circle", points).to_dict())
    weighted = sf.fit("circle", points, weights=np.arange(2500) < 2000)
    for fit in (stored, weighted, sf.fit("circle", points[:100])):
        assert sf.extent(fit, points).length == pytest.approx(3, rel=0.01)
        sf.export(tmp_path / "arc.ply", fit, points)
        assert np.ptp(sf.read_points(tmp_path / "arc.ply"), axis=0)[:2] == pytest.approx(
            np.ptp(points[:2000], axis=0), abs=0.03
        )


def test_arcs():
    t = np.linspace(-0.5, 2, 80)
    points = np.c_[3 * cos(t), sin(t)]
    part = extent("ellipse", points)
    assert part.length == pytest.approx(quad(lambda t: np.hypot(3 * sin(t), cos(t)), -0.5, 2)[0])
    assert_allclose(part.ends, points[[0, -1]], atol=1e-9)
    t = np.r_[np.linspace(3, 4, 50), np.linspace(4.5, 5, 20)]
    part = extent("circle", points := 2 * np.c_[cos(t), sin(t)])
    assert (part.length, part.coverage) == pytest.approx((3, 1.5 / (2 * pi)))
    assert_allclose([path[0] for path in part.paths], points[[0, 50]])


@given(seeds, st.integers(8, 2000))
def test_an_even_ring_is_closed(seed, count):
    part = extent("circle3d", make("circle3d", seed, count, noise=0.001).points)
    assert (part.coverage, part.ends) == (1, None)
    assert part.length == pytest.approx(part.shape.perimeter)


@pytest.mark.parametrize("start", [0, 2])
def test_a_cone(start):
    rng = np.random.default_rng(0)
    turn, square = rng.uniform((0, start**2), (2 * pi, 25), (20_000, 2)).T
    part = extent("cone", posed(revolved(turn, 0.6 * square**0.5, 0.8 * square**0.5), rng))
    assert part.length == pytest.approx(0.8 * (5 - start), rel=0.01)
    assert part.area == pytest.approx(0.6 * pi * (25 - start**2), rel=0.01)
    assert euler_number(part.mesh()) == (start == 0)


@pytest.mark.parametrize(("low", "high", "euler"), [(-1, 1, 2), (0.5, 1, 1), (-0.2, 0.4, 0)])
def test_balls_caps_and_bands(low, high, euler):
    rng = np.random.default_rng(0)
    turn, z = rng.uniform((0, low), (2 * pi, high), (5000, 2)).T
    part = extent("sphere", posed(2 * revolved(turn, np.sqrt(1 - z * z), z), rng))
    assert part.area == pytest.approx(8 * pi * (high - low), rel=0.03)
    assert euler_number(part.mesh()) == euler


@pytest.mark.parametrize("share", [0.25, 1])
def test_a_bend(share):
    case = make("torus", 0, 5000, partial=share < 1, noise=0.002)
    part, major = extent("torus", case.points), case.fields["major_radius"]
    assert part.length == pytest.approx(2 * pi * share * major, rel=0.01)
    assert part.area == pytest.approx(part.length * 2 * pi * case.fields["minor_radius"], rel=0.01)
    assert euler_number(part.mesh()) == 0


@pytest.mark.parametrize("name", MAKERS)
@pytest.mark.parametrize("partial", [False, True])
def test_every_mesh_lies_on_its_shape_faces_outward_and_ends_with_the_points(name, partial):
    points = on_map(make(name, 3, 3000, partial=partial)).points
    part = extent(name, points)
    vertices, triangles = part.mesh()
    assert abs(part.shape.distance(vertices)).max() < 1e-6
    assert KDTree(points).query(vertices)[0].max() < 0.6
    assert_allclose(np.ptp(vertices, axis=0), np.ptp(points, axis=0), atol=0.15)
    if len(triangles):
        normals = vector_area(vertices[triangles])
        normals *= 0.02 / np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-300)
        is_outward = part.shape.distance(vertices[triangles].mean(axis=1) + normals) > 0
        assert mesh_area(part.mesh()._replace(triangles=triangles[is_outward])) > 0.99 * part.area


@pytest.mark.parametrize("name", MAKERS)
@pytest.mark.parametrize("scale", [1e-60, 1e60])
def test_the_unit_does_not_matter(name, scale):
    case = make(name, 4, 500, partial=True, noise=0.001)
    plain, scaled = extent(name, case.points), extent(name, moved(case, scale=scale).points)
    assert (scaled.length or 0) / scale == pytest.approx(plain.length or 0, rel=1e-3)
    assert (scaled.area or 0) / scale**2 == pytest.approx(plain.area or 0, rel=1e-3)


@pytest.mark.parametrize("name", MAKERS)
@pytest.mark.parametrize("rows", [[0], [0, 0, 0], [0, 1], [0, 1, 2]])
def test_very_few_points_give_a_small_extent(name, rows):
    points = make(name).points
    part = sf.extent(sf.fit(name, points).shape, points[rows])
    assert np.isfinite(part.mesh().vertices).all()
    assert "nan" not in repr(part)
    assert len(set(rows)) > 1 or not (part.length or part.area)


def test_the_branches_of_a_conic():
    t = np.linspace(-1, 1, 41)
    branch, arc = np.c_[np.cosh(t), np.sinh(t)], quad(lambda t: np.cosh(2 * t) ** 0.5, -1, 1)[0]
    assert extent("conic", branch).length == pytest.approx(arc, rel=1e-4)
    assert_allclose(abs(extent("conic", branch).ends), abs(branch[[0, -1]]))
    both = extent("conic", np.vstack([branch, -branch]))
    assert (len(both.paths), both.length) == (2, pytest.approx(2 * arc, rel=1e-4))
    assert extent("conic", make("ellipse").points).ends is None


def test_the_surfaces_of_equations():
    rng = np.random.default_rng(0)
    turn, square = rng.uniform(0, (2 * pi, 1), (6000, 2)).T
    model = sf.ImplicitModel(lambda x, y, z: (x * x + y * y, z * z, z, 1))
    dish = extent(model, revolved(turn, square**0.5, square))
    assert dish.area == pytest.approx(pi / 6 * (5**1.5 - 1), rel=0.03)
    z = 2 * square - 1
    ball = extent(model, revolved(turn, np.sqrt(1 - z * z), z))
    assert (ball.area, euler_number(ball.mesh())) == (pytest.approx(4 * pi, rel=0.01), 2)


def test_what_has_no_extent_is_refused():
    points = make("circle").points
    with pytest.raises(sf.FitError, match="made from 60 points, but got 59"):
        sf.extent(sf.ransac("circle", points), points[1:])
    with pytest.raises(sf.FitError, match="one fit or shape, not list"):
        sf.extent([sf.fit("circle", points)], points)
    with pytest.raises(sf.FitError, match="takes 2 columns"):
        sf.extent(sf.fit("circle", points), np.ones((9, 3)))
    with pytest.raises(sf.FitError, match="finite"):
        sf.extent(sf.fit("circle", points), points * np.nan)


def test_the_curves_of_formulas():
    t = np.linspace(1, 40, 300)
    helix = sf.Model.parametric(
        lambda t, *, r=1.0, k=0.02: (r * cos(t), r * sin(t), k * t), t=(0, 41)
    )
    points = np.c_[cos(t), sin(t), 0.02 * t]
    part = sf.extent(helix.shape_from({}), points)
    assert part.length == pytest.approx(39 * np.hypot(1, 0.02), rel=1e-4)
    assert_allclose(part.ends, points[[0, -1]], atol=1e-6)

    ring = sf.Model.parametric(lambda t, *, r=1.0: (r * cos(t), r * sin(t)), t=(0, 2 * pi))
    t = np.linspace(-1, 1, 201)
    part = sf.extent(ring.shape_from({}), points := np.c_[cos(t), sin(t)])
    assert part.length == pytest.approx(2, rel=0.01)
    assert_allclose(part.ends, points[[0, -1]], atol=1e-6)

    x = np.r_[np.linspace(-3, -0.3, 30), np.linspace(0.3, 2, 30)]
    left, right = extent(sf.Model.explicit(lambda x, *, a=1.0: a / x), np.c_[x, 1 / x]).paths
    assert left[:, 0].max() < 0 < right[:, 0].min()


def test_the_surface_of_a_formula():
    turn, square = np.random.default_rng(0).uniform(0, (2 * pi, 1), (6000, 2)).T
    dish = sf.Model.explicit(lambda x, y, *, a=1.0: a * (x * x + y * y))
    part = extent(dish, revolved(turn, square**0.5, square))
    assert part.area == pytest.approx(pi / 6 * (5**1.5 - 1), rel=0.03)
