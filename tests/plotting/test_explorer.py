"""The explorer, worked by mouse events on a canvas that has no screen."""

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.backend_bases import MouseEvent

import shapefit as sf
from shapefit.plotting.explorer import explore
from shapefit.plotting.explorer.experiment import SHAPES, Experiment
from shapefit.plotting.explorer.window import Window


def opened(points=None):
    window = Window(pyplot.figure(figsize=(10.4, 6.8), dpi=50), Experiment(points))
    window.refresh()
    return window


def click(window, transform, place):
    canvas = window.figure.canvas
    for name in ("button_press_event", "button_release_event"):
        canvas.callbacks.process(name, MouseEvent(name, canvas, *transform.transform(place), 1))


def press(window, widget):
    click(window, widget.ax.transAxes, (0.5, 0.5))


def report(window, name):
    return window.reports[name].get_text()


@pytest.mark.parametrize("shape", SHAPES)
def test_ransac_finds_the_true_shape_where_the_plain_fit_misses(shape):
    window = opened()
    window.shapes.set_active(SHAPES.index(shape))
    experiment = window.experiment
    assert experiment.truth.name == shape
    assert experiment.truth.distance(experiment.true_curve) == pytest.approx(0, abs=1e-9)
    plain, robust = experiment.outcomes().values()
    assert robust.error < 0.1
    assert plain.fit is None or plain.error > 0.5
    assert f"{robust.error:.3f} from the true shape" in report(window, "RANSAC")
    assert np.nanmax(abs(experiment.truth.distance(window.curves["RANSAC"].get_xydata()))) < 0.2


def test_the_sliders_set_the_noise_and_the_share_of_good_points():
    window = opened()
    window.noise.set_val(0)
    window.share.set_val(70)
    distances = window.experiment.truth.distance(window.experiment.points)
    assert np.mean(abs(distances) < 1e-9) == pytest.approx(0.7)


def test_the_switch_removes_the_robust_fit():
    window = opened()
    window.switch.set_active(0)
    assert report(window, "RANSAC") == ""
    assert len(window.curves["RANSAC"].get_xdata()) == 0
    assert len(window.inliers.get_xdata()) == 300


def test_new_data_and_a_run_draw_new_shapes():
    window = opened()
    truths = {window.experiment.truth}
    press(window, window.fresh)
    truths.add(window.experiment.truth)
    press(window, window.run)
    assert window.run.label.get_text() == "Stop"
    for _ in range(2):
        window.timer._on_timer()
        truths.add(window.experiment.truth)
    assert len(truths) == 4
    press(window, window.run)
    assert window.run.label.get_text() == "Run"


def test_clicks_edit_a_copy_of_the_users_points_and_failures_show():
    given = np.array([(5.0, 0), (0, 5), (-5, 0)])
    window = opened(given)
    assert "radius  5.000" in report(window, "plain fit")
    assert report(window, "true shape") == ""
    click(window, window.ax.transData, given[0])
    assert report(window, "plain fit").startswith("plain fit failed: too few points")
    assert len(window.curves["plain fit"].get_xdata()) == 0
    click(window, window.ax.transData, (3, 4))
    assert window.experiment.points == pytest.approx(np.array([(0, 5), (-5, 0), (3, 4)]), abs=0.05)
    press(window, window.reset)
    assert window.experiment.points.tolist() == given.tolist() == [[5, 0], [0, 5], [-5, 0]]


def test_the_method_reaches_both_fits():
    window = opened()
    window.methods.set_active(2)
    expected = sf.fit("circle", window.experiment.points, method="taubin").shape.radius
    assert f"radius  {expected:.3f}" in report(window, "plain fit")
    window.shapes.set_active(0)
    assert "no method 'taubin'" in report(window, "RANSAC")


def test_with_no_display_it_says_what_to_do():
    with pytest.raises(sf.FitError, match=r"^[^\n]*needs a display[^\n]*--plot out.png$"):
        explore()
    assert not pyplot.get_fignums()


def test_points_in_space_are_refused():
    with pytest.raises(sf.FitError, match="the explorer takes 2 columns, but got 3"):
        explore(np.ones((9, 3)))
