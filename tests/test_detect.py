"""`detect` on scenes whose shapes, and the points of each, are known from how they were made."""

import math
import pickle
import tracemalloc
from collections import Counter

import numpy as np
import oracles
import pytest

import shapefit as sf
from benchmarks.rooms import CURVES, SOLIDS, VARIATIONS, drawing, recovery, room, with_shapefit
from benchmarks.scenes import scene, with_noise

X, Y, Z = np.eye(3)
ROOM = {"plane": 3, "cylinder": 5, "sphere": 2, "cone": 2}


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture(scope="module")
def small_room():
    return room(3, 30_000)


@pytest.fixture(scope="module")
def found(small_room):
    return sf.detect(SOLIDS, small_room.points)


def kinds(fits):
    return Counter(fit.shape.name for fit in fits)


def sheet(rng, corner, first, second, density=3000):
    count = int(np.linalg.norm(np.cross(first, second)) * density)
    return corner + rng.random((count, 1)) * first + rng.random((count, 1)) * second


def pipe(rng, radius, length, count, arc=2 * math.pi):
    turn = rng.uniform(0, arc, count)
    return np.c_[radius * np.cos(turn), radius * np.sin(turn), rng.uniform(0, length, count)]


def assert_recovered(rng, parts, models=SOLIDS, noise=0.002, overlap=0.9):
    """Each part, a kind and its points, must come out as one shape, and nothing else."""
    points = np.concatenate([own for _, own in parts])
    labels = np.repeat(np.arange(len(parts)), [len(own) for _, own in parts])
    fits = sf.detect(models, points + rng.normal(0, noise, points.shape))
    assert kinds(fits) == Counter(kind for kind, _ in parts)
    for number, (kind, _) in enumerate(parts):
        true = labels == number
        fit = max(fits, key=lambda fit: (fit.inliers & true).sum())
        assert fit.shape.name == kind
        assert (fit.inliers & true).sum() >= overlap * (fit.inliers | true).sum()


def test_rooms_are_recovered():
    results = [recovery(made := room(seed), with_shapefit(made)) for seed in range(100, 103)]
    assert np.mean([is_found for is_found, _ in results]) >= 0.97
    assert sum(false for _, false in results) <= 1


@pytest.mark.parametrize("name", [name for name in VARIATIONS if "million" not in name][1:])
def test_variations_are_recovered(name):
    make, options = VARIATIONS[name]
    made = make(100, **({"count": 50_000} if make is room else {}) | options)
    is_found, false = recovery(made, with_shapefit(made))
    assert is_found.sum() >= len(is_found) - 1
    assert false <= 1


def test_results_are_the_fits_of_their_own_inliers(small_room, found):
    counts = [fit.n_points for fit in found]
    assert counts == sorted(counts, reverse=True)
    assert np.sum([fit.inliers for fit in found], axis=0).max() == 1
    for fit in found:
        own = small_room.points[fit.inliers]
        fields = {name: getattr(fit.shape, name) for name in fit.shape.field_kinds}
        distances = oracles.distance(fit.shape.name, fields, own)
        assert len(own) == fit.n_points
        assert abs(distances).max() <= fit.threshold
        assert fit.rms == pytest.approx(math.sqrt(np.mean(distances**2)))
        assert fit.rms == pytest.approx(sf.fit(type(fit.shape), own).rms)
        assert fit.threshold == pytest.approx(3 * small_room.noise, rel=0.25)
    assert repr(found[0]).startswith("Fit(Plane(")
    copy = pickle.loads(pickle.dumps(found[3]))
    assert copy.to_dict() == found[3].to_dict()
    assert np.array_equal(copy.inliers, found[3].inliers)


def test_error_bars_match_the_scatter_of_many_balls(rng):
    ways = rng.normal(size=(125, 200, 3))
    balls = 0.1 * ways / np.linalg.norm(ways, axis=2, keepdims=True)
    points = (balls + 0.4 * np.array(list(np.ndindex(5, 5, 5)))[:, None]).reshape(-1, 3)
    fits = sf.detect(SOLIDS, points + rng.normal(0, 0.001, points.shape))
    assert kinds(fits) == {"sphere": 125}
    assert 0.8 < np.std([(fit.shape.radius - 0.1) / fit.stderr["radius"] for fit in fits]) < 1.25


