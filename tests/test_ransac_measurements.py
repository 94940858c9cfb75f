"""`ransac`, with nothing tuned, on data with the flaws of real measurements and on real scans."""

import numpy as np
import pytest

import shapefit as sf
from benchmarks.reliability import is_recovered
from benchmarks.robust_families import FAMILIES, verdict
from shapefit.data.sources import ArraySource
from shapefit.robust.normals import estimate_by_group, estimate_normals

from .makers import make

SLOW = ("only_clumps", "rare_ellipsoid", "rare_torus", "stem_among_branches", "pipe_in_a_corner")


@pytest.mark.parametrize("name", FAMILIES)
def test_a_family_is_right_or_says_that_it_may_not_be(name):
    verdicts = [verdict(name, seed) for seed in range(3 if name in SLOW else 10)]
    assert "silent" not in verdicts
    assert verdicts.count("right") >= int(FAMILIES[name][1] * len(verdicts))


def test_the_inlier_test_respects_sigma():
    rng, x = np.random.default_rng(0), np.linspace(0, 10, 200)
    sigma = np.where(np.arange(200) % 2, 0.1, 0.001)
    y = rng.normal(0, sigma)
    y[10] = y[11] = 0.05  # fifty deviations for one, and half of one for the other
    fit = sf.ransac(sf.Line, np.c_[x, y], sigma=sigma)
    assert fit.inliers[10:12].tolist() == [False, True]
    assert fit.n_points > 195


def test_a_thick_slice_leaves_out_what_lies_against_its_face():
    rng = np.random.default_rng(0)
    turn, radii = rng.uniform(0, 2 * np.pi, 660), np.r_[rng.normal(1, 0.01, 600), [1.15] * 60]
    points = np.c_[radii * np.cos(turn), radii * np.sin(turn), rng.uniform(-0.3, 0.3, 660)]
    fit = sf.ransac(sf.Circle3D, points)
    assert not fit.inliers[600:].any()
    assert fit.shape.radius == pytest.approx(1, abs=0.002)


def test_a_wall_that_faces_a_depth_camera_is_not_one_of_its_steps():
    v, u = np.mgrid[-120:120:4, -160:160:4].reshape(2, -1) / 262.5
    disparities = np.random.default_rng(0).normal(238 * (1 - 0.004 * u), 0.4).round()
    z = (350 / disparities).round(3)
    assert sf.ransac(sf.Plane, np.c_[u * z, v * z, z]).inliers.mean() > 0.98


def test_a_rough_pole_is_not_set_aside_as_a_plane():
    rng = np.random.default_rng(0)
    turn = rng.uniform(0, 2 * np.pi, 1500)
    sizes, heights = (
        np.repeat([0.04, 0.2], [1200, 300]),
        np.r_[rng.uniform(0, 5, 1200), rng.uniform(6, 7, 300)],
    )
    points = np.c_[sizes * np.cos(turn), sizes * np.sin(turn), heights]
    fit = sf.ransac(sf.Cylinder, rng.normal(points, np.repeat([0.02, 0.005], [1200, 300])[:, None]))
    assert fit.inliers[:1200].mean() > 0.95


def cloud(shared_data, name):
    return np.load(shared_data / "clouds" / f"{name}.npz")["points"]


@pytest.mark.parametrize("number", [101, 102, 104, 109])
def test_nist_sphere_scans(shared_data, number):
    fit = sf.ransac(sf.Sphere, np.loadtxt(shared_data / "scans" / f"SPH{number}.xyz"))
    assert fit.shape.radius == pytest.approx(0.05, abs=0.0004)


def test_the_pine(shared_data):
    points = sf.read_points(shared_data / "scans" / "pine.laz")
    trunk = points[(points[:, 2] > 1.15) & (points[:, 2] < 1.45), :2]
    assert sf.ransac(sf.Circle, trunk).shape.radius == pytest.approx(0.127, abs=0.002)
    for seed in range(3):  # the stem tapers, and a plane along it holds as many points
        assert 0.1 < sf.ransac(sf.Cylinder, points, rng=seed).shape.radius < 0.13


@pytest.mark.filterwarnings("ignore:Left out")
def test_the_mug_and_not_its_table(shared_data):
    points = sf.read_points(shared_data / "scans" / "table_scene_mug_stereo_textured.pcd")
    for seed in (0, 3, 6, 9, 13):
        fit = sf.ransac(sf.Cylinder, points, rng=seed)
        assert (fit.shape.radius, fit.n_points > 12_000) == (pytest.approx(0.039, abs=0.001), True)


def test_a_slice_of_a_trunk(shared_data):
    for seed in range(5):
        fit = sf.ransac(sf.Circle3D, cloud(shared_data, "slices/dbh"), rng=seed)
        assert fit.shape.radius == pytest.approx(0.143, abs=0.002)


@pytest.mark.parametrize("height", [1.3, 3, 5])
def test_a_spruce_among_its_branches(shared_data, height):
    for seed in range(7, 10):
        fit = sf.ransac(sf.Cylinder, cloud(shared_data, f"slices/spruce-{height}"), rng=seed)
        assert fit.shape.radius == pytest.approx(0.128 - 0.0072 * height, abs=0.015)


