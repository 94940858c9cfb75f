"""`detect` on what real scans hold: small faces, form error, facets and steps of depth."""

from collections import Counter

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import shapefit as sf
from benchmarks import public, surfaces
from benchmarks.rooms import SOLIDS, detected, recovery, room, with_shapefit


def kinds(fits):
    return Counter(fit.shape.name for fit in fits)


def reposed(scene, seed):
    """Turned, moved, and with its rows in another order."""
    order = np.random.default_rng(seed).permutation(len(scene.points))
    points = scene.points[order] @ Rotation.random(None, seed).as_matrix() + 3
    return scene._replace(points=points, labels=scene.labels[order])


def assert_recovered(scene, **options):
    is_found, false = recovery(scene, with_shapefit(scene, **options))
    assert (is_found.tolist(), false) == ([True] * len(scene.kinds), 0)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", ["flange", "spline", "hip_roof", "ceiling", "tank_wall", "rim"])
def test_every_face_is_found_in_any_pose(name, seed):
    assert_recovered(reposed(getattr(surfaces, name)(seed), seed), rng=seed)


def test_a_chamfer_with_chance_gaps_is_one_cone():
    assert_recovered(reposed(surfaces.flange(13), 13), rng=13)


@pytest.mark.parametrize("seed", range(3))
def test_a_ledge_with_chance_gaps_is_one_plane(seed):
    assert_recovered(surfaces.ledge(seed))


def test_an_exact_part_gives_exact_shapes():
    scene = surfaces.flange(0, noise=0)
    assert_recovered(scene)
    radii = sorted(fit.shape.radius for fit in detected(scene) if fit.shape.name == "cylinder")
    assert radii == pytest.approx([4.5] * 6 + [15, 24, 50], abs=1e-5)


@pytest.mark.parametrize("noise", [0, 0.02])
def test_points_on_an_edge_go_to_the_narrow_face(noise):
    """The bore of a thin plate, meshed with one ring of points between its two edges."""
    turn = np.arange(60) * np.pi / 30
    bore = [np.c_[10 * np.cos(turn), 10 * np.sin(turn), np.full(60, z)] for z in (0, 1, 2)]
    sides = [ring * (k / 10, k / 10, 1) for ring in bore[::2] for k in range(11, 20)]
    points = np.concatenate(bore + sides) @ Rotation.random(None, 0).as_matrix()
    fits = sf.detect(SOLIDS, np.random.default_rng(0).normal(points, noise))
    assert [fit.shape.name for fit in fits] == ["plane", "plane", "cylinder"]
    assert fits[2].inliers[:180].mean() >= (0.9 if noise else 1)
    assert fits[2].shape.radius == pytest.approx(10, abs=1e-9 + noise / 4)


def test_a_shallow_crease_or_a_low_step_parts_two_faces():
    assert_recovered(surfaces.hip_roof(0, pitch=0.05, count=8000, noise=0.003))
    fits = detected(surfaces.ceiling(0, lambda x, y: 0.012 * (x > 0)))
    assert kinds(fits) == {"plane": 2}


@pytest.mark.parametrize(
    "form",
    [
        lambda x, y: 0.003 * x * y,
        lambda x, y: 0.012 * np.sin(x),
        lambda x, y: 0.012 * np.sin(2 * x) * np.cos(2 * y),
        lambda x, y: 0.03 * np.exp(-x * x - y * y),
    ],
    ids=["twist", "wave", "dimples", "bump"],
)
def test_a_slightly_warped_wall_is_one_plane(form):
    assert_recovered(surfaces.ceiling(0, form))


def test_limits_steer_a_deep_sag_to_a_plane():
    scene = surfaces.ceiling(0, lambda x, y: 0.006 * (x * x + y * y))
    assert kinds(detected(scene)) == {"sphere": 1}
    assert_recovered(scene, limits={"radius": (None, 2)})
    assert kinds(sf.detect(sf.Plane, scene.points)) == {"plane": 1}


def test_a_shape_beyond_the_limits_does_not_come_back_as_another_kind():
    assert detected(surfaces.tank_wall(0), limits={"radius": (None, 2)}) == []


