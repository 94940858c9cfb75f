"""What holds for every shape. A new shape joins by getting a maker and an oracle."""

import copy
import dataclasses
import json
import pickle
import weakref

import numpy as np
import oracles
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from makers import MAKERS, Case, make, moved, on_map, random_turn
from numpy.testing import assert_allclose, assert_array_equal
from oracles import assert_same_shape, fields_of

import shapefit as sf
from shapefit import catalog

NAMES = catalog.shape_names()
GEOMETRIC = [name for name in NAMES if name != "conic"]
every_shape = pytest.mark.parametrize("name", NAMES)
geometric_shape = pytest.mark.parametrize("name", GEOMETRIC)
seeds = st.integers(0, 2**32)


def truth(case):
    return oracles.anchored(case.name, case.fields, case.points.mean(0))


def fitted(case):
    """The case, with the fitted fields in place of the true ones."""
    return case._replace(fields=fields_of(sf.fit(case.name, case.points).shape))


def test_every_shape_has_a_maker_and_an_export():
    assert sorted(MAKERS) == NAMES
    for name in NAMES:
        kind = catalog.shape_class(name)
        assert getattr(sf, kind.__name__) is kind


@every_shape
@given(seeds, st.integers(30, 300), st.booleans())
def test_exact_points_are_recovered(name, seed, count, partial):
    case = make(name, seed, count, partial=partial)
    fit = sf.fit(name, case.points)
    assert_same_shape(fit.shape, truth(case), 1e-10)
    assert fit.rms < 1e-12
    assert fit.n_points == count


@geometric_shape
@pytest.mark.parametrize("partial", [False, True])
@pytest.mark.parametrize("noise", [1e-6, 0.02])
def test_the_fit_is_the_least_squares_optimum(name, partial, noise):
    case = make(name, 1, partial=partial, noise=noise)
    fit, best = sf.fit(name, case.points), oracles.optimum(*case)
    assert_same_shape(fit.shape, best, 1e-6 * noise + 1e-11)
    misses = oracles.distance(name, best, case.points)
    assert fit.rms == pytest.approx(np.sqrt(np.mean(misses**2)), rel=1e-8)


@geometric_shape
@given(seeds, st.integers(30, 300), st.booleans())
def test_no_fit_is_worse_than_the_true_shape(name, seed, count, partial):
    case = make(name, seed, count, partial=partial, noise=0.01)
    misses = oracles.distance(*fitted(case))
    assert misses @ misses <= np.sum(oracles.distance(*case) ** 2)


@every_shape
@given(seeds, st.floats(-100, 100), st.floats(-6, 6))
def test_the_fit_turns_shifts_and_scales_with_the_points(name, seed, shift, exponent):
    case, scale = fitted(make(name, seed, noise=0.01)), 10.0**exponent
    turn = random_turn(case, np.random.default_rng(seed + 1))
    after = moved(case, turn, shift * scale, scale, delay=shift)
    assert_same_shape(sf.fit(name, after.points).shape, after.fields, 1e-8, scale)


@every_shape
@given(seeds)
def test_the_order_of_the_points_does_not_matter(name, seed):
    case = fitted(make(name, seed, noise=0.01))
    shuffled = np.random.default_rng(seed).permutation(case.points)
    assert_same_shape(sf.fit(name, shuffled).shape, case.fields, 1e-9)


@every_shape
@pytest.mark.parametrize("scale", [1e-150, 1e-30, 1e30, 1e150])
def test_extreme_scales(name, scale):
    case = make(name, 2, noise=0.01)
    points = case.points * np.where(np.arange(case.points.shape[1]) < case.spatial, scale, 1)
    plain, fit = sf.fit(name, case.points), sf.fit(name, points)
    assert fit.rms / scale == pytest.approx(plain.rms, rel=1e-9)
    assert_allclose(fit.shape.distance(points) / scale, plain.shape.distance(case.points), 0, 1e-9)
    for field, error in (plain.stderr or {}).items():
        unit = 1 if field in ("direction", "normal", "axes", "angle", "half_angle") else scale
        assert_allclose(fit.stderr[field] / unit, error, 1e-4, 1e-9, err_msg=field)


