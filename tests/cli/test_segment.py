import json

import numpy as np
import pytest

from benchmarks.contours import plate


@pytest.fixture
def outline(table):
    return table(plate(np.random.default_rng(0), 20, 0.1))


def test_pieces_are_printed_in_order(shapefit, outline):
    status, out, err = shapefit("segment points.csv --format json")
    pieces = json.loads(out)
    assert (status, err.splitlines()[0]) == (0, "8 pieces from 606 points (x, y)")
    assert [piece["shape"] for piece in pieces] in (["line", "circle"] * 4, ["circle", "line"] * 4)
    radii = [piece["parameters"]["radius"] for piece in pieces if piece["shape"] == "circle"]
    assert radii == pytest.approx([20] * 4, abs=0.7)


def test_shapes_and_closure_can_be_chosen(shapefit, outline):
    assert shapefit("segment points.csv --shapes circle").out.startswith("4 pieces")
    assert shapefit("segment points.csv --no-closed").out.startswith("9 pieces")


def test_labels_and_a_plot_are_written(shapefit, outline, tmp_path):
    assert shapefit("segment points.csv --labels out.csv --plot out.svg").status == 0
    labels = np.loadtxt(tmp_path / "out.csv", delimiter=",", skiprows=1)[:, 2]
    assert list(dict.fromkeys(labels[labels > 0])) == list(range(1, 9))
    assert (tmp_path / "out.svg").read_text("utf-8").count('id="ends"') == 8


def test_mistakes_name_their_cause(shapefit, outline, table):
    status, _, err = shapefit("segment points.csv --shapes line,plane")
    assert (status, "not plane" in err) == (2, True)
    table(np.random.default_rng(0).random((200, 2)))
    status, _, err = shapefit("segment points.csv")
    assert (status, "use detect" in err) == (1, True)


def test_a_wall_keeps_the_far_end_where_a_sweep_thins_out(shapefit, table):
    angles = np.radians(np.arange(0.1, 360, 0.25))
    x, y = np.cos(angles), np.sin(angles)
    ranges = np.minimum(np.where(x > 0, 12, -3) / x, np.where(y > 0, 4, -0.6) / y)
    ranges += np.random.default_rng(0).normal(0, 0.015, len(angles))
    table(np.c_[ranges * x, ranges * y])
    pieces = json.loads(shapefit("segment points.csv --shapes line --format json").out)
    lengths = sorted(piece["length"] for piece in pieces)
    assert lengths == pytest.approx([4.6, 4.6, 15, 15], abs=0.8)  # the last gap between rays
