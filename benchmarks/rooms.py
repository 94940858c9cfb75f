"""Scenes with many shapes, and how many of them `detect` recovers: python -m benchmarks.rooms"""

import argparse
import math
import time
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

import shapefit as sf

SOLIDS = (sf.Plane, sf.Sphere, sf.Cylinder, sf.Cone, sf.Torus)
CURVES = (sf.Line, sf.Circle, sf.Ellipse)
_SIZE = np.array([6.0, 6.0, 3.0])


class Scene(NamedTuple):
    points: np.ndarray
    labels: np.ndarray  # for each point, an index into `kinds`; -1 for clutter
    kinds: list[str]
    noise: float


class Part(NamedTuple):
    kind: str
    measure: float  # its area or length
    draw: object  # draw(n) gives points that are spread evenly over it


def _ring(turn):
    return np.c_[np.cos(turn), np.sin(turn)]


def _wall(rng, axis):
    size = _SIZE * (np.arange(3) != axis)
    return Part("plane", _SIZE.prod() / _SIZE[axis], lambda n: rng.uniform(size=(n, 3)) * size)


def _solid(rng, kind, size):
    """In its own axes, around the origin."""
    arc = rng.uniform(math.pi, 2 * math.pi)
    if kind == "cylinder":
        radius, length = size * rng.uniform(0.08, 0.3), size * rng.uniform(1, 2.5)
        area = arc * radius * length

        def draw(n):
            return np.c_[radius * _ring(rng.uniform(0, arc, n)), length * rng.uniform(-0.5, 0.5, n)]

    elif kind == "sphere":
        radius = size * rng.uniform(0.15, 0.45)
        area = 4 * math.pi * radius**2

        def draw(n):
            ways = rng.normal(size=(n, 3))
            return radius * ways / np.linalg.norm(ways, axis=1, keepdims=True)

    elif kind == "cone":
        angle, far = math.radians(rng.uniform(12, 35)), size * rng.uniform(0.8, 1.3)
        near = far * rng.uniform(0.1, 0.4)
        area = arc * math.sin(angle) * (far**2 - near**2) / 2

        def draw(n):
            slant = np.sqrt(rng.uniform(near**2, far**2, (n, 1)))
            ring = _ring(rng.uniform(0, arc, n))
            return np.c_[slant * math.sin(angle) * ring, (slant - far / 2) * math.cos(angle)]

    else:
        major = size * rng.uniform(0.3, 0.6)
        minor = major * rng.uniform(0.2, 0.4)
        area = arc * major * 2 * math.pi * minor

        def draw(n):
            tube = minor * _ring(rng.uniform(0, 2 * math.pi, 3 * n + 30))
            tube = tube[rng.uniform(0, major + minor, len(tube)) < major + tube[:, 0]][:n]
            return np.c_[(major + tube[:, :1]) * _ring(rng.uniform(0, arc, n)), tube[:, 1]]

    return Part(kind, area, draw)


def _placed(rng, part, box, gap, others, standing=False):
    """In a random pose inside the box, `gap` from the other parts; with None they may cross."""
    from scipy.spatial import KDTree

    probe, d = part.draw(300), len(box)
    for _ in range(2000):
        turn = Rotation.random(None, rng) if d == 3 else Rotation.from_euler("z", rng.uniform(0, 7))
        axes = np.eye(3) if standing else turn.as_matrix()[:d, :d]
        turned = probe @ axes
        low, high = 0.1 - turned.min(0), box - 0.1 - turned.max(0)
        origin = low + (high - low) * rng.uniform(size=d)
        if standing:
            origin[2] = low[2] - 0.1
        if (
            gap is None
            or not others
            or KDTree(np.concatenate(others)).query(turned + origin)[0].min() > gap
        ):
            break
    others.append(turned + origin)
    return part._replace(draw=lambda n: part.draw(n) @ axes + origin)