@pytest.mark.parametrize(
    "change",
    [
        lambda p: p * 1e-150,
        lambda p: p * 1000 + (5e8, 5e9, 1e5),
        lambda p: np.asfortranarray(p + 1000, np.float32),
        lambda p: np.round(p * 1000).astype(np.int16),
        lambda p: np.tile(p, (3, 1)),
        lambda p: np.r_[p, [[1e300, 0, 0], [-3.4e38] * 3]],
    ],
    ids=["tiny", "map", "float32", "integers", "repeats", "wild"],
)
def test_units_offsets_and_types_do_not_matter(small_room, change):
    fits = sf.detect(SOLIDS, change(small_room.points))
    masks = [(fit.shape.name, fit.inliers[: len(small_room.points)]) for fit in fits]
    is_found, false = recovery(small_room, masks)
    assert (is_found.all(), false) == (True, 0)
    assert all(fit.inliers.sum() == fit.n_points for fit in fits)


def test_coplanar_patches_are_two_shapes(rng):
    assert_recovered(rng, [("plane", sheet(rng, x * X, X, Y, 20_000)) for x in (0, 1.06)])
    shelves = [("plane", sheet(rng, x * X + Z, X, Y)) for x in (0, 1.3)]
    assert_recovered(rng, [*shelves, ("plane", sheet(rng, 0, 3 * X, 2 * Z))])


def test_a_pipe_through_two_walls_is_one_shape(rng):
    walls = [("plane", sheet(rng, z * Z - X - Y, 2 * X, 2 * Y, 5000)) for z in (1, 2)]
    assert_recovered(rng, [("cylinder", pipe(rng, 0.1, 3, 4000)), *walls])


def test_long_close_and_nested_pipes(rng):
    assert_recovered(rng, [("cylinder", pipe(rng, 0.05, 30, 20_000, math.pi))])
    assert_recovered(rng, [("cylinder", pipe(rng, 0.05, 3, 3000) + 0.12 * i * X) for i in range(4)])
    assert_recovered(rng, [("cylinder", pipe(rng, radius, 1, 8000)) for radius in (0.3, 0.33)])


def test_a_stepped_shaft_is_no_cone(rng):
    assert_recovered(
        rng, [("cylinder", pipe(rng, 0.1 + 0.015 * i, 1, 3000) + i * Z) for i in (0, 1)]
    )


@pytest.mark.parametrize("noise", [0, 0.002])
@pytest.mark.parametrize(("around", "along"), [(360, 5), (24, 200)])
def test_a_cylinder_measured_along_a_few_lines(rng, around, along, noise):
    turn, height = np.mgrid[0 : 2 * math.pi : 2 * math.pi / around, 0 : 3 : 3 / along].reshape(
        2, -1
    )
    assert_recovered(rng, [("cylinder", np.c_[np.cos(turn), np.sin(turn), height])], noise=noise)


def test_drawn_pixels(rng):
    from skimage import draw

    parts = [("circle", draw.circle_perimeter(100, 150, radius)) for radius in (30, 36, 42)]
    parts += [("line", draw.line(0, 0, 10, 300)), ("line", draw.line(30, 0, 200, 40))]
    parts += [("ellipse", draw.ellipse_perimeter(100, 300, 30, 60, 0.5))]
    assert_recovered(rng, [(kind, np.c_[pixels]) for kind, pixels in parts], CURVES, noise=0)


def test_an_elbow_between_two_pipes(rng):
    along, around = rng.uniform(0, math.pi / 2, 3000), rng.uniform(0, 2 * math.pi, 3000)
    reach = 0.4 + 0.1 * np.cos(around)
    elbow = np.c_[0.4 - reach * np.cos(along), 0.1 * np.sin(around), 1 + reach * np.sin(along)]
    pipes = pipe(rng, 0.1, 1, 5000), pipe(rng, 0.1, 1, 5000)[:, ::-1] + (0.4, 0, 1.4)
    assert_recovered(rng, [("torus", elbow), *(("cylinder", p) for p in pipes)], overlap=0.8)


