"""A dish antenna's focal length and its error, from a formula of your own, among outliers."""

import numpy as np

import shapefit as sf


def paraboloid(x, y, *, focal_length=1.0, x0=0.0, y0=0.0, z0=0.0):
    return z0 + ((x - x0) ** 2 + (y - y0) ** 2) / (4 * focal_length)


rng = np.random.default_rng(0)
x, y = rng.uniform(-1, 1, (2, 600))
scan = np.c_[x, y, paraboloid(x, y, focal_length=0.8, x0=0.1)] + rng.normal(0, 0.001, (600, 3))
scan[:150, 2] = rng.uniform(0, 1, 150)  # the feed and its struts

fit = sf.ransac(sf.Model.explicit(paraboloid), scan)
focal_length, error = fit.shape.focal_length, fit.stderr["focal_length"]
print(f"focal length {focal_length:.4f} ± {error:.4f} from {fit.n_points} points")
assert abs(focal_length - 0.8) < 3 * error
