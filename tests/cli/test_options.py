"""The flags that pass what the user knows, and what the report adds to a shape's fields."""

import csv
import json
from pathlib import Path

import numpy as np
import pye57
import pytest

import shapefit as sf


def row_of(outcome):
    (row,) = csv.DictReader(outcome.out.splitlines())
    return row


def lines_of(outcome):
    return [" ".join(line.split()) for line in outcome.out.splitlines()]


@pytest.mark.parametrize("flags", ["--sigma 0,sy", "--sigma 0,column3"])
def test_slope_and_intercept_are_those_of_weighted_regression(shapefit, table, flags):
    rng = np.random.default_rng(0)
    x, errors = np.linspace(10, 20, 30), rng.uniform(0.05, 0.2, 30)
    y = 3 - 0.7 * x + rng.normal(0, errors)
    table(np.c_[x, y, errors], "a,b,sy")
    expected, covariance = np.polyfit(x, y, 1, w=1 / errors, cov="unscaled")
    row = row_of(shapefit(f"fit line points.csv {flags} --format csv"))
    assert [float(row["slope"]), float(row["intercept"])] == pytest.approx(expected)
    found = [float(row["slope_stderr"]), float(row["intercept_stderr"])]
    assert found == pytest.approx(np.sqrt(np.diag(covariance)), rel=1e-5)
    assert float(row["chi2"]) == pytest.approx(
        (((y - np.polyval(expected, x)) / errors) ** 2).sum()
    )


def test_a_vertical_line_has_no_slope(shapefit, table):
    table([[2, y] for y in range(9)])
    outcome = shapefit("fit line points.csv")
    assert outcome.status == 0
    assert "slope" not in outcome.out


@pytest.mark.parametrize("flags", ["--sigma 0.02", "--sigma s", "--sigma s,s"])
def test_sigma_makes_the_errors_absolute(shapefit, table, ring, flags):
    table([[*point, 0.02, "a"] for point in ring], "x,y,s,part")
    lines = lines_of(shapefit(f"fit circle points.csv {flags}"))
    assert {"radius 5.0000 ± 0.0020", "chi-square 25", "degrees of freedom 97"} <= set(lines)
    row = row_of(shapefit(f"fit circle points.csv {flags} --by part --format csv"))
    assert float(row["diameter_stderr"]) == pytest.approx(0.004)


def test_a_diameter_may_be_fixed(shapefit, table, ring):
    table(ring)
    assert (
        row_of(shapefit("fit circle points.csv --fix diameter=9 --format csv"))["radius"] == "4.5"
    )


@pytest.fixture
def two_rings(table, ring):
    """100 points at radius 5, and 50 at radius 10."""
    table([[*point, "a"] for point in np.r_[ring, 2 * ring[::2]]], "x,y,part")


@pytest.mark.parametrize(("limit", "radius"), [("diameter=15:", 10), ("radius=:7", 5)])
def test_a_limit_chooses_the_shape(shapefit, two_rings, limit, radius):
    row = row_of(shapefit(f"fit circle points.csv --threshold 0.1 --limit {limit} --format csv"))
    assert float(row["radius"]) == pytest.approx(radius, abs=0.03)


def test_too_few_inliers_are_no_fit(shapefit, two_rings):
    assert shapefit("fit circle points.csv --threshold 0.1 --min-inliers 100").status == 0
    assert shapefit("fit circle points.csv --threshold 0.1 --min-inliers 120").status == 1


def test_every_format_counts_the_points_left_out(shapefit, two_rings):
    command = "fit circle points.csv --threshold 0.1"
    assert {"left out 50", "peak-to-valley 0.02 (of the inliers)"} <= {*lines_of(shapefit(command))}
    assert row_of(shapefit(f"{command} --format csv"))["n_left_out"] == "50"
    assert json.loads(shapefit(f"{command} --format json").out)["n_left_out"] == 50
    _, titles, row = lines_of(shapefit(f"{command} --by part"))
    assert titles.startswith("label points left out")
    assert "peak-to-valley of inliers" in titles
    assert row.startswith("a 100 50 ")


@pytest.mark.parametrize("name", ["binary.ply", "ascii.ply", "line.npy", "line.e57"])
def test_the_rounding_of_float32_is_known(shapefit, name):
    line = np.linspace([10, 20, 5], [13, 21.7, 5.3], 200, dtype="<f4")
    axes = "".join(f"property float {axis}\n" for axis in "xyz")
    header = f"ply\nformat {{}} 1.0\nelement vertex 200\n{axes}end_header\n"
    Path("binary.ply").write_bytes(header.format("binary_little_endian").encode() + line.tobytes())
    np.savetxt("ascii.ply", line, "%.9g", header=header.format("ascii"), comments="")
    np.save("line.npy", line)
    with pye57.E57("line.e57", "w") as file:
        file.write_scan_raw({f"cartesian{axis}": x for axis, x in zip("XYZ", line.T, strict=True)})
    status, _, err = shapefit(f"fit plane {name}")
    assert status == 1
    assert "collinear" in err


