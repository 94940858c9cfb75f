"""From a scan of a plant room to a mesh that overlays it, and a list of its pipes."""

import tempfile
from pathlib import Path

import numpy as np

import shapefit as sf

# A made-up scan at map coordinates: a floor, and three pipes that were seen from below.
# For a real one: scan = sf.read_points("plant.laz")
rng = np.random.default_rng(0)
parts = [rng.uniform((0, 0, 0), (6, 4, 0), (20_000, 3))]
PIPES = [(0.05, 3.0, 0.00), (0.08, 4.0, 0.02), (0.15, 5.0, 0.01)]  # radius, length and fall
for place, (radius, length, fall) in enumerate(PIPES, 1):
    turn, x = rng.uniform((np.pi, 0), (2 * np.pi, length), (6000, 2)).T
    parts.append(np.c_[x, place + radius * np.cos(turn), 2 + radius * np.sin(turn) - fall * x])
scan = np.vstack(parts) + np.array([512_000, 5_412_000, 300])
scan += rng.normal(0, 0.002, scan.shape)

fits = sf.detect([sf.Plane, sf.Cylinder], scan)
with tempfile.TemporaryDirectory() as folder:
    sf.export(Path(folder, "plant.ply"), fits, scan)  # or .obj, or .dxf
    print(f"{len(fits)} shapes in a mesh of {Path(folder, 'plant.ply').stat().st_size:,} bytes")

level = sf.Plane((0, 0, 0), (0, 0, 1))
pipes = sorted((f for f in fits if f.shape.name == "cylinder"), key=lambda f: f.shape.radius)
for fit, (radius, length, fall) in zip(pipes, PIPES, strict=True):
    part = sf.extent(fit, scan)
    diameter = sf.derive(lambda pipe: 1000 * pipe.diameter, fit)
    slope = sf.derive(lambda pipe: 100 * np.tan(sf.angle(pipe, level)), fit)
    print(
        f"diameter {diameter.value:5.1f} ± {diameter.stderr:.1f} mm, length {part.length:.2f} m, "
        f"fall {slope.value:.3f} ± {slope.stderr:.3f}%, seen {part.coverage:.0%} of the way round"
    )
    assert abs(diameter.value - 2000 * radius) < 1
    assert abs(part.length / length - 1) < 0.01
    assert abs(slope.value - 100 * fall) < 0.02
