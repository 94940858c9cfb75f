"""`segment` on contours whose pieces are known from how they were made."""

import math
import pickle
from collections import Counter

import cv2
import numpy as np
import oracles
import pytest
from scipy import ndimage
from skimage import data, feature, measure

import shapefit as sf
from benchmarks.contours import CURVES, plate, zigzag

PLATE = {"line": 4, "circle": 4}


@pytest.fixture
def rng():
    return np.random.default_rng(5)


def kinds(fits):
    return Counter(fit.shape.name for fit in fits)


def names(fits):
    return " ".join(fit.shape.name for fit in fits)


def xy(z):
    return np.c_[z.real, z.imag]


def polyline(corners):
    """One point a unit along complex corners."""
    ends = np.r_[0, abs(np.diff(corners)).cumsum()]
    return xy(np.interp(np.arange(0.5, ends[-1]), ends, corners))


def outline(mask, method=cv2.CHAIN_APPROX_NONE):
    (contour,) = cv2.findContours(mask.astype(np.uint8), cv2.RETR_LIST, method)[0]
    return contour


def grid(rng, size, angle=0.0):
    """Each pixel's place, about a centre that lies between pixels."""
    y, x = np.mgrid[:size, :size] - size / 2 - rng.random((2, 1, 1))
    return (x + 1j * y) * np.exp(1j * angle)


@pytest.mark.parametrize("noise", [0, 0.1, 0.3])
@pytest.mark.parametrize("radius", [10, 20, 40])
def test_a_plate_has_four_sides_and_four_fillets(rng, radius, noise):
    runs = [sf.segment(CURVES, plate(rng, radius, noise)) for _ in range(100)]
    right = [fits for fits in runs if kinds(fits) == PLATE]
    assert len(right) >= 95
    arcs = [fit for fits in right for fit in fits if fit.shape.name == "circle"]
    errors = np.array([fit.shape.radius - radius for fit in arcs])
    if noise:
        assert np.mean(abs(errors) < 2 * np.array([fit.stderr["radius"] for fit in arcs])) > 0.85
    else:
        assert abs(errors).max() < 1e-9


def test_pieces_are_the_fits_of_their_own_points_in_order(rng):
    points = plate(rng, 20, 0.2)
    points.setflags(write=False)
    fits = sf.segment(CURVES, points)
    masks = np.array([fit.inliers for fit in fits])
    assert masks.sum(0).max() == 1
    assert masks.any(0).mean() > 0.98
    owners = masks.argmax(0)[masks.any(0)]
    assert owners[np.r_[True, np.diff(owners) != 0]].tolist() in (list(range(8)), [*range(8), 0])
    for fit in fits:
        own = points[fit.inliers]
        fields = {name: getattr(fit.shape, name) for name in fit.shape.field_kinds}
        distances = oracles.distance(fit.shape.name, fields, own)
        assert len(own) == fit.n_points
        assert abs(distances).max() <= fit.threshold * (1 + 1e-9)
        assert fit.rms == pytest.approx(math.sqrt(np.mean(distances**2)))
        assert fit.rms == pytest.approx(sf.fit(type(fit.shape), own).rms)
    assert pickle.loads(pickle.dumps(fits[1])).to_dict() == fits[1].to_dict()


def test_closed_overrules_the_ends(rng):
    loop = polyline([30, 60, 60 + 40j, 40j, 0, 30]) + rng.normal(0, 0.1, (200, 2))
    assert len(sf.segment("line", loop)) == 4
    assert len(sf.segment("line", loop, closed=False)) == 5
    assert len(sf.segment("line", loop[10:-10])) == 5
    assert len(sf.segment("line", loop[10:-10], closed=True)) == 4


