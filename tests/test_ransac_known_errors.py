"""A robust fit with errors by point and axis, against weighted regression of the true inliers."""

import numpy as np
import pytest

import shapefit as sf

STRAIGHT = sf.Model.explicit(lambda x, *, slope=1.0, offset=0.0: slope * x + offset)


@pytest.mark.parametrize("model", [sf.Line, STRAIGHT], ids=["line", "formula"])
@pytest.mark.parametrize("weight", [1.0, 4.0])
def test_errors_of_very_different_sizes_give_the_errors_of_the_inliers(model, weight):
    rng, x = np.random.default_rng(0), np.linspace(0, 10, 300)
    sigma, is_outlier = 0.005 + 0.1 * (x / 10) ** 3, np.arange(300) % 10 == 0
    y = rng.normal(0, sigma) + 3 * is_outlier
    fit = sf.ransac(model, np.c_[x, y], sigma=np.c_[0 * x, sigma], weights=np.full(300, weight))

    true = ~is_outlier
    _, covariance = np.polyfit(x[true], y[true], 1, w=1 / sigma[true], cov="unscaled")
    error = fit.stderr["direction"][1] if model is sf.Line else fit.stderr["slope"]
    assert error == pytest.approx(np.sqrt(covariance[0, 0] / weight), rel=0.05)
    assert fit.notes == () or weight != 1
