"""Answers that others computed: hard cases solved to 60 digits, NIST's pairs, papers and scans."""

import json
from pathlib import Path

import numpy as np
import oracles
import pytest
from makers import DIRECTIONS

import shapefit as sf

HARD = sorted((Path(__file__).parent / "data" / "hard").glob("*.json"))

# Gander, Golub and Strebel, Least-squares fitting of circles and ellipses, BIT 34 (1994).
GANDER = [(1, 7), (2, 6), (5, 8), (7, 7), (9, 5), (3, 7), (6, 2), (8, 4)]
# Pearson, On lines and planes of closest fit to systems of points in space (1901).
PEARSON = np.c_[
    [0.0, 0.9, 1.8, 2.6, 3.3, 4.4, 5.2, 6.1, 6.5, 7.4],
    [5.9, 5.4, 4.4, 4.6, 3.5, 3.7, 2.8, 2.8, 2.4, 1.5],
]


def near(expected):
    """Equal to nine digits."""
    return pytest.approx(expected, rel=1e-9, abs=1e-9)


def check_case(path):
    case = json.loads(path.read_text(encoding="utf-8"))
    name, points = case["shape"], np.array(case["points"], float).astype(case["dtype"])
    if case["expect"] == "error":
        with pytest.raises(sf.FitError):
            sf.fit(name, points)
        return
    found = oracles.fields_of(sf.fit(name, points).shape)
    expected = {field: np.array(value) for field, value in case["expect"].items()}
    for field, value in oracles.facing(name, expected, found).items():
        is_angle = field in (*DIRECTIONS, "angle", "half_angle")
        tolerance = case["angle_tolerance" if is_angle else "tolerance"]
        assert np.linalg.norm(found[field] - value) <= tolerance, f"{path.stem}: {field}"


@pytest.mark.parametrize("path", HARD, ids=lambda path: path.stem)
def test_hard_cases(path):
    check_case(path)


def test_agrees_with_nist(shared_data):
    paths = sorted((shared_data / "nist").glob("*.json"))
    assert paths
    for path in paths:
        check_case(path)


def test_ganders_circle_with_ahns_errors():
    """The errors are in Ahn, Rauh and Warnecke, Pattern Recognition 34 (2001)."""
    fit = sf.fit(sf.Circle, GANDER[:6])
    assert fit.shape.center == near([4.7397824109, 2.9835326993])
    assert fit.shape.radius == near(4.7142260378)
    assert 6 * fit.rms**2 == near(1.2275990782)
    # Errors come from the normal equations before the last step, so they have fewer digits.
    assert fit.stderr["center"] == pytest.approx([0.4775930686, 1.5429128534], rel=1e-7)
    assert fit.stderr["radius"] == pytest.approx(1.2243191004, rel=1e-7)


def test_ganders_ellipse():
    fit = sf.fit(sf.Ellipse, GANDER)
    assert fit.shape.center == near([2.6996121879, 3.8159566459])
    assert fit.shape.semi_axes == near([6.5187223025, 3.0318860017])
    assert fit.shape.angle == near(0.359624271)
    assert 8 * fit.rms**2 == near(1.3733055398)


def test_pearsons_line():
    fit = sf.fit(sf.Line, PEARSON)
    assert (fit.shape.intercept, fit.shape.slope) == near((5.7840437745, -0.5455611975))
    assert 10 * fit.rms**2 == near(0.6185727594)


def test_yorks_line():
    """York, Evensen, Martínez and Delgado, American Journal of Physics 72 (2004), table II."""
    weights = np.c_[
        [1000, 1000, 500, 800, 200, 80, 60, 20, 1.8, 1], [1, 1.8, 4, 8, 20, 20, 70, 70, 100, 500]
    ]
    fit = sf.fit(sf.Line, PEARSON, sigma=weights**-0.5)
    assert (fit.shape.intercept, fit.shape.slope) == near((5.479910224, -0.4805334074))
    assert fit.chi2 / fit.dof == near(1.4832941493)

    def intercept_and_slope(change):
        x, y, dx, dy = np.r_[fit.shape.point, fit.shape.direction] + change
        return np.array([y - x * dy / dx, dy / dx])

    carry = oracles.slopes(intercept_and_slope, 4)
    errors = np.sqrt(np.diag(carry @ fit.covariance @ carry.T))
    assert errors == pytest.approx([0.2949707355, 0.057985009], rel=1e-7)


def test_ahns_circle_in_space():
    """Ahn, Least Squares Orthogonal Distance Fitting of Curves and Surfaces in Space (2004)."""
    helix = np.c_[
        [7, 5, 3, 1, -1, -3, -4, -5, -5, -5],
        [1, 3, 4, 4, 4, 4, 2, 1, -1, -3],
        [3, 4, 4, 4, 3, 2, 1, 0, -1, -1],
    ]
    fit = sf.fit(sf.Circle3D, helix)
    assert fit.shape.center == near([1.3054648428, -1.5365080628, 0.6628602291])
    assert fit.shape.normal == near([-0.2216281377, -0.4422111986, 0.8690973619])
    assert fit.shape.radius == near(6.6484279116)
    assert 10 * fit.rms**2 == near(1.503980182)


def test_a_magnetometer_log_is_calibrated(shared_data):
    log = sf.read_points(shared_data / "scans" / "mag_out.txt")
    ellipsoid = sf.fit(sf.Ellipsoid, log).shape
    assert ellipsoid.center == pytest.approx([-68, 83, -133], abs=1)
    assert ellipsoid.semi_axes == pytest.approx([188, 171, 164], abs=1)
    assert np.linalg.norm(ellipsoid.to_unit_sphere(log), axis=1).std() < 0.025