def test_tangent_arcs_a_slot_and_an_ellipse(rng):
    half = np.linspace(0, math.pi, 60, endpoint=False)
    wave = np.r_[-20 * np.exp(-1j * half), 50 - 30 * np.exp(1j * half)]
    first, second = sf.segment(CURVES, xy(wave) + rng.normal(0, 0.1, (120, 2)))
    assert (first.shape.radius, second.shape.radius) == pytest.approx((20, 30), abs=0.2)
    side = np.r_[np.arange(80) - 20j, 80 - 20j * np.exp(1j * half)]
    slot = xy(np.r_[side, 80 - side]) + rng.normal(0, 0.1, (280, 2))
    assert names(sf.segment(CURVES, np.roll(slot, -40, 0))) == "line circle line circle"
    dome = np.r_[np.arange(-80, -40), -40 * np.cos(half) + 15j * np.sin(half), np.arange(40, 80)]
    fits = sf.segment(CURVES, xy(dome) + rng.normal(0, 0.1, (140, 2)))
    assert names(fits) == "line ellipse line"
    assert fits[1].shape.semi_axes == pytest.approx((40, 15), abs=0.5)


@pytest.mark.parametrize("noise", [0.02, 0.15])
def test_a_chamfer_is_no_fillet_and_a_corner_needs_none(rng, noise):
    points = polyline([0, 50, 58 + 8j, 58 + 50j, 50j, 0])
    for _ in range(10):
        assert kinds(sf.segment(CURVES, points + rng.normal(0, noise, points.shape))) == {"line": 5}


def test_strays_gaps_and_missing_rows(rng):
    points = plate(rng, 40, 0.1)
    strays = rng.choice(len(points), 25, replace=False)
    points[strays] += rng.choice([-1, 1], (25, 2)) * rng.uniform(2, 20, (25, 2))
    points[50:62], points[300], points[400] = np.nan, np.inf, 1e300
    fits = sf.segment(CURVES, np.delete(points, np.s_[500:512], 0))
    assert kinds(fits) == PLATE
    assert max(fit.rms for fit in fits) < 0.13
    assert sum(fit.n_points for fit in fits) > len(points) - 60


@pytest.mark.parametrize("noise", [0.001, 0.1])
def test_a_profile_sampled_more_finely_than_its_noise(rng, noise):
    x = np.linspace(0, 100, 5000)
    y = np.interp(x, [0, 30, 50, 60, 70, 100], [0, 3, 3, -2, 3, 3]) + rng.normal(0, noise, 5000)
    fits = sf.segment(CURVES, np.c_[x, y])
    assert [fit.shape.slope for fit in fits] == pytest.approx([0.1, 0, -0.5, 0.5, 0], abs=0.01)


def test_steps_of_rounding_are_no_pieces_but_a_real_step_is(rng):
    x = np.linspace(0, 100, 2000)
    assert names(sf.segment(CURVES, np.c_[x, (0.007 * x).round(1)])) == "line"
    y = 0.05 * (x > 40) + rng.normal(0, 0.01, 2000)
    assert [fit.n_points for fit in sf.segment(CURVES, np.c_[x, y])] == pytest.approx(
        [800, 1200], abs=12
    )


@pytest.mark.parametrize(
    "change",
    [
        lambda p: p * 1e-150,
        lambda p: p / 100 + (5e5, 5e6),
        lambda p: np.asfortranarray(p, np.float32),
        lambda p: np.round(p * 50).astype(np.uint16),
        lambda p: p.repeat(3, 0),
        lambda p: p[::-1].tolist(),
    ],
    ids=["tiny", "map", "float32", "integers", "repeats", "list"],
)
def test_units_offsets_and_types_do_not_matter(rng, change):
    points = change(plate(rng, 20, 0.1))
    fits = sf.segment(CURVES, points)
    assert kinds(fits) == PLATE
    assert sum(fit.inliers.sum() for fit in fits) > 0.98 * len(points)


@pytest.mark.parametrize("size", [(20, 20), (30, 20), (90, 50)])
def test_pixel_rectangles_are_four_lines_at_any_angle(rng, size):
    for angle in np.radians(np.arange(0, 90, 2.5)):
        z = grid(rng, 120, angle)
        mask = (abs(z.real) <= size[0] / 2) & (abs(z.imag) <= size[1] / 2)
        assert kinds(sf.segment(CURVES, outline(mask))) == {"line": 4}


@pytest.mark.parametrize("radius", [4, 5, 7, 12, 50])
def test_pixel_discs_are_circles_half_a_pixel_inside(rng, radius):
    for _ in range(10):
        (fit,) = sf.segment(CURVES, outline(abs(grid(rng, 110)) <= radius))
        assert fit.shape.radius == pytest.approx(radius - 0.5, abs=0.25)


