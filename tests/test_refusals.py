"""Fits that have rivals or no optimum: an error, or for a closed outline a stand-in."""

import pickle

import cv2
import numpy as np
import pytest
from makers import rotation
from numpy.testing import assert_allclose
from scipy.linalg import eig

import shapefit as sf


def bore(rng, angles, levels=2, readings=1, noise=0.001):
    turns, heights = np.arange(angles) * 2 * np.pi / angles, np.linspace(0, 15, levels)
    touches = [(10 * np.cos(t), 10 * np.sin(t), z) for z in heights for t in turns] * readings
    return touches + rng.normal(0, noise, (len(touches), 3))


@pytest.mark.parametrize(("angles", "readings"), [(3, 1), (4, 1), (4, 100)])
@pytest.mark.parametrize("noise", [0, 0.001, 0.1])
def test_the_corners_of_a_prism_lie_on_several_cylinders(angles, readings, noise):
    rng = np.random.default_rng(0)
    for _ in range(10):
        with pytest.raises(sf.FitError, match=r"no unique cylinder.*start or fixed"):
            sf.fit(sf.Cylinder, bore(rng, angles, 2, readings, noise) @ rotation(rng, 3))


def test_a_start_or_a_fixed_field_chooses_among_rivals():
    points = bore(np.random.default_rng(0), 4)
    for options in (
        {"start": sf.Cylinder((1, 0, 0), (0.1, 0, 1), 9)},
        {"fixed": {"direction": (0, 0, 1)}},
        {"fixed": {"radius": 10}},
    ):
        assert sf.fit(sf.Cylinder, points, **options).shape.direction[2] > 0.9999
    assert "start or fixed" in sf.fit_many(sf.Cylinder, [points]).to_dict()["status"][0]


@pytest.mark.parametrize(("angles", "levels"), [(5, 2), (3, 3), (4, 3)])
def test_one_more_angle_or_level_leaves_one_cylinder(angles, levels):
    rng = np.random.default_rng(0)
    for _ in range(10):
        fit = sf.fit(sf.Cylinder, bore(rng, angles, levels, noise=0.02) @ rotation(rng, 3))
        assert fit.shape.radius == pytest.approx(10, abs=0.05)


def test_sigma_decides_what_one_spare_point_cannot():
    rng, refused = np.random.default_rng(0), np.zeros(2)
    for _ in range(40):
        turns = rng.uniform(0, 2 * np.pi, 6)
        points = np.c_[np.cos(turns), np.sin(turns), rng.uniform(-2, 2, 6)]
        points += rng.normal(0, 1e-3, (6, 3))
        for k, sigma in enumerate((None, 1e-3)):
            try:
                assert sf.fit(sf.Cylinder, points, sigma=sigma).shape.direction[2] > 0.99
            except sf.FitError:
                refused[k] += 1
    assert refused[1] < refused[0] / 2


def test_a_circle_of_known_radius_may_lie_to_either_side_of_a_flat_arc():
    rng = np.random.default_rng(0)
    turns = np.radians(np.linspace(-1, 1, 30))
    arc = 11 * np.c_[np.cos(turns), np.sin(turns)] + rng.normal(0, 0.02, (30, 2))
    with pytest.raises(sf.FitError, match="equally well"):
        sf.fit(sf.Circle, arc, fixed={"radius": 11})
    chosen = sf.fit(sf.Circle, arc, fixed={"radius": 11}, start=sf.Circle((1, 0), 11))
    assert abs(chosen.shape.center[0]) < 0.1


def level_turn(rng, dip=0.8, noise=0.25):
    """Compass readings from a turn that hardly tilts."""
    turn, tilt = rng.uniform(0, 2 * np.pi, 110), rng.normal(rng.uniform(-dip, dip), 0.04, 110)
    sphere = np.c_[np.cos(turn) * np.cos(tilt), np.sin(turn) * np.cos(tilt), np.sin(tilt)]
    return sphere * (48, 46, 44) + rng.normal(0, noise, (110, 3))