@every_shape
@pytest.mark.parametrize("partial", [False, True])
def test_map_coordinates_lose_only_their_rounding(name, partial):
    case = make(name, 3, partial=partial, noise=0.01)
    far = on_map(case).points
    offset = np.round(far[0])
    fit, near = sf.fit(name, far), sf.fit(name, far - offset)  # the subtraction is exact
    assert fit.rms == pytest.approx(near.rms, rel=1e-9)
    assert_allclose(fit.shape.distance(far), near.shape.distance(far - offset), 0, 3e-9)


def read_only(points):
    points = points.copy()
    points.flags.writeable = False
    return points


def unaligned(points):
    records = np.zeros(len(points), [("flag", "u1"), ("at", "f8", points.shape[1])])
    records["at"] = points
    return records["at"]


FORMS = {
    "lists": np.ndarray.tolist,
    "Fortran order": np.asfortranarray,
    "strided": lambda p: np.repeat(p, 2, 0)[::2],
    "negative strides": lambda p: p[::-1, ::-1].copy()[::-1, ::-1],
    "read-only": read_only,
    "big-endian": lambda p: p.astype(">f8"),
    "unaligned": unaligned,
    "objects": lambda p: p.astype(object),
    "contour": lambda p: p[:, None],
    "nothing masked": np.ma.masked_invalid,
    "pandas": pd.DataFrame,
    "pandas nullable": lambda p: pd.DataFrame(p, dtype="Float64"),
    "polars": pl.DataFrame,
}


@every_shape
def test_any_form_of_array_gives_the_same_bits_and_is_unchanged(name):
    points = make(name, 4, 300, noise=0.01).points
    expected = sf.fit(name, points.copy()).shape
    for label, form in FORMS.items():
        given = form(points.copy())
        for _ in range(2):  # a call of a known kind takes a shorter path
            assert sf.fit(name, given).shape == expected, label
        assert_array_equal(expected.distance(given), expected.distance(points), label)
        assert_array_equal(expected.project(given), expected.project(points), label)
        assert_array_equal(np.asarray(given).reshape(points.shape), points, label)


@every_shape
@pytest.mark.parametrize("dtype", ["uint8", "int16", "int32", "uint64", "float16", "float32"])
def test_narrow_types_are_fitted_in_double_precision(name, dtype):
    points = make(name, 5, 200).points
    points = ((points - points.min(0)) * (250 / np.ptp(points, axis=0).max())).astype(dtype)
    assert_same_shape(
        sf.fit(name, points).shape, fields_of(sf.fit(name, points.astype(float)).shape), 1e-8
    )


@every_shape
def test_a_fit_neither_holds_nor_follows_the_callers_array(name):
    points, weights = make(name, 6, noise=0.01).points, np.linspace(1, 2, 60)
    expected = sf.fit(name, points.copy(), weights=weights.copy()).to_dict()
    fit, references = sf.fit(name, points, weights=weights), map(weakref.ref, (points, weights))
    references = list(references)
    points[:], weights[:] = 0, 0
    del points, weights
    assert [reference() for reference in references] == [None, None]
    assert fit.to_dict() == expected


@every_shape
def test_a_fit_pickles_prints_and_turns_into_json(name):
    kind = catalog.shape_class(name)
    fit = sf.fit(kind, make(name, 7, noise=0.01).points, sigma=0.01)
    report = json.loads(json.dumps(fit.to_dict(), allow_nan=False))
    assert report == fit.to_dict() == pickle.loads(pickle.dumps(fit)).to_dict()
    assert (report["shape"], report["rms"], report["n_points"]) == (name, fit.rms, 60)
    assert_same_shape(fit.shape, {k: np.array(v) for k, v in report["parameters"].items()}, 0)
    assert (fit.inliers, fit.threshold, fit.trials) == (None, None, None)
    assert repr(fit).startswith(f"Fit({kind.__name__}(")


@every_shape
def test_shapes_are_frozen_values(name):
    kind, fields = catalog.shape_class(name), make(name, 8).fields
    shape, other = kind(**fields), kind(**make(name, 9).fields)
    assert_same_shape(shape, fields, 1e-15)
    equals = [kind(*fields.values()), copy.deepcopy(shape), pickle.loads(pickle.dumps(shape))]
    equals.append(eval(repr(shape), {kind.__name__: kind}))
    assert {shape, other, *equals} == {shape, other}
    assert shape != other
    assert shape != name
    for field, value in fields.items():
        with pytest.raises(dataclasses.FrozenInstanceError):
            setattr(shape, field, value)
        if np.ndim(value):
            value[...] = 0  # the shape has its own copy
    assert shape == equals[0]
    for field in set(fields) - {"coefficients"}:
        assert not np.ndim(fields[field]) or not getattr(shape, field).flags.writeable
    with pytest.raises(dataclasses.FrozenInstanceError):
        shape.colour = "red"


