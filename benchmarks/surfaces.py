"""Scenes with the traits of real scans: small faces, form error, and a depth camera's steps."""

import math

import numpy as np
from scipy.ndimage import gaussian_filter

from .rooms import Scene

TURN = 2 * math.pi


def _scene(rng, faces, noise):
    """From pairs of a kind and its exact points."""
    points = np.concatenate([own for _, own in faces])
    labels = np.repeat(np.arange(len(faces)), [len(own) for _, own in faces])
    kinds = [kind for kind, _ in faces]
    return Scene(points + rng.normal(0, noise, points.shape), labels, kinds, noise)


def _revolved(rng, profile, density):
    """Points spread evenly over a profile, rows of radius and height, turned about the z axis."""
    profile = np.asarray(profile, float)
    profile = np.linspace(*profile, 100) if len(profile) == 2 else profile
    rings = math.pi * (profile[1:, 0] + profile[:-1, 0]) * np.hypot(*np.diff(profile, axis=0).T)
    areas = np.r_[0, np.cumsum(rings)]
    places = rng.uniform(0, areas[-1], int(density * areas[-1]))
    radius, height = (np.interp(places, areas, column) for column in profile.T)
    turn = rng.uniform(0, TURN, len(places))
    return np.c_[radius * np.cos(turn), radius * np.sin(turn), height]


def _sheet(rng, corner, first, second, count):
    return corner + rng.random((count, 1)) * first + rng.random((count, 1)) * second


def flange(seed, noise=0.02, density=1.0):
    """In millimetres: a disc with six bolt holes, and a hub with a fillet and a chamfer."""
    rng, arc = np.random.default_rng(seed), np.linspace(0, math.pi / 2, 2000)
    profiles = [
        ("plane", [(15, 0), (50, 0)]),
        ("cylinder", [(50, 0), (50, 12)]),
        ("plane", [(50, 12), (28, 12)]),
        ("torus", np.c_[28 - 4 * np.sin(arc), 16 - 4 * np.cos(arc)]),
        ("cylinder", [(24, 16), (24, 36)]),
        ("plane", [(24, 36), (17, 36)]),
        ("cone", [(17, 36), (15, 34)]),
        ("cylinder", [(15, 34), (15, 0)]),
    ]
    faces = [(kind, _revolved(rng, profile, density)) for kind, profile in profiles]
    holes = [39 * np.array([math.cos(a), math.sin(a), 0]) for a in np.arange(6) * TURN / 6]
    for hole in holes:
        faces = [(kind, own[np.hypot(*(own - hole)[:, :2].T) > 4.5]) for kind, own in faces]
    bores = [("cylinder", _revolved(rng, [(4.5, 0), (4.5, 12)], density) + hole) for hole in holes]
    return _scene(rng, faces + bores, noise)


def spline(seed, noise=0.01):
    """A shaft with twelve pointed teeth, and 80 points on each flank."""
    rng, turns = np.random.default_rng(seed), np.arange(25) * TURN / 24
    corners = np.c_[np.cos(turns), np.sin(turns), 0 * turns] * np.resize([10, 7], 25)[:, None]
    flanks = zip(corners[:-1], np.diff(corners, axis=0), strict=True)
    return _scene(rng, [("plane", _sheet(rng, *flank, (0, 0, 10), 80)) for flank in flanks], noise)


def ledge(seed):
    """An exact shaft with a shoulder, which is about one and a half points wide."""
    rng = np.random.default_rng(seed)
    profiles = [[(20, 0), (20, 8)], [(20, 8), (21.5, 8)], [(21.5, 8), (21.5, 16)]]
    faces = [_revolved(rng, profile, 1) for profile in profiles]
    return _scene(rng, list(zip(["cylinder", "plane", "cylinder"], faces, strict=True)), 0)


