import io
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot

import shapefit as sf
from shapefit.plotting import save_plot
from shapefit.plotting.style import INLIER, NEUTRAL, OUTLIER, PALETTE

ANGLES = np.linspace(0, 6, 40)
RING = np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])
STRAYS = np.array([(1.15, 0), (0, 0.5), (3, 4)])
POINTS = np.vstack([1.01 * RING, STRAYS])
ROBUST = sf.Fit(sf.Circle((0, 0), 1), 0.01, 40, inliers=np.arange(43) < 40, threshold=0.1)


def dots(ax):
    return {line.get_color(): line.get_xydata() for line in ax.lines if line.get_marker() == "o"}


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_inliers_outliers_and_shape_are_on_equal_axes():
    ax = sf.plot(ROBUST, POINTS)
    assert np.array_equal(dots(ax)[INLIER], POINTS[:40])
    assert np.array_equal(dots(ax)[OUTLIER], STRAYS)
    assert legend(ax) == ["inliers (40)", "outliers (3)", "circle"]
    assert ax.get_aspect() == 1
    assert pyplot.gca() is ax


def test_residuals_are_scaled_to_the_inliers_and_count_the_rest():
    _, by_row, histogram = sf.plot(ROBUST, POINTS).figure.axes
    assert dots(by_row)[INLIER] == pytest.approx(np.column_stack([range(40), [0.01] * 40]))
    assert dots(by_row)[OUTLIER] == pytest.approx(np.array([(40, 0.15)]))
    assert by_row.get_title() == "residuals, rms 0.01, threshold 0.1\n2 outliers are off this scale"
    assert histogram.patches[-1].get_data().values.sum() == 41


@pytest.mark.parametrize("sigma", [None, (0, 20)])
def test_a_regression_has_its_residuals_along_y(sigma):
    decay, x = sf.Model.explicit(lambda x, *, a=1.0, b=1.0: a * np.exp(-b * x)), ANGLES
    y = 5000 * np.exp(-x) + np.random.default_rng(0).normal(0, 20, len(x))
    fit = sf.fit(decay, np.c_[x, y], sigma=sigma)
    shown = dots(sf.plot(fit, np.c_[x, y]).figure.axes[1])[INLIER][:, 1]
    assert shown == pytest.approx(y - fit.shape.a * np.exp(-fit.shape.b * x))


def test_other_shapes_with_errors_by_axis_keep_plain_distances():
    fit = sf.fit(sf.Conic, RING, method="geometric", sigma=(0.02, 0.01))
    shown = dots(sf.plot(fit, 1.01 * RING).figure.axes[1])[INLIER][:, 1]
    assert abs(shown) == pytest.approx([0.01] * len(RING), rel=0.01)


def test_a_wild_outlier_does_not_shrink_the_picture():
    ax = sf.plot(ROBUST, np.vstack([POINTS[:-1], (-9999, -9999)]))
    assert legend(ax)[1] == "outliers (3; 1 out of view)"
    assert np.abs(ax.get_xlim()).max() < 3


def test_3d_axes_have_one_scale_and_face_a_wall():
    u, v = np.random.default_rng(0).uniform(0, 1, (2, 50))
    wall = np.column_stack([5 * u, -5 * 3**0.5 * u, v])  # edge on in the usual view
    ax = sf.plot(sf.fit("plane", wall), wall)
    scales = np.ptp([ax.get_xlim(), ax.get_ylim(), ax.get_zlim()], axis=1) / ax.get_box_aspect()
    assert scales == pytest.approx(scales[0])
    assert ax.azim in (30, -150)


def test_given_axes_are_the_only_ones_used():
    ax = pyplot.figure().add_subplot(xlabel="mine")
    assert sf.plot(ROBUST, POINTS, ax=ax) is ax
    assert ax.figure.axes == [ax]
    assert ax.get_xlabel() == "mine"
    with pytest.raises(sf.FitError, match='projection="3d"'):
        sf.plot(sf.Sphere((0, 0, 0), 1), ax=ax)


