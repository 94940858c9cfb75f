"""Rectangles and boxes of which only some sides were seen."""

import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from makers import MAP_ORIGIN, make, rotation
from numpy.testing import assert_allclose
from scipy.spatial import ConvexHull

import shapefit as sf

SIZE = np.array([4.0, 3.0, 2.0])
# Side k is across axis k % d: at its near end, and from k = d on at its far end.
VIEWS = [(3, range(6)), (3, [3, 4, 5]), (3, [1, 5]), (2, range(4)), (2, [0, 3]), (2, [1, 2, 3])]
every_view = pytest.mark.parametrize(("d", "sides"), VIEWS)
NAMES = {2: "rectangle", 3: "box"}


def on_sides(rng, d, sides, count):
    own, side = rng.uniform(-0.5, 0.5, (count, d)), rng.choice(sides, count)
    own[np.arange(count), side % d] = side // d - 0.5
    return own * SIZE[:d]


def posed(rng, own, noise):
    turn = rotation(rng, own.shape[1])
    return rng.permutation(own + rng.normal(0, noise, own.shape)) @ turn + MAP_ORIGIN[
        : len(turn)
    ], turn


def check(fit, turn, sides, tolerance):
    d = len(turn)
    assert_allclose(fit.shape.size, SIZE[:d], 0, tolerance)
    assert_allclose(fit.shape.center, MAP_ORIGIN[:d], 0, tolerance)
    assert_allclose(abs(fit.shape.axes @ turn.T), np.eye(d), 0, tolerance / 4)
    said = [note for note in fit.notes if "where the points end" in note]
    assert len(said) == (len(sides) < 2 * d)
    for note in said:
        assert f"show {len(sides)} of" in note
        assert all((f"size[{i}]" in note) != ({i, i + d} <= set(sides)) for i in range(d))


@every_view
@given(st.integers(0, 2**32), st.sampled_from([0, 0.005]))
def test_hidden_sides_lie_where_the_points_end_and_the_fit_says_so(d, sides, seed, noise):
    rng = np.random.default_rng(seed)
    points, turn = posed(rng, on_sides(rng, d, sides, 3000), noise)
    fit = sf.fit(NAMES[d], points)
    check(fit, turn, sides, 0.05)
    assert fit.rms < 1.1 * noise + 1e-8
    assert np.isfinite(fit.covariance).all()