def elbow(seed, angle=0.6, spine=1.5, noise=0.02):
    """Two lengths of pipe of radius one, and the short bend between them."""
    rng = np.random.default_rng(seed)
    along, around = rng.uniform((-5, 0), (5 + spine * angle, TURN), (6000, 2)).T
    turn = np.clip(along / spine, 0, angle)
    places = np.exp(1j * turn) * (spine + np.cos(around) + 1j * (along - spine * turn))
    points = np.c_[places.real, places.imag, np.sin(around)]
    parts = [("cylinder", turn == 0), ("torus", turn % angle > 0), ("cylinder", turn == angle)]
    return _scene(rng, [(kind, points[is_own]) for kind, is_own in parts], noise)


def _roof(seed, heights_at, count, noise):
    """The lowest of some planes, over twelve metres by eight."""
    rng = np.random.default_rng(seed)
    x, y = rng.uniform((-6, -4), (6, 4), (count, 2)).T
    heights = np.array(heights_at(x, y))
    points, faces = np.c_[x, y, heights.min(0)], heights.argmin(0)
    return _scene(rng, [("plane", points[faces == k]) for k in range(len(heights))], noise)


def hip_roof(seed, pitch=0.5, count=2000, noise=0.03):
    return _roof(seed, lambda x, y: pitch * np.array([4 - y, 4 + y, 6 - x, 6 + x]), count, noise)


def gambrel_roof(seed, count=400, noise=0.1):
    """Four faces that are nearly a barrel vault."""
    return _roof(seed, lambda x, y: [4 - y, 4 + y, 2.5 - y / 4, 2.5 + y / 4], count, noise)


def barrel_vault(seed, count=120, noise=0.1):
    rng = np.random.default_rng(seed)
    x, y = rng.uniform((-6, -4), (6, 4), (count, 2)).T
    return _scene(rng, [("cylinder", np.c_[x, y, np.sqrt(36 - y * y)])], noise)


def ceiling(seed, form=lambda x, y: 0.0016 * (x * x + y * y), noise=0.003):
    """Six metres square. By default it sags by three centimetres."""
    rng = np.random.default_rng(seed)
    x, y = rng.uniform(-3, 3, (2, 10_000))
    return _scene(rng, [("plane", np.c_[x, y, form(x, y)])], noise)


def tank_wall(seed):
    """An eighth of a turn, of radius 6 m."""
    rng = np.random.default_rng(seed)
    turn, height = rng.uniform(0, (TURN / 8, 3), (6000, 2)).T
    return _scene(rng, [("cylinder", np.c_[6 * np.cos(turn), 6 * np.sin(turn), height])], 0.003)


def rim(seed, height=5):
    """A short band of radius 50, which a sphere fits nearly as well."""
    rng = np.random.default_rng(seed)
    band = _revolved(rng, [(50, 0), (50, height)], 10 / height)
    return _scene(rng, [("cylinder", band)], 0.02)


def stem(seed):
    """Six metres of a tree that tapers from a radius of 0.19 m to 0.11 m, and bends."""
    rng = np.random.default_rng(seed)
    points = _revolved(rng, [(0.19, -3), (0.11, 3)], 2500)
    points[:, 0] += 0.005 * points[:, 2] ** 2
    return _scene(rng, [("cylinder", points)], 0.002)


def bark(seed):
    """The points of that stem, with bumps of a few millimetres."""
    rng, points = np.random.default_rng(seed), stem(seed).points
    waves = np.cos(points @ rng.normal(0, 20, (3, 30)) + rng.uniform(0, TURN, 30)).sum(1)
    return points * (1 + 0.005 * np.outer(waves, (1, 1, 0)))


def _directions(rng, count):
    ways = rng.normal(size=(count, 1, 3))
    return ways / np.linalg.norm(ways, axis=2, keepdims=True)


def _leaves(rng):
    places, normals = (
        0.6 * _directions(rng, 500) * rng.random((500, 1, 1)) ** (1 / 3),
        _directions(rng, 500),
    )
    offsets = rng.uniform(-0.03, 0.03, (500, 8, 3))
    return places + offsets - (offsets * normals).sum(2, keepdims=True) * normals


def _blades(rng):
    roots = rng.uniform((-0.6, -0.6, -0.7), (0.6, 0.6, -0.7), (400, 1, 3))
    return roots + rng.uniform(0, 0.35, (400, 10, 1)) * rng.normal((0, 0, 1), 0.25, (400, 1, 3))


