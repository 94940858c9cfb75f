"""`detect` of lines, circles and ellipses in the plane: on edge pixels, and on scattered points."""

import tracemalloc
from collections import Counter

import numpy as np
import pytest
from skimage import data, draw, feature, segmentation
from skimage.morphology import skeletonize

import shapefit as sf
from benchmarks import contours
from benchmarks.contours import CURVES, plate
from benchmarks.rooms import drawing, recovery, with_shapefit


@pytest.fixture
def rng():
    return np.random.default_rng(11)


def kinds(fits):
    return Counter(fit.shape.name for fit in fits)


def arc(radius, start, stop, count):
    turn = np.radians(np.linspace(start, stop, count, endpoint=False))
    return radius * np.c_[np.cos(turn), np.sin(turn)]


def border(mask):
    return np.argwhere(segmentation.find_boundaries(mask, mode="inner"))


def grid(rng, size, angle=0.0):
    y, x = np.mgrid[:size, :size] - size / 2 - rng.random((2, 1, 1))
    return (x + 1j * y) * np.exp(1j * angle)


@pytest.mark.parametrize("noise", [0.1, 0.3])
@pytest.mark.parametrize("radius", [10, 20, 40])
def test_a_shuffled_plate_has_four_sides_and_four_fillets(rng, radius, noise):
    runs = [sf.detect(CURVES, rng.permutation(plate(rng, radius, noise))) for _ in range(60)]
    right = [fits for fits in runs if kinds(fits) == {"line": 4, "circle": 4}]
    assert len(right) >= 57
    radii = [fit.shape.radius for fits in right for fit in fits if fit.shape.name == "circle"]
    assert np.median(radii) == pytest.approx(radius, rel=0.03)


@pytest.mark.parametrize("size", [(20, 20), (30, 20), (90, 50)])
def test_pixel_rectangles_are_four_lines_and_no_ellipse(rng, size):
    for angle in np.radians(np.arange(0, 90, 2.5)):
        z = grid(rng, 120, angle)
        points = border((abs(z.real) <= size[0] / 2) & (abs(z.imag) <= size[1] / 2))
        assert kinds(sf.detect(CURVES, points)) == {"line": 4}
        assert sf.detect([sf.Circle, sf.Ellipse], points) == []


@pytest.mark.parametrize("radius", [4, 5, 7, 12, 50])
def test_pixel_discs_are_circles(rng, radius):
    for _ in range(10):
        (fit,) = sf.detect(CURVES, border(abs(grid(rng, 110)) <= radius))
        assert fit.shape.radius == pytest.approx(radius - 0.5, abs=0.25)


@pytest.mark.parametrize(
    "change", [np.int32, np.float64, lambda p: 0.05 * p + 7.01, lambda p: np.tile(p, (2, 1))]
)
def test_rings_three_pixels_apart_are_two(rng, change):
    pixels = np.concatenate([np.c_[draw.circle_perimeter(80, 80, r)] for r in (60, 63)])
    outer, inner = sf.detect(CURVES, change(rng.permutation(pixels)))
    assert outer.shape.radius / inner.shape.radius == pytest.approx(63 / 60, abs=0.003)


def test_noisy_rings_three_units_apart_are_two(rng):
    points = np.r_[arc(60, 0, 360, 380), arc(63, 0, 360, 400)] + rng.normal(0, 0.3, (780, 2))
    radii = [fit.shape.radius for fit in sf.detect(CURVES, points)]
    assert radii == pytest.approx([63, 60], abs=0.1)


@pytest.mark.parametrize(("make", "share"), [(contours.target, 1), (contours.heap, 0.8)])
def test_ellipses_in_pictures(rng, make, share):
    image, truth = make(rng)
    found = np.reshape(contours.ellipses_in(contours.edge_points(image)), (-1, 4))
    assert contours.share_found(found, truth) >= share
    assert len(found) <= 1.25 * len(truth)


@pytest.mark.parametrize(("models", "sigma"), [(sf.Circle, 1), (sf.Circle, 3), (CURVES, 3)])
def test_coins_are_circles(models, sigma):
    points = np.argwhere(feature.canny(data.coins(), sigma, 10, 50))
    rings = [fit for fit in sf.detect(models, points) if fit.n_points > 100]
    fits = [  # a coin's relief may hold a ring too
        fit
        for k, fit in enumerate(rings)
        if all(larger.shape.distance(fit.shape.center) > 0 for larger in rings[:k])
    ]
    assert kinds(fits) == {"circle": 24}
    assert all(17 < fit.shape.radius < 33 for fit in fits)
    rows = np.digitize([fit.shape.center[0] for fit in fits], [90, 160, 230])
    assert np.bincount(rows).tolist() == [6, 6, 6, 6]


