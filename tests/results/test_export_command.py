"""`--export`, and the sizes in the report of `detect`."""

import csv
import json

import numpy as np
import pytest
import trimesh
from ezdxf import readfile
from makers import MAP_ORIGIN, revolved

import shapefit as sf
from shapefit.cli import main


@pytest.fixture
def scan(tmp_path):
    """A floor of 4 by 3, and above it half of a pipe of length 2."""
    rng = np.random.default_rng(0)
    u, v = rng.uniform(0, 1, (2, 5000))
    points = np.vstack([np.c_[4 * u, 3 * v, 0 * u], revolved(np.pi * u, 0.5, 1 + 2 * v)])
    np.save(tmp_path / "scan.npy", points + rng.normal(0, 0.002, points.shape) + MAP_ORIGIN)
    return str(tmp_path / "scan.npy")


def test_detect_reports_sizes_and_exports_what_it_found(scan, tmp_path, capsys):
    assert main(["detect", scan, "--format", "json", "--export", str(tmp_path / "a.ply")]) == 0
    records = {record["shape"]: record for record in json.loads(capsys.readouterr().out)}
    floor, pipe = records["plane"], records["cylinder"]
    assert (floor["area"], pipe["area"]) == pytest.approx((12, np.pi), rel=0.03)
    assert (pipe["length"], pipe["coverage"]) == pytest.approx((2, 0.5), rel=0.01)
    assert sf.Fit.from_dict(pipe).shape.radius == pytest.approx(0.5, abs=1e-3)
    assert trimesh.load(tmp_path / "a.ply").area == pytest.approx(12 + np.pi, rel=0.03)

    main(["detect", scan, "--format", "csv"])
    rows = {row["shape"]: row for row in csv.DictReader(capsys.readouterr().out.splitlines())}
    assert (float(rows["plane"]["area"]), rows["plane"]["length"]) == (floor["area"], "")
    main(["detect", scan])
    assert f"length {pipe['length']:.4g}" in capsys.readouterr().out


def test_fit_exports_each_group_without_the_points_that_have_no_weight(tmp_path):
    rows = [(g, x, x + k, 1) for k, g in enumerate("AB") for x in range(4)]
    text = "".join(f"{g},{x},{y},{w}\n" for g, x, y, w in [*rows, ("A", 9, 0, 0), ("C", 0, 0, 1)])
    (tmp_path / "a.csv").write_text("edge,x,y,w\n" + text)
    options = ["--by", "edge", "--weights", "w", "--export", str(tmp_path / "a.dxf")]
    main(["fit", "line", str(tmp_path / "a.csv"), *options])
    lines = {line.dxf.layer: line.dxf.end for line in readfile(tmp_path / "a.dxf").modelspace()}
    assert {name: tuple(end.round(9)) for name, end in lines.items()} == {
        "A": (3, 3, 0),
        "B": (3, 4, 0),
    }


def test_a_bad_name_is_refused_before_the_work(tmp_path, capsys):
    (tmp_path / "a.ply").write_text("mine")
    assert main(["fit", "plane", "missing.csv", "--export", "a.step"]) == 2
    assert ".ply, .obj, .dxf" in capsys.readouterr().err
    assert main(["detect", str(tmp_path / "a.ply"), "--export", str(tmp_path / "a.ply")]) == 2
    assert (tmp_path / "a.ply").read_text() == "mine"
