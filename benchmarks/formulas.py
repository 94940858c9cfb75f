"""Models of your own, beside odrpack, `curve_fit` and the built-in conic."""

import subprocess
import sys

import numpy as np
import odrpack
from scipy.optimize import curve_fit

import shapefit as sf

from .timing import best_times, duration, report

_BUDGET = 0.3  # seconds a row


def _decay(x, *, a=2.0, b=1.0, c=0.0):
    return a * np.exp(-b * x) + c


def _ellipse(x, y, *, a=2.5, b=2.2, c=0.8):
    return ((x - c) / a) ** 2 + (y / b) ** 2 - 1


def _row(call, size, ours, peer, theirs, target, true=None):
    """Both calls return their parameters, which must agree with each other or the truth."""
    np.testing.assert_allclose(
        ours(), theirs() if true is None else true, 1e-4, 0 if true is None else 0.05
    )
    own, other = best_times([ours, theirs], _BUDGET)
    report(call, size, own, peer, other, target)


def _fitted(model, points, **options):
    shape = sf.fit(model, points, **options).shape
    return shape.a, shape.b, shape.c


def _ring(rng, count):
    turn = rng.uniform(0, 2 * np.pi, count)
    return np.c_[3 * np.cos(turn) + 1, 2 * np.sin(turn)] + rng.normal(0, 0.02, (count, 2))


def _models(rng, count):
    size, decay, ellipse = (
        f"{count:,} points",
        sf.Model.explicit(_decay),
        sf.Model.implicit(_ellipse),
    )
    x = np.linspace(0, 4, count)
    y, blurred = _decay(x, a=2.5, b=1.3, c=0.5) + rng.normal(0, 0.05, count), rng.normal(x, 0.01)
    exact, both, ring = np.c_[x, y], np.c_[blurred, y], _ring(rng, count)
    columns, zeros = ring.T.copy(), np.zeros(count)

    def explicit(x, beta):
        return beta[0] * np.exp(-beta[1] * x) + beta[2]

    def implicit(p, beta):
        return ((p[0] - beta[2]) / beta[0]) ** 2 + (p[1] / beta[1]) ** 2 - 1

    starts = np.array([2.0, 1, 0]), np.array([2.5, 2.2, 0.8])
    _row(
        "Explicit model, errors on both axes",
        size,
        lambda: _fitted(decay, both, sigma=(0.01, 0.05)),
        "odrpack",
        lambda: odrpack.odr_fit(explicit, blurred, y, starts[0], weight_x=1e4, weight_y=400.0).beta,
        10,
    )
    _row(
        "Implicit model",
        size,
        lambda: _fitted(ellipse, ring),
        "odrpack",
        lambda: odrpack.odr_fit(implicit, columns, zeros, starts[1], task="implicit-ODR").beta,
        10,
    )
    _row(
        "Explicit model, x exact",
        size,
        lambda: _fitted(decay, exact, sigma=(0, 0.05)),
        "SciPy `curve_fit`",
        lambda: curve_fit(lambda x, a, b, c: a * np.exp(-b * x) + c, x, y, starts[0])[0],
        5,
    )


def _equations(rng, count):
    conic = sf.ImplicitModel(lambda x, y: (x * x, x * y, y * y, x, y, 1))
    points = 30 * _ring(rng, count) + 500  # as in a picture
    cluttered, groups = points.copy(), 30 * _ring(rng, 100 * 1000).reshape(100, -1, 2) + 500
    cluttered[::3] = rng.uniform(400, 650, cluttered[::3].shape)

    def aspect(a):
        return a[0] / a[2]

    def batch(model):
        table = sf.fit_many(model, groups).to_dict()
        return table["coefficients_0"][0] / table["coefficients_2"][0]

    calls = {
        "fit": (f"{count:,} points", lambda m: aspect(sf.fit(m, points).shape.coefficients)),
        "ransac": (
            f"{count:,} points",
            lambda m: aspect(sf.ransac(m, cluttered).shape.coefficients),
        ),
        **({"fit_many": ("100 groups of 1,000", batch)} if count == 1000 else {}),
    }
    for verb, (size, call) in calls.items():
        ours, theirs = (lambda m=m, call=call: call(m) for m in (conic, sf.Conic))
        _row(f"`ImplicitModel` in `{verb}`", size, ours, "shapefit `Conic`", theirs, 0.5, 4 / 9)


_FIRST_FIT = """
import time, numpy as np, shapefit as sf
points = np.c_[(x := np.linspace(0, 4, 100)), 3 * np.exp(-x) * np.cos(2 * x)]
start = time.perf_counter()
model = sf.Model.explicit(lambda x, *, a=2.0, b=1.2, w=1.9: a * np.exp(-b * x) * np.cos(w * x) + {})
assert abs(sf.fit(model, points).shape.w - 2) < 1e-3
print(time.perf_counter() - start)
"""


def _first_fit(constant):
    command = [sys.executable, "-c", _FIRST_FIT.format(constant)]
    return float(subprocess.run(command, capture_output=True, check=True).stdout)


def formulas():
    rng = np.random.default_rng(0)
    for count in (100, 10_000):
        _models(rng, count)
    for count in (1000, 1_000_000):
        _equations(rng, count)
    unseen = np.random.default_rng().uniform(0, 1e-9)  # makes a formula that no cache holds
    first, later = duration(_first_fit(unseen)), duration(_first_fit(unseen))
    print(f"| A new formula's first fit, with imports | 100 points | {first} | | | | 1.5 s |")
    print(f"| The same in a later process | 100 points | {later} | | | | |")