def test_no_coin_is_lost_to_the_other_kinds():
    points = np.argwhere(feature.canny(data.coins()))
    coins = [
        fit.shape.center
        for fit in sf.detect(sf.Circle, np.argwhere(feature.canny(data.coins(), 3)))
    ]
    found = [fit.shape for fit in sf.detect(CURVES, points) if fit.n_points > 80]
    centers = np.array([shape.center for shape in found if shape.name != "line"])
    assert [np.hypot(*(centers - coin).T).min() < 3 for coin in coins] == [True] * 24


def test_arcs_join_across_any_gap_and_lines_across_a_narrow_one(rng):
    arcs = np.concatenate([arc(50, start, start + 60, 50) for start in (0, 120, 240)])
    (fit,) = sf.detect(CURVES, arcs + rng.normal(0, 0.1, arcs.shape))
    assert fit.n_points >= 147
    for gap, count in ((10, 1), (40, 2)):
        points = np.outer(np.r_[0:100, 100 + gap : 200 + gap], (0.6, 0.8))
        assert len(sf.detect(CURVES, points + rng.normal(0, 0.1, points.shape))) == count


def test_a_kind_that_is_not_asked_for_passes_for_no_other():
    made = drawing(0)
    for name in ("line", "circle"):
        assert kinds(sf.detect(name, made.points)) == {name: 4}


def test_exact_points_in_no_order():
    made = drawing(1, noise=0, clutter=0)
    is_found, false = recovery(made, with_shapefit(made))
    assert (is_found.all(), false) == (True, 0)


def test_thick_strokes_of_pixels(rng):
    (fit,) = sf.detect(CURVES, np.argwhere(abs(abs(grid(rng, 200)) - 80) < 2.5))
    assert fit.shape.radius == pytest.approx(80, abs=0.1)


@pytest.mark.parametrize("density", [0.05, 0.3, 0.6, 1])
def test_scattered_or_filled_pixels_give_nothing(rng, density):
    assert sf.detect(CURVES, np.argwhere(rng.random((100, 100)) < density)) == []


@pytest.mark.parametrize("rounding", [np.round, np.asarray])
def test_given_normals_must_agree(rng, rounding):
    normals = arc(1, 0, 360, 600)
    points = rounding(80 * normals + rng.normal(0, 0.05, normals.shape))
    normals[:60], normals[300:360] = arc(1, 90, 126, 60), np.nan
    (fit,) = sf.detect(sf.Circle, points, normals=normals)
    assert not fit.inliers[1:59].any()
    assert fit.inliers[61:].mean() > 0.98


def test_a_threshold_bounds_every_inlier():
    made = drawing(2)
    fits = sf.detect(CURVES, made.points, threshold=0.012)
    assert kinds(fits) == Counter(made.kinds)
    for fit in fits:
        assert abs(fit.shape.distance(made.points[fit.inliers])).max() <= fit.threshold == 0.012
    assert sf.detect(CURVES, made.points, threshold=0.0005) == []


def test_wild_rows_and_tiny_units_do_not_matter():
    made = drawing(3)
    points = np.r_[made.points * 1e-150, [[1e300, 0], [np.nan, 0], [-3.4e38] * 2]]
    masks = [(fit.shape.name, fit.inliers[:-3]) for fit in sf.detect(CURVES, points)]
    is_found, false = recovery(made, masks)
    assert (is_found.all(), false) == (True, 0)


def test_memory_stays_under_200_bytes_a_point():
    points = drawing(0, 100_000).points
    sf.detect(CURVES, points[:5000])
    tracemalloc.start()
    fits = sf.detect(CURVES, points)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(fits) == 11
    assert peak < 200 * len(points)


def test_coverage_limits_the_shapes_that_turn(rng):
    parts = arc(50, 0, 360, 300), arc(30, 0, 200, 100), arc(70, 0, 90, 110), np.c_[0:90, [-90] * 90]
    points = np.concatenate(parts) + rng.normal(0, 0.1, (600, 2))

    def radii(pair):
        fits = sf.detect(CURVES, points, limits={"coverage": pair})
        return [round(getattr(fit.shape, "radius", 0)) for fit in fits]

    assert radii((0.5, None)) == [50, 30, 0]
    assert radii((None, 0.5)) == [70, 0]
    share = sf.extent(sf.detect(CURVES, points)[2], points).coverage
    assert radii((share, share)) == [30, 0]
    for pair in ((50, None), (0.6, 0.5), 0.5):
        with pytest.raises(sf.FitError, match="limit of coverage must be"):
            radii(pair)