@pytest.mark.parametrize("shape", [sf.Line, sf.Cylinder])
def test_a_lamp_post_leans(shared_data, shape):
    for seed in range(3, 9):
        fit = sf.ransac(shape, cloud(shared_data, "slices/lamppost"), rng=seed)
        assert np.degrees(np.arccos(abs(fit.shape.direction[2]))) == pytest.approx(2.4, abs=0.4)
        assert getattr(fit.shape, "radius", 0) < 0.06


@pytest.mark.parametrize(
    ("part", "radius", "seeds"), [("block", 5, [0]), ("shaft", 12.5, [2, 5, 6])]
)
def test_a_machined_part_gives_its_fullest_cylinder(shared_data, part, radius, seeds):
    for seed in seeds:
        fit = sf.ransac(sf.Cylinder, cloud(shared_data, f"parts/{part}"), rng=seed)
        assert fit.shape.radius == pytest.approx(radius, abs=0.01)
        assert fit.threshold < 0.08  # the noise is 0.02


@pytest.mark.parametrize(
    ("name", "least", "most"),
    [("made/hip-roof", 0.17, 0.24), ("roofs/105151", 0.15, 0.3), ("depth/caixa2", 0.01, 0.03)],
)
def test_a_rough_face_gets_the_threshold_of_its_own_noise(shared_data, name, least, most):
    for seed in range(3):
        fit = sf.ransac(sf.Plane, cloud(shared_data, name), rng=seed)
        assert least < fit.threshold < most
        assert not any("threshold" in note for note in fit.notes)


def test_a_lumpy_box_gives_its_large_face(shared_data):
    for seed in (0, 1, 6, 22):
        fit = sf.ransac(sf.Plane, cloud(shared_data, "depth/caixa4"), rng=seed)
        assert 9500 < fit.n_points < 10_500
        assert not any("threshold" in note for note in fit.notes)


def test_a_clump_beside_an_arc_does_not_drag_it():
    for seed in range(8):
        rng = np.random.default_rng(seed)
        turn = rng.uniform(0, 4.5, 120)
        exact = 0.45 * np.c_[np.cos(turn), np.sin(turn)]
        clump = rng.normal((0.53, -0.08), 0.07, (400, 2))
        fit = sf.ransac(sf.Circle, np.r_[rng.normal(exact, 0.012), clump])
        assert np.sqrt(np.mean(fit.shape.distance(exact) ** 2)) < 0.012


@pytest.mark.parametrize("sizes", [(3, 50, 9), (256, 257, 40)])
def test_normals_by_group_are_those_of_each_group_alone(sizes):
    rng = np.random.default_rng(0)
    groups = [rng.normal(rng.normal(0, 100, 3), (3, 2, 0.1), (size, 3)) for size in sizes]
    chunk = ArraySource(np.concatenate(groups)).chunk(0, sum(sizes))
    alone = np.concatenate([estimate_normals(group - group[0])[0] for group in groups])
    together = estimate_by_group(chunk, np.cumsum([0, *sizes]))
    assert abs((alone * together).sum(1)) == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize("value", [np.nan, 1e308])
def test_groups_with_no_usable_points_get_no_normals(value):
    points = np.tile([[value, 0, 0], [-value, 0, 0]], (10, 1))
    assert not estimate_by_group(ArraySource(points).chunk(0, 20), np.array([0, 8, 20])).any()


def test_an_algebraic_fit_of_many_points_settles_near_the_truth():
    rng = np.random.default_rng(0)
    turn = rng.uniform(-1, 1, 70_000)
    exact = np.c_[2 * np.cos(turn), np.sin(turn)]
    points = np.r_[rng.normal(exact, 0.01), rng.uniform(-2, 2, (30_000, 2))]
    fit = sf.ransac(sf.Conic, points, threshold=0.03)
    assert np.sqrt(np.mean(fit.shape.distance(exact) ** 2)) < 0.003


@pytest.mark.parametrize(
    ("name", "seed", "form"),
    [("cylinder", seed, {"arc": np.pi}) for seed in (18, 35, 94)] + [("box", 13, {})],
)
def test_dense_clutter_does_not_make_a_sharp_shape_a_piece_of_a_sloppy_one(name, seed, form):
    assert is_recovered(name, seed, 0.15, threshold=False, **form)


@pytest.mark.parametrize("name", ["line", "plane", "circle", "sphere", "cylinder", "torus"])
@pytest.mark.parametrize(("count", "share"), [(100, 0.4), (1000, 0.6)])
def test_a_sharp_shape_wins_over_the_thin_layer_of_clutter_around_it(name, count, share):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        exact = make(name, seed, count).points
        is_stray, size = rng.random(count) < share, exact.std()
        strays = rng.uniform(-1e-3, 2e-3, exact.shape) * is_stray[:, None]
        fit = sf.ransac(name, exact + size * (strays + rng.normal(0, 1e-5, exact.shape)))
        assert fit.threshold < 6e-5 * size
        assert fit.inliers[~is_stray].mean() > 0.9


@pytest.mark.parametrize("name", ["line", "circle", "plane"])
def test_the_quiet_half_of_a_shape_is_no_core_of_the_rest(name):
    for seed in range(5):
        rng, exact = np.random.default_rng(seed), make(name, seed, 600).points
        noise = np.where(exact[:, :1] < np.median(exact[:, 0]), 1e-3, 4e-3) * exact.std()
        assert sf.ransac(name, rng.normal(exact, noise)).n_points > 500