def test_detected_shapes_colour_their_points():
    points, rows = np.vstack([RING, RING + 5, STRAYS]), np.arange(83)
    found = [sf.Fit(sf.Circle((5 * i,) * 2, 1), 0, 40, inliers=rows // 40 == i) for i in (0, 1)]
    ax = sf.plot(found, points)
    for color, expected in zip((*PALETTE[:2], OUTLIER), (RING, RING + 5, STRAYS), strict=True):
        assert np.array_equal(dots(ax)[color], expected)
    assert legend(ax) == ["other points (3)", "1 circle", "2 circle"]


def test_nothing_detected_shows_the_points():
    assert np.array_equal(dots(sf.plot([], POINTS))[NEUTRAL], POINTS)


def test_rival_fits_leave_the_points_uncoloured():
    assert list(dots(sf.plot([sf.fit("circle", POINTS), ROBUST], POINTS))) == [NEUTRAL]


def test_fits_of_unknown_groups_are_drawn_by_their_nearest_points():
    groups = [np.array([(x, y), (x + 1, y), (x + 2, y)], float) for x, y in [(0, 0), (10, 5)]]
    ax = sf.plot([sf.fit("line", group) for group in groups], np.vstack(groups))
    spans = [line.get_xdata()[:2] for line in ax.lines if line.get_gid() == "shape"]
    assert np.sort(spans) == pytest.approx(np.array([(0, 2), (10, 12)]), abs=0.1)
    assert ax.figure.axes == [ax]


def test_a_list_of_fits_takes_its_places_as_labels():
    fits = [sf.fit("circle", RING), None, sf.fit("circle", RING + 3)]
    ax = sf.plot(fits, np.vstack([RING + 3, STRAYS, RING]), by=np.repeat([2, 1, 0], [40, 3, 40]))
    assert np.array_equal(dots(ax)[PALETTE[1]], RING + 3)
    assert np.array_equal(dots(ax)[OUTLIER], STRAYS)


@pytest.mark.parametrize("groups", [[RING, [1, 2, 3], RING[:9] + 3], [RING, [], RING[:9] + 3]])
def test_fits_take_their_groups_as_they_were_given(groups):
    ax = sf.plot(sf.fit_many("circle", groups), groups)
    assert np.array_equal(dots(ax)[PALETTE[1]], groups[2])
    assert legend(ax) == ["0", "2"]


def test_many_fits_are_all_drawn():
    groups = RING + 3 * np.arange(25)[:, None, None]
    ax = sf.plot(sf.fit_many("circle", groups), groups)
    vertices = np.vstack([line.get_xydata() for line in ax.lines if line.get_gid() == "shape"])
    vertices = vertices[np.isfinite(vertices[:, 0])]
    nearest = np.round(vertices.mean(axis=1, keepdims=True) / 3)
    assert set(nearest.flat) == set(range(25))
    assert np.hypot(*(vertices - 3 * nearest).T) == pytest.approx(1, abs=1e-3)


def test_robust_fits_by_label_keep_their_masks_and_names():
    points, by = np.vstack([POINTS + 9, POINTS]), np.repeat(["_b", "$a_$"], 43)
    fits = sf.fit_many("circle", points, by=by, robust=True, threshold=0.05)
    ax = sf.plot(fits, points, by=by)
    ax.figure.canvas.draw()
    assert np.array_equal(dots(ax)[OUTLIER], np.vstack([STRAYS + 9, STRAYS]))
    assert legend(ax) == ["other points (6)", "$a_$", "_b"]
    with pytest.raises(sf.FitError, match="has no label"):
        sf.plot(fits, points, by=np.zeros(86))


def test_closed_curves_without_points_have_no_ends():
    ax = sf.plot([sf.Circle((0, 0), 1), sf.Ellipse((0, 0), (3, 2), 0)])
    assert [line.get_gid() for line in ax.lines] == ["shape"] * 2


def test_a_dict_names_its_fits():
    assert legend(sf.plot({"one": ROBUST, "two": sf.Line((0, 0), (1, 0))})) == ["one", "two"]


def test_a_model_of_the_users_own_shows_its_points():
    fit = sf.Fit((1.0, 2.0), 0.01, 40, inliers=ROBUST.inliers)
    assert legend(sf.plot(fit, POINTS)) == ["inliers (40)", "outliers (3)"]
    with pytest.raises(sf.FitError, match="pass the points"):
        sf.plot(fit)


def test_points_that_are_not_finite_are_left_out():
    points = np.vstack([RING, (np.nan, 0), (np.inf, 1)])
    fit = sf.fit("circle", points, weights=np.arange(42) < 40)
    assert np.array_equal(dots(sf.plot(fit, points))[INLIER], RING)


@pytest.mark.parametrize(
    "points", [RING[:0], RING[:1], RING[[0, 0, 0]], RING[:, None], RING.tolist()]
)
def test_few_points_and_other_layouts_are_drawn(points):
    ax = sf.plot(sf.Circle((0, 0), 1), points)
    ax.figure.canvas.draw()
    assert legend(ax)[-1] == "circle"


def test_thinning_keeps_rare_outliers_and_the_extremes():
    points = np.random.default_rng(0).normal(size=(300_000, 3)) * (1, 1, 1e-3)
    fit = sf.Fit(sf.Plane((0, 0, 0), (0, 0, 1)), 1e-3, 0, inliers=np.arange(300_000) >= 7)
    ax = sf.plot(fit, points)
    outliers, inliers = (np.transpose(line.get_data_3d()) for line in ax.lines[:2])
    assert np.array_equal(outliers, points[:7])
    assert len(inliers) < 101_000
    assert np.array_equal(np.ptp(inliers, axis=0), np.ptp(points[7:], axis=0))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((ROBUST, RING), "made from 43 points, but got 40"),
        ((ROBUST, np.ones((43, 3))), "takes 2 columns, but got 3"),
        (([ROBUST, sf.Sphere((0, 0, 0), 1)],), "differ in dimension"),
        (([ROBUST], [RING, RING]), "1 fits, but 2 groups"),
        (([ROBUST, ROBUST], [[[1, 2], [3]], RING]), "rows of equal length"),
    ],
)
def test_mismatches_are_named_and_leave_no_figure(arguments, message):
    with pytest.raises(sf.FitError, match=message):
        sf.plot(*arguments)
    assert not pyplot.get_fignums()