@pytest.mark.parametrize(("count", "noise"), [(20, 0.02), (100, 0.05), (3000, 0.1)])
def test_one_thick_or_sparse_ring(rng, count, noise):
    turn = rng.uniform(0, 2 * np.pi, count)
    points = np.c_[np.cos(turn), np.sin(turn)] + rng.normal(0, noise, (count, 2))
    (fit,) = sf.detect(CURVES, points)
    assert fit.shape.radius == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize(("name", "columns"), [("rectangle", 2), ("box", 3)])
def test_shapes_with_sides_are_refused(rng, name, columns):
    with pytest.raises(sf.FitError, match=f"sides of a {name} as"):
        sf.detect(name, rng.random((50, columns)))


def test_thick_curves_among_as_much_clutter():
    scenes = [drawing(seed, noise=0.04, clutter=0.5) for seed in range(4)]
    assert sum(recovery(made, with_shapefit(made))[0].sum() for made in scenes) >= 32


def test_a_line_stops_at_its_ends_among_clutter(rng):
    line = np.c_[rng.uniform(3, 7, 1000), rng.normal(5, 0.02, 1000)]
    points = np.r_[line, rng.uniform(0, 10, (10_000, 2))]
    (fit,) = sf.detect(CURVES, points)
    assert fit.inliers[:1000].mean() > 0.97
    assert abs(points[fit.inliers, 0] - 5).max() < 2.5


def test_a_fine_shape_is_found_beside_a_dense_one(rng):
    ring = arc(50, 0, 360, 100_000) + rng.normal(0, 0.5, (100_000, 2))
    mark = arc(2, 0, 360, 60) + rng.normal(0, 0.01, (60, 2))
    radii = [fit.shape.radius for fit in sf.detect(CURVES, np.r_[ring, mark])]
    assert radii == pytest.approx([50, 2], abs=0.02)


@pytest.mark.parametrize("model", ["conic", "aligned-ellipse"])
@pytest.mark.parametrize(("count", "noise", "clutter"), [(400, 0.005, 100), (400, 0.02, 400)])
def test_kin_of_the_ellipse_are_found_whole(rng, model, count, noise, clutter):
    for _ in range(4):
        turn = rng.uniform(0, 2 * np.pi, count)
        ring = np.c_[np.cos(turn), 0.6 * np.sin(turn)] + rng.normal(0, noise, (count, 2))
        (fit,) = sf.detect(model, np.r_[ring, rng.uniform(-1.4, 1.4, (clutter, 2))])
        assert (fit.shape.name, fit.inliers[:count].mean() > 0.95) == (model, True)


def test_a_hyperbola_is_one_conic_beside_a_line(rng):
    t = rng.uniform(-1.5, 1.5, 600)
    curves = np.r_[np.c_[np.cosh(t), np.sinh(t)], np.c_[np.zeros(200), t[:200]]]
    points = np.r_[curves + rng.normal(0, 0.01, curves.shape), rng.uniform(-2.5, 2.5, (300, 2))]
    conic, line = sf.detect(["line", "conic"], points)
    assert (conic.shape.name, line.shape.name) == ("conic", "line")
    assert conic.inliers[:600].mean() > 0.97
    assert kinds(sf.detect("conic", points)) == {"conic": 1}


def test_a_tilted_ellipse_is_no_aligned_one(rng):
    points = arc(1, 0, 360, 300) @ [[1, 0.5], [0, 0.6]] + rng.normal(0, 0.005, (300, 2))
    assert all(fit.n_points < 200 for fit in sf.detect("aligned-ellipse", points))


@pytest.mark.parametrize("size", [(20, 20), (30, 20), (40, 20), (50, 50), (80, 24), (80, 36)])
def test_edges_between_two_rows_of_pixels_are_one_line_each(size):
    for ground, gray in ((0, 255), (200, 30)):
        image = np.pad(np.full(size, gray, np.uint8), 15, constant_values=ground)
        edges = [np.argwhere(feature.canny(image / 255, sigma)) for sigma in (1, 2)]
        for points in (*edges, contours.edge_points(image)):
            assert kinds(sf.detect(CURVES, points)) == {"line": 4}
            assert sf.detect(sf.Circle, points) == []


