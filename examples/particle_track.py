"""A muon's speed from detector hits with errors in position and in time, and one stray hit."""

import numpy as np

import shapefit as sf

rng = np.random.default_rng(0)
sigma = (0.01, 0.01, 0.002, 0.05)  # metres, and nanoseconds
time = np.linspace(0, 30, 16)
hits = np.c_[np.outer(time, (0.05, -0.08, -0.28)), time] + rng.normal(0, sigma, (16, 4))
hits[5, :2] += 0.7

fit = sf.ransac(sf.Track, hits, sigma=sigma)
velocity = fit.shape.velocity
speed = np.linalg.norm(velocity)
error = np.sqrt(velocity @ fit.covariance[4:, 4:] @ velocity) / speed
print(f"speed {speed:.4f} ± {error:.4f} m/ns, χ²/dof {fit.chi2 / fit.dof:.2f}")
print(f"passes (1, -1.6, -5.6) at {fit.shape.time_at((1, -1.6, -5.6)):.2f} ns")
assert np.flatnonzero(~fit.inliers).tolist() == [5]
assert abs(speed - np.linalg.norm((0.05, -0.08, -0.28))) < 3 * error