@every_view
@pytest.mark.parametrize(("count", "threshold"), [(2000, None), (2000, 0.015), (30_000, None)])
def test_clutter_does_not_stretch_a_robust_box(d, sides, count, threshold):
    rng = np.random.default_rng(count)
    own = np.vstack([on_sides(rng, d, sides, count), rng.uniform(-4, 4, (count // 2, d))])
    points, turn = posed(rng, own, 0.005)
    check(sf.ransac(NAMES[d], points, threshold=threshold), turn, sides, 0.04)


@pytest.mark.parametrize("threshold", [None, 0.015])
@pytest.mark.parametrize(("reach", "sides"), [(6, [3, 4, 5]), (2.6, [3, 4, 5]), (6, [4, 5])])
def test_a_box_on_a_floor(reach, sides, threshold):
    for rng in map(np.random.default_rng, range(3)):
        floor = rng.uniform((-reach, -reach, -1), (reach, reach, -1), (9000, 3))
        own = np.vstack([on_sides(rng, 3, sides, 3000), floor[(abs(floor) > SIZE / 2).any(1)]])
        points, turn = posed(rng, own, 0.005)
        check(fit := sf.ransac("box", points, threshold=threshold), turn, sides, 0.04)
        assert fit.shape.size[2] == pytest.approx(SIZE[2], abs=0.005)


def corner_of_a_room(rng, walls, gap):
    """A floor and walls, less what a box in the middle hides. The walls are this far from it."""
    low = -SIZE / 2 - (gap, gap, 0)
    faces = [rng.uniform(0, (14, 12, 9), (5000, 3)) * (np.arange(3) != k) for k in (2, 0, 1)]
    room = np.vstack(faces[: walls + 1]) + low
    return room[(abs(room) > SIZE / 2 + 1e-9).any(axis=1)]


@pytest.mark.parametrize("threshold", [None, 0.015])
@pytest.mark.parametrize(("walls", "gap"), [(1, 2), (2, 2), (2, 0)])
def test_a_crate_in_the_corner_of_a_room(walls, gap, threshold):
    rng = np.random.default_rng(walls)
    own = np.vstack([on_sides(rng, 3, [3, 4, 5], 3000), corner_of_a_room(rng, walls, gap)])
    points, turn = posed(rng, own, 0.005)
    check(sf.ransac("box", points, threshold=threshold), turn, [3, 4, 5], 0.04)


def test_a_room_and_a_corner_without_a_box_are_boxes_themselves():
    rng = np.random.default_rng(0)
    crate = on_sides(rng, 3, [3, 4, 5], 1000) / 4
    points, turn = posed(rng, np.vstack([on_sides(rng, 3, range(6), 6000), crate]), 0.005)
    check(sf.ransac("box", points), turn, range(6), 0.04)
    shelf = on_sides(rng, 3, [5], 500) / 3
    points, turn = posed(rng, np.vstack([on_sides(rng, 3, range(3), 6000), shelf]), 0.005)
    check(sf.ransac("box", points), turn, range(3), 0.04)


@pytest.mark.parametrize("seed", range(8))
def test_a_block_that_was_probed_clear_of_its_edges(seed):
    rng = np.random.default_rng(seed)
    case = make("box", rng, 200, partial=True)
    clutter = rng.uniform(case.points.min(axis=0), case.points.max(axis=0), (60, 3))
    fit = sf.ransac("box", np.r_[rng.normal(case.points, 0.01), clutter], threshold=0.035)
    assert_allclose(fit.shape.size, case.fields["size"], 0, 0.03)


def test_a_parallel_face_of_another_thing_does_not_stretch_a_box():
    rng = np.random.default_rng(0)
    panel = rng.uniform((-3, -4, -1), (-3, -2, 1), (500, 3))
    points, turn = posed(rng, np.vstack([on_sides(rng, 3, [3, 4, 5], 3000), panel]), 0.005)
    check(sf.ransac("box", points, threshold=0.015), turn, [3, 4, 5], 0.04)


def test_chunks_batches_and_a_loose_start_end_in_the_same_place():
    rng = np.random.default_rng(1)
    points, turn = posed(rng, on_sides(rng, 3, [3, 4, 5], 6000), 0.002)
    loose = sf.Box(MAP_ORIGIN - turn.sum(axis=0), SIZE + 2, turn)
    fits = [sf.fit("box", da.from_array(points, 2000)), sf.fit("box", points, start=loose)]
    for fit in (*fits, *sf.fit_many("box", points.reshape(2, -1, 3))):
        check(fit, turn, [3, 4, 5], 0.02)


def test_a_known_size_places_the_hidden_sides():
    rng = np.random.default_rng(2)
    own = on_sides(rng, 3, [3, 4, 5], 3000)
    points, turn = posed(rng, own[(own > -SIZE / 4).all(axis=1)], 0.002)
    check(sf.fit("box", points, fixed={"size": SIZE}), turn, range(6), 0.002)


@pytest.mark.parametrize("d", [2, 3])
@pytest.mark.parametrize(
    ("verb", "noise", "strays"), [(sf.fit, 0, 0), (sf.fit, 0.01, 0), (sf.ransac, 0.01, 500)]
)
def test_one_side_is_an_error(d, verb, noise, strays):
    rng = np.random.default_rng(3)
    own = np.vstack([on_sides(rng, d, [1], 1000), rng.uniform(-4, 4, (strays, d))])
    with pytest.raises(sf.FitError, match=r"show one (side|face)"):
        verb(NAMES[d], posed(rng, own, noise)[0])


def test_corners_and_sizes():
    box, rectangle = sf.Box(**make("box").fields), sf.Rectangle(**make("rectangle").fields)
    hull, outline = ConvexHull(box.corners), ConvexHull(rectangle.corners)
    assert (box.volume, box.area) == pytest.approx((hull.volume, hull.area))
    assert (rectangle.area, rectangle.perimeter) == pytest.approx((outline.volume, outline.area))
    for shape in (box, rectangle):
        assert_allclose(shape.distance(shape.corners), 0, 0, 1e-14)
    assert sf.Rectangle((0, 0), (1, 2), 0) == sf.Rectangle((0, 0), (2, 1), np.pi / 2)


def test_extents_are_of_the_sides_that_were_seen():
    rng = np.random.default_rng(4)
    points = posed(rng, on_sides(rng, 3, [4, 5], 8000), 0.002)[0]
    assert sf.extent(sf.fit("box", points), points).area == pytest.approx(8 + 12, rel=0.03)
    points = posed(rng, on_sides(rng, 2, [0, 3], 2000), 0.002)[0]
    part = sf.extent(sf.fit("rectangle", points), points)
    assert (part.length, part.coverage) == pytest.approx((7, 0.5), rel=0.01)


def test_an_ellipse_in_space_may_be_round_and_checks_its_frame():
    case = make("circle3d", noise=0.001)
    fit = sf.fit("ellipse3d", case.points)
    assert_allclose(fit.shape.semi_axes, case.fields["radius"], 0, 0.002)
    assert fit.stderr["direction"].tolist() == [1, 1, 1]
    turned = sf.Ellipse3D((0, 0, 0), (0, 0, 1), (1, 0, 0), (1, 2))
    assert (turned.direction.tolist(), turned.semi_axes.tolist()) == ([0, 1, 0], [2, 1])
    with pytest.raises(sf.FitError, match="perpendicular"):
        sf.Ellipse3D((0, 0, 0), (0, 0, 1), (1, 0, 1), (2, 1))
    with pytest.raises(sf.FitError, match="needs its normal fixed too"):
        sf.fit("ellipse3d", case.points, fixed={"direction": (1, 0, 0)})
