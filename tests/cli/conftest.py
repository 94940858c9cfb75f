from typing import NamedTuple

import numpy as np
import pytest

from shapefit.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def shapefit(capsys, tmp_path, monkeypatch):
    """Run the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(arguments):
        try:
            status = main(arguments.split())
        except SystemExit as stop:
            status = stop.code
        return Outcome(status, *capsys.readouterr())

    return run


@pytest.fixture
def table(tmp_path):
    def save(points, header="x,y", name="points.csv"):
        np.savetxt(tmp_path / name, points, "%s", ",", header=header, comments="", encoding="utf-8")
        return tmp_path / name

    return save


@pytest.fixture
def ring():
    """Points that lie alternately 0.01 outside and inside the circle at (3, -2) of radius 5."""
    angles = np.arange(100) * np.pi / 50
    radii = 5 + 0.01 * (-1) ** np.arange(100)
    return np.c_[3 + radii * np.cos(angles), -2 + radii * np.sin(angles)]
