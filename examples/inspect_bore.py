"""Inspect a bore from probe points: its diameter, tilt and cylindricity, and the pin it takes."""

from pathlib import Path

import numpy as np

import shapefit as sf

points = sf.read_points(Path(__file__).with_name("bore.csv"))
fit = sf.fit(sf.Cylinder, points)
form = sf.fit(sf.Cylinder, points, method="minimum-zone")
pin = sf.fit(sf.Cylinder, points, method="inscribed").shape
bore = fit.shape

print(f"diameter      {bore.diameter:.4f} ± {2 * fit.stderr['radius']:.4f} mm, by least squares")
print(f"largest pin   {pin.diameter:.4f} mm")
print(f"tilt from z   {np.degrees(np.arccos(bore.direction[2])):.3f}°")
print(f"cylindricity  {form.zone:.4f} mm, decided by rows {form.contacts.tolist()}")
assert pin.diameter < bore.diameter < 22.01
assert form.zone < np.ptp(bore.distance(points))  # which least squares would report
