"""Generated point sets with the flaws of real measurements, and a judge of `ransac` on them.

Each family is a function from a random generator, `r`, to a `Case`.
"""

from typing import NamedTuple

import numpy as np

import shapefit as sf

TAU = 2 * np.pi
FAMILIES = {}


class Case(NamedTuple):
    shape: str
    parts: list  # arrays of points
    answers: int = 1  # the shape of any of so many first parts is a right answer
    options: dict | None = None
    plain: bool = False  # a right answer must then have no note


def family(right=0.95):
    """`right` is the share of runs that must be right."""

    def register(make):
        FAMILIES[make.__name__] = make, right
        return make

    return register


def verdict(name, seed):
    """A run is right if it keeps 85% of the good points, and fits them about as well as their own
    least-squares shape does. Otherwise it is refused, noted, or silent: wrong with no note."""
    case = FAMILIES[name][0](np.random.default_rng([1, seed]))
    owner = np.repeat(np.arange(len(case.parts)), [len(part) for part in case.parts])
    try:
        fit = sf.ransac(case.shape, np.concatenate(case.parts), **case.options or {})
    except sf.FitError:
        return "refused"
    for k, good in enumerate(case.parts[: case.answers]):
        best = np.linalg.norm(sf.fit(case.shape, good).shape.distance(good))
        is_close = np.linalg.norm(fit.shape.distance(good)) <= (1.3 + 8 / len(good)) * best + 1e-12
        if is_close and fit.inliers[owner == k].mean() >= 0.85:
            return "noted" if case.plain and fit.notes else "right"
    return "noted" if fit.notes else "silent"


def arc(turn, radius):
    return np.c_[radius * np.cos(turn), radius * np.sin(turn)]


def noisy(r, points, noise):
    return points + r.normal(0, noise, points.shape)


def box(r, count, low, high):
    return r.uniform(low, high, (count, len(low)))


def posed(r, *parts):
    d = parts[0].shape[1]
    turn, shift = np.linalg.qr(r.normal(size=(d, d)))[0], r.normal(0, 30, d)
    return [part @ turn + shift for part in parts]


def tube(r, count, radius, length, turn=TAU):
    return np.c_[arc(r.uniform(0, turn, count), radius), r.uniform(0, length, count)]


def ball(r, count):
    v = r.normal(size=(count, 3))
    return v / np.linalg.norm(v, axis=1)[:, None]


def clumps(r, count, each, low, high, size):
    return noisy(r, np.repeat(box(r, count, low, high), each, 0), size)


def pixel_outline(r, a, b):
    y, x = np.mgrid[:64, :64]
    z = (x - r.uniform(31, 32) + 1j * (y - r.uniform(31, 32))) * np.exp(1j * r.uniform(0, TAU))
    m = np.hypot(z.real / a, z.imag / b) < 1
    inner = np.roll(m, 1, 0) & np.roll(m, -1, 0) & np.roll(m, 1, 1) & np.roll(m, -1, 1)
    return np.argwhere(m & ~inner)


# Rounding


@family()
def edge_read_to_a_micron(r):
    n = r.integers(15, 60)
    return Case("line", [np.c_[np.linspace(0, 1000, n), r.normal(0, 0.002, n).round(3)]])


@family()
def plate_with_three_decimals(r):
    return Case(
        "plane", [noisy(r, box(r, r.integers(50, 400), (0, 0, 0), (300, 300, 0)), 0.002).round(3)]
    )


@family()
def floor_in_millimetres(r):
    floor = noisy(r, box(r, 3000, (0, 0, 12), (50, 50, 12)), 0.002)
    floor[:, 2] += r.uniform(0, 2e-4) * floor[:, 0]
    return Case("plane", [floor.round(3), box(r, 600, (0, 0, 12.1), (50, 50, 15)).round(3)])


@family()
def wall_in_depth_steps(r):
    v, u = np.mgrid[-120:120:4, -160:160:4].reshape(2, -1) / 262.5
    z = r.uniform(0.7, 2) / (1 - np.tan(np.radians(r.uniform(0.2, 8))) * u)
    z = (350 / (350 / z + r.normal(0, 0.4, u.size)).round()).round(3)  # whole disparities, then mm
    return Case("plane", [np.c_[u * z, v * z, z]])