def test_the_smooth_noise_of_subpixel_edges_makes_no_pieces(rng):
    right = 0
    for _ in range(10):
        z = grid(rng, 260, rng.uniform(0, 7))
        beyond = np.array([abs(z.real) - 80, abs(z.imag) - 40])
        cover = (20.5 - np.hypot(*beyond.clip(0))).clip(0, 1) + rng.normal(0, 0.05, z.shape)
        edge = max(measure.find_contours(ndimage.gaussian_filter(cover, 1.5), 0.5), key=len)
        right += kinds(sf.segment(CURVES, edge)) == PLATE
    assert right >= 9


@pytest.mark.parametrize("method", [cv2.CHAIN_APPROX_NONE, cv2.CHAIN_APPROX_SIMPLE])
def test_a_list_of_opencv_contours_gives_a_list_for_each(method):
    image = np.zeros((100, 200), np.uint8)
    image[20:60, 20:80] = image[90, 10] = 1
    cv2.circle(image, (140, 50), 30, 1, -1)
    contours = sorted(cv2.findContours(image, cv2.RETR_LIST, method)[0], key=np.max)
    sides, speck, (disc,) = sf.segment(CURVES, contours)
    assert (kinds(sides), speck) == ({"line": 4}, [])
    assert max(fit.rms for fit in sides) < 1e-9
    assert disc.shape.center == pytest.approx((140, 50), abs=0.05)
    assert disc.inliers.tolist() == [True] * len(contours[2])
    assert sf.segment(CURVES, ()) == []


def test_only_the_models_asked_for_are_used(rng):
    points = plate(rng, 40, 0.1)
    arcs = sf.segment(sf.Circle, points)
    assert [fit.shape.radius for fit in arcs] == pytest.approx([40] * 4, abs=0.6)
    chords = sf.segment(sf.Line, points)
    assert set(kinds(chords)) == {"line"}
    assert sum(fit.n_points for fit in chords) > 0.98 * len(points)


def test_a_threshold_sets_how_closely_pieces_follow(rng):
    x = np.linspace(0, 60, 600)
    wave = np.c_[x, 3 * np.sin(x / 4)] + rng.normal(0, 0.002, (600, 2))
    counts = []
    for threshold in (0.02, 0.2, 1.0):
        fits = sf.segment(["line", "circle"], wave, threshold=threshold)
        assert all(abs(f.shape.distance(wave[f.inliers])).max() <= threshold for f in fits)
        assert {fit.threshold for fit in fits} == {threshold}
        assert sum(fit.n_points for fit in fits) > 0.95 * len(wave)
        counts.append(len(fits))
    assert counts[0] > counts[1] > counts[2]
    assert sf.segment(CURVES, plate(rng, 20, 0.3), threshold=0.05) == []


def test_long_contours(rng):
    assert kinds(sf.segment(CURVES, plate(rng, 20, 0.05, step=0.003))) == PLATE
    sides = kinds(sf.segment(CURVES, zigzag(rng, 100_000)))
    assert sides.total() == 1000
    assert sides["line"] >= 995  # by its price, noise makes an arc of one line in a thousand
    teeth = polyline(np.arange(801) * 4 + 4j * (np.arange(801) % 2))
    assert kinds(sf.segment(CURVES, teeth + rng.normal(0, 0.01, teeth.shape))) == {"line": 800}


@pytest.mark.parametrize("count", [0, 1, 2, 5, 40])
def test_no_contour_gives_nothing(rng, count):
    assert sf.segment(CURVES, np.ones((count, 2))) == []
    assert sf.segment(CURVES, np.full((count, 2), np.nan)) == []
    if count != 5:  # so few may lie on a circle by chance
        assert sf.segment(CURVES, rng.random((count, 2))) == []


@pytest.mark.parametrize(
    ("models", "columns", "options", "message"),
    [
        ([], 2, {}, "models is empty"),
        ("conic", 2, {}, "lines, circles and ellipses, not conic"),
        ("line", 3, {}, "segment takes 2 columns"),
        ("line", 2, {"threshold": 0}, "threshold must be a positive"),
        ("line", 2, {"closed": "yes"}, "closed must be True, False or None"),
        ("line", 2, {}, "use detect for points in no order"),
    ],
)
def test_bad_calls_name_their_cause(rng, models, columns, options, message):
    with pytest.raises(sf.FitError, match=message):
        sf.segment(models, rng.random((200, columns)), **options)


