"""A coil spring's radius and pitch, from points probed along its wire in any order."""

import numpy as np

import shapefit as sf


def coil(turns, *, radius=10.0, pitch=5.0, origin=(0.0, 0.0, 0.0)):
    x, y, z = origin
    angle = 2 * np.pi * turns
    return x + radius * np.cos(angle), y + radius * np.sin(angle), z + pitch * turns


rng = np.random.default_rng(0)
wire = np.column_stack(coil(rng.uniform(0, 6, 300), radius=12.4, pitch=5.3, origin=(0.4, -0.2, 1)))
probed = wire + rng.normal(0, 0.02, wire.shape)

fit = sf.fit(sf.Model.parametric(coil, turns=(0, 6)), probed)
for name in ("radius", "pitch"):
    print(f"{name} {getattr(fit.shape, name):.4f} ± {fit.stderr[name]:.4f} mm")
assert abs(fit.shape.pitch - 5.3) < 3 * fit.stderr["pitch"]
