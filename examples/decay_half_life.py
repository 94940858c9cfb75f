"""A half-life, from readings whose times and counts both have errors."""

import numpy as np

import shapefit as sf

decay = sf.Model.explicit(
    lambda t, *, initial=1000.0, rate=0.01, background=0.0: initial * np.exp(-rate * t) + background
)

rng = np.random.default_rng(0)
times = np.arange(0.0, 600, 15)
expected = decay.shape_from({"initial": 5000, "rate": np.log(2) / 153, "background": 40}).at(times)
readings = np.c_[times + rng.normal(0, 1, len(times)), rng.poisson(expected[:, 1])]
sigma = np.c_[np.ones(len(times)), np.sqrt(readings[:, 1])]

fit = sf.fit(decay, readings, sigma=sigma)
half_life = sf.derive(lambda shape: np.log(2) / shape.rate, fit)
print(f"half-life {half_life.value:.1f} ± {half_life.stderr:.1f} s, χ² {fit.chi2:.0f} / {fit.dof}")
assert abs(half_life.value - 153) < 3 * half_life.stderr