def test_swapped_arguments_are_named():
    with pytest.raises(TypeError, match="not ndarray"):
        sf.plot(POINTS, ROBUST)


@pytest.mark.parametrize(
    ("name", "start"),
    [("a.png", b"\x89PNG"), ("a.PDF", b"%PDF"), ("a.svg", b"<?xml"), ("a.jpg", b"\xff\xd8")],
)
def test_save_plot_writes_the_format_of_the_name(tmp_path, name, start):
    save_plot(tmp_path / name, ROBUST, POINTS)
    assert (tmp_path / name).read_bytes().startswith(start)
    assert not pyplot.get_fignums()


def test_save_plot_refuses_an_unknown_format(tmp_path):
    with pytest.raises(sf.FitError, match="cannot write a plot as 'xyz'"):
        save_plot(tmp_path / "a.xyz", ROBUST, POINTS)
    assert not list(tmp_path.iterdir())


def test_users_text_stays_text():
    file = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        save_plot(file, ROBUST, POINTS, format="svg", title=r"$\no$", labels=["$a_$", "<b>\x1b"])
    texts = {element.text for element in ElementTree.fromstring(file.getvalue()).iter()}
    assert {r"$\no$", "$a_$", r"<b>\x1b"} <= texts


def test_a_label_keeps_its_fixed_spaces_and_joiners():
    names = ["Bore\xa01", "Auf\u200clage"]
    ax = sf.plot({name: sf.Circle((i, 0), 1) for i, name in enumerate(names)})
    assert [text.get_text() for text in ax.get_legend().get_texts()] == names


@pytest.mark.filterwarnings("error")
def test_letters_that_the_usual_font_lacks_come_from_another_or_are_spelled_out(monkeypatch):
    from matplotlib import font_manager, get_data_path

    bundled = [f for f in font_manager.fontManager.ttflist if f.fname.startswith(get_data_path())]
    monkeypatch.setattr(font_manager.fontManager, "ttflist", bundled)
    ax = sf.plot({"bore Ⓐ": sf.Circle((0, 0), 1), "孔 2": sf.Circle((1, 0), 1)})
    ax.figure.canvas.draw()
    assert legend(ax) == ["bore Ⓐ", r"\u5b54 2"]


def test_map_coordinates_are_written_in_full():
    ax = sf.plot(sf.Circle((512_345, 5_412_345), 2))
    ax.figure.canvas.draw()
    assert 5_412_345 in [float(text.get_text()) for text in ax.get_yticklabels()]


def test_without_matplotlib_the_error_names_the_extra():
    code = "import sys; sys.modules['matplotlib'] = None; from shapefit import plot; plot([])"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.stderr.splitlines()[-1].startswith("ImportError: plots need an extra")
