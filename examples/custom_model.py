"""A dish antenna's focal length, from a model that shapefit does not have, among outliers."""

import numpy as np

import shapefit as sf

rng = np.random.default_rng(0)
x, y = rng.uniform(-1, 1, (2, 600))
z = ((x - 0.1) ** 2 + y**2) / (4 * 0.8) + rng.normal(0, 0.001, 600)
z[:150] = rng.uniform(0, 1, 150)  # the feed and its struts

# a·(x² + y²) + b·x + c·y + d·z + e = 0, with d² = 1
paraboloid = sf.ImplicitModel(lambda x, y, z: (x * x + y * y, x, y, z, 1), np.diag([0, 0, 0, 1, 0]))
fit = sf.ransac(paraboloid, np.c_[x, y, z])
a, _, _, d, _ = fit.shape.coefficients
print(f"focal length {-d / (4 * a):.4f} from {fit.n_points} points")
assert abs(-d / (4 * a) - 0.8) < 0.002