def _scanned(rng, parts, box, count, noise, clutter, shares, falloff=False):
    labels = np.repeat(
        np.arange(len(parts)), (count * (1 - clutter) * shares / shares.sum()).astype(int)
    )
    exact = []
    for part, n in zip(parts, np.bincount(labels), strict=True):
        points = part.draw(20 * n if falloff else n)
        if falloff:  # as seen from a scanner in the middle
            chances = 1 / (((points - box / 2) ** 2).sum(1) + 0.1)
            points = rng.choice(points, n, replace=False, p=chances / chances.sum())
        exact.append(points)
    points = np.concatenate(exact) + rng.normal(0, noise, (len(labels), len(box)))
    points = np.r_[points, rng.uniform(size=(count - len(labels), len(box))) * box]
    labels, order = np.r_[labels, np.full(count - len(labels), -1)], rng.permutation(count)
    return Scene(points[order], labels[order], [part.kind for part in parts], noise)


def room(
    seed, count=100_000, *, noise=0.003, clutter=0.1, size=1.0, gap=0.1, standing=False,
    density="even", tori=0,
):  # fmt: skip
    """A floor, two walls, five cylinders, two spheres and two cones, in metres.

    `size` scales the objects. `density` is "even", "falling" with the range from a scanner, or
    "by shape", where each shape has as many points as any other.
    """
    rng, others = np.random.default_rng(seed), []
    parts = [_wall(rng, axis) for axis in (2, 0, 1)]
    for kind in ["cylinder"] * 5 + ["sphere"] * 2 + ["cone"] * 2 + ["torus"] * tori:
        parts.append(_placed(rng, _solid(rng, kind, size), _SIZE, gap, others, standing))
    shares = np.array([1.0 if density == "by shape" else part.measure for part in parts])
    if density == "falling":
        shares *= [np.mean(1 / (((p.draw(300) - _SIZE / 2) ** 2).sum(1) + 0.1)) for p in parts]
    return _scanned(rng, parts, _SIZE, count, noise, clutter, shares, density == "falling")


def _curve(rng, kind):
    if kind == "line":
        length = rng.uniform(1.5, 5)
        return Part(kind, length, lambda n: rng.uniform(-0.5, 0.5, (n, 1)) * (length, 0))
    semi_axes = rng.uniform(0.4, 1.2) * np.array(
        [1, 1 if kind == "circle" else rng.uniform(0.4, 0.8)]
    )
    turns = np.linspace(0, rng.uniform(math.pi, 2 * math.pi), 500) + rng.uniform(0, 7)
    along = np.r_[0, np.cumsum(np.linalg.norm(np.diff(_ring(turns) * semi_axes, axis=0), axis=1))]
    return Part(
        kind,
        along[-1],
        lambda n: _ring(np.interp(rng.uniform(0, along[-1], n), along, turns)) * semi_axes,
    )


def drawing(seed, count=5000, *, noise=0.005, clutter=0.1, gap=0.2):
    """Four lines, four circles and three ellipses, seen over 180° to 360°, in a square of 10."""
    rng, others, box = np.random.default_rng(seed), [], np.array([10.0, 10.0])
    kinds = ["line"] * 4 + ["circle"] * 4 + ["ellipse"] * 3
    parts = [_placed(rng, _curve(rng, kind), box, gap, others) for kind in kinds]
    return _scanned(rng, parts, box, count, noise, clutter, np.array([p.measure for p in parts]))


def recovery(scene, found):
    """Which true shapes were found as the right kind, with an intersection over union above
    0.8; and how many of the `found`, pairs of a kind and a mask, match none."""
    sizes, is_found = np.bincount(scene.labels + 1)[1:], np.zeros(len(scene.kinds), bool)
    for kind, mask in found:
        shared = np.bincount(scene.labels[mask] + 1, minlength=len(sizes) + 1)[1:]
        is_found |= (shared > 0.8 * (sizes + mask.sum() - shared)) & (np.array(scene.kinds) == kind)
    return is_found, len(found) - int(is_found.sum())


def detected(scene, **options):
    return sf.detect(SOLIDS if scene.points.shape[1] == 3 else CURVES, scene.points, **options)


def with_shapefit(scene, **options):
    return [(fit.shape.name, fit.inliers) for fit in detected(scene, **options)]