def test_stairs_are_no_ramp_and_a_prism_is_no_cylinder(rng):
    rise, tread = 0.17 * Z, 0.28 * X
    corners = [i * (rise + tread) for i in range(10)]
    faces = [
        sheet(rng, c + start, way, Y) for c in corners for start, way in ((0, rise), (rise, tread))
    ]
    assert_recovered(rng, [("plane", face) for face in faces])
    corners = [0.3 * (math.cos(a) * X + math.sin(a) * Y) for a in np.arange(9) * math.pi / 4]
    faces = [sheet(rng, corners[i], corners[i + 1] - corners[i], 2 * Z, 8000) for i in range(8)]
    assert_recovered(rng, [("plane", face) for face in faces], noise=0.001)


def test_a_slightly_bowed_wall_is_a_plane(rng):
    wall = sheet(rng, -X - Y, 2 * X, 2 * Y)
    wall[:, 2] = 0.006 * wall[:, 0] ** 2
    assert_recovered(rng, [("plane", wall)])


def test_noise_far_above_the_spacing(rng):
    assert_recovered(rng, [("plane", sheet(rng, 0, X, Y, 50_000))], noise=0.02)


def test_exact_points_are_all_used(rng):
    cube = np.array([p for p in np.ndindex(21, 21, 21) if {0, 20} & set(p)])
    fits = sf.detect(SOLIDS, cube)
    assert kinds(fits) == {"plane": 6}
    assert sum(fit.n_points for fit in fits) == len(cube)
    assert max(fit.rms for fit in fits) < 1e-12


def test_the_rings_of_a_spinning_scanner_are_no_shapes(rng):
    turn, tilt = np.meshgrid(
        np.linspace(0, 2 * math.pi, 2048), np.radians(np.linspace(-30, 15, 32))
    )
    rays = np.dstack(
        [np.cos(turn) * np.cos(tilt), np.sin(turn) * np.cos(tilt), np.sin(tilt)]
    ).reshape(-1, 3)
    ranges = (np.where(rays > 0, (5, 4, 9), (4, 6, 1.2)) / (abs(rays) + 1e-12)).min(1)
    fits = sf.detect(SOLIDS, rays * (ranges + rng.normal(0, 0.01, len(rays)))[:, None])
    assert kinds(fits) == {"plane": 5}
    assert sum(fit.n_points for fit in fits) > 0.98 * len(rays)


@pytest.mark.parametrize("name", ["plane", "sphere", "cylinder"])
def test_other_shapes_do_not_pass_for_the_one_asked_for(small_room, name):
    assert kinds(sf.detect(name, small_room.points)) == {name: ROOM[name]}


@pytest.mark.parametrize("count", [0, 1, 2, 5, 30, 300, 3000, 30_000])
@pytest.mark.parametrize("models", [CURVES, SOLIDS])
def test_clutter_gives_nothing(rng, models, count):
    size = count, models[-1].dimension
    slab = rng.random(size) * (6, 6, 1)[-size[1] :]
    for points in (rng.random(size), rng.normal(size=size), slab, np.ones(size)):
        assert sf.detect(models, points) == []


@pytest.mark.parametrize("model", [*CURVES, *SOLIDS])
def test_one_small_shape_is_itself(rng, model):
    rivals = CURVES if model in CURVES else SOLIDS
    assert_recovered(rng, [(model.name, scene(model.name, rng, 100)[1])], rivals, noise=0.005)


@pytest.mark.parametrize("name", ["aligned-ellipse", "conic", "ellipsoid", "circle3d", "track"])
def test_the_other_shapes(rng, name):
    points = with_noise(name, rng, scene(name, rng, 600)[1], 0.005)
    assert_recovered(rng, [(name, points), (name, points + 10)], name, noise=0)