def test_an_ellipsoid_never_runs_away():
    rng = np.random.default_rng(0)
    table = sf.fit_many(sf.Ellipsoid, [level_turn(rng) for _ in range(400)]).to_dict()
    assert np.nanmax(table["semi_axes_0"]) < 100 * 48
    assert 5 < sum("ever larger" in status for status in table["status"]) < 50


@pytest.mark.parametrize("noise", [1e-4, 1e-6, 1e-9])
def test_a_parabola_has_no_ellipse(noise):
    x, rng = np.linspace(-1, 1, 30), np.random.default_rng(0)
    parabolas = np.c_[x, x * x] + rng.normal(0, noise, (50, 30, 2))
    assert not sf.fit_many(sf.Ellipse, parabolas).ok.any()


def test_the_direct_ellipsoid_is_bookstein_s_or_else_li_and_griffiths_s():
    rng, fallbacks = np.random.default_rng(0), 0
    trace, squares = np.zeros(10), np.diag([1, 0.5, 0.5, 1, 0.5, 1, 0, 0, 0, 0])
    trace[[0, 3, 5]] = 1
    for _ in range(30):
        points = level_turn(rng, 0, 0.35) / 48
        x, y, z = points.T
        design = np.c_[x * x, x * y, x * z, y * y, y * z, z * z, x, y, z, np.ones(len(x))]
        for constraint in (squares, np.outer(trace, trace) - 2 * squares):
            values, vectors = eig(constraint, design.T @ design)
            try:
                expected = sf.Ellipsoid.from_coefficients(vectors[:, values.real.argmax()].real)
                break
            except sf.FitError:
                fallbacks += 1
        assert_allclose(
            sf.fit(sf.Ellipsoid, points, method="direct").shape.center, expected.center, atol=1e-5
        )
    assert fallbacks > 0


def dumbbell():
    """Its waist makes two parallel lines fit better than any ellipse."""
    turns = np.linspace(0, 2 * np.pi, 120, endpoint=False)
    return np.c_[30 * np.cos(turns), 4 * np.sin(turns) * (0.3 + 2 * np.cos(turns) ** 2)]


@pytest.mark.parametrize("kind", [sf.Ellipse, sf.AlignedEllipse])
@pytest.mark.parametrize("shuffled", [False, True])
def test_a_closed_outline_with_no_optimum_gets_the_direct_ellipse(kind, shuffled):
    points = np.random.default_rng(0).permutation(dumbbell()) if shuffled else dumbbell()
    with pytest.raises(sf.FitError, match="ever larger"):
        sf.fit(kind, points, method="geometric")
    for fit in (sf.fit(kind, points), pickle.loads(pickle.dumps(sf.fit_many(kind, [points])))[0]):
        assert fit.shape == sf.fit(kind, points, method="direct").shape
        assert fit.rms == pytest.approx(np.sqrt(np.mean(fit.shape.distance(points) ** 2)))
        assert "direct fit" in fit.notes[0]


def test_a_blob_that_the_border_cuts_gets_the_direct_ellipse_from_its_corners_alone():
    rows, columns = np.mgrid[:60, :80]
    bulge = rows < 30 - (columns - 40) ** 2 / 40  # a parabola, closed by the image's top
    [contour], _ = cv2.findContours(bulge.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    with pytest.raises(sf.FitError, match="ever larger"):
        sf.fit(sf.Ellipse, contour, method="geometric")
    expected = sf.Ellipse.from_opencv(cv2.fitEllipseDirect(contour))
    assert_allclose(sf.fit(sf.Ellipse, contour).shape.semi_axes, expected.semi_axes, rtol=1e-4)


def test_two_lines_are_no_outline():
    x, rng = np.linspace(-3, 3, 60), np.random.default_rng(0)
    lines = np.r_[np.c_[x, 1 + 0.01 * x * x], np.c_[x, -1 - 0.01 * x * x]]
    with pytest.raises(sf.FitError, match="ever larger"):
        sf.fit(sf.Ellipse, lines + rng.normal(0, 0.001, lines.shape))