def test_pixels_listed_row_by_row_are_refused_but_a_staircase_is_not():
    edges = np.argwhere(feature.canny(data.coins(), 3))
    for points in (edges, edges[:, ::-1], edges / 10):
        with pytest.raises(sf.FitError, match="use detect for points in no order"):
            sf.segment(CURVES, points)
    x = np.arange(300)
    for points in (np.c_[x, x // 7], np.c_[x // 7, x], np.c_[x, 0 * x], np.c_[x, -x // 7]):
        assert names(sf.segment(CURVES, points)) == "line"


@pytest.mark.parametrize(("smoothing", "white"), [(5, 0), (15, 0.001), (30, 0.003)])
def test_a_finely_scanned_wavy_ring_is_one_circle(rng, smoothing, white):
    waves = ndimage.gaussian_filter1d(rng.normal(size=3000), smoothing, mode="wrap")
    radii = 10 + 0.01 * waves / waves.std() + rng.normal(0, white, 3000)
    ring = xy(radii * np.exp(2j * math.pi * np.arange(3000) / 3000))
    cluttered = np.r_[ring, rng.uniform(-12, 12, (1500, 2))]
    for (fit,) in (sf.segment(CURVES, ring), sf.detect(CURVES, cluttered)):
        assert fit.shape.radius == pytest.approx(radii.mean(), abs=0.002)


def waves(rng, shape, length):
    """Smooth noise of unit deviation."""
    smooth = ndimage.gaussian_filter1d(rng.normal(size=shape), length, axis=0, mode="wrap")
    return smooth / smooth.std()


@pytest.mark.parametrize("length", [2, 6])
def test_waves_above_the_white_noise_make_no_pieces(rng, length):
    plates = (plate(rng, 20, 0.07) + 0.15 * waves(rng, (606, 2), length) for _ in range(20))
    assert sum(kinds(sf.segment(CURVES, points)) == PLATE for points in plates) >= 17


def test_a_depth_cameras_table_is_one_line_and_slight_steps_are_not(rng):
    x = np.arange(480.0)
    tables = (0.3 * rng.normal(size=480) + waves(rng, 480, 7) for _ in range(20))
    assert sum(len(sf.segment(CURVES[:2], np.c_[x, y])) == 1 for y in tables) >= 16
    for length in (20, 60):
        y = x // length % 2 * 0.2 + rng.normal(0, 0.02, 480)
        assert len(sf.segment(CURVES, np.c_[x, y])) == 480 // length


def test_blurred_corners_make_no_pieces(rng):
    for _ in range(10):
        z = grid(rng, 200, rng.uniform(0, 7))
        beyond = (z[..., None] * np.exp(1j * np.arange(6) * math.pi / 3)).real.max(2)
        image = ndimage.gaussian_filter((70.5 - beyond).clip(0, 1), 1)
        (edge,) = measure.find_contours(image + rng.normal(0, 0.01, z.shape), 0.5)
        assert kinds(sf.segment(CURVES, edge)) == kinds(sf.detect(CURVES, edge)) == {"line": 6}


def test_no_piece_leaps_from_a_post_to_the_wall_behind_it(rng):
    rays = np.exp(1j * np.radians(np.arange(-45, 45, 0.25)))
    on_post = abs(1.5 * rays.imag) < 0.25
    post = 1.5 * rays.real - np.sqrt(abs(0.25**2 - (1.5 * rays.imag) ** 2))
    for _ in range(20):
        ranges = np.where(on_post, post, 3 / rays.real) + rng.normal(0, 0.025, len(rays))
        fits = sf.segment(CURVES[:2], xy(ranges * rays))
        assert [set(on_post[fit.inliers]) for fit in fits] == [{False}, {True}, {False}]


def test_a_loop_sampled_at_random_is_closed(rng):
    for _ in range(30):
        z = np.exp(1j * (np.sort(rng.uniform(0, 2 * math.pi, 200)) + rng.uniform(0, 7)))
        square = xy(25 * z / np.maximum(abs(z.real), abs(z.imag)))
        assert len(sf.segment("line", square + rng.normal(0, 0.05, square.shape))) == 4


def test_a_far_point_at_the_end_makes_no_line(rng):
    ring = xy(50 * np.exp(1j * np.linspace(0, 6, 3000))) + rng.normal(0, 0.3, (3000, 2))
    for far in ([[1e6, 1e6]], [[1e10, -1e10]]):
        for points in (np.r_[ring, far], np.r_[far, ring]):
            assert names(sf.segment(CURVES, points)) == "circle"


@pytest.mark.parametrize(("count", "tails"), [(5000, 2), (5000, 3), (40_000, 2)])
def test_wild_points_do_not_part_a_dense_ring(rng, count, tails):
    turn = np.linspace(0, 2 * np.pi, count, endpoint=False)
    ring = 50 * np.c_[np.cos(turn), np.sin(turn)]
    for _ in range(20):
        (fit,) = sf.segment(CURVES, ring + 0.3 * rng.standard_t(tails, ring.shape))
        assert fit.shape.radius == pytest.approx(50, abs=0.03)


@pytest.mark.parametrize("count", [10_000, 100_000])
def test_a_dense_sweep_keeps_its_far_and_noisy_walls(rng, count):
    rays = np.exp(1j * np.linspace(0.7, 0.7 + 2 * math.pi, count, endpoint=False))
    walls = np.array([6 / rays.real, 3 / rays.imag, -2 / rays.real, -1 / rays.imag])
    post = (1 + 2j) / rays
    is_hit = (abs(post.imag) < 0.25) & (post.real > 0)
    front = (post.real - np.sqrt(abs(0.25**2 - post.imag**2))) * is_hit
    reached = np.where((both := np.r_[walls, [front]]) > 0, both, np.inf)
    ranges, truth = reached.min(0), reached.argmin(0)
    for _ in range(5):
        noisy = ranges + rng.normal(0, 0.003 + 0.001 * ranges**2)
        fits = sf.segment(CURVES[:2], xy(noisy * rays))
        assert names(fits) == "line circle line line line line"
        assert [np.median(truth[fit.inliers]) for fit in fits] == [1, 4, 1, 2, 3, 0]
        assert sum(fit.n_points for fit in fits) > 0.98 * count


def test_a_dense_profile_shows_a_slight_step_and_a_narrow_groove_but_no_waves(rng):
    x = np.linspace(0, 100, 20_000)
    for y, expected in (
        (0.05 * (x > 40), "line line"),
        (2 * (abs(x - 40) < 0.5), "line line line"),
        (0.05 * waves(rng, len(x), 100), "line"),
    ):
        assert names(sf.segment(CURVES, np.c_[x, y + rng.normal(0, 0.1, len(x))])) == expected


def test_extents_and_exports_of_pieces_make_no_mask_over_all_points(tmp_path, monkeypatch):
    x = np.arange(400) + 0.5
    points = np.c_[x, abs(x % 200 - 100)]
    pieces = sf.segment(sf.Line, points)
    monkeypatch.setattr(type(pieces[0]), "inliers", property(lambda _: pytest.fail("a mask")))
    assert [sf.extent(fit, points).length for fit in pieces] == pytest.approx([99 * 2**0.5] * 4)
    sf.export(tmp_path / "a.obj", pieces, points)
    assert (tmp_path / "a.obj").read_text().count("\no ") == 4


def test_no_line_comes_between_arcs_that_bend_opposite_ways(rng):
    number, turn = np.divmod(np.pi * np.arange(20_000) / 100, np.pi)
    wave = np.c_[2 * number - np.cos(turn), (-1) ** number * np.sin(turn)]
    found = kinds(sf.segment(CURVES[:2], rng.normal(wave, 0.003)))
    assert found["circle"] == 200
    assert found["line"] <= 1  # noise pays the price of one at about one join in 500


def test_a_dense_contour_with_many_strays_keeps_its_pieces(rng):
    x = np.linspace(-1.5, 1.5, 5000)
    for _ in range(5):
        strays = rng.exponential(0.06, len(x)) * (rng.random(len(x)) < 0.2)
        fits = sf.segment([sf.Line, sf.Circle], np.c_[x, rng.normal(abs(x) / 2 + strays, 0.001)])
        assert [fit.shape.slope for fit in fits] == pytest.approx([-0.5, 0.5], abs=0.001)
