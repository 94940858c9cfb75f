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
CONIC = sf.Fit(sf.Conic([1, 0, 1, 0, 0, -1]), 0.0, 6).to_dict()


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
        (GOOD | {"rms": -1}, "'rms' is damaged"),
        (GOOD | {"n_points": -3}, "'n_points' is damaged"),
        (GOOD | {"dof": 1.5}, "'dof' is damaged"),
        (GOOD | {"dof": 10**400}, "'dof' is damaged"),
        (GOOD | {"contacts": [0, -1]}, "'contacts' is damaged"),
        (GOOD | {"contacts": 2}, "'contacts' is damaged"),
        (GOOD | {"stderr": {"center": [1, 1], "radius": -1}}, "error is negative"),
        (GOOD | {"covariance": (-np.eye(3)).tolist()}, "variance is negative"),
        (CONIC | {"exact": "lost"}, "'exact' is damaged"),
        (CONIC | {"exact": {"origin": [0, 0]}}, "'exact' is damaged: it has no 'scale'"),
        (CONIC | {"parameters": {"coefficients": [1, 0, 1, 0, 0, -4]}}, "other coefficients"),
    ],
)
def test_what_is_no_fit_is_refused_with_its_cause(record, message):
    with pytest.raises(sf.FitError, match=message):
        sf.Fit.from_dict(record)


@pytest.mark.parametrize(
    "model",
    [
        sf.Model.explicit(
            lambda x, *, center=1.0, b=(0.0, 1.0): (x - center) ** 2 + b[0] * x**3 + b[1]
        ),
        sf.ImplicitModel(lambda *p: (p[0] * p[0], *p, 1)),
    ],
)
def test_a_model_comes_back_if_it_is_given_again(model):
    x = np.linspace(-1, 2, 40)
    points = np.c_[x, (x - 1) ** 2 + 1] + np.random.default_rng(0).normal(0, 0.01, (40, 2))
    fit = sf.fit(model, points)
    record = json.loads(json.dumps(fit.to_dict()))
    back = sf.Fit.from_dict(record, model)
    assert (back.shape, back.to_dict()) == (fit.shape, record)
    height = lambda shape: shape.distance((0, 2))  # noqa: E731
    assert sf.derive(height, back) == sf.derive(height, fit)
    with pytest.raises(sf.FitError, match="pass it as model="):
        sf.Fit.from_dict(record)
    with pytest.raises(sf.FitError, match="no centre, axis or plane"):
        sf.distance(fit, (0, 0))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"parameters": {"a": 2.0}}, "a, b, but the stored one has a$"),
        ({"columns": "x"}, "damaged"),
    ],
)
def test_a_models_defaults_fill_no_gap_in_a_record(change, message):
    line = sf.Model.explicit(lambda x, *, a=1.0, b=0.0: a * x + b)
    record = sf.Fit(line.shape_from({"a": 2, "b": 3}), 0.0, 2).to_dict()
    with pytest.raises(sf.FitError, match=message):
        sf.Fit.from_dict(record | change, line)