@pytest.mark.parametrize("sigma", [None, 0.002])
def test_each_group_gets_the_result_of_its_own_fit(shapefit, table, sigma):
    rng, turn = np.random.default_rng(0), np.linspace(0, 2 * np.pi, 60, endpoint=False)
    groups = {
        "plain": 5 * np.exp(1j * turn),
        "oval": (5 + 0.1 * np.cos(2 * turn)) * np.exp(1j * turn),
        "short": 5 * np.exp(1j * turn / 90),
        "filled": np.sqrt(rng.uniform(size=60)) * np.exp(1j * turn),
        "three": 5 * np.exp(1j * turn[::20]),
        "five": 5 * np.exp(1j * turn[::12]),
    }
    groups = {
        k: np.c_[z.real, z.imag] + rng.normal(0, 0.01, (len(z), 2)) for k, z in groups.items()
    }
    table([[name, *point] for name, points in groups.items() for point in points], "part,x,y")
    command = "fit circle points.csv --by part" + (f" --sigma {sigma}" if sigma else "")
    entries = json.loads(shapefit(f"{command} --format json").out)
    for entry, points in zip(entries, groups.values(), strict=True):
        expected = sf.fit("circle", points, sigma=sigma).to_dict()
        assert (entry["notes"], entry["dof"]) == (expected["notes"], expected["dof"])
        for key in ("chi2", "covariance"):
            np.testing.assert_allclose(entry[key] or 0, expected[key] or 0, 1e-6, 1e-15)
    if sigma is None:
        outcome = shapefit(command)
        assert "barely fix" in entries[2]["status"]
        assert "barely fix" in lines_of(outcome)[4]
        assert "five: The fit has only 2 degrees of freedom" in outcome.err


def test_a_report_with_few_degrees_of_freedom_says_so(shapefit, table, ring):
    table(ring[::15])
    assert "4 (a 95% interval is ± 2.8 errors" in shapefit("fit circle points.csv").out
    assert "4 degrees of freedom" in shapefit("fit circle points.csv --format csv").err
    table(ring[::13])
    assert "freedom" not in shapefit("fit circle points.csv").out


@pytest.mark.parametrize("limits", ["-1deg:1deg", "-1:1deg", "179deg:181deg", "0+-1deg"])
def test_an_axis_is_judged_across_the_jump_of_its_angle(shapefit, table, limits):
    turns = np.arange(20) * np.pi / 10
    for degrees, status in ((-0.5, 0), (0.5, 0), (-2, 3), (2, 3)):
        oval = (3 * np.cos(turns) + 1j * np.sin(turns)) * np.exp(1j * np.radians(degrees))
        table(np.c_[oval.real, oval.imag])
        assert shapefit(f"fit ellipse points.csv --tolerance angle={limits}").status == status


@pytest.mark.parametrize(("angle", "status"), [("0.35", 0), ("0.25", 1), ("20deg", 0)])
def test_a_limit_takes_a_bare_fraction_for_radians(shapefit, table, angle, status):
    table(np.outer(np.arange(30), (np.cos(0.3), np.sin(0.3))))
    assert shapefit(f"fit line points.csv --limit direction=1,0:{angle}").status == status


@pytest.mark.parametrize("sign", ["±", "+-", "+/-"])
def test_a_range_may_be_a_value_and_its_margin(shapefit, table, ring, sign):
    table(ring)
    flags = f"--tolerance diameter=10.1{sign}0.05 --tolerance center=3,-2{sign}0.1 --format json"
    verdicts = json.loads(shapefit(f"fit circle points.csv {flags}").out)["tolerances"]
    assert [(v["low"], v["high"], v["verdict"]) for v in verdicts] == [
        (10.05, 10.15, "fail"),
        (2.9, 3.1, "pass"),
        (-2.1, -1.9, "pass"),
    ]


def test_a_slope_may_have_a_tolerance(shapefit, table):
    table([(0, 1), (1, 3), (2, 5)])
    assert shapefit("fit line points.csv --tolerance slope=1.9:2.1").status == 0
    assert shapefit("fit line points.csv --tolerance intercept=:0.9").status == 3


def test_a_note_that_groups_share_is_said_once(shapefit, table, ring):
    table([[*point, name] for name in ("a: 1", "b") for point in ring[::25]], "x,y,part")
    (note,) = shapefit("fit circle points.csv --by part").err.splitlines()
    assert note.startswith("a: 1, b: The fit has only 1 degree of freedom")


def test_axes_are_fixed_row_by_row(shapefit, table):
    directions = np.random.default_rng(0).normal(size=(40, 3))
    table(directions / np.linalg.norm(directions, axis=1)[:, None] * (2, 3, 1), "x,y,z")
    row = row_of(shapefit("fit ellipsoid points.csv --fix axes=0,1,0,1,0,0,0,0,1 --format csv"))
    assert [float(row[f"semi_axes_{i}"]) for i in range(3)] == pytest.approx([3, 2, 1])