def test_the_blur_of_an_edge_detector_makes_no_fillet(rng):
    wrong = 0
    for angle in np.radians(np.arange(0, 90, 0.1)):
        z = grid(rng, 70, angle)
        image = np.uint8(255 * ((abs(z.real) <= 25) & (abs(z.imag) <= 12)))
        wrong += kinds(sf.detect(CURVES, contours.edge_points(image))) != {"line": 4}
    assert wrong < 9  # of 900; in those, rounding deepens the blur to that of a small fillet


@pytest.mark.parametrize(("clumps", "noise"), [(6, 0.01), (12, 0.003)])
def test_clumps_make_a_curve_only_if_many_lie_on_it(rng, clumps, noise):
    for _ in range(10):
        points = rng.normal(rng.random((clumps, 2)).repeat(80, 0), noise)
        assert sf.detect(CURVES, points) == []
    (fit,) = sf.detect(CURVES, rng.normal(arc(1, 0, 360, 12).repeat(80, 0), noise))
    assert fit.shape.radius == pytest.approx(1, abs=noise)


def test_of_many_clumps_those_that_touch_make_no_curve(rng):
    for _ in range(40):
        assert sf.detect(CURVES, rng.normal(rng.random((30, 2)).repeat(20, 0), 0.02)) == []


@pytest.mark.parametrize(("radius", "count", "clutter"), [(5, 200, 0), (5, 5000, 0), (7, 500, 150)])
def test_a_stout_ring_is_found_and_a_filled_disc_is_none(rng, radius, count, clutter):
    for _ in range(5):
        rim = rng.permutation(arc(radius, 0, 360, 10_000))[:count]
        around = rng.uniform(-2 * radius, 2 * radius, (clutter, 2))
        (fit,) = sf.detect(CURVES, np.r_[rng.normal(rim), around])
        assert fit.shape.radius == pytest.approx(radius, rel=0.06)
        assert sf.detect(CURVES, np.r_[rim * np.sqrt(rng.random((count, 1))), around]) == []


@pytest.mark.parametrize("count", [100, 5000])
def test_a_stout_line_is_found_and_an_oblong_clump_is_none(rng, count):
    for _ in range(5):
        points = np.c_[rng.uniform(0, 18, count), rng.normal(size=count)]
        (fit,) = sf.detect(CURVES, points)
        assert abs(fit.shape.direction[1]) < 0.06
        assert sf.detect(CURVES, rng.normal(0, (2.5, 1), (count, 2))) == []


@pytest.mark.parametrize("side", [12, 18])
def test_a_stout_square_is_no_ring(rng, side):
    for _ in range(5):
        z = side * (rng.random(3000) - 0.5 - 0.5j) * 1j ** rng.integers(4, size=3000)
        assert sf.detect([sf.Circle, sf.Ellipse], rng.normal(np.c_[z.real, z.imag])) == []


def test_rows_of_stout_rings_are_no_lines(rng):
    centers = 30.0 * np.argwhere(np.ones((7, 7))).repeat(400, 0)
    points = rng.normal(centers + rng.permutation(arc(6, 0, 360, len(centers))))
    assert kinds(sf.detect(CURVES, points)) == {"circle": 49}


def test_a_plate_with_noise_of_half_a_step_keeps_its_short_sides(rng):
    runs = [kinds(sf.detect(CURVES, plate(rng, 40, 0.5))) for _ in range(20)]
    assert runs.count({"line": 4, "circle": 4}) >= 18


def test_a_fillet_is_followed_across_a_gap(rng):
    side = np.c_[np.full(80, 20), -80:0]
    points = np.delete(np.r_[side, arc(20, 0, 90, 31), side[:, ::-1]], np.s_[90:101], 0)
    for _ in range(20):
        fits = sf.detect(CURVES, rng.permutation(rng.normal(points, 0.15)))
        assert [fit.shape.name for fit in fits] == ["line", "line", "circle"]
        assert fits[2].shape.radius == pytest.approx(20, abs=3)


def test_a_fillet_is_followed_across_missing_pixels(rng):
    points = np.unique(plate(rng, 20, 0, step=0.1).round(), axis=0)
    edge = np.argwhere(skeletonize(np.histogram2d(*points.T, [range(601)] * 2)[0] > 0))
    assert kinds(sf.detect(CURVES, np.delete(edge, np.s_[::25], 0))) == {"line": 4, "circle": 4}


@pytest.mark.parametrize("radius", [10, 20, 40])
def test_a_plate_rounded_to_whole_units_keeps_its_fillets(rng, radius):
    for _ in range(20):
        fits = sf.detect(CURVES, plate(rng, radius, 0.1).round())
        assert kinds(fits) == {"line": 4, "circle": 4}