def _branches(rng):
    along = rng.uniform(0.1, 0.7, (25, 120, 1))
    return along * _directions(rng, 25) + along**2 * rng.normal(0, 0.15, (25, 1, 3))


PLANTS = {"bush": _leaves, "grass": _blades, "bare shrub": _branches}


def plant(seed, name):
    """One of `PLANTS` on flat ground, which is the only shape."""
    rng = np.random.default_rng(seed)
    scene = _scene(rng, [("plane", _sheet(rng, (-2, -2, -0.7), (4, 0, 0), (0, 4, 0), 8000))], 0.004)
    own = rng.normal(PLANTS[name](rng).reshape(-1, 3), scene.noise)
    return scene._replace(
        points=np.r_[scene.points, own], labels=np.r_[scene.labels, [-1] * len(own)]
    )


def prism(seed, sides):
    """The exact wall of a regular prism of radius one, as sampled from a mesh."""
    rng, turns = np.random.default_rng(seed), np.arange(sides + 1) * TURN / sides
    corners = np.c_[np.cos(turns), np.sin(turns), 0 * turns]
    facets = zip(corners[:-1], np.diff(corners, axis=0), strict=True)
    return _scene(rng, [("plane", _sheet(rng, *f, (0, 0, 1), 6000 // sides)) for f in facets], 0)


def _box_hits(rays, camera):
    """For each of the three faces of a box that the camera sees, the range to it."""
    turn = np.array([[0.8, -0.6, 0], [0.6, 0.8, 0], [0, 0, 1]])
    start, ways = (camera - (-0.15, 0, 0.06)) @ turn, rays @ turn
    half = np.array([0.1, 0.08, 0.06])
    ends = (np.array([-half, half])[:, None] - start) / ways
    entries, leaving = ends.min(0), ends.max(0).min(1)
    is_hit = (entries == entries.max(1, keepdims=True)) & (entries < leaving[:, None])
    return np.where(is_hit, entries, np.inf).T


def _can_hits(rays, camera, radius=0.06, height=0.16):
    """The range to the side of a can, and to its lid."""
    start, ways = (camera - (0.15, 0, 0))[:2], rays[:, :2]
    a, b = (ways**2).sum(1), ways @ start
    with np.errstate(invalid="ignore"):
        side = (-b - np.sqrt(b * b - a * (start @ start - radius**2))) / a
    lid = (height - camera[2]) / rays[:, 2]
    is_on_lid = np.hypot(*(start + lid[:, None] * ways).T) < radius
    return np.where(side > lid, side, np.inf), np.where(is_on_lid, lid, np.inf)


def depth_frame(seed, width=640):
    """A box and a can on a table, one row a pixel, with NaN where the camera sees nothing.

    Its noise is smooth, and it rounds the disparity, so the steps of depth grow with the range.
    """
    rng, size = np.random.default_rng(seed), (width * 3 // 4, width)
    v, u = (np.indices(size).reshape(2, -1) - np.array(size)[:, None] / 2 + 0.5) / (0.82 * width)
    pixels, camera = np.c_[u, v, np.ones(len(u))], np.array([0, -0.7, 0.6])
    rays = pixels @ np.array([[1, 0, 0], [0, -0.64, -0.768], [0, 0.768, -0.64]])
    table = -camera[2] / rays[:, 2]
    is_on_table = (abs(camera + table[:, None] * rays) < 0.55).all(1)
    hits = [
        np.where(is_on_table, table, np.inf),
        *_box_hits(rays, camera),
        *_can_hits(rays, camera),
    ]
    labels, depth = np.argmin(hits, 0), np.min(hits, 0)
    waves = gaussian_filter(rng.normal(size=size), width / 160).ravel()
    disparity = np.rint(350 / depth + 0.4 * waves / waves.std())
    depth = 350 / np.where(depth < np.inf, disparity, np.nan)
    kinds = ["plane"] * 4 + ["cylinder", "plane"]
    return Scene(pixels * depth[:, None], np.where(depth > 0, labels, -1), kinds, 0.0012)