def test_a_tapering_stem_comes_back_as_lengths_of_cylinder():
    points = surfaces.stem(0).points
    fits = sf.detect(sf.Cylinder, points)
    assert len(fits) > 2
    assert sum(fit.n_points for fit in fits) > 0.95 * len(points)
    for fit in fits:
        height = points[fit.inliers, 2].mean()
        assert fit.shape.radius == pytest.approx(0.15 - height * 0.04 / 3, abs=0.002)


def test_a_bent_stem_is_cut_into_lengths_and_not_strips():
    points = surfaces.stem(1).points
    for fit in sf.detect(SOLIDS, points):
        turns = np.arctan2(*points[fit.inliers, :2].T)
        assert np.histogram(turns, 8, (-np.pi, np.pi))[0].min() > fit.n_points / 16


@pytest.mark.parametrize(("seed", "count"), [(0, 30_000), (1, 10_000), (2, 5000)])
def test_neither_a_cone_nor_a_strip_of_a_thin_pipe_passes_for_a_cylinder(seed, count):
    assert kinds(sf.detect(sf.Cylinder, room(seed, count).points)) == {"cylinder": 5}


@pytest.mark.parametrize(("seed", "options"), [(1003, {"noise": 0.01}), (1004, {"count": 10**6})])
def test_a_thin_pipe_amid_clutter_is_no_bundle_of_planes(seed, options):
    assert_recovered(room(seed, **options))


@pytest.mark.parametrize("seed", [103, 1000, 1008])
def test_shapes_a_few_noises_wide_are_found(seed):
    assert_recovered(room(seed, noise=0.02))


@pytest.mark.parametrize("seed", [1002, 1008, 1038])
def test_shapes_of_a_few_dozen_points_amid_clutter_are_found(seed):
    assert_recovered(room(seed, size=0.3))


def found_kinds(scene):
    """Of the results that hold most of one face. Noise blurs the creases of a sparse roof."""
    fits = detected(scene)
    pure = (np.bincount(scene.labels[fit.inliers]).max() > 0.7 * fit.n_points for fit in fits)
    return kinds(fit for fit, is_pure in zip(fits, pure, strict=True) if is_pure), len(fits)


@pytest.mark.parametrize("seed", range(8))
def test_a_sparse_noisy_roof_is_its_planes_and_a_vault_is_not(seed):
    assert found_kinds(surfaces.hip_roof(seed, count=160, noise=0.1)) == ({"plane": 4}, 4)
    assert found_kinds(surfaces.gambrel_roof(seed, noise=0.07)) == ({"plane": 4}, 4)
    assert_recovered(surfaces.barrel_vault(seed))


@pytest.mark.parametrize(("count", "noise"), [(200, 0.1), (500, 0.15), (2000, 0.15)])
def test_a_gambrel_roof_close_to_its_vault_is_mostly_four_planes(count, noise):
    found = [found_kinds(surfaces.gambrel_roof(seed, count, noise)) for seed in range(10)]
    assert found.count(({"plane": 4}, 4)) >= 8


@pytest.mark.parametrize(("angle", "spine", "noise"), [(0.3, 1.5, 0.01), (0.6, 3, 0.04)])
def test_a_short_bend_parts_two_lengths_of_pipe(angle, spine, noise):
    for seed in range(3):
        scene = reposed(surfaces.elbow(seed, angle, spine, noise), seed)
        assert found_kinds(scene) == ({"cylinder": 2, "torus": 1}, 3)


@pytest.mark.parametrize("seed", range(3))
def test_a_sparse_turned_part_keeps_its_chamfer_and_fillet(seed):
    scene = reposed(surfaces.flange(seed, density=0.25), seed)
    assert found_kinds(scene) == (Counter(scene.kinds), len(scene.kinds))


@pytest.mark.parametrize("height", [0.002, 0.01, 0.05])
def test_low_grass_neither_lifts_the_ground_nor_is_a_second_one(height):
    rng = np.random.default_rng(0)
    grass = rng.exponential(height, 20_000) * (rng.random(20_000) < 0.15)
    points = np.c_[rng.uniform(0, 10, (20_000, 2)), rng.normal(grass, 1e-4)]
    (ground,) = sf.detect(SOLIDS, points)
    assert abs(ground.shape.distance((5, 5, 0))) < 1e-5


