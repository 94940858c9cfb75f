import csv
import json
from pathlib import Path

import numpy as np
import pytest

import shapefit as sf


@pytest.fixture
def scene(table):
    """3,000 points of a floor, and then 1,500 of a ball above it."""
    rng = np.random.default_rng(0)
    floor = np.c_[rng.uniform(-2, 2, (3000, 2)), np.zeros(3000)]
    ball = rng.normal(size=(1500, 3))
    ball = 0.5 * ball / np.linalg.norm(ball, axis=1, keepdims=True) + [0, 0, 1.5]
    points = np.r_[floor, ball] + rng.normal(0, 0.002, (4500, 3))
    table(points, "x,y,z")
    return points


@pytest.mark.parametrize(("name", "column"), [("out.csv", "shape"), ("out.ply", "scalar_shape")])
def test_labels_number_the_shapes(shapefit, scene, name, column):
    out = shapefit(f"detect points.csv --shapes plane,sphere --labels {name} --format json").out
    plane, sphere = json.loads(out)
    assert (plane["shape"], sphere["shape"]) == ("plane", "sphere")
    written = sf.read_points(name, columns=["x", "y", "z", column])
    assert np.array_equal(written[:, :3], scene)
    assert np.mean(written[:, 3] == np.repeat([1, 2], [3000, 1500])) > 0.97


def test_text_csv_and_plot(shapefit, scene):
    status, out, _ = shapefit("detect points.csv --shapes sphere,plane --plot out.png")
    assert status == 0
    heading, plane, sphere = out.splitlines()
    assert heading.startswith("2 shapes from 4,500 points")
    assert (plane.split()[:2], sphere.split()[:2]) == (["1", "plane"], ["2", "sphere"])
    assert float(sphere.split("radius ")[1].split(" ± ")[0]) == pytest.approx(0.5, abs=1e-3)
    assert Path("out.png").read_bytes().startswith(b"\x89PNG")
    out = shapefit("detect points.csv --shapes sphere,plane --threshold 0.01 --format csv").out
    plane, sphere = csv.DictReader(out.splitlines())
    assert (plane["radius"], float(sphere["radius"])) == ("", pytest.approx(0.5, abs=1e-3))


def test_2d_points_get_2d_shapes(shapefit, table):
    angles = np.linspace(0, 2 * np.pi, 500)
    table(
        np.c_[np.cos(angles), np.sin(angles)] + np.random.default_rng(0).normal(0, 2e-3, (500, 2))
    )
    (found,) = json.loads(shapefit("detect points.csv --format json --labels out.ply").out)
    assert found["shape"] == "circle"
    assert not sf.read_points("out.ply")[:, 2].any()


def test_clutter_is_an_empty_answer(shapefit, table):
    table(np.random.default_rng(0).uniform(size=(2000, 3)), "x,y,z")
    status, out, _ = shapefit("detect points.csv --shapes plane --format json --plot out.png")
    assert (status, json.loads(out)) == (0, [])


def test_a_mesh_of_a_washer_is_two_planes_and_two_cylinders(shapefit):
    turns = np.arange(24) * np.pi / 12
    rings = [(10, 0), (10, 2), (5, 2), (5, 0)]
    lines = [f"v {r * np.cos(t):.6f} {r * np.sin(t):.6f} {z}" for r, z in rings for t in turns]
    for ring, i in np.ndindex(4, 24):
        corners = [(ring, i), (ring, i + 1), (ring + 1, i + 1), (ring + 1, i)]
        lines.append("f " + " ".join(str(a % 4 * 24 + b % 24 + 1) for a, b in corners))
    Path("washer.obj").write_text("\n".join(lines))
    found = json.loads(shapefit("detect washer.obj --format json").out)
    assert [shape["shape"] for shape in found] == ["plane", "plane", "cylinder", "cylinder"]
    radii = [shape["parameters"]["radius"] for shape in found[2:]]
    assert radii == pytest.approx([10, 5], rel=0.01)


def test_the_help_names_the_shapes_that_are_looked_for(shapefit):
    assert "plane,sphere,cylinder,cone,torus" in "".join(shapefit("detect --help").out.split())
