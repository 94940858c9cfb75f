"""Groups that share fields, against SciPy's least squares on all the parameters at once."""

import pickle

import numpy as np
import pytest
from scipy.optimize import least_squares

import shapefit as sf


def arcs(rng, radii, center=(3.0, -2.0), count=25, turn=2.0, noise=0.01):
    angles = rng.uniform(0, turn, (len(radii), count)) + rng.uniform(0, 6, (len(radii), 1))
    rings = np.stack([np.cos(angles), np.sin(angles)], axis=2) * np.reshape(radii, (-1, 1, 1))
    return list(rings + center + rng.normal(0, noise, rings.shape))


def tubes(rng, radii, length=1.0, noise=0.005, count=30):
    """One above the other, on the axis through (1, 2, 0) along (0.2, -0.1, 1)."""
    axes = np.linalg.svd([[0.2, -0.1, 1.0]])[2][::-1]
    axes[2] *= np.sign(axes[2, 2])
    rings = arcs(rng, radii, (0, 0), count, 2 * np.pi, noise)
    heights = [2 * k + rng.uniform(0, length, count) for k in range(len(radii))]
    return [np.c_[ring, z] @ axes + (1, 2, 0) for ring, z in zip(rings, heights, strict=True)]


def oracle(residuals, start, sigma=None):
    """The optimum and its covariance."""
    found = least_squares(residuals, start, jac="3-point", xtol=1e-15, ftol=1e-15, gtol=1e-15)
    variance = sigma**2 if sigma else 2 * found.cost / (len(found.fun) - len(start))
    return found.x, np.linalg.inv(found.jac.T @ found.jac) * variance


def unit(x, y):
    return np.array([x, y, 1]) / np.sqrt(x * x + y * y + 1)


@pytest.mark.parametrize("sigma", [None, 0.02])
def test_concentric_circles(sigma):
    groups = arcs(np.random.default_rng(0), [1, 2.5, 40])

    def residuals(x):
        return np.concatenate(
            [np.hypot(*(p - x[:2]).T) - r for p, r in zip(groups, x[2:], strict=True)]
        )

    best, covariance = oracle(residuals, [3, -2, 1, 2.5, 40], sigma)
    fits = sf.fit_many("circle", groups, shared=["center"], sigma=sigma)
    for k, fit in enumerate(fits):
        own = [0, 1, 2 + k]
        assert np.allclose([*fit.shape.center, fit.shape.radius], best[own], rtol=0, atol=1e-8)
        assert np.allclose(fit.covariance, covariance[np.ix_(own, own)], rtol=1e-4, atol=0)
        assert fit.stderr["radius"] == pytest.approx(covariance[2 + k, 2 + k] ** 0.5, rel=1e-4)
        assert fit.rms == pytest.approx(np.sqrt(np.mean(fit.shape.distance(groups[k]) ** 2)))
        assert (fit.n_points, fit.dof) == (25, 70)
    assert fits[0].chi2 == (sigma and pytest.approx((residuals(best) ** 2).sum() / sigma**2))
    first, second, _ = pickle.loads(pickle.dumps(fits))
    wall, way = sf.derive(lambda a, b: b.radius - a.radius, first, second), [0, 0, -1, 1, 0]
    assert wall.stderr**2 == pytest.approx(way @ covariance @ way, rel=1e-3)
    assert first.joint.key == second.joint.key
    between = first.joint.factor @ second.joint.factor.T
    assert np.allclose(between, covariance[np.ix_([0, 1, 2], [0, 1, 3])], rtol=1e-4, atol=0)


def test_equal_radii_with_weights():
    rng = np.random.default_rng(1)
    groups = [arcs(rng, [2], (9 * k, 0), turn=1.5, noise=0.01 / 3**k)[0] for k in range(3)]
    weights = [rng.uniform(0.8, 1.2, 25) * 9**k for k in range(3)]

    def residuals(x):
        gaps = [np.hypot(*(p - x[1 + 2 * k : 3 + 2 * k]).T) - x[0] for k, p in enumerate(groups)]
        return np.concatenate(gaps) * np.sqrt(np.concatenate(weights))

    best, covariance = oracle(residuals, [2, 0, 0, 9, 0, 18, 0])
    fit = sf.fit_many("circle", groups, shared="radius", weights=weights)[1]
    assert np.allclose([*fit.shape.center, fit.shape.radius], best[[3, 4, 0]], rtol=0, atol=1e-7)
    assert np.allclose(fit.covariance, covariance[np.ix_([3, 4, 0], [3, 4, 0])], rtol=1e-3, atol=0)


