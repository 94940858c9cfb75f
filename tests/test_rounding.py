"""The steps of rounding are found in any unit and pose, and levels made by design are not."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from shapefit.noise.rounding import axis_steps, step_vectors


def plate(rng, count=300):
    return rng.normal(0, (80, 80, 0.002), (count, 3))


def depth_image(rng):
    """A wall 2 m away, in whole disparities: the steps are z² / 350, or about 11.4 mm."""
    v, u = np.mgrid[-120:120:4, -160:160:4].reshape(2, -1) / 262.5
    z = 350 / (175 * (1 - 0.05 * u) + rng.normal(0, 0.4, u.size)).round()
    return np.c_[u * z, v * z, z]


@pytest.mark.parametrize("seed", range(5))
def test_steps_differ_by_axis_and_survive_a_change_of_unit(seed):
    rng, steps = np.random.default_rng(seed), np.array([1 / 64, 0.03, 0.001])
    points = (plate(rng) / steps).round() * steps
    np.testing.assert_allclose(axis_steps(points), steps, rtol=1e-6)
    np.testing.assert_allclose(axis_steps(points / 25.4 + 1234.5), steps / 25.4, rtol=1e-5)
    assert axis_steps(points.astype(np.float32))[2] == pytest.approx(0.001, rel=1e-3)
    assert axis_steps((points * 25.4).round(3))[2] == pytest.approx(0.0254, rel=0.05)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("count", [3, 20, 5000])
def test_unrounded_points_have_no_steps(seed, count):
    points = plate(np.random.default_rng(seed), count)
    assert not axis_steps(points).any()
    assert len(step_vectors(points)) == 0


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_uneven_steps_are_found_after_a_rotation(dtype):
    rng = np.random.default_rng(0)
    points, turn = depth_image(rng), Rotation.random(None, rng).as_matrix()
    assert axis_steps(points)[2] == pytest.approx(4 / 350, rel=0.05)
    vectors = step_vectors((points @ turn + 3).astype(dtype))
    assert np.linalg.norm(vectors @ turn[2]) == pytest.approx(4 / 350, rel=0.05)
    assert np.linalg.norm(vectors @ turn[0]) < 1e-4


def test_shelves_are_not_rounding_but_terraces_are():
    rng = np.random.default_rng(0)
    sideways = rng.uniform(-1, 1, (900, 2))
    assert not axis_steps(np.c_[sideways, np.arange(900) % 3 * 0.3]).any()
    assert axis_steps(np.c_[sideways, (2 * sideways[:, 0]).round() * 0.3])[2] == pytest.approx(0.3)
