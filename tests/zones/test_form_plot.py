import matplotlib
import numpy as np
import pytest

import shapefit as sf

matplotlib.use("agg")
from matplotlib import pyplot


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


def lobed(name, count=300):
    """Of size 10, with three lobes of height 0.01."""
    angles, heights = np.random.default_rng(0).uniform((0, -10), (2 * np.pi, 10), (count, 2)).T
    wave = 0.01 * np.cos(3 * angles)
    ring = np.c_[np.cos(angles), np.sin(angles)] * (10 + wave[:, None])
    return {
        "circle": ring,
        "circle3d": np.c_[ring, heights / 100],
        "cylinder": np.c_[ring, heights],
        "plane": np.c_[3 * angles, heights, wave],
        "line": np.c_[3 * angles, wave, 0.01 * np.sin(3 * angles)],
    }[name]


def contacts_of(ax):
    (marks,) = (line for line in ax.lines if line.get_label() == "contacts")
    return marks.get_xydata()


@pytest.mark.parametrize("name", ["circle", "circle3d", "cylinder"])
def test_a_ring_is_magnified_by_the_stated_factor(name):
    points = lobed(name)
    fit = sf.fit(name, points, method="minimum-zone")
    ax = sf.plot_form(fit, points, magnification=150)
    ax.figure.canvas.draw()
    assert ax.name == "polar"
    assert ax.figure.get_suptitle() == f"{name}: minimum zone {fit.zone:.4g}, magnified ×150"
    center, shape, edge = ax.transData.transform([(0, ax.get_rmin()), (0, 0), (0, 0.01)])[:, 0]
    assert (edge - center) / (shape - center) == pytest.approx((10 + 150 * 0.01) / 10, rel=1e-3)
    assert np.allclose(abs(contacts_of(ax)[:, 1]), fit.zone / 2, rtol=1e-9)
    assert len(contacts_of(ax)) == len(fit.contacts)


@pytest.mark.parametrize("name", ["cylinder", "plane"])
def test_a_surface_has_a_map_of_its_deviations(name):
    points = lobed(name)
    fit = sf.fit(name, points, method="minimum-zone")
    (marks,) = sf.plot_form(fit, points).figure.axes[1].collections
    assert np.allclose(marks.get_array(), fit.shape.distance(points))
    assert np.allclose(marks.get_clim(), (-fit.zone / 2, fit.zone / 2))
    assert (
        abs(np.corrcoef(marks.get_offsets()[:, 1], points[:, 2 - (name == "plane")])[0, 1]) > 0.99
    )


def test_a_line_in_space_is_also_seen_from_its_end():
    points = lobed("line")
    fit = sf.fit("line", points, method="minimum-zone")
    profile, end = sf.plot_form(fit, points).figure.axes
    assert f"×{profile.get_aspect():g}" in profile.figure.get_suptitle()
    assert np.allclose(np.hypot(*contacts_of(end).T), fit.zone / 2)


def test_a_large_cloud_is_thinned_but_keeps_its_contacts():
    points = lobed("circle", 100_000)
    fit = sf.fit("circle", points, method="inscribed")
    ax = sf.plot_form(fit, points)
    assert max(len(line.get_xydata()) for line in ax.lines) < 40_000
    assert len(contacts_of(ax)) == len(fit.contacts)


def test_the_plot_of_a_zone_shows_its_form():
    points = lobed("circle")
    figure = sf.plot(sf.fit("circle", points, method="minimum-zone"), points).figure
    assert [ax.name for ax in figure.axes].count("polar") == 1
    assert hasattr(figure, "savefig")


def test_what_cannot_be_drawn():
    points = lobed("circle")
    with pytest.raises(sf.FitError, match="made from 300 points, but here are 299"):
        sf.plot_form(sf.fit("circle", points, method="minimum-zone"), points[1:])
    with pytest.raises(sf.FitError, match="a form plot is for"):
        sf.plot_form(sf.Fit(sf.Ellipse((0, 0), (2, 1), 0), 0, 300), points)
    with pytest.raises(sf.FitError, match="magnification must be"):
        sf.plot_form(sf.fit("circle", points), points, magnification=0)
    assert not pyplot.get_fignums()
