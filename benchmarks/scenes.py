"""Random shapes, points on them, and clutter around them."""

import math

import numpy as np
from scipy.spatial.transform import Rotation

import shapefit as sf


def _posed(rng, local, build):
    """`build(origin, axes)` gives the true shape; the rows of `axes` are its own axes."""
    d = local.shape[1]
    turn = rng.uniform(0, 2 * math.pi)
    planar = np.array([[math.cos(turn), math.sin(turn)], [-math.sin(turn), math.cos(turn)]])
    axes = Rotation.random(None, rng).as_matrix() if d == 3 else planar
    origin = rng.uniform(-3, 3, d)
    return build(origin, axes), local @ axes + origin


def scene(
    name, rng, n, *, arc=2 * math.pi, length=3.0, half_angle=0.4, tube=0.3, tube_arc=2 * math.pi
):
    """A shape about one unit in radius, and n exact points on `arc` of it."""
    turn, share = rng.uniform(0, arc, n), rng.uniform(0, 1, n)
    ring, height = np.c_[np.cos(turn), np.sin(turn)], 2 * share - 1
    ball = np.c_[ring * np.sqrt(1 - height**2)[:, None], height]
    if name in ("line", "track"):
        if name == "line":
            return _posed(rng, np.c_[height, 0 * height], lambda o, a: sf.Line(o, a[0]))
        track = sf.Track(rng.normal(size=2), 0, rng.normal(size=2))
        return track, np.c_[track.at(height), height]
    if name == "plane":
        flat = np.c_[rng.uniform(-1, 1, (n, 2)), 0 * height]
        return _posed(rng, flat, lambda o, a: sf.Plane(o, a[2]))
    if name == "circle":
        return _posed(rng, ring, lambda o, a: sf.Circle(o, 1))
    if name in ("ellipse", "conic"):
        return _posed(
            rng, ring * (1, 0.6), lambda o, a: sf.Ellipse(o, (1, 0.6), math.atan2(a[0, 1], a[0, 0]))
        )
    if name == "aligned-ellipse":
        center = rng.uniform(-3, 3, 2)
        return sf.AlignedEllipse(center, (0.6, 1)), ring * (0.6, 1) + center
    if name == "sphere":
        return _posed(rng, ball, lambda o, a: sf.Sphere(o, 1))
    if name == "ellipsoid":
        return _posed(rng, ball * (1, 0.8, 0.6), lambda o, a: sf.Ellipsoid(o, (1, 0.8, 0.6), a))
    if name == "circle3d":
        return _posed(rng, np.c_[ring, 0 * height], lambda o, a: sf.Circle3D(o, a[2], 1))
    if name == "ellipse3d":
        flat = np.c_[ring * (1, 0.6), 0 * height]
        return _posed(rng, flat, lambda o, a: sf.Ellipse3D(o, a[2], a[0], (1, 0.6)))
    if name in ("rectangle", "box"):
        size = np.array([2, 1.5, 1][: 2 + (name == "box")])
        local = rng.uniform(-0.5, 0.5, (n, len(size)))
        across = rng.choice(len(size), n, p=1 / size / np.sum(1 / size))  # by length or area
        local[np.arange(n), across] = np.sign(height) / 2
        if name == "box":
            return _posed(rng, local * size, lambda o, a: sf.Box(o, size, a))
        return _posed(
            rng, local * size, lambda o, a: sf.Rectangle(o, size, math.atan2(a[0, 1], a[0, 0]))
        )
    if name == "cylinder":
        return _posed(rng, np.c_[ring, share * length], lambda o, a: sf.Cylinder(o, a[2], 1))
    if name == "cone":
        slant = 0.5 / math.sin(half_angle) + share * length
        local = np.c_[ring * (slant * math.sin(half_angle))[:, None], slant * math.cos(half_angle)]
        return _posed(rng, local, lambda o, a: sf.Cone(o, a[2], half_angle))
    around = rng.uniform(0, 2 * math.pi) + share * tube_arc
    local = np.c_[ring * (1 + tube * np.cos(around))[:, None], tube * np.sin(around)]
    return _posed(rng, local, lambda o, a: sf.Torus(o, a[2], 1, tube))


def with_noise(name, rng, points, noise):
    errors = rng.normal(0, noise, points.shape)
    errors[:, -1] *= name != "track"
    return points + errors


def clutter(rng, around, n):
    """Uniform points in the bounding box, grown by half a unit on each side."""
    return rng.uniform(around.min(0) - 0.5, around.max(0) + 0.5, (n, around.shape[1]))