@pytest.mark.parametrize("name", ["plane", "sphere", "cylinder"])
@pytest.mark.parametrize(("count", "noise"), [(1000, 0.012), (5000, 0.006), (20_000, 0.025)])
def test_a_rough_shape_is_found_beside_a_smooth_floor(name, count, noise):
    rng = np.random.default_rng(0)
    floor = np.c_[rng.uniform(-2, 2, (4 * count, 2)), rng.normal(-3, 5e-4, 4 * count)]
    u, v = rng.uniform(-1, 1, (2, count))
    ring = np.c_[np.cos(np.pi * u), np.sin(np.pi * u)]
    own = {
        "plane": np.c_[u, v, 0 * u],
        "sphere": np.c_[ring * np.sqrt(1 - v * v)[:, None], v],
        "cylinder": np.c_[ring, 1.5 * v],
    }[name]
    fits = sf.detect(SOLIDS, np.r_[floor, rng.normal(own, noise)])
    assert [fit.shape.name for fit in fits] == ["plane", name]
    assert fits[1].inliers[-count:].mean() > 0.95


def test_a_rough_patch_within_a_smooth_floor_is_no_halo_of_it():
    rng = np.random.default_rng(0)
    x, y = rng.uniform(-5, 5, (2, 20_000))
    is_rough = np.hypot(x, y) < 2
    _, patch = sf.detect(sf.Plane, np.c_[x, y, rng.normal(0, np.where(is_rough, 0.03, 0.001))])
    assert patch.inliers[is_rough].mean() > 0.85


@pytest.mark.parametrize(("count", "noise"), [(1000, 0.05), (50_000, 0.025), (50_000, 0.05)])
def test_a_thick_dense_plane_is_found(count, noise):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        (fit,) = sf.detect(
            SOLIDS, np.c_[rng.uniform(-1, 1, (count, 2)), rng.normal(0, noise, count)]
        )
        assert (fit.shape.name, fit.n_points > 0.98 * count) == ("plane", True)


@pytest.mark.parametrize("name", ["bush", "grass"])
def test_a_plant_gives_only_its_ground(name):
    assert_recovered(surfaces.plant(0, name))


def test_few_of_a_shrubs_25_twigs_pass_for_a_surface():
    """Two that stand apart in one plane are also a face that was measured along two lines."""
    scene = surfaces.plant(0, "bare shrub")
    is_found, false = recovery(scene, with_shapefit(scene))
    assert (is_found.all(), false <= 2) == (True, True)


def test_tufts_of_foliage_are_no_shapes():
    rng, stem = np.random.default_rng(0), surfaces.bark(0)
    tufts = rng.uniform((0.5, -1, -3), (2, 1, 3), (60, 1, 3))
    twigs = np.cumsum(rng.normal(0, 0.02, (60, 12, 3)), 1) + tufts
    needles = (twigs.reshape(-1, 1, 3) + rng.normal(0, 0.012, (720, 12, 3))).reshape(-1, 3)
    fits = sf.detect(SOLIDS, np.r_[stem, needles])
    assert sum(fit.n_points for fit in fits) > 0.9 * len(stem)
    assert not any(fit.inliers[len(stem) :].any() for fit in fits)


def test_the_edges_of_a_dense_exact_box_give_no_slivers():
    points = np.random.default_rng(0).uniform(-1, 1, (200_000, 3))
    fits = sf.detect(SOLIDS, points / abs(points).max(1, keepdims=True) * (5, 10, 1.5))
    assert kinds(fits) == {"plane": 6}


def test_a_sphere_that_is_slightly_out_of_true_is_one_result():
    rng = np.random.default_rng(0)
    ways = rng.normal(size=(5000, 3))
    ways /= np.linalg.norm(ways, axis=1, keepdims=True)
    ways[:, 2] = abs(ways[:, 2])
    points = ways * (50 + 0.5 * (1 - ways[:, 2:]) ** 3 + rng.normal(0, 0.1, (5000, 1)))
    (fit,) = sf.detect(SOLIDS, points)
    assert fit.shape.radius == pytest.approx(50, abs=0.7)


@pytest.mark.parametrize("sides", [8, 12, 24, 64, 200])
def test_the_facets_of_24_sides_or_more_are_one_cylinder(sides):
    fits = detected(reposed(surfaces.prism(0, sides), 0))
    assert kinds(fits) == ({"plane": sides} if sides < 24 else {"cylinder": 1})