@family()
def whole_number_readings(r):
    x = r.uniform(0, 200, 200)
    return Case("line", [np.c_[x, (r.uniform(0.02, 0.1) * x + r.normal(0, 0.5, 200)).round()]])


@family()
def pole_on_an_uneven_grid(r):
    pole = noisy(r, np.outer(r.uniform(0, 6, 500), (0.01, 0.04, 1)), 0.02)
    arm, steps = box(r, 100, (0.3, 0.2, 5.8), (1.5, 0.4, 6)), np.array([1 / 64, 1 / 32, 0.001])
    return Case("line", [(part / steps).round() * steps for part in (pole, arm)])


@family()
def symmetric_points_as_printed(r):
    n = 4 * r.integers(4, 9)
    ring = (arc(np.arange(n) * TAU / n, r.uniform(0.1, 3)) + r.integers(-9, 9, 2)).round(6)
    return Case("circle", [ring, box(r, 2, (20, 20), (30, 30)).round(6)])


@family()
def small_pixel_outline(r):
    a = r.uniform(4, 9)
    return Case("ellipse", [pixel_outline(r, a, a * r.uniform(0.65, 1))])


@family()
def whole_x_and_near_outliers(r):
    x, is_bad = np.arange(100.0), r.random(100) < 0.15
    points = np.c_[x, 0.7 * x + r.normal(0, 0.01, 100) + is_bad * r.uniform(0.2, 1, 100)]
    return Case("line", [points[~is_bad], points[is_bad]])


@family()
def three_exact_shelves(r):
    return Case("plane", [box(r, 300, (-1, -1, z), (1, 1, z)) for z in (0, 0.3, 0.6)], 3)


@family()
def plate_in_other_units(r):
    plate = noisy(r, box(r, r.integers(40, 300), (0, 0, 0), (200, 100, 0)), r.uniform(7e-4, 0.002))
    return Case("plane", [(plate.round(3) / 25.4).round(7)])


@family()
def plate_rounded_and_then_turned(r):
    plate = noisy(r, box(r, r.integers(60, 400), (0, 0, 0), (300, 300, 0)), r.uniform(5e-4, 0.002))
    return Case("plane", posed(r, plate.round(3)))


@family()
def edge_rounded_turned_and_saved(r):
    n = r.integers(20, 100)
    (edge,) = posed(r, np.c_[np.linspace(0, 100, n), r.normal(0, 0.01, n).round(2)])
    return Case("line", [edge.round(6)])


@family()
def radii_from_a_gauge(r):
    radii = r.normal(50, r.uniform(0.006, 0.02), 300).round(2)
    return Case("circle", posed(r, arc(r.uniform(0, TAU, 300), radii)))


