"""The labels of `fit_many`, and other values as pandas and its kin hold them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import shapefit as sf

TURN = np.linspace(0, 6, 20)
RING = np.c_[np.cos(TURN), np.sin(TURN)]
RINGS = np.r_[RING, 2 * RING]


@pytest.mark.parametrize(
    "pair", [(1, "1"), (2**60, 2**60 + 1), (2.0**60, 2**60 + 1), ("a", "a\0"), ((1, 2), (1, 3))]
)
def test_distinct_labels_stay_apart(pair):
    fits = sf.fit_many("circle", RINGS, by=[pair[0]] * 20 + [pair[1]] * 20)
    radii = {label: fit.shape.radius for label, fit in zip(fits.labels.tolist(), fits, strict=True)}
    assert radii == pytest.approx({pair[0]: 1, pair[1]: 2})


@pytest.mark.parametrize(
    "by",
    [
        ["a"] * 39 + [None],
        ["a"] * 39 + [np.nan],
        [("a", 1)] * 39 + [("a", pd.NA)],
        np.r_[np.ones(39), np.nan],
        np.ma.array(np.ones(40, int), mask=np.arange(40) == 39),
        np.array(["2020-01-01"] * 39 + ["NaT"], "datetime64[D]"),
        np.array(["a"] * 39 + [None], np.dtypes.StringDType(na_object=None)),
        pd.array([2**60] * 39 + [None], "Int64"),
        pd.array(["a"] * 39 + [None], "string"),
        pd.Categorical(["a"] * 39 + [None]),
        pl.Series([1] * 39 + [None]),
    ],
    ids=lambda by: type(by).__name__,
)
def test_every_kind_of_missing_label_is_refused_with_its_row(by):
    with pytest.raises(sf.FitError, match="label of row 39 is missing"):
        sf.fit_many("circle", RINGS, by=by)


def test_a_groupby():
    frame = pd.DataFrame(RINGS, columns=["x", "y"]).assign(hole=np.repeat(["b", "a"], 20))
    frame = frame.sample(frac=1, random_state=0)
    wider = frame.assign(part=7, w=1.0)
    for groups, labels in [
        (frame.groupby("hole"), ["a", "b"]),
        (wider.groupby("hole", as_index=False, sort=False)[["x", "y"]], ["a", "b"]),
        (wider.groupby(["part", "hole"])[["x", "y"]], [(7, "a"), (7, "b")]),
    ]:
        table = sf.fit_many("circle", groups, weights=wider.w).to_dict()
        assert table["label"] == labels
        assert table["radius"] == pytest.approx([2, 1])
    with pytest.raises(sf.FitError, match="by=frame"):
        sf.fit_many("circle", pl.DataFrame(frame.to_dict("list")).group_by("hole"))


def test_a_missing_coordinate_is_named_by_its_row():
    frame = pd.DataFrame(RING, dtype="Float64")
    frame.iloc[7, 1] = pd.NA
    with pytest.raises(sf.FitError, match="row 7"):
        sf.fit("circle", frame)
