"""What reading the standard errors costs, against the time allowed for it."""

import functools

import numpy as np

import shapefit as sf

from .coverage import NOISES, makers, ring, smooth
from .timing import best_times, duration, reading, report

_INDEPENDENT, _PATTERNED = 100e-6, 10e-3  # seconds


def _time_errors(call, size, name, points, allowed):
    is_noted = bool(sf.fit(name, points).notes)
    assert is_noted == (allowed == _PATTERNED), f"{call}: wrong notes"
    calls = [lambda: sf.fit(name, points).stderr, functools.partial(sf.fit, name, points)]
    with_errors, without = best_times(calls, 0.3)
    report(call, size, with_errors - without, f"{duration(allowed)} allowed", allowed, 1)


def errors():
    rng = np.random.default_rng(0)
    for count in (10, 1000, 100_000):
        size = f"{count:,} points"
        for name in ("line", "circle", "ellipsoid", "torus") if count == 1000 else ("circle",):
            points = makers.make(name, 0, count, noise=0.01).points
            _time_errors(
                f"Errors of the {name}, independent noise", size, name, points, _INDEPENDENT
            )
        if count > 10:
            flat = ring(smooth(rng, count, 10))
            _time_errors("Errors of the circle, form error", size, "circle", flat, _PATTERNED)
            wavy = np.c_[flat, 0.01 * smooth(rng, count, 10)]
            _time_errors("Errors of the circle3d, form error", size, "circle3d", wavy, _PATTERNED)
    scan = NOISES["An offset for each of 30 scan lines"][-1](rng)
    _time_errors("Errors of the plane, scan lines", "1,800 points", "plane", scan, _PATTERNED)
    groups = [ring(rng.normal(size=50)) for _ in range(10_000)]
    calls = [
        lambda: sf.fit_many(sf.Circle, groups).to_dict(stderr=True),
        reading(sf.fit_many, sf.Circle, groups),
    ]
    with_errors, without = best_times(calls)
    report(
        "Many circles, with errors",
        "10,000 groups of 50",
        with_errors,
        "shapefit without",
        without,
        None,
    )
