"""A tree's diameter at breast height, from a scan of one side, with branches in the way."""

import numpy as np

import shapefit as sf

# A made-up scan at map coordinates. For a real one: scan = sf.read_points("tree.laz")
rng = np.random.default_rng(0)
turn, height = rng.uniform(0, np.pi, 20_000), rng.uniform(0, 3, 20_000)
trunk = np.c_[0.16 * np.cos(turn) + 0.05 * height, 0.16 * np.sin(turn), height]
branches = rng.uniform((-0.8, -0.8, 0), (0.8, 0.8, 3), (15_000, 3))
scan = np.r_[trunk + rng.normal(0, 0.003, trunk.shape), branches] + (512_000, 5_412_000, 300)

above_ground = scan[:, 2] - 300
fit = sf.ransac(sf.Cylinder, scan[abs(above_ground - 1.3) < 0.15])
print(f"diameter {200 * fit.shape.radius:.1f} ± {200 * fit.stderr['radius']:.2f} cm")
assert abs(fit.shape.radius - 0.16) < 0.001
