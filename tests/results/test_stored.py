"""The JSON of a fit is a stored format: what any release wrote opens, whole."""

import json
from pathlib import Path

import numpy as np
import pytest
from makers import MAKERS, make, on_map
from numpy.testing import assert_array_equal

import shapefit as sf

SAMPLES = sorted((Path(__file__).parents[1] / "data" / "stored").glob("*.json"))


def through_json(fit):
    return sf.Fit.from_dict(json.loads(json.dumps(fit.to_dict(), allow_nan=False)))


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.stem)
def test_what_earlier_releases_wrote_opens_whole(path):
    record = json.loads(path.read_text())
    written = sf.Fit.from_dict(record).to_dict()
    assert {key: written[key] for key in record} == record


@pytest.mark.parametrize("name", MAKERS)
def test_every_shape_comes_back_to_the_bit_even_at_map_coordinates(name):
    points = on_map(make(name, 1, noise=0.01)).points
    fit = sf.fit(name, points, sigma=0.01)
    back = through_json(fit)
    assert back.shape == fit.shape
    assert back.to_dict() == fit.to_dict()
    assert_array_equal(back.covariance, fit.covariance)
    for field, error in (fit.stderr or {}).items():
        assert type(back.stderr[field]) is type(error)


def test_zones_joints_and_infinite_errors_come_back():
    members = {"zone": 0.5, "contacts": np.array([1, 4]), "joint": ("a", np.ones((3, 2)))}
    errors = {"center": np.array([np.inf, 1.0]), "radius": np.inf}
    back = through_json(sf.Fit(sf.Circle((0, 0), 1), 0.1, 9, stderr=errors, **members))
    assert (back.zone, back.contacts.tolist(), back.joint.key) == (0.5, [1, 4], "a")
    assert_array_equal(back.joint.factor, np.ones((3, 2)))
    assert (back.stderr["center"].tolist(), back.stderr["radius"]) == ([np.inf, 1], np.inf)


GOOD = {"shape": "circle", "parameters": {"center": [0, 0], "radius": 1}, "n_points": 3, "rms": 0}


def test_keys_that_the_command_or_a_later_release_adds_are_passed_over():
    assert sf.Fit.from_dict(GOOD | {"label": "a", "status": "ok"}).shape == sf.Circle((0, 0), 1)


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ([GOOD], "list of fits"),
        (json.dumps(GOOD), "json.load"),
        ({}, "no 'shape'"),
        ({"label": "B", "status": "too few points"}, "'B' has no fit: too few"),
        (GOOD | {"shape": "egg"}, "model="),
        (GOOD | {"parameters": {"center": [0, 0]}}, "center, radius, but"),
        (GOOD | {"parameters": {"center": [0, 0], "radius": -1}}, "radius must be positive"),
        (GOOD | {"parameters": "<object>"}, "cannot be rebuilt"),
        (GOOD | {"covariance": [[1]]}, "'covariance' is damaged"),
        (GOOD | {"stderr": {"radius": 1}}, "'stderr' is damaged"),
        (GOOD | {"rms": "small"}, "'rms' is damaged"),
    ],
)
def test_what_is_no_fit_is_refused_with_its_cause(record, message):
    with pytest.raises(sf.FitError, match=message):
        sf.Fit.from_dict(record)