@family(right=0.9)
def repeated_readings_at_few_settings(r):
    x = np.repeat(np.linspace(0, 10, r.integers(4, 9)), r.integers(8, 30))
    readings = np.c_[x, r.normal(0.5 * x, r.uniform(0.05, 0.4))]
    return Case("line", [readings, box(r, len(x) // 6, (0, 8), (10, 12))])


# Form error


@family()
def oval_or_lobed_bore(r):
    turn = np.linspace(0, TAU, 1000, endpoint=False)
    form = r.uniform(0.01, 0.05) * np.cos(r.integers(2, 6) * turn + r.uniform(0, TAU))
    dirt = arc(r.uniform(0, TAU, n := r.choice([0, 30])), r.uniform(9, 9.7, n))
    return Case("circle", posed(r, noisy(r, arc(turn, 10 + form), 0.001), dirt))


@family()
def wavy_floor(r):
    floor = box(r, 4000, (0, 0, 0), (6, 6, 0))
    floor[:, 2] = (
        0.01 * np.sin(floor[:, 0] * r.uniform(1, 2)) * np.cos(floor[:, 1] * r.uniform(0.5, 2))
    )
    return Case("plane", posed(r, noisy(r, floor, 0.0004), box(r, 1000, (0, 0, 0.1), (6, 6, 2))))


@family()
def uneven_noise_with_sigma(r):
    turn = np.linspace(0, TAU, 360, endpoint=False)
    sigma = 0.02 * 30 ** (np.cos(turn / 2) ** 2 - 0.5)
    return Case("circle", [arc(turn, 10 + r.normal(0, sigma))], options={"sigma": sigma})


@family()
def ring_with_smooth_noise(r):
    turn, lobes = np.linspace(0, TAU, 720, endpoint=False), np.arange(2, 30)
    form = np.cos(turn[:, None] * lobes + r.uniform(0, TAU, 28)) @ r.normal(0, 0.05 / lobes**1.5)
    return Case("circle", posed(r, noisy(r, arc(turn, 10 + form), 0.0005)))


@family()
def tapered_bore(r):
    depth = r.uniform(0, 1, 600)
    bore = np.c_[arc(r.uniform(0, TAU, 600), 10 + r.uniform(0.02, 0.1) * depth), 30 * depth]
    return Case("cylinder", posed(r, noisy(r, bore, 0.001)))


@family()
def thick_slice_of_a_trunk(r):
    branch = box(r, 200, (0.17, 0, 0.05), (0.6, 0, 0.05))
    return Case(
        "circle3d", posed(r, noisy(r, tube(r, 600, 0.15, 0.1), 0.003), noisy(r, branch, 0.005))
    )


# Rival structures


@family()
def two_faces_of_a_board(r):
    gap = r.uniform(8, 14) * 0.002
    return Case(
        "plane",
        posed(r, *(noisy(r, box(r, 1000, (-1, -1, z), (1, 1, z)), 0.002) for z in (0, gap))),
        2,
    )


@family()
def kerb(r):
    step = r.uniform(0.05, 0.2)
    road, pavement = box(r, 1500, (0, 0, 0), (3, 5, 0)), box(r, 1000, (3, 0, step), (5, 5, step))
    return Case("plane", posed(r, noisy(r, road, 0.003), noisy(r, pavement, 0.003)))


@family()
def post_on_a_floor(r):
    post = np.c_[arc(r.uniform(0, np.pi, 1000), r.uniform(0.05, 0.2)), r.uniform(0, 0.6, 1000)]
    floor = box(r, r.integers(1500, 6000), (-1, -1, 0), (1, 1, 0))
    return Case("cylinder", posed(r, noisy(r, post, 0.002), noisy(r, floor, 0.002)), plain=True)


@family()
def ball_before_a_wall(r):
    half = ball(r, 600) * 0.1
    half[:, 2] = abs(half[:, 2]) + 0.2
    return Case(
        "sphere",
        posed(
            r, noisy(r, half, 0.001), noisy(r, box(r, 3000, (-0.5, -0.5, 0), (0.5, 0.5, 0)), 0.001)
        ),
    )


@family()
def hole_beside_an_edge(r):
    hole, edge = arc(r.uniform(0, TAU, 150), 5), box(r, r.integers(200, 600), (-40, 8), (40, 8))
    return Case("circle", posed(r, noisy(r, hole, 0.05), noisy(r, edge, 0.05)))


@family()
def line_beside_a_clump(r):
    return Case(
        "line",
        posed(r, noisy(r, box(r, 200, (-10, 0), (10, 0)), 0.02), r.normal((2, 3), 0.02, (200, 2))),
    )


@family()
def dense_plane_and_a_sharper_few(r):
    dense, sharp = box(r, 3000, (0, 0, 0), (1, 1, 0)), box(r, 500, (2, 0, 0), (2, 3, 3))
    return Case("plane", posed(r, noisy(r, dense, 0.01), noisy(r, sharp, 0.002)))


@family()
def shallow_arc_in_clutter(r):
    bow = noisy(r, arc(r.uniform(-0.2, 0.2, 200), 50), r.uniform(0.02, 0.1))
    return Case("circle", posed(r, bow, box(r, 100, (40, -10), (60, 10))))


@family(right=0.8)
def stem_among_branches(r):
    stem = noisy(r, np.c_[arc(r.uniform(0, 4.5, 180), 0.11), r.uniform(0, 0.5, 180)], 0.005)
    return Case("cylinder", [stem, clumps(r, 14, 160, (-1.1, -1.1, 0), (1.1, 1.1, 0.5), 0.09)])


@family(right=0.8)
def pupil_under_a_lid(r):
    a, b = r.uniform(24, 34) * np.array([1, r.uniform(0.75, 1)])
    rim = arc(np.linspace(np.pi - 0.2, TAU + 0.2, 110), 1) * (a, b)
    x = np.linspace(-0.95 * a, 0.95 * a, 60)
    lid, dent = np.c_[x, 0.2 * b + (a * a - x * x) / 250], r.integers(20, 80) + np.arange(9)
    glint = rim[dent] * (1 - 0.2 * np.sin(np.linspace(0.4, 2.7, 9)))[:, None]
    return Case(
        "ellipse",
        posed(r, noisy(r, np.delete(rim, dent, 0), 0.1), noisy(r, np.r_[lid, glint], 0.1)),
    )


@family()
def hip_roof(r):
    roof = box(r, r.integers(600, 3000), (-5, -4, 0), (5, 4, 0))
    to_eaves = np.c_[4 - roof[:, 1], 4 + roof[:, 1], 5 - roof[:, 0], 5 + roof[:, 0]]
    roof[:, 2] = r.uniform(0.3, 0.7) * to_eaves.min(1)
    roof = noisy(r, roof, r.uniform(0.01, 0.05))
    return Case("plane", posed(r, *(roof[to_eaves.argmin(1) == k] for k in range(4))), 4)


@family()
def stepped_shaft(r):
    step, counts = r.uniform(0.2, 1), (1200, 700, 400)[: r.integers(2, 4)]
    parts = [tube(r, n, 10 - k * step, 20) - (0, 0, 20 * k) for k, n in enumerate(counts)]
    return Case("cylinder", posed(r, *(noisy(r, part, 0.01) for part in parts)))


@family()
def fillet_between_edges(r):
    length = r.integers(8, 25)
    edges = box(r, 15 * length, (-length, 5), (0, 5)), box(r, 15 * length, (5, -length), (5, 0))
    fillet = arc(r.uniform(0, np.pi / 2, 120), 5)
    return Case("circle", posed(r, *(noisy(r, part, 0.02) for part in (fillet, *edges))))


@family()
def pipe_in_a_corner(r):
    pipe = tube(r, 800, 0.1, 2, np.pi) + np.array([0.4, 0.4, 0])
    walls = [box(r, 2000, (0, 0, 0), far) for far in ((2, 0, 2), (0, 2, 2), (2, 2, 0))]
    return Case(
        "cylinder", posed(r, *(noisy(r, part, 0.002) for part in (pipe, *walls))), plain=True
    )


@family()
def ellipse_in_a_frame(r):
    egg = arc(r.uniform(0, TAU, 200), 1) * (12, 7)
    edges = [box(r, 250, (-30, y), (30, y)) for y in (-20, 20)]
    return Case("ellipse", posed(r, *(noisy(r, part, 0.1) for part in (egg, *edges))), plain=True)


@family(right=0.9)
def arc_among_clumps(r):
    bow = noisy(r, arc(r.uniform(0, 4.5, 120), 0.45), 0.006)
    return Case("circle", [bow, clumps(r, 8, 110, (-1.1, -1.1), (1.1, 1.1), 0.07)])


@family()
def shaft_of_five_steps(r):
    radii, counts = 12 + r.permutation([0, 0.4, 0.9, -0.5, -1.2]), r.integers(500, 1000, 5)
    steps = (tube(r, counts[k], radii[k], 20) + np.array([0, 0, 20 * k]) for k in range(5))
    return Case("cylinder", posed(r, *(noisy(r, step, 0.02) for step in steps)), 5, plain=True)


@family(right=0.9)
def rough_polygon(r):
    count, noise = r.integers(4, 8), r.uniform(0.012, 0.025)
    half = np.tan(np.pi / count)
    sides = (
        box(r, 80, (-half, 1), (half, 1)) @ arc(np.array([turn, turn + TAU / 4]), 1)
        for turn in np.arange(count) * TAU / count
    )
    return Case("line", posed(r, *(noisy(r, side, noise) for side in sides)), count)


@family(right=0.9)
def edge_buried_in_clumps(r):
    edge = noisy(r, box(r, 150, (-1, 0), (1, 0)), 0.008)
    return Case("line", [edge, clumps(r, 8, 110, (-1.1, -0.6), (1.1, 0.6), 0.06)])


@family(right=0.9)
def rough_pole_with_an_arm(r):
    n = r.integers(400, 1500)
    pole = noisy(r, tube(r, n, 0.045, 5), r.uniform(0.01, 0.02))
    arm = noisy(r, box(r, n // 5, (0, 0, 5), (1, 0, 5)), 0.03)
    sign = noisy(r, box(r, n // 5, (0, -0.4, 2.5), (0, 0.4, 2.8)), 0.015)
    return Case("cylinder", posed(r, pole, arm, sign))


# Few or noisy points


@family(right=0.9)
def ring_with_a_tenth_of_noise(r):
    ring = noisy(r, arc(r.uniform(0, TAU, 400), 1), 0.1)
    return Case("circle", posed(r, ring, box(r, 300, (-2, -2), (2, 2))))


@family()
def skewed_scatter_plot(r):
    x = r.lognormal(0, r.uniform(0.4, 0.9), r.integers(40, 400))
    return Case("line", posed(r, noisy(r, np.c_[x, 0 * x], r.uniform(0.04, 0.1))))


@family()
def clean_handful(r):
    return Case("circle", posed(r, noisy(r, arc(r.uniform(0, TAU, r.integers(10, 30)), 10), 0.05)))


@family(right=0.9)
def thick_circle_in_clutter(r):
    ring = noisy(r, arc(r.uniform(0, TAU, 300), 10), 0.5)
    return Case("circle", posed(r, ring, box(r, 300, (-20, -20), (20, 20))), plain=True)


@family()
def scatter_plot(r):
    trend = noisy(r, box(r, 25, (0, 0), (10, 0)), 0.5)
    return Case("line", posed(r, trend, box(r, r.choice([0, 3]), (6, 4), (9, 6))))


@family()
def noisy_ellipse_and_far_strays(r):
    egg = noisy(r, arc(np.linspace(0, TAU, 46, endpoint=False), 1) * (13, 8), 1)
    return Case("ellipse", posed(r, egg, box(r, 4, (60, 60), (110, 120))))


@family()
def one_bad_touch_in_a_dozen(r):
    n = r.integers(10, 14)
    ring = noisy(r, arc(np.arange(n) * TAU / n, 10), 0.01)
    return Case("circle", posed(r, ring[1:], ring[:1] * 1.04))


@family(right=0)
def too_few_to_tell(r):
    ring = noisy(r, arc(np.arange(6) * TAU / 6, 10), 0.01)
    return Case("circle", posed(r, ring[1:], ring[:1] * 1.02))


# Rare shapes, and none


@family()
def rare_circle(r):
    return Case(
        "circle",
        [noisy(r, arc(r.uniform(0, TAU, 150), 0.6), 0.005), box(r, 850, (-1, -1), (1, 1))],
        plain=True,
    )


@family(right=0.9)
def rare_ellipsoid(r):
    egg = noisy(r, ball(r, 600) * (1, 0.8, 0.5), 0.005)
    return Case("ellipsoid", posed(r, egg, box(r, 3400, (-1.5,) * 3, (1.5,) * 3)))


@family(right=0.9)
def rare_torus(r):
    around, tube = r.uniform(0, TAU, (2, 600))
    ring = np.c_[arc(around, 1 + 0.3 * np.cos(tube)), 0.3 * np.sin(tube)]
    return Case("torus", posed(r, noisy(r, ring, 0.005), box(r, 3400, (-1.5,) * 3, (1.5,) * 3)))


@family(right=0)
def only_clumps(r):
    return Case(
        r.choice(["sphere", "cylinder"]), [clumps(r, 14, 100, (-1, -1, -1), (1, 1, 1), 0.09)], 0
    )


@family(right=0)
def only_clutter_with_a_threshold(r):
    return Case("circle", [box(r, 400, (-50, -50), (50, 50))], 0, {"threshold": 1.0})
