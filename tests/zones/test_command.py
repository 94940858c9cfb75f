"""Inspection from the command line."""

import csv
import io
import json

import numpy as np
import pytest

import shapefit as sf
from shapefit.cli import main

TIP = "--tip-radius 2.49978271104"


@pytest.fixture
def shapefit(capsys, tmp_path, monkeypatch):
    """Write the groups to in.csv, and run `shapefit fit`. Gives the status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(shape, points, flags):
        groups = points if isinstance(points, dict) else {None: points}
        rows = [[*row, *[label] * bool(label)] for label, p in groups.items() for row in p.tolist()]
        header = [*"xyz"[: len(rows[0]) - (None not in groups)], *["part"] * (None not in groups)]
        with open("in.csv", "w", newline="") as file:
            csv.writer(file).writerows([header, *rows])
        by = [] if None in groups else ["--by", "part"]
        return main(["fit", shape, "in.csv", *by, *flags.split()]), *capsys.readouterr()

    return run


def ring(radius=5.0, form=0.02, center=(3, -2)):
    """Its points lie alternately on the two circles of its minimum zone, or a little within."""
    angles = np.arange(60) * np.pi / 30
    radii = radius + form / 2 * np.where(
        np.arange(60) % 15, 0.4 * np.cos(angles), np.cos(2 * angles)
    )
    return np.c_[np.cos(angles), np.sin(angles)] * radii[:, None] + center


@pytest.mark.parametrize("method", ["geometric", "taubin", "inscribed", "minimum-zone"])
@pytest.mark.parametrize(("limit", "status"), [(0.0201, 0), (0.0199, 3)])
def test_form_is_judged_by_the_minimum_zone_whatever_the_method(shapefit, method, limit, status):
    assert np.ptp(sf.fit("circle", ring()).shape.distance(ring())) > 0.0201
    found = shapefit("circle", ring(), f"--method {method} --tolerance form=:{limit} --format json")
    record, verdict = json.loads(found[1]), "fail" if status else "pass"
    assert (found[0], record["verdict"]) == (status, verdict)
    form = {"name": "form", "value": pytest.approx(0.02), "low": None, "high": limit}
    assert record["tolerances"] == [form | {"verdict": verdict}]
    assert sf.Fit.from_dict(record).shape.radius == pytest.approx(5, abs=0.02)


def test_outliers_count_for_the_form(shapefit):
    noisy = ring(form=0) + np.random.default_rng(0).normal(0, 1e-3, (60, 2))
    points = np.vstack([noisy, [(8.5, -2)]])
    status, out, _ = shapefit("circle", points, "--ransac --tolerance form=:0.1 --format json")
    assert (status, json.loads(out)["n_left_out"] >= 1) == (3, True)


def test_a_failure_is_printed_in_full(shapefit):
    flags = "--method minimum-zone --tolerance diameter=9.9:10.1 --tolerance form=:0.01999999"
    status, out, err = shapefit("circle", ring(), flags)
    lines = [" ".join(line.split()) for line in out.splitlines()]
    assert (status, err) == (3, "shapefit: the result is out of tolerance\n")
    assert lines[-5:] == [
        "minimum zone 0.02",
        "contacts 4 points",
        "tolerance on diameter pass: 10, for 9.9 to 10.1",
        "tolerance on form fail: 0.02, for at most 0.01999999",
        "verdict fail",
    ]


def test_each_group_has_its_verdict_in_every_format(shapefit):
    parts = {"good": ring(), "large": ring(5.2), "rough": ring(form=0.2), "none": ring()[:2]}
    flags = "--tolerance diameter=9.9:10.1 --tolerance form=0.05 --format"
    status, out, err = shapefit("circle", parts, f"{flags} csv")
    rows = list(csv.DictReader(io.StringIO(out)))
    assert (status, "3 of 4 groups are out of tolerance" in err) == (3, True)
    assert [row["verdict"] for row in rows] == ["pass", "fail", "fail", "fail"]
    assert [row["diameter_verdict"] for row in rows] == ["pass", "fail", "pass", ""]
    assert float(rows[2]["form"]) == pytest.approx(0.2)
    records = json.loads(shapefit("circle", parts, f"{flags} json")[1])
    assert [record["verdict"] for record in records] == ["pass", "fail", "fail", "fail"]
    lines = shapefit("circle", parts, f"{flags} text")[1].splitlines()
    assert ["fail" in line for line in lines[2:]] == [False, True, True, True]


def test_tolerances_on_a_position_and_a_direction(shapefit):
    flags = "--method minimum-zone --format csv --tolerance position=3.03,-2.04:0.11"
    status, out, _ = shapefit("circle", ring(), f"{flags} --tolerance center=2,-3:4,-2.5")
    (row,) = csv.DictReader(io.StringIO(out))
    assert float(row["position"]) == pytest.approx(0.1)
    verdicts = [row[f"{name}_verdict"] for name in ("position", "center_x", "center_y")]
    assert (status, verdicts) == (3, ["pass", "pass", "fail"])
    tilted = np.c_[ring(), ring()[:, 0] * np.tan(np.radians(0.2))]
    assert shapefit("plane", tilted, "--tolerance normal=0,0,-1:0.21deg")[0] == 0
    assert "fail: 0.2 deg" in shapefit("plane", tilted, "--tolerance normal=0,0,1:0.19deg")[1]


@pytest.mark.parametrize(("probed", "radius"), [("inside", 6.5), ("outside", 3.5)])
def test_the_tip_is_allowed_for(shapefit, probed, radius):
    plain = json.loads(shapefit("circle", ring(), "--format json")[1])
    tip = f"--tip-radius 1.5 --probed {probed} --format json --residuals out.csv"
    record = json.loads(shapefit("circle", ring(), tip)[1])
    assert record["parameters"]["radius"] == pytest.approx(radius, abs=1e-3)
    assert record["stderr"]["radius"] == pytest.approx(plain["stderr"]["radius"])
    assert abs(np.loadtxt("out.csv", delimiter=",", skiprows=1)[:, 2]).max() < 0.02
    fixed = json.loads(shapefit("circle", ring(), f"{tip} --fix diameter={2 * radius}")[1])
    assert (fixed["parameters"]["radius"], fixed["rms"] < 0.01) == (radius, True)


def test_the_tip_moves_a_plane_and_its_errors(shapefit):
    rng = np.random.default_rng(1)
    points = np.c_[rng.uniform(-1, 1, (40, 2)), rng.normal(9, 0.01, 40)]
    out = shapefit("plane", points, "--tip-radius 2 --probed outside --format json")[1]
    plain, surface = sf.fit("plane", points), sf.Fit.from_dict(json.loads(out))
    assert np.allclose(surface.shape.point, plain.shape.point - 2 * plain.shape.normal)
    moved = np.c_[np.eye(3), -2 * np.eye(3)]
    assert np.allclose(
        surface.stderr["point"] ** 2, np.diag(moved @ plain.covariance @ moved.T), atol=0
    )


def test_shared_fields(shapefit):
    parts = {"a": ring(5), "b": ring(7, center=(3.01, -2))}
    records = json.loads(shapefit("circle", parts, "--shared center --format json")[1])
    assert records[0]["parameters"]["center"] == records[1]["parameters"]["center"]
    assert records[0]["parameters"]["center"][0] == pytest.approx(3.009, abs=2e-3)
    parts = {"a": ring(5), "b": ring(5.2, center=(30, 0))}
    records = json.loads(shapefit("circle", parts, "--shared diameter --format json")[1])
    assert [r["parameters"]["radius"] for r in records] == pytest.approx([5.1, 5.1], abs=1e-3)


def test_the_form_of_a_circle_in_space_is_radial(shapefit):
    points = np.c_[ring(), 0.05 * np.cos(5 * np.arange(60) * np.pi / 30)]
    plain = np.ptp(sf.fit("circle", ring()).shape.distance(ring()))
    for method, width in (("minimum-zone", 0.02), ("geometric", plain)):
        out = shapefit("circle3d", points, f"--method {method} --format csv")[1]
        assert float(next(csv.DictReader(io.StringIO(out)))["peak_to_valley"]) == pytest.approx(
            width, rel=1e-3
        )


def test_form_plots(shapefit, tmp_path):
    parts = {"$a": ring(), "b": ring(6)}
    assert shapefit("circle", parts, "--tolerance form=:0.01 --form-plot form.svg")[0] == 3
    assert "$a, circle: minimum zone 0.02, magnified" in (tmp_path / "form.svg").read_text("utf-8")


@pytest.mark.parametrize(
    ("shape", "flags", "reason"),
    [
        ("circle", "--tip-radius 1", "go together"),
        ("circle", "--probed inside", "go together"),
        ("ellipse", "--tip-radius 1 --probed inside", "is no ellipse"),
        ("line", "--tip-radius 1 --probed inside --fix point=0,0", "must be free"),
        ("circle", "--shared center", "needs --by"),
        ("circle", "--method inscribed --ransac", "holds every point"),
        ("circle", "--tolerance width=1:2", "no field 'width'"),
        ("ellipse", "--tolerance form=:1", "no field 'form'"),
        ("circle", "--tolerance radius=0.1", "cannot read"),
        ("circle", "--tolerance radius=2:1", "low end must come first"),
        ("circle", "--tolerance radius=1,2:3,4", "needs 1 number"),
        ("circle", "--tolerance form=:1,2", "needs 1 number"),
        ("circle", "--tolerance position=:1", "place and diameter"),
        ("circle", "--tolerance position=1,2,3:1", "needs 2 numbers"),
        ("line", "--tolerance point_z=1:2", "has no point_z"),
        ("ellipse", "--form-plot form.png", "--form-plot is for"),
    ],
)
def test_wrong_calls(shapefit, shape, flags, reason):
    status, out, err = shapefit(shape, ring() * ((9, 1) if shape == "line" else 1), flags)
    assert (status, out, reason in err) == (2, "", True)


def test_a_tip_larger_than_the_shaft(shapefit):
    status, _, err = shapefit("circle", ring(), "--tip-radius 6 --probed outside")
    assert (status, "leaves nothing" in err) == (1, True)


def test_the_published_figures_of_the_qif_part(shared_data, capsys):
    def run(shape, flags):
        file = str(shared_data / "scans" / "qif_part.csv")
        main(["fit", shape, file, "--by", "feature", "--format", "csv", *flags.split()])
        return {row["label"]: row for row in csv.DictReader(io.StringIO(capsys.readouterr().out))}

    def agrees(row, column, figure):
        return float(row[column]) == pytest.approx(figure, abs=2e-8)

    assert agrees(run("plane", "--method minimum-zone")["DATUMA"], "zone", 0.00676025187)
    assert agrees(run("cylinder", f"{TIP} --probed inside")["CYL_1"], "diameter", 30.11094079809)
    holes = f"--columns x,y {TIP} --probed inside --tolerance form=:0.05 --tolerance position="
    first, second = (run("circle", f"{holes}-33.05,{y}:0.4") for y in (-4.35, 43.05))
    assert agrees(first["DATUMB"], "diameter", 12.091599179226)
    assert agrees(first["CIRCLE1"], "diameter", 12.095569950907)
    assert agrees(first["CIRCLE2"], "diameter", 12.068425921099)
    assert agrees(first["CIRCLE1"], "form", 0.023337199995)
    assert agrees(first["CIRCLE2"], "form", 0.081326375416)
    assert agrees(first["CIRCLE1"], "position", 0.305735910303)
    assert agrees(second["CIRCLE2"], "position", 0.500918966209)
    assert (first["CIRCLE1"]["verdict"], second["CIRCLE2"]["verdict"]) == ("pass", "fail")
