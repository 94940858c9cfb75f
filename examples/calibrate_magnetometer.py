"""Remove hard-iron and soft-iron distortion from a magnetometer's readings."""

import numpy as np

import shapefit as sf

# Made-up readings. For real ones: raw = sf.read_points("log.txt")
rng = np.random.default_rng(0)
field = rng.normal(size=(500, 3))
field /= np.linalg.norm(field, axis=1, keepdims=True)
soft_iron = np.array([[190, 8, -5], [8, 170, 6], [-5, 6, 160]])
raw = (field @ soft_iron + (-70, 80, -130) + rng.normal(0, 1, field.shape)).round()

ellipsoid = sf.fit(sf.Ellipsoid, raw).shape
calibrated = ellipsoid.to_unit_sphere(raw)
print("offset", ellipsoid.center.round(1))
print(f"spread of the field's strength {np.linalg.norm(calibrated, axis=1).std():.1%}")
assert abs(calibrated - field).max() < 0.03