@every_shape
def test_shapes_refuse_fields_that_are_not_finite(name):
    kind, fields = catalog.shape_class(name), make(name).fields
    for field, value in fields.items():
        with pytest.raises(sf.FitError, match=f"{field} must be finite"):
            kind(**fields | {field: np.full(np.shape(value), np.nan)})


@every_shape
@given(seeds, st.sampled_from([1e-9, 0.1, 3.0, 1e4]))
def test_distances_match_the_oracle(name, seed, spread):
    case = make(name, seed, noise=spread)
    shape = catalog.shape_class(name)(**case.fields)
    distances = shape.distance(case.points)
    assert_allclose(distances, oracles.distance(*case), 1e-10, 1e-13 * (1 + spread))
    assert shape.distance(case.points[7]) == pytest.approx(distances[7], rel=1e-12, abs=1e-14)


@geometric_shape
@given(seeds, st.sampled_from([1e-9, 0.1, 3.0, 1e4]))
def test_projections_lie_on_the_shape_at_the_least_distance(name, seed, spread):
    case = make(name, seed, noise=spread)
    feet = catalog.shape_class(name)(**case.fields).project(case.points)
    tolerance = 1e-12 * (1 + spread)
    assert_allclose(oracles.distance(name, case.fields, feet), 0, 0, tolerance)
    gaps = np.linalg.norm(feet - case.points, axis=1)
    assert_allclose(gaps, abs(oracles.distance(*case)), 0, tolerance)


@geometric_shape
def test_no_point_of_the_shape_is_nearer_than_the_oracle_says(name):
    """Checks the oracle itself against the parametric formulas."""
    case = make(name, 10, 5000)
    probes = case.points[:20] + np.random.default_rng(0).normal(0, 0.3, (20, case.points.shape[1]))
    gaps = np.linalg.norm(probes[:, None] - case.points, axis=2).min(1)
    distances = abs(oracles.distance(name, case.fields, probes))
    assert abs(oracles.distance(*case)).max() < 1e-13
    assert name == "track" or np.all(distances <= gaps + 1e-12)  # a track's are not orthogonal


@every_shape
def test_distances_of_no_points_and_of_nan(name):
    case = make(name)
    shape = catalog.shape_class(name)(**case.fields)
    assert shape.distance(case.points[:0]).shape == (0,)
    assert shape.project(case.points[:0]).shape == case.points[:0].shape
    case.points[3, 0] = np.nan
    assert np.flatnonzero(np.isnan(shape.distance(case.points))).tolist() == [3]
    assert np.flatnonzero(np.isnan(shape.project(case.points)).any(1)).tolist() == [3]


@every_shape
@given(seeds)
def test_signs_follow_their_documented_rules(name, seed):
    case = fitted(make(name, seed, noise=0.01))
    fields = case.fields
    upright = [fields[f] for f in ("normal", "direction") if f in fields]
    if name == "line":
        assert upright.pop() @ (case.points[-1] - case.points[0]) > 0
    elif name == "cone":
        assert upright.pop() @ (case.points.mean(0) - fields["apex"]) > 0
    elif name in ("ellipsoid", "box"):
        upright = fields["axes"][:2]
        assert np.linalg.det(fields["axes"]) == pytest.approx(1)
    assert all(vector.max() > -vector.min() for vector in upright)
    assert 0 <= fields.get("angle", 0) < np.pi


@every_shape
@given(seeds, st.integers(0, 12), st.integers(1, 3))
def test_any_small_grid_of_points_gives_a_true_result_or_a_fit_error(name, seed, count, reach):
    columns = make(name).points.shape[1]
    points = np.random.default_rng(seed).integers(-reach, reach + 1, (count, columns))
    try:
        fit = sf.fit(name, points)
    except sf.FitError:
        return
    case = Case(name, fields_of(fit.shape), points)
    assert np.isfinite(oracles.flat(case.fields)).all()
    assert fit.covariance is None or not np.isnan(fit.covariance).any()
    if name != "conic":
        assert fit.rms == pytest.approx(np.sqrt(np.mean(oracles.distance(*case) ** 2)), abs=1e-7)
