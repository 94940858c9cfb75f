"""Find the walls of a room, and a pillar, in one sweep of a 2D lidar."""

import numpy as np

import shapefit as sf

# A made-up sweep, in metres. For a real one, take `angles` and `ranges` from the scanner.
rng = np.random.default_rng(0)
angles = np.radians(np.arange(0, 360, 0.5))
rays = np.exp(1j * angles)
walls = np.array([4, 2.5j, -3, -2j])  # the point of each that is nearest to the scanner
ranges = 1 / (rays[:, None] / walls).real.max(1)
pillar = (1.5 + 0.4j) / rays
is_hit = (abs(pillar.imag) < 0.25) & (pillar.real > 0)
ranges[is_hit] = pillar.real[is_hit] - np.sqrt(0.25**2 - pillar.imag[is_hit] ** 2)
ranges += rng.normal(0, 0.01, len(ranges))
ranges[rng.random(len(ranges)) < 0.02] = np.nan  # no return

# The order of the beams is the order of the points, and rows with NaN may stay.
sweep = ranges[:, None] * np.c_[np.cos(angles), np.sin(angles)]
pieces = sf.segment([sf.Line, sf.Circle], sweep)

distances = []
for fit in pieces:
    if isinstance(fit.shape, sf.Line):
        distances.append(abs(fit.shape.distance((0, 0))))
        start, end = sf.extent(fit, sweep).ends.round(2)
        print(f"wall from {start} to {end}, {distances[-1]:.3f} m away")
    else:
        print(f"pillar at {fit.shape.center.round(2)}, radius {fit.shape.radius:.3f} m")

# The pillar's shadow parts the first wall in two.
assert len(pieces) == 6
assert np.allclose(sorted(distances), [2, 2.5, 3, 4, 4], atol=0.02)
