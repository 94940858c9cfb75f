"""Inspect a bore from probe points: diameter, tilt and cylindricity."""

from pathlib import Path

import numpy as np

import shapefit as sf

points = sf.read_points(Path(__file__).with_name("bore.csv"))
fit = sf.fit(sf.Cylinder, points)
bore = fit.shape

print(f"diameter      {2 * bore.radius:.4f} ± {2 * fit.stderr['radius']:.4f} mm")
print(f"tilt from z   {np.degrees(np.arccos(bore.direction[2])):.3f}°")
print(f"cylindricity  {np.ptp(bore.distance(points)):.4f} mm")
assert abs(2 * bore.radius - 22) < 0.01