def test_parallel_planes_of_which_one_is_a_single_point():
    rng = np.random.default_rng(2)
    flat = [rng.uniform(-5, 5, (n, 2)) + 4 * k for k, n in enumerate((20, 30, 1))]
    groups = [
        np.c_[p, p @ (0.3, 0.1) + 7 * k + rng.normal(0, 0.01, len(p))] for k, p in enumerate(flat)
    ]

    def residuals(x):
        return np.concatenate([p @ unit(*x[:2]) - x[2 + k] for k, p in enumerate(groups)])

    best, covariance = oracle(residuals, [0, 0, 0, 7, 14])
    fits = sf.fit_many("plane", groups, shared=["normal"])
    for k, fit in enumerate(fits):
        assert np.allclose(fit.shape.normal, unit(*best[:2]), rtol=0, atol=1e-9)
        assert fit.shape.normal @ fit.shape.point == pytest.approx(best[2 + k], abs=1e-8)
        slopes = np.r_[fit.shape.normal, fit.shape.point]  # of the height, normal · point
        assert slopes @ fit.covariance @ slopes == pytest.approx(covariance[2 + k, 2 + k], rel=1e-3)


@pytest.mark.parametrize("length", [1.0, 0.0], ids=["tubes", "single rings"])
def test_coaxial_cylinders(length):
    groups = tubes(np.random.default_rng(3), [3, 1, 2], length)

    def residuals(x):
        reaches = [np.linalg.norm(np.cross(p - (*x[:2], 0), unit(*x[2:4])), axis=1) for p in groups]
        return np.concatenate([reach - r for reach, r in zip(reaches, x[4:], strict=True)])

    best, covariance = oracle(residuals, [1, 2, 0.2, -0.1, 3, 1, 2])
    fits = sf.fit_many("cylinder", groups, shared=["axis"])
    for k, fit in enumerate(fits):
        axis = sf.Line(fit.shape.point, fit.shape.direction)
        assert np.allclose(axis.direction, unit(*best[2:4]), rtol=0, atol=1e-8)
        assert axis.distance((*best[:2], 0)) < 1e-8
        assert abs(axis.coordinate(np.vstack(groups)).mean()) < 1e-9
        assert fit.shape.radius == pytest.approx(best[4 + k], abs=1e-8)
        assert fit.stderr["radius"] ** 2 == pytest.approx(covariance[4 + k, 4 + k], rel=1e-3)


def test_lines_through_one_point():
    rng = np.random.default_rng(4)
    ways = np.array([[1, 0.1], [1, 0.7], [-0.3, 1]])
    groups = [np.outer(rng.uniform(4, 9, 15), w) + rng.normal((2, 1), 0.02, (15, 2)) for w in ways]

    def residuals(x):
        normals = np.c_[-np.sin(x[2:]), np.cos(x[2:])]
        return np.concatenate([(p - x[:2]) @ n for p, n in zip(groups, normals, strict=True)])

    best, covariance = oracle(residuals, [2, 1, *np.arctan2(ways[:, 1], ways[:, 0])])
    fit = sf.fit_many("line", groups, shared=["point"])[2]
    assert np.allclose(fit.shape.point, best[:2], rtol=0, atol=1e-7)
    assert np.allclose(fit.covariance[:2, :2], covariance[:2, :2], rtol=1e-3)


@pytest.mark.parametrize("noises", [(0.01, 0.01), (0.002, 0.03)], ids=["alike", "unlike"])
def test_the_errors_cover_the_truth(noises):
    rng, misses = np.random.default_rng(5), []
    for _ in range(150):
        groups = [arcs(rng, [r], turn=4, noise=n)[0] for r, n in zip((5, 8), noises, strict=True)]
        fits = sf.fit_many("circle", groups, shared=["center"])
        wall = sf.derive(lambda a, b: b.radius - a.radius, *fits)
        inner = (fits[0].shape.radius - 5) / fits[0].stderr["radius"]
        misses.append([inner, (wall.value - 3) / wall.stderr])
    assert (abs(np.std(misses, axis=0) - 1) < 0.2).all()


