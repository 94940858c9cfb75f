import numpy as np

from shapefit.plotting import explorer


def test_the_explorer_gets_the_points_of_the_file(shapefit, table, ring, monkeypatch):
    shown = []
    monkeypatch.setattr(explorer, "explore", shown.append)
    table(np.c_[ring, np.full(100, 7)], "x,y,z")
    assert shapefit("explore points.csv").status == shapefit("explore").status == 0
    assert np.array_equal(shown[0], ring)
    assert shown[1] is None
