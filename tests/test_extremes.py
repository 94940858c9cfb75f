"""Inputs at the edge of what floats, starts and models can do."""

import numpy as np
import oracles
import pytest
from makers import make, revolved, rotation
from scipy.optimize import least_squares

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


def noisy_few(name, seed, freedom):
    rng = np.random.default_rng(seed)
    count = rng.choice([freedom + 1, freedom + 2, freedom + 4, 2 * freedom + 3, 30, 60, 200])
    return make(name, rng, count, partial=seed % 2, noise=10 ** rng.uniform(-2, -0.2)).points


@pytest.mark.parametrize(
    ("name", "seed", "freedom"),
    [("circle", 1259, 3), ("aligned-ellipse", 946, 4), ("ellipse", 1289, 5), ("ellipse", 2171, 5)],
)
def test_few_noisy_points_do_not_end_in_a_false_minimum(name, seed, freedom):
    """On these, the closed forms lead to a minimum that is 4% to 9% above the lowest."""
    points, rng = noisy_few(name, seed, freedom), np.random.default_rng(0)

    def rms_from_a_random_start():
        fields = {"center": rng.normal(points.mean(0), points.std(0))}
        lengths = points.std(0).max() * 10 ** rng.uniform(-1, 0.5, 2)
        fields |= {"radius": lengths[0]} if name == "circle" else {"semi_axes": lengths}
        fields |= {"angle": rng.uniform(0, np.pi)} if name == "ellipse" else {}
        count, shape_at = oracles.chart(name, fields)
        with np.errstate(all="ignore"):
            found = least_squares(
                lambda x: np.nan_to_num(oracles.distance(name, shape_at(x), points), nan=1e3),
                np.zeros(count),
                max_nfev=30,
            )
        return np.sqrt(np.mean(found.fun**2))

    lowest = min(rms_from_a_random_start() for _ in range(10))
    assert sf.fit(name, points).rms <= lowest * (1 + 1e-9)
    assert sf.fit_many(name, [points])[0].rms <= lowest * (1 + 1e-9)


def test_no_sphere_is_given_that_fits_worse_than_a_plane():
    points = np.array([[-1, -1, 1], [-2, 1, 2], [2, 0, 2], [-1, -2, -1], [0, -2, 0], [1, 0, 0]])
    flat = np.linalg.svd(points - points.mean(0))[1][-1] / np.sqrt(len(points))
    assert sf.fit(sf.Sphere, points).rms < flat


@pytest.mark.parametrize("noise", [0, 1e-4, 1e-2])
def test_two_rings_fix_no_torus_but_three_do(noise):
    for seed in range(20):
        rng = np.random.default_rng(seed)
        tube = np.repeat(rng.uniform(0, 6) + np.arange(3) * rng.uniform(0.8, 2), 40)
        points = revolved(rng.uniform(0, 7, 120), 2.5 + 0.8 * np.cos(tube), 0.8 * np.sin(tube))
        points = points @ rotation(rng, 3) + rng.normal(0, noise, points.shape)
        assert sf.fit(sf.Torus, points).shape.minor_radius == pytest.approx(0.8, abs=0.05)
        with pytest.raises(sf.FitError, match="measure a third"):
            sf.fit(sf.Torus, points[:80])


def test_a_radius_held_far_too_large_still_gives_the_optimum():
    for seed in range(5):
        case = make("circle", seed, noise=0.01)
        radius = 3 * case.fields["radius"]
        found = sf.fit(sf.Circle, case.points, fixed={"radius": radius}).shape
        best = oracles.optimum("circle", oracles.fields_of(found), case.points, None, ["radius"])
        costs = [
            np.sum(oracles.distance("circle", f, case.points) ** 2)
            for f in (best, oracles.fields_of(found))
        ]
        assert costs[1] <= costs[0] * (1 + 1e-12)
