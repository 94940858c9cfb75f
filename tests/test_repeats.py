"""A kind of call that is remembered gives what its first call gives, errors included."""

import numpy as np
import pytest

import shapefit as sf
from shapefit.fitting import repeats

TURN = np.linspace(0, 5, 12)
RING = np.c_[3 + 2 * np.cos(TURN), 2 * np.sin(TURN) + 0.01 * np.sin(9 * TURN)]
ONES = np.ones(12)


def spoiled(array, value, dtype=None):
    array = np.array(array, dtype)
    array[3] = value
    return array


def outcome(model, points, options):
    try:
        return sf.fit(model, points, **options).to_dict()
    except (sf.FitError, TypeError) as error:
        return type(error), str(error)


PAIRS = {
    "objects": ((RING.astype(object), {}), (spoiled(RING, "x", object), {})),
    "NaN": ((RING, {}), (spoiled(RING, np.nan), {})),
    "collinear": ((RING, {}), (np.c_[TURN, TURN], {})),
    "object weights": (
        (RING, {"weights": ONES.astype(object)}),
        (RING, {"weights": spoiled(ONES, "x", object)}),
    ),
    "negative weight": ((RING, {"weights": ONES}), (RING, {"weights": spoiled(ONES, -1)})),
    "infinite weight": ((RING, {"weights": ONES}), (RING, {"weights": spoiled(ONES, np.inf)})),
    "zero sigma": ((RING, {"sigma": ONES}), (RING, {"sigma": spoiled(ONES, 0)})),
    "negative sigmas": ((RING, {"sigma": ONES}), (RING, {"sigma": -ONES})),
    "complex sigma": ((RING, {"sigma": (1, 1)}), (RING, {"sigma": (1 + 0j, 1)})),
    "complex radius": ((RING, {"fixed": {"radius": 2}}), (RING, {"fixed": {"radius": 2 + 0j}})),
    "fixed is no mapping": ((RING, {"fixed": {}}), (RING, {"fixed": ()})),
    "no contour": ((RING[:, None], {}), (np.stack([RING, RING], 1), {})),
}


@pytest.mark.parametrize("case", PAIRS)
def test_bad_input_after_good_input_gets_the_first_calls_error(case):
    good, bad = PAIRS[case]
    repeats.repeats.clear()
    error, fit = outcome(sf.Circle, *bad), outcome(sf.Circle, *good)
    assert isinstance(error, tuple)
    assert fit["parameters"]["radius"] == pytest.approx(2, abs=0.01)
    assert outcome(sf.Circle, *good) == fit
    assert outcome(sf.Circle, *bad) == error


def test_a_wide_line_checks_its_start():
    points = np.outer(np.arange(30.0), np.arange(20.0))
    start = sf.Line(np.zeros(20), np.ones(20))
    assert sf.fit(sf.Line, points, start=start).rms < 1e-9
    for verb, given in ((sf.fit, points), (sf.fit_many, [points])):
        with pytest.raises(sf.FitError, match="start must be a line for 20 columns"):
            verb(sf.Line, given, start=sf.Circle((0, 0), 1))