def test_implicit_models_and_curves_in_space(rng):
    x = rng.uniform(-1, 1, 500)
    parabola = sf.ImplicitModel(lambda x, y: (x * x, x, y, 1))
    assert_recovered(rng, [("implicit", np.c_[x + i, i * x * x]) for i in (1, 4)], parabola)
    wires = [("line", np.c_[x, way * x, 3 + way + x]) for way in (1, -1)]
    assert_recovered(rng, [*wires, ("plane", sheet(rng, 0, X, Y))], ["plane", "line", "cylinder"])
    assert_recovered(rng, [("line", np.outer(x, rng.normal(size=20)) + i) for i in (0, 5)], "line")


def test_threshold_min_inliers_and_limits(small_room, found):
    fits = sf.detect(SOLIDS, small_room.points, threshold=0.02)
    assert (kinds(fits), {fit.threshold for fit in fits}) == (ROOM, {0.02})
    assert kinds(sf.detect(SOLIDS, small_room.points, min_inliers=3000)) == {"plane": 3}
    limits = {"normal": (Z, 0.1), "radius": (0.2, None)}
    kept = [
        fit.shape
        for fit in found
        if getattr(fit.shape, "radius", 1) > 0.2 and abs(getattr(fit.shape, "normal", Z)[2]) > 0.9
    ]
    assert 3 < len(kept) < 10
    assert [fit.shape for fit in sf.detect(SOLIDS, small_room.points, limits=limits)] == kept


def test_given_normals_must_agree(rng):
    points = sheet(rng, 0, X, Y) + rng.normal(0, 0.002, (3000, 3))
    normals = np.tile(-2 * Z, (3000, 1))
    normals[:300], normals[300:600] = X, np.nan
    (fit,) = sf.detect(sf.Plane, points, normals=normals)
    assert not fit.inliers[:300].any()
    assert fit.inliers[300:].mean() > 0.98


def test_runs_repeat_and_report_progress():
    points, steps = drawing(0).points, []
    points.setflags(write=False)
    first, second = sf.detect(CURVES, points, progress=steps.append), sf.detect(CURVES, points)
    assert [fit.shape for fit in first] == [fit.shape for fit in second]
    assert (steps[0], steps[-1]) == (0, 1)
    assert len(steps) > 3
    assert steps == sorted(steps)


@pytest.mark.parametrize(
    ("models", "options", "message"),
    [
        ([], {}, "models is empty"),
        (["circle", "plane"], {}, "circle and plane do not take the same"),
        (["line", "circle"], {}, "circle takes 2 columns"),
        ("plane", {"threshold": -1}, "threshold must be a positive"),
        ("plane", {"min_inliers": 0.5}, "min_inliers must be"),
        ("plane", {"limits": {"radius": (1, 2)}}, "no model has a limit 'radius'"),
        ("plane", {"normals": np.ones((9, 3))}, "normals must have the shape"),
        ("plane", {}, "row 7 is not finite"),
    ],
)
def test_bad_calls_name_their_cause(rng, models, options, message):
    points = rng.random((10, 3))
    points[7, 1] = np.inf
    with pytest.raises(sf.FitError, match=message):
        sf.detect(models, points, **options)


def test_memory_stays_under_200_bytes_a_point(found):
    points = room(0, 200_000).points
    tracemalloc.start()
    masks = [fit.inliers for fit in sf.detect(SOLIDS, points)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(masks) == 12
    assert peak < 200 * len(points)


@pytest.mark.filterwarnings("ignore:Left out")
@pytest.mark.parametrize("models", [SOLIDS, (sf.Plane, sf.Cylinder)])
def test_a_mug_stands_on_a_table(shared_data, models):
    points = sf.read_points(shared_data / "scans" / "table_scene_mug_stereo_textured.pcd")
    table, *others = sf.detect(models, points)
    mug = next(fit for fit in others if fit.shape.name == "cylinder")
    assert abs(table.shape.normal @ (-0.016, 0.838, 0.546)) > 0.999
    assert mug.shape.radius == pytest.approx(0.039, abs=0.003)
    assert abs(mug.shape.direction @ table.shape.normal) > math.cos(math.radians(5))
    assert abs(table.shape.distance(points[mug.inliers])).min() < 0.005
    assert min(fit.rms for fit in others) > 1e-4  # no step of the camera's depths is a plane