def test_the_two_sides_of_a_thin_plate_are_two_planes():
    rng = np.random.default_rng(0)
    points = np.c_[rng.random((6000, 2)), rng.normal(0, 0.0005, 6000) + np.resize([0, 0.006], 6000)]
    heights = sorted(fit.shape.point[2] for fit in sf.detect(SOLIDS, points))
    assert heights == pytest.approx([0, 0.006], abs=1e-4)


@pytest.mark.parametrize(("pose", "width"), [(None, 640), (1, 320), (2, 640)])
def test_a_depth_frame_gives_its_faces_and_none_of_its_steps(pose, width):
    scene = surfaces.depth_frame(pose or 0, width)
    scene = scene if pose is None else reposed(scene, pose)
    assert np.isnan(scene.points).any()
    assert_recovered(scene)


@pytest.mark.parametrize("seed", range(6))
def test_a_small_patch_of_a_depth_frame_is_one_plane(seed):
    frame = surfaces.depth_frame(seed).points.reshape(480, 640, 3)
    patch = frame[380:436, 292:348].reshape(-1, 3)
    assert sf.detect(sf.Plane, patch, rng=seed)[0].n_points > 0.9 * len(patch)


def test_a_threshold_holds_a_wavy_face_together():
    scene = surfaces.ceiling(0, lambda x, y: 0.06 * np.sin(3 * x) * np.cos(2 * y))
    (fit,) = detected(scene, threshold=0.1)
    assert (fit.shape.name, fit.n_points) == ("plane", len(scene.points))


def test_absent_rows_change_nothing_but_the_masks():
    points = surfaces.hip_roof(0).points
    padded = np.full((2 * len(points), 3), np.nan)
    padded[1::2] = points
    for fit, other in zip(sf.detect(SOLIDS, points), sf.detect(SOLIDS, padded), strict=True):
        assert fit.shape == other.shape
        assert np.array_equal(other.inliers.reshape(-1, 2).T, [0 * fit.inliers, fit.inliers])
    assert sf.detect(SOLIDS, padded[::2]) == []


def test_shapes_too_small_for_the_first_sample_are_found():
    rng = np.random.default_rng(0)
    floor = np.c_[rng.uniform(0, 10, (300_000, 2)), np.zeros(300_000)]
    ways = rng.normal(size=(10, 60, 3))
    balls = 0.04 * ways / np.linalg.norm(ways, axis=2, keepdims=True)
    points = np.r_[floor, (balls + np.c_[range(10), range(10), [0.3] * 10][:, None]).reshape(-1, 3)]
    fits = sf.detect(SOLIDS, points + rng.normal(0, 0.0005, points.shape))
    assert kinds(fits) == {"plane": 1, "sphere": 10}


def test_a_model_of_your_own_gets_its_shapes_and_no_others():
    sphere = sf.ImplicitModel(lambda x, y, z: (x * x + y * y + z * z, x, y, z, 1))
    fits = sf.detect([sphere, sf.Plane], room(3, 30_000).points)
    assert kinds(fits) == {"plane": 3, "implicit": 2}


def test_one_thread_gives_the_same_answer(monkeypatch):
    scene = room(3, 50_000)
    fits = detected(scene)
    monkeypatch.setenv("SHAPEFIT_NUM_THREADS", "1")
    for fit, other in zip(fits, detected(scene), strict=True):
        assert fit.shape == other.shape
        assert np.array_equal(fit.inliers, other.inliers)


def test_the_public_benchmark_scores_a_known_answer():
    cloud = {"points": np.zeros((8, 3)), "kinds": ["plane", "cone"], "sizes": [4, 4]}
    cloud["steps"] = np.array([0, 1, 1, 1, 4, 1, 1, 1])
    results = [("plane", np.arange(8) < 3), ("cone", np.arange(8) == 7)]
    scores = public.score_faces([cloud], lambda points: results)
    assert list(scores.values()) == pytest.approx([(6 / 7 + 2 / 5) / 2, 1 / 2, 1 / 2])


@pytest.mark.parametrize("number", [1, 2, 4, 9])
def test_a_scanned_sphere_is_one_result(shared_data, number):
    (fit,) = sf.detect(sf.Sphere, sf.read_points(shared_data / "scans" / f"SPH10{number}.xyz"))
    assert fit.shape.radius == pytest.approx(0.05, abs=4e-4)
