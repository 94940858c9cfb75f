"""Inputs at the edge of what floats, starts and models can do."""

import numpy as np
import pytest
from makers import make

import shapefit as sf


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_standard_errors_survive_scales_whose_squares_do_not(scale):
    points = make("ellipse", noise=0.01).points
    plain, scaled = (sf.fit(sf.Ellipse, p).stderr for p in (points, points * scale))
    np.testing.assert_allclose(scaled["semi_axes"] / scale, plain["semi_axes"], rtol=1e-6)
    assert scaled["angle"] == pytest.approx(plain["angle"])


def test_a_hopeless_start_still_gives_the_fit():
    turn = np.arange(40.0)
    found = sf.fit(
        sf.Ellipse, np.c_[2 * np.cos(turn), np.sin(turn)], start=sf.Ellipse((5, 5), (1, 1), 0)
    )
    np.testing.assert_allclose(found.shape.semi_axes, (2, 1))


def test_nanosecond_stamps_are_refused_where_float64_would_blur_them():
    steps = np.arange(40)
    assert sf.fit(sf.Track, np.c_[3 * steps, 1000 * steps]).shape.velocity == pytest.approx(0.003)
    with pytest.raises(sf.FitError, match="subtract the first"):
        sf.fit(sf.Track, np.c_[3 * steps, 1_700_000_000_123_456_789 + 1000 * steps])


def test_an_equation_that_holds_everywhere_is_no_shape():
    with pytest.raises(sf.FitError, match="independent"):
        sf.fit(sf.ImplicitModel(lambda x, y: (x, 3 * x, y, 1)), make("circle").points)


def test_an_implicit_model_says_when_its_coefficients_run_out_of_digits():
    pratt = np.array([[0, 0, 0, -2], [0, 1, 0, 0], [0, 0, 1, 0], [-2, 0, 0, 0]])
    model = sf.ImplicitModel(lambda x, y: (x * x + y * y, x, y, 1), pratt)
    ring = 2 * np.c_[np.cos(np.arange(50)), np.sin(np.arange(50))]
    assert sf.fit(model, ring + 10).notes == ()
    assert "Subtract" in sf.fit(model, ring + 5e6).notes[0]


@pytest.mark.parametrize("name", ["cylinder", "cone", "torus", "sphere"])
def test_one_noisy_ring_fixes_no_solid(name):
    for seed in range(10):
        with pytest.raises(sf.FitError, match="circle3d"):
            sf.fit(name, make("circle3d", seed, noise=0.001).points)


def test_fixed_must_be_a_mapping():
    with pytest.raises(TypeError, match="maps field names"):
        sf.fit(sf.Circle, make("circle").points, fixed=[1])
