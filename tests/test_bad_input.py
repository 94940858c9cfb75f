"""Each kind of bad input raises `FitError`, and the message names the cause."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from makers import MAKERS, make, rotation

import shapefit as sf

every_shape = pytest.mark.parametrize("name", MAKERS)
FEWEST = {"line": 2, "track": 2, "plane": 3, "circle": 3, "circle3d": 3, "sphere": 4}
FEWEST |= {"aligned-ellipse": 4, "ellipse": 5, "conic": 5, "cylinder": 5, "cone": 6}
FEWEST |= {"torus": 7, "ellipsoid": 9, "ellipse3d": 4, "rectangle": 5, "box": 9}
ROUND_IN_SPACE = ["sphere", "cylinder", "cone", "torus", "ellipsoid"]


def refuses(cause, model, points, **options):
    with pytest.raises(sf.FitError, match=cause):
        sf.fit(model, points, **options)


def good_points(name):
    """Fitted once, so that bad ones of the same kind meet the shorter path of later calls."""
    points = make(name, noise=0.01).points
    sf.fit(name, points)
    sf.fit(name, points, weights=np.ones(len(points)))
    sf.fit(name, points, sigma=np.ones(len(points)))
    return points


def posed(points, noise=0.0, seed=0):
    rng = np.random.default_rng(seed)
    d = points.shape[1]
    return points @ rotation(rng, d) + rng.uniform(-9, 9, d) + rng.normal(0, noise, points.shape)


def rings(radii, heights, count=24):
    turn = np.linspace(0, 2 * np.pi, count, endpoint=False)
    pairs = zip(radii, heights, strict=True)
    return np.vstack(
        [np.c_[r * np.cos(turn), r * np.sin(turn), np.full(count, h)] for r, h in pairs]
    )


def test_a_fit_error_is_a_value_error():
    assert issubclass(sf.FitError, ValueError)


@every_shape
def test_too_few_points(name):
    points, fewest = good_points(name), FEWEST[name]
    for count in {0, 1, fewest - 1}:
        refuses(f"too few points.* at least {fewest}, but got {count}", name, points[:count])
    refuses("too few", name, [])
    refuses("too few", name, points, weights=np.zeros(60))
    refuses(f"but got {fewest - 1}", name, points, weights=1.0 * (np.arange(60) < fewest - 1))


@every_shape
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("row", [0, 17, 59])
def test_a_value_that_is_not_finite(name, value, row):
    points = good_points(name)
    points[row, -1] = value
    refuses(f"row {row} is not finite", name, points)
    refuses(f"row {row} is not finite", name, points, weights=np.ones(60))


@every_shape
@pytest.mark.parametrize("row", [0, 17])
def test_bad_weights_and_sigma(name, row):
    points, is_bad = good_points(name), np.arange(60) == row
    refuses(f"row {row} is negative", name, points, weights=np.where(is_bad, -1e-9, 1))
    refuses("row 0 is negative", name, points, weights=-np.ones(60))
    for value in (np.nan, np.inf):
        refuses(f"row {row} is not finite", name, points, weights=np.where(is_bad, value, 1))
    for value in (0.0, -1.0, np.nan, np.inf):
        refuses(
            f"sigma must be positive.*row {row}", name, points, sigma=np.where(is_bad, value, 1)
        )
        refuses("sigma must be positive", name, points, sigma=value)
    refuses("sigma must be positive", name, points, sigma=-np.ones(60))
    for shape in [(), (59,), (60, 1)]:
        refuses("one a point", name, points, weights=np.ones(shape))
    for shape in [(59,), (60, 7), (60, 1, 1)]:
        refuses("does not match", name, points, sigma=np.ones(shape))


@every_shape
def test_wrong_layouts(name):
    points = good_points(name)
    refuses("transposed", name, points[:, -3:].T if name == "track" else points.T)
    refuses("one point a row", name, points.ravel())
    refuses("one point a row", name, points.reshape(6, 10, -1))
    refuses("one point a row", name, 3.0)
    refuses("columns, but got 1", name, points[:, :1])
    if name not in ("line", "track"):
        refuses(f"{points.shape[1]} columns, but got 4", name, np.c_[points, points][:, :4])


@pytest.mark.parametrize(
    ("points", "cause"),
    [
        (np.ones((5, 2), complex), "complex"),
        ([(0, 1), (1, 0), (1j, 1)], "complex"),
        (np.ma.masked_equal([(0, 1), (1, 0), (9, 1), (2, 2)], 9), "masked values, first in row 2"),
        ([(0, 1), (1, 0), (2,)], "equal length"),
        ([(0, 1), (1, 0), (None, 1), (2, 2)], "row 2 is not finite"),
        ([("0", "1"), ("1", "0"), ("2", "2")], "must be numbers"),
        (np.zeros((5, 2), "datetime64[s]"), "must be numbers"),
        (pd.DataFrame({"x": [0, 1, 2], "y": ["a", "b", "c"]}), "real numbers"),
        (pl.DataFrame({"x": [0, 1, 2, 3], "y": [1, None, 0, 3]}), "row 1 is not finite"),
        ("points.csv", "must be numbers"),
        (None, "one point a row"),
    ],
)
def test_values_that_are_not_real_numbers(points, cause):
    refuses(cause, sf.Circle, points)


@every_shape
@pytest.mark.parametrize("value", [0.0, 0.1, 5e6 + 0.1])
def test_identical_points(name, value):
    points = np.full(good_points(name).shape, value)
    refuses("two different times" if name == "track" else "identical", name, points)


@pytest.mark.parametrize("name", sorted(set(MAKERS) - {"line", "track"}))
@pytest.mark.parametrize(("dtype", "offset"), [("f8", 0), ("f8", 5e6), ("f4", 0), ("f4", 1e3)])
def test_collinear_points(name, dtype, offset):
    points = make("line", dimension=make(name).spatial).points + offset
    refuses("collinear", name, points.astype(dtype))


@pytest.mark.parametrize("name", ROUND_IN_SPACE)
@pytest.mark.parametrize("flat", ["plane", "circle3d"])
def test_coplanar_points(name, flat):
    refuses("coplanar.*plane.*circle3d", name, make(flat).points)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("noise", [0, 1e-3])
@pytest.mark.parametrize(
    ("name", "points", "simpler"),
    [
        ("cylinder", rings([2], [0]), "circle3d"),
        ("sphere", rings([2], [0]), "circle3d"),
        ("cone", rings([2], [0]), "circle3d"),
        ("cone", rings([2, 2, 2], [0, 1, 2]), "cylinder"),
        ("ellipsoid", rings([2, 1.5], [0, 1]), "sphere"),
        ("torus", rings([2] * 5, range(5)), "cylinder"),
        ("torus", make("sphere", count=200).points, "sphere"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_points_of_a_simpler_shape_name_it(name, points, simpler, noise, seed):
    refuses(simpler, name, posed(points, noise, seed))


@pytest.mark.parametrize("method", ["geometric", "direct"])
@pytest.mark.parametrize("count", [24, 100])
def test_noisy_rings_fix_no_ellipsoid_but_half_of_one_does(count, method):
    for seed in range(100):
        two_rings = posed(rings([2, 1.5], [0, 1], count), 1e-3, seed)
        refuses("two rings", sf.Ellipsoid, two_rings, method=method)
        half = make("ellipsoid", seed, 2 * count, partial=True, noise=0.03).points
        assert sf.fit(sf.Ellipsoid, half, method=method).rms < 0.05


@pytest.mark.parametrize("name", ["circle", "aligned-ellipse", "ellipse", "conic", "sphere"])
def test_repeats_do_not_make_up_for_missing_points(name):
    points = make(name).points[: FEWEST[name] - 1]
    refuses("no unique", name, np.tile(points, (10, 1)))


def test_symmetry_that_leaves_a_line_or_plane_free():
    refuses("no unique line", sf.Line, posed(rings([1], [0])))
    refuses("no unique plane", sf.Plane, posed(np.r_[np.eye(3), -np.eye(3)]))


def test_open_curves_have_no_best_ellipse():
    x = np.linspace(-2, 2, 30)
    for y in (x * x, np.hypot(1, x)):
        refuses("conic", sf.Ellipse, posed(np.c_[x, y]))
    refuses("ellipse", sf.Ellipse, posed(np.c_[x, x * x]), method="direct")


def test_a_zigzag_has_no_best_circle():
    zigzag = np.c_[[-3, -2, -1, 1, 2, 3], [0.1, -0.1, 0.1, -0.1, 0.1, -0.1]]
    refuses("infinity", sf.Circle, zigzag)
    for seed in range(10):
        refuses("infinity", sf.Circle, posed(zigzag, seed=seed))
        refuses("infinity", sf.Sphere, posed(np.c_[zigzag.repeat(2, 0), [-2, 2] * 6], seed=seed))


def test_wrong_calls():
    points = good_points("circle")
    refuses("did you mean 'circle'", "cirlce", points)
    refuses("choose from geometric, direct, taubin, hyper", "circle", points, method="best")
    refuses("no method 'direct'", "cylinder", make("cylinder").points, method="direct")
    refuses("differ by axis", "circle", points, sigma=(1, 2))
    refuses("by point or by axis", "line", [(0, 1), (2, 3)], sigma=[1, 2])
    refuses("start must be a circle", "circle", points, start=sf.Sphere((0, 0, 0), 1))
    refuses("needs no start", "circle", points, start=sf.Circle((0, 0), 1), method="hyper")
    with pytest.raises(TypeError, match="pass the class"):
        sf.fit(sf.Circle((0, 0), 1), points)
    with pytest.raises(TypeError, match="a model is"):
        sf.fit(points, sf.Circle)


@pytest.mark.parametrize(
    ("kind", "fields", "cause"),
    [
        (sf.Circle, ((0, 0), 0), "radius must be positive"),
        (sf.Circle, ((0, 0, 0), 1), "center must be 2 numbers"),
        (sf.Ellipse, ((0, 0), (1, -1), 0), "semi_axes must be positive"),
        (sf.Line, ((0, 0), (0, 0)), "direction must not be zero"),
        (sf.Line, ((0, 0), (0, 0, 1)), "direction must be 2 numbers"),
        (sf.Cone, ((0, 0, 0), (0, 0, 1), 30), "radians"),
        (sf.Ellipsoid, ((0, 0, 0), (3, 2, 1), np.ones((3, 3))), "perpendicular"),
        (sf.Conic, ([0] * 6,), "must not all be zero"),
    ],
)
def test_impossible_shapes(kind, fields, cause):
    with pytest.raises(sf.FitError, match=cause):
        kind(*fields)