def cgal_ransac(points, tolerance, gap, min_points, neighbours):
    """CGAL's Efficient RANSAC, with Open3D's normals from so many `neighbours`.

    Returns `run` and `read`. Only `run` should be timed: it leaves out the copying between the
    libraries, which Python makes slow. `read(run())` gives what `recovery` takes.
    """
    import open3d
    from CGAL.CGAL_Kernel import Point_3, Vector_3
    from CGAL.CGAL_Point_set_3 import Point_set_3
    from CGAL.CGAL_Shape_detection import efficient_RANSAC

    count, vectors = len(points), open3d.utility.Vector3dVector(points)

    def normals():
        cloud = open3d.geometry.PointCloud(vectors)
        cloud.estimate_normals(open3d.geometry.KDTreeSearchParamKNN(neighbours))
        return np.asarray(cloud.normals)

    cloud = Point_set_3()
    cloud.add_normal_map()
    for point, normal in zip(points.tolist(), normals().tolist(), strict=True):
        cloud.insert(Point_3(*point), Vector_3(*normal))
    numbers = cloud.add_int_map("shape", -1)

    def run():
        normals()
        return efficient_RANSAC(
            cloud,
            numbers,
            min_points=min_points,
            epsilon=tolerance,
            cluster_epsilon=gap,
            normal_threshold=0.9,
            **dict.fromkeys(("planes", "spheres", "cylinders", "cones", "tori"), True),
        )

    def read(shapes):
        labels = np.array([numbers.get(i) for i in range(count)])
        return [(text.split()[1].lower(), labels == i) for i, text in enumerate(shapes)]

    return run, read


def cgal_job(scene):
    """That, tuned to the room's known noise and spacing."""
    count = len(scene.points)
    return cgal_ransac(scene.points, 3 * scene.noise, 3 * math.sqrt(90 / count), count // 500, 20)


def with_cgal(scene):
    run, read = cgal_job(scene)
    return read(run())


VARIATIONS = {
    "room": (room, {}),
    "1 mm noise": (room, {"noise": 0.001}),
    "10 mm noise": (room, {"noise": 0.01}),
    "20 mm noise": (room, {"noise": 0.02}),
    "no noise or clutter": (room, {"noise": 0, "clutter": 0}),
    "30% clutter": (room, {"clutter": 0.3}),
    "30,000 points": (room, {"count": 30_000}),
    "a million points": (room, {"count": 1_000_000}),
    "density falls with range": (room, {"density": "falling"}),
    "equal points a shape": (room, {"density": "by shape"}),
    "half-size objects": (room, {"size": 0.5}),
    "objects at 0.3 of their size": (room, {"size": 0.3}),
    "objects cross": (room, {"gap": None, "size": 1.3}),
    "objects stand on the floor": (room, {"standing": True, "gap": 0.0}),
    "two tori more": (room, {"tori": 2}),
    "drawing": (drawing, {}),
    "drawing, curves cross": (drawing, {"gap": None}),
    "drawing, 20 mm noise": (drawing, {"noise": 0.02}),
    "drawing, 1,000 points": (drawing, {"count": 1000}),
    "drawing, 100,000 points": (drawing, {"count": 100_000}),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("variations", nargs="*", metavar="VARIATION", default=list(VARIATIONS))
    parser.add_argument("--scenes", type=int, default=10, help="of each variation")
    parser.add_argument("--seed", type=int, default=1000, help="of the first scene")
    parser.add_argument("--cgal", action="store_true", help="run CGAL instead, on the rooms")
    args = parser.parse_args()
    print("| Scene | Shapes | Found | False | Seconds a scene |\n|---|--:|--:|--:|--:|")
    for name in args.variations:
        make, options = VARIATIONS[name]
        if args.cgal and make is not room:
            continue
        hits, false, times = [], 0, []
        for seed in range(args.seed, args.seed + args.scenes):
            scene, start = make(seed, **options), time.perf_counter()
            found = (with_cgal if args.cgal else with_shapefit)(scene)
            times.append(time.perf_counter() - start)
            is_found, wrong = recovery(scene, found)
            hits, false = [*hits, *is_found], false + wrong
        print(
            f"| {name} | {len(hits)} | {sum(hits)} | {false} | {np.median(times):.2f} |", flush=True
        )


if __name__ == "__main__":
    main()
