"""Contours and pictures whose shapes are known, and the time that it takes to find them."""

import math

import numpy as np

import shapefit as sf

from .timing import best_times, duration, race

CURVES = (sf.Line, sf.Circle, sf.Ellipse)


def _xy(z):
    return np.c_[z.real, z.imag]


def plate(rng, radius, noise, step=1.0):
    """The outline of a 200 × 120 plate with four fillets, at any angle and from any start."""
    lengths = np.array(
        [200 - 2 * radius, math.pi * radius / 2, 120 - 2 * radius, math.pi * radius / 2] * 2
    )
    ends = np.r_[0, lengths.cumsum()]
    along = (np.arange(0, ends[-1] - step / 2, step) + rng.uniform(0, ends[-1])) % ends[-1]
    piece = ends.searchsorted(along, "right") - 1
    along, side = along - ends[piece], piece // 2
    center = np.where(side % 2, 60 - 100j, 100 - 60j) - radius * (1 - 1j)  # of the side's fillet
    on_line = center - 1j * radius + along - lengths[2 * side]
    on_arc = center - 1j * radius * np.exp(1j * along / radius)
    z = np.where(piece % 2, on_arc, on_line) * 1j**side * np.exp(1j * rng.uniform(0, 7))
    return _xy(z) + rng.normal(300, noise, (len(z), 2))


def zigzag(rng, count, noise=0.1):
    """A profile with a corner at every hundredth point."""
    x = np.arange(count) + 0.5
    return np.c_[x, abs(x % 200 - 100) / 2] + rng.normal(0, noise, (count, 2))


def _picture(rng, size, ellipses):
    """Each ellipse is painted over those before it, and the whole is blurred and noisy."""
    import cv2

    image = np.full(size, 200, np.uint8)
    for ellipse, gray in ellipses:
        cv2.ellipse(image, ellipse.to_opencv(), gray, -1, cv2.LINE_AA)
    noisy = cv2.GaussianBlur(image, (0, 0), 0.8) + rng.normal(0, 2, size)
    return noisy.clip(0, 255).astype(np.uint8)


def target(rng):
    """A calibration target of 70 rings, seen askew, and their 140 ellipses."""
    ellipses = []
    for row, column in np.ndindex(7, 10):
        center = np.array([100 + 90 * column, 110 + 90 * row + 2 * column]) + rng.random(2)
        semi_axes = np.array([26 - column, 24 - 1.4 * column])
        ellipses += [(sf.Ellipse(center, s * semi_axes, 1.4), g) for s, g in ((1, 30), (0.5, 200))]
    return _picture(rng, (768, 1024), ellipses), [ellipse for ellipse, _ in ellipses]


def heap(rng):
    """Sixteen dark ellipses that overlap, so that only arcs of most are seen."""
    ellipses = []
    for row, column in np.ndindex(4, 4):
        center = 60 + 60 * np.array([column, row]) + rng.uniform(-8, 8, 2)
        ellipses.append(
            sf.Ellipse(center, (rng.uniform(28, 38), rng.uniform(17, 25)), rng.uniform(0, 3))
        )
    return _picture(rng, (300, 300), [(ellipse, 40) for ellipse in ellipses]), ellipses


def edge_points(image):
    import cv2

    edges = cv2.Canny(cv2.GaussianBlur(image, (0, 0), 1.5), 30, 80, L2gradient=True)
    return cv2.findNonZero(edges).reshape(-1, 2)


def share_found(found, truth):
    """Of the true ellipses. `found` has rows of x, y and the two semi-axes."""
    rows = np.c_[found[:, :2], -np.sort(-found[:, 2:4])]
    errors = [abs(rows - (*e.center, *e.semi_axes)).max(1).min() / e.semi_axes[1] for e in truth]
    return np.mean(np.array(errors) < 0.25)


def ellipses_in(points):
    shapes = [fit.shape for fit in sf.detect([sf.Circle, sf.Ellipse], points)]
    return [(s.center, s.semi_axes if s.name == "ellipse" else (s.radius,) * 2) for s in shapes]


def _edge_drawing(image):
    import cv2

    drawer = cv2.ximgproc.createEdgeDrawing()
    drawer.detectEdges(image)
    found = drawer.detectEllipses().reshape(-1, 6)
    return np.c_[found[:, :2], found[:, 3:5] + found[:, 2:3]]


def _race_on(name, image, truth):
    points = edge_points(image)

    def is_right(found):
        return share_found(np.reshape(found, (-1, 4)), truth) >= 0.7

    peers = {"OpenCV's EdgeDrawing, on the picture": (lambda: _edge_drawing(image), is_right)}
    size = f"{len(points):,} edge pixels of {name}"
    race("Detect ellipses", size, lambda: ellipses_in(points), peers, is_right, 1)


def _time_segment(name, points, pieces):
    def call():
        return [fit.shape for fit in sf.segment(CURVES, points)]

    assert len(call()) == pieces, f"segment: wrong result on {name}"
    (seconds,), allowed = best_times([call]), 1e-6 * len(points)
    goal = f"under {duration(allowed)}" + " **missed**" * (seconds > allowed)
    print(
        f"| Segment {name} | {len(points):,} points | {duration(seconds)} | | | | {goal} |",
        flush=True,
    )


def contours():
    rng = np.random.default_rng(0)
    _race_on("a target", *target(rng))
    _race_on("a heap", *heap(rng))
    for count in (10**3, 10**6):
        _time_segment("a plate", plate(rng, 20, 0.1, (480 + 40 * math.pi) / count), 8)
        _time_segment("a zigzag", zigzag(rng, count), count // 100)