@pytest.mark.parametrize(
    ("radius", "noise", "step"),
    [(20, 0.1, 0.06), (20, 0.1, 0.006), (10, 0.3, 0.2), (10, 0.3, 0.02)],
)
def test_a_thick_plate_has_four_sides_and_four_fillets(rng, radius, noise, step):
    for _ in range(12):
        fits = sf.detect(CURVES, rng.permutation(plate(rng, radius, noise, step)))
        assert kinds(fits) == {"line": 4, "circle": 4}
        radii = [fit.shape.radius for fit in fits[4:]]
        assert radii == pytest.approx([radius] * 4, rel=0.2)


@pytest.mark.parametrize(("count", "noise"), [(3000, 0.25), (80_000, 0.25)])
def test_a_thick_oval_of_four_arcs_is_no_ellipse(rng, count, noise):
    """The ellipse misses them by 0.22, which is less than the noise."""
    end, side = arc(20, -55, 55, count * 11 // 71), arc(70, 55, 125, count * 49 // 142)
    shifts = np.diag(arc(50, 55, 56, 1)[0])  # which make the arcs touch
    half = np.r_[end + shifts[0], side - shifts[1]]
    for _ in range(3):
        fits = sf.detect(CURVES, rng.permutation(rng.normal(np.r_[half, -half], noise)))
        assert kinds(fits) == {"circle": 4}
        assert [fit.shape.radius for fit in fits] == pytest.approx([70, 70, 20, 20], rel=0.03)


@pytest.mark.parametrize(("least", "count"), [(0.4, 1), (0.75, 0)])
def test_coverage_limits_half_a_pipe_amid_clutter(least, count):
    rng = np.random.default_rng(0)
    turn = rng.uniform(0, np.pi, 2000)
    pipe = np.c_[0.1 * np.cos(turn), 0.1 * np.sin(turn), rng.uniform(0, 1, 2000)]
    scan = rng.normal(np.r_[pipe, rng.uniform((-1, -1, 0), 1, (2000, 3))], 0.002)
    assert len(sf.detect(sf.Cylinder, scan, limits={"coverage": (least, None)})) == count


@pytest.mark.parametrize("seed", [8, 21])
def test_a_chance_gap_does_not_part_a_thick_outline(seed):
    rng = np.random.default_rng(seed)
    points = rng.permutation(plate(rng, 20, 0.1, (480 + 40 * np.pi) / 100_000))
    assert kinds(sf.detect(CURVES, points)) == {"line": 4, "circle": 4}


def ring_and_line(rng, count):
    """Exact points, and the normal at each."""
    along = rng.random(count)
    ring = np.c_[np.cos(2 * np.pi * along), np.sin(2 * np.pi * along)]
    line, across = np.c_[6 + 0.8 * along, 1.6 * along], np.tile([2, -1] / np.sqrt(5), (count, 1))
    return np.r_[ring, line], np.r_[ring, across]


@pytest.mark.parametrize("layer", ["both sides", "one side"])
@pytest.mark.parametrize("depth", [30, 300])
def test_strays_along_a_curve_are_neither_part_of_it_nor_a_second_one(rng, layer, depth):
    for _ in range(5):
        exact, normals = ring_and_line(rng, 1500)
        strays = rng.uniform(-1, 1, 3000) if layer == "both sides" else rng.exponential(1, 3000)
        offsets = 1e-4 * (rng.normal(size=3000) + depth * strays * (rng.random(3000) < 0.2))
        fits = sf.detect(CURVES, exact + offsets[:, None] * normals)
        assert kinds(fits) == {"circle": 1, "line": 1}
        assert max(fit.rms for fit in fits) < 1.5e-4


def test_a_row_of_clutter_does_not_swallow_the_curves_in_it(rng):
    for _ in range(10):
        curves = [rng.normal(ring_and_line(rng, 1500)[0] + (x, 0), 0.001) for x in (0, 12, 24)]
        clutter = rng.uniform((-2, -1.5), (33, 2), (2500, 2))
        fits = sf.detect(CURVES, np.concatenate([*curves, clutter]))
        assert kinds(fit for fit in fits if fit.rms < 0.0015) == {"circle": 3, "line": 3}


def test_the_counts_of_rounded_points_show_a_line_among_strays(rng):
    x = rng.uniform(0, 60, 8000)
    y = 0.3 * x + np.where(
        rng.random(8000) < 0.2, rng.uniform(-15, 15, 8000), rng.normal(0, 0.5, 8000)
    )
    (fit,) = sf.detect(CURVES, np.c_[x, y].round())
    assert fit.shape.slope == pytest.approx(0.3, abs=0.003)
