import csv
import json
import math
from pathlib import Path

import numpy as np
import pytest

import shapefit as sf


def rows_of(text):
    return list(csv.DictReader(text.splitlines()))


def strict_json(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_the_report(shapefit, table, ring):
    table(ring, "Easting [m],Northing [m]")
    status, out, err = shapefit("fit circle points.csv")
    assert (status, err) == (0, "")
    # The errors are 0.01 / √97 for the radius, and √2 times that for the centre.
    assert [" ".join(line.split()) for line in out.splitlines()] == [
        "circle from 100 points (Easting [m], Northing [m])",
        "center x 3.0000 ± 0.0014",
        "center y -2.0000 ± 0.0014",
        "radius 5.0000 ± 0.0010",
        "diameter 10.0000 ± 0.0020",
        "rms 0.01",
        "peak-to-valley 0.02",
    ]


def test_json_is_the_library_result(shapefit, table, ring):
    table(ring)
    _, out, err = shapefit("fit circle points.csv --method taubin --format json")
    assert strict_json(out) == sf.fit("circle", ring, method="taubin").to_dict()
    assert "(x, y)" in err


def test_csv_and_residuals(shapefit, table, ring):
    table(ring, "=a,b")
    (row,) = rows_of(shapefit("fit circle points.csv --format csv --residuals out.csv").out)
    assert float(row["center_y"]) == pytest.approx(-2)
    assert float(row["radius_stderr"]) == pytest.approx(0.01 / math.sqrt(97))
    assert Path("out.csv").read_text().startswith("'=a,b,residual\n")
    written = np.loadtxt("out.csv", delimiter=",", skiprows=1)
    assert np.array_equal(written[:, :2], ring)
    assert written[:, 2] == pytest.approx([0.01, -0.01] * 50)


@pytest.mark.parametrize("form", ["text", "csv", "json"])
@pytest.mark.parametrize("shape", ["line", "circle", "ellipse", "aligned-ellipse", "conic"])
def test_exact_points_of_a_circle_print_no_nan(shapefit, table, shape, form):
    table([[5, 0], [3, 4], [0, 5], [-4, 3], [-5, 0], [-3, -4]])
    status, out, _ = shapefit(f"fit {shape} points.csv --format {form}")
    assert status == 0
    assert "nan" not in out.lower()


def test_the_zone_of_a_3d_line_is_a_diameter(shapefit, table):
    table([[x, y, 0] for x in (0, 10, 20) for y in (-0.5, 0.5)], "x,y,z")
    (row,) = rows_of(shapefit("fit line points.csv --format csv").out)
    assert float(row["peak_to_valley"]) == pytest.approx(1)


def test_a_point_of_no_weight_counts_for_nothing(shapefit, table, ring):
    table([*np.c_[ring, np.ones(100)], [50, 50, 0]], "x,y,w")
    (row,) = rows_of(shapefit("fit circle points.csv --weights w --format csv").out)
    assert [float(row["radius"]), float(row["peak_to_valley"])] == pytest.approx([5, 0.02])


@pytest.mark.parametrize("angle", ["30deg", "30°", repr(math.pi / 6), f"{math.pi / 6}rad"])
def test_held_fields(shapefit, table, angle):
    t = np.linspace(0, 6, 30)
    z = (4 * np.cos(t) + 2j * np.sin(t)) * np.exp(0.5j)
    table(np.c_[z.real, z.imag])
    out = shapefit(
        f"fit ellipse points.csv --fix angle={angle} --fix center=-0.1,0 --format json"
    ).out
    parameters = strict_json(out)["parameters"]
    assert (parameters["angle"], parameters["center"]) == (math.pi / 6, [-0.1, 0])


def test_a_track_takes_its_time_from_a_named_column(shapefit, table):
    table([[t, 1 + 2 * t, 5 - t] for t in range(6)], "t,x,y")
    (row,) = rows_of(shapefit("fit track points.csv --format csv").out)
    assert [float(row["velocity_x"]), float(row["velocity_y"])] == pytest.approx([2, -1])


def test_skipped_rows_are_counted(shapefit, table, ring):
    table([*ring, ["1", "?"]])
    assert "line 102, column 2 ('y')" in shapefit("fit circle points.csv").err
    status, _, err = shapefit("fit circle points.csv --skip-invalid")
    assert (status, err) == (0, "Skipped 1 invalid row.\n")


@pytest.mark.parametrize("flags", ["--ransac", "--threshold 0.1"])
def test_ransac_marks_the_outliers(shapefit, table, flags):
    errors = np.random.default_rng(0).uniform(-0.01, 0.01, 100)
    z = (5 + errors) * np.exp(2j * np.pi * np.arange(100) / 100)
    table([*np.c_[z.real, z.imag], [0, 0], [1, 2], [9, 9]])
    out = shapefit(f"fit circle points.csv {flags} --format csv --residuals out.csv").out
    (row,) = rows_of(out)
    assert float(row["radius"]) == pytest.approx(5 + errors.mean(), abs=1e-5)
    assert 0.019 < float(row["peak_to_valley"]) < 0.025
    marks = [row["inlier"] for row in rows_of(Path("out.csv").read_text())]
    assert marks == ["1"] * 100 + ["0"] * 3


@pytest.fixture
def holes(table, ring):
    """Two interleaved circles, and a group too small to fit."""
    rows = [row for x, y in ring for row in (["z\x1b[31m", x, y], ["=1+1", 2 * x, 2 * y])]
    table([*rows, ["007", 1, 2]], "hole,x,y")


@pytest.mark.parametrize("flags", ["", "--threshold 0.5"])
def test_groups_come_in_the_order_of_the_file(shapefit, holes, flags):
    status, out, err = shapefit(
        f"fit circle points.csv --by hole --format csv --residuals r.csv {flags}"
    )
    first, second, third = rows_of(out)
    assert [row["label"] for row in rows_of(out)] == ["z\\x1b[31m", "'=1+1", "007"]
    assert [float(first["radius"]), float(second["radius"])] == pytest.approx([5, 10])
    assert float(second["peak_to_valley"]) == pytest.approx(0.04)
    assert (first["status"], third["radius"]) == ("ok", "")
    assert "point" in third["status"]
    assert status == 0
    assert "1 of 3 groups" in err
    residuals = rows_of(Path("r.csv").read_text())
    assert [float(row["residual"]) for row in residuals[:4]] == pytest.approx(
        [0.01, 0.02, -0.01, -0.02]
    )
    assert (residuals[1]["label"], residuals[-1]["residual"]) == ("'=1+1", "")


def test_groups_as_text_and_json(shapefit, holes):
    out = shapefit("fit circle points.csv --by hole").out
    assert len(out.splitlines()) == 5
    assert "10.0000 ± 0.0020" in out
    assert "\x1b" not in out
    entries = strict_json(shapefit("fit circle points.csv --by 1 --format json").out)
    assert (entries[1]["label"], entries[1]["parameters"]["radius"]) == ("=1+1", pytest.approx(10))


def test_it_is_a_failure_if_no_group_is_fitted(shapefit, table):
    table([["a", 1, 2], ["b", 3, 4]], "hole,x,y")
    assert shapefit("fit circle points.csv --by hole").status == 1


@pytest.mark.parametrize(("name", "start"), [("a.png", b"\x89PNG"), ("a.PDF", b"%PDF")])
def test_plot(shapefit, table, ring, name, start):
    table(ring, r"$\broken{$,b")
    assert shapefit(f"fit circle points.csv --plot {name}").status == 0
    assert Path(name).read_bytes().startswith(start)


def test_plot_of_groups(shapefit, holes):
    assert shapefit("fit circle points.csv --by hole --threshold 0.5 --plot a.svg").status == 0
    assert "=1+1" in Path("a.svg").read_text()