def test_two_points_with_a_shared_radius_have_two_circles():
    groups = arcs(np.random.default_rng(9), [2, 2, 2])
    fits = sf.fit_many("circle", [*groups[:2], groups[2][:2]], shared=["radius"])
    assert fits.ok.tolist() == [True, True, False]


def test_a_group_that_fails_keeps_its_reason_and_the_rest_go_on():
    good = arcs(np.random.default_rng(6), [1, 2])
    groups = [good[0], [(1, np.nan), (0, 1)], np.ones((4, 3)), np.empty((0, 2)), good[1].tolist()]
    fits = sf.fit_many("circle", groups, shared=["center"])
    assert fits.ok.tolist() == [True, False, False, False, True]
    status = fits.to_dict()["status"]
    assert "row 0 is not finite" in status[1]
    assert "too few" in status[3]
    alone = sf.fit_many("circle", good, shared=["center"])
    assert fits[4].shape.radius == pytest.approx(alone[1].shape.radius, abs=1e-10)


def test_labels_fixed_fields_and_map_coordinates():
    groups, far = tubes(np.random.default_rng(7), [3, 1]), np.array([5e5, 6e6, 100])
    options = {"shared": ["axis"], "fixed": {"direction": (0.2, -0.1, 1)}}
    near = sf.fit_many("cylinder", groups, **options)
    fits = sf.fit_many("cylinder", np.vstack(groups) + far, by=np.repeat(["a", "b"], 30), **options)
    assert np.allclose(fits[1].shape.point - far, near[1].shape.point, rtol=0, atol=1e-7)
    assert np.allclose(fits[1].stderr["point"], near[1].stderr["point"], rtol=1e-4)
    assert not fits[1].stderr["direction"].any()


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"shared": ["centre"]}, "can share center, radius, but not 'centre'"),
        ({"shared": ["axis"]}, "but not 'axis'"),
        ({"shared": ["radius"], "fixed": {"radius": 1}}, "radius is fixed"),
        ({"shared": ["center"], "method": "minimum-zone"}, "only geometric fits"),
        ({"shared": ["center"], "robust": True}, "not robust"),
    ],
)
def test_what_cannot_be_shared(options, reason):
    with pytest.raises(sf.FitError, match=reason):
        sf.fit_many("circle", arcs(np.random.default_rng(8), [1, 2]), **options)


def test_parallel_lines_share_no_point():
    groups = [np.c_[np.arange(5.0), np.zeros(5)] + (shift, 0) for shift in (0, 9)]
    with pytest.raises(sf.FitError, match="no unique shared point"):
        sf.fit_many("line", groups, shared=["point"])


@pytest.mark.parametrize("sigma", [None, 0.01])
def test_the_table_says_what_the_fits_do(sigma):
    rng = np.random.default_rng(10)
    speck = arcs(rng, [2], turn=0.01)[0]  # barely fixes its centre
    groups = [np.empty((0, 2)), *arcs(rng, [2, 2]), [(0, np.nan)], speck, *arcs(rng, [2])]
    fits = sf.fit_many("circle", groups, shared=["radius"], sigma=sigma)
    table = fits.to_dict(stderr=True)
    assert fits.ok[[0, 1, 2, 3, 5]].tolist() == [False, True, True, False, True]
    assert np.isnan(table["radius"][~fits.ok]).all()
    for k in np.flatnonzero(fits.ok):
        fit = fits[k]
        assert table["status"][k] == (*fit.notes, "ok")[0]
        assert (table["dof"][k], table["rms"][k]) == (fit.dof, fit.rms)
        assert table["center_x"][k] == fit.shape.center[0]
        assert table["center_y_stderr"][k] == fit.stderr["center"][1]
        assert sigma is None or table["chi2"][k] == fit.chi2


def test_a_weak_group_has_its_own_note_after_one_that_failed():
    good, speck = arcs(np.random.default_rng(11), [2, 0.01], count=4)
    fits = sf.fit_many("circle", [[(0, np.nan)], good, speck], shared=["center"], sigma=0.01)
    assert [bool(fits[k].notes) for k in (1, 2)] == [False, True]
    assert fits.to_dict()["status"][1:] == ["ok", fits[2].notes[0]]
