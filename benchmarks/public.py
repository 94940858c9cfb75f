"""Score `detect` on labelled public clouds: python -m benchmarks.public FOLDER [--cgal]

The data are other people's, so bring your own copy. FOLDER holds `cad`, `roofs` and `boxes`, with
one .npz file for each cloud. Its array `points` has three columns. In `boxes`, `objects` has a
label for each point, which is 20 or more on a box. In the others, `kinds` and `sizes` give each
face's kind and count of points, and `steps` its rising rows as differences, face after face.
"""

import argparse
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

import shapefit as sf

from .rooms import SOLIDS, cgal_ransac

_FIRST_BOX = 20
_MATCH = 2 / 3  # the Dice score of an intersection over union of one half


class Tuning(NamedTuple):
    """Of CGAL."""

    tolerance: float
    is_relative: bool  # to the cloud's diagonal
    min_points: int
    neighbours: int  # for a normal


def _diagonal(points):
    return np.linalg.norm(np.ptp(points, axis=0))


def _with_shapefit(points):
    return [(fit.shape.name, fit.inliers) for fit in sf.detect(SOLIDS, points)]


def _with_cgal(tuning, points):
    points = points.astype(float)
    tolerance = tuning.tolerance * (_diagonal(points) if tuning.is_relative else 1)
    spacing = np.median(KDTree(points).query(points[::50], [4])[0])
    run, read = cgal_ransac(points, tolerance, 3 * spacing, tuning.min_points, tuning.neighbours)
    return read(run())


def score_faces(clouds, detect, noise=0.0):
    """`noise` is added, as a share of the diagonal. A point on an edge may be in two faces."""
    means, found, false, count = [], 0, 0, 0
    for cloud in clouds:
        points = cloud["points"]
        if noise:
            points = np.random.default_rng(0).normal(points, noise * _diagonal(points))
        results = detect(points)
        masks = np.array([mask for _, mask in results] + [np.zeros(len(points), bool)])
        faces = map(np.cumsum, np.split(cloud["steps"], np.cumsum(cloud["sizes"])[:-1]))
        scores, matched = [], set()
        for kind, rows in zip(cloud["kinds"], faces, strict=True):
            shared = masks[:, rows].sum(1)
            best = shared.argmax()
            scores.append(2 * shared[best] / (masks[best].sum() + len(rows)))
            if scores[-1] > _MATCH:
                matched.add(best)
                found += results[best][0] == kind
        means.append(np.mean(scores))
        false, count = false + len(results) - len(matched), count + len(scores)
    return {
        "Dice": np.mean(means),
        "Share of faces found": found / count,
        "False results for each face": false / count,
    }


def score_boxes(clouds, detect):
    shares = []
    for cloud in clouds:
        is_box = cloud["objects"] >= _FIRST_BOX
        planes = [mask for kind, mask in detect(cloud["points"]) if kind == "plane"]
        shares.append(sum(mask[is_box].mean() for mask in planes))
    return {"Share of box points that planes cover": np.mean(shares)}


_NOISY = partial(score_faces, noise=0.001)
_ROWS = [
    ("CAD parts", "cad", score_faces, Tuning(0.001, True, 30, 10)),
    ("CAD parts, with noise of 0.1% of the diagonal", "cad", _NOISY, Tuning(0.003, True, 50, 12)),
    ("lidar roofs", "roofs", score_faces, Tuning(0.12, False, 15, 12)),
    ("Kinect scenes of boxes", "boxes", score_boxes, Tuning(0.005, False, 500, 40)),
]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cgal", action="store_true", help="run CGAL too, which takes minutes")
    args = parser.parse_args()
    if not any(args.folder.glob("*/*.npz")):
        parser.error(f"no folder in {args.folder} holds an .npz file")
    print("| Data | Measure | `detect` | CGAL |\n|---|---|--:|--:|")
    for title, name, score, tuning in _ROWS:
        if clouds := [dict(np.load(path)) for path in sorted((args.folder / name).glob("*.npz"))]:
            ours = score(clouds, _with_shapefit)
            theirs = score(clouds, partial(_with_cgal, tuning)) if args.cgal else {}
            for row, (measure, figure) in enumerate(ours.items()):
                data = "" if row else f"{len(clouds)} {title}"
                peer = f"{theirs[measure]:.2f}" if theirs else ""
                print(f"| {data} | {measure} | {figure:.2f} | {peer} |", flush=True)


if __name__ == "__main__":
    main()
