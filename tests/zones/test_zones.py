"""Minimum zones, and inscribed and circumscribed shapes, against independent searches."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import dask.array as da
import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.spatial import Delaunay
from zones import exhaustive, slsqp

import shapefit as sf

ZONE, INSCRIBED, CIRCUMSCRIBED = METHODS = ("minimum-zone", "inscribed", "circumscribed")
ROUND = {2: "circle", 3: "sphere"}


def shell(rng, count, form, columns=2, arc=2 * np.pi):
    """Points within `form` of the unit circle or sphere, on an arc or a cap of this angle."""
    if columns == 2:
        angles = rng.uniform(0, arc, count)
        ways = np.c_[np.cos(angles), np.sin(angles)]
    else:
        z, angles = rng.uniform((np.cos(arc / 2), 0), (1, 2 * np.pi), (count, 2)).T
        ways = np.c_[np.c_[np.cos(angles), np.sin(angles)] * np.sqrt(1 - z * z)[:, None], z]
    return ways * (1 + rng.uniform(-form, form, (count, 1)))


def checked(name, points, method, **options):
    """The zone or the radius, once the points have borne out the fit."""
    fit = sf.fit(name, points, method=method, **options)
    gaps = fit.shape.distance(np.asarray(points))
    assert (fit.n_points, fit.stderr) == (len(gaps), None)
    assert fit.rms == pytest.approx(np.sqrt(np.mean(gaps**2)), abs=1e-12)
    excess = {ZONE: abs(gaps) - (fit.zone or 0) / 2, INSCRIBED: -gaps, CIRCUMSCRIBED: gaps}[method]
    assert abs(excess.max()) < 1e-10
    assert set(np.flatnonzero(excess > -1e-14)) <= set(fit.contacts)
    assert (excess[fit.contacts] > -1e-9).all()
    assert (fit.zone is None) == (method != ZONE)
    return fit.shape.radius if fit.zone is None else fit.zone


@pytest.mark.parametrize("columns", [2, 3])
@pytest.mark.parametrize("arc", [1.0, 3.0, 2 * np.pi])
def test_round_zones_are_the_global_optimum(columns, arc):
    rng, name = np.random.default_rng(0), ROUND[columns]
    for form in np.tile([1e-3, 0.03, 0.1, 0.3], 12):
        points = shell(rng, rng.integers(6, 13 if columns == 2 else 8), form, columns, arc)
        zone = checked(name, points, ZONE)
        assert zone == pytest.approx(exhaustive.round_zone(points), abs=1e-9)
        assert zone <= np.ptp(sf.fit(name, points).shape.distance(points))


@pytest.mark.parametrize(("name", "columns"), [("line", 2), ("plane", 3)])
def test_flat_zones_are_the_global_optimum(name, columns):
    rng = np.random.default_rng(1)
    for form in np.tile([1e-6, 0.01, 0.1, 0.5, 1], 20):
        points = rng.uniform(-1, 1, (rng.integers(4, 11), columns)) * [1, 0.5, form][-columns:]
        assert checked(name, points, ZONE) == pytest.approx(exhaustive.flat_zone(points), abs=1e-9)


@pytest.mark.parametrize("columns", [2, 3])
def test_inscribed_and_circumscribed_are_the_global_optimum(columns):
    rng, name = np.random.default_rng(2), ROUND[columns]
    corners = np.r_[np.eye(columns), -np.eye(columns)] * 1.1  # so that the points enclose it
    for form in np.tile([1e-3, 0.03, 0.1, 0.3], 25):
        points = shell(rng, rng.integers(4, 10), form, columns)
        radius = checked(name, points, CIRCUMSCRIBED)
        assert radius == pytest.approx(exhaustive.circumscribed_radius(points), abs=1e-9)
        points = np.r_[points, corners]
        radius = checked(name, points, INSCRIBED)
        assert radius == pytest.approx(exhaustive.inscribed_radius(points), abs=1e-9)


def inscribed_or_refused(points):
    """Check the fit against the largest ball that Qhull's simplices hold."""
    name = ROUND[points.shape[1]]
    largest = exhaustive.largest_held(points[Delaunay(points, qhull_options="QJ").simplices])
    center = sf.fit(name, points, method="taubin").shape.center
    if largest >= np.linalg.norm(points - center, axis=1).min():
        assert checked(name, points, INSCRIBED) == pytest.approx(largest, abs=1e-9)
    else:
        with pytest.raises(sf.FitError, match="do not enclose"):
            sf.fit(name, points, method=INSCRIBED)


@pytest.mark.parametrize("columns", [2, 3])
@pytest.mark.parametrize(("count", "runs"), [(7, 400), (12, 400), (50, 200), (400, 10)])
def test_rough_points_give_the_largest_inscribed_ball(columns, count, runs):
    rng = np.random.default_rng(count)
    for form, arc in rng.uniform((0.1, 4), (0.5, 2 * np.pi), (runs, 2)):
        inscribed_or_refused(shell(rng, count, form, columns, arc))


@pytest.mark.parametrize("columns", [2, 3])
def test_ties_and_repeats_do_not_hide_the_largest_inscribed_ball(columns):
    rng, corners = np.random.default_rng(18), np.r_[np.eye(columns), -np.eye(columns)] * 8.5
    for count in rng.integers(8, 60, 150):
        points = np.rint(6 * shell(rng, count, 0.3, columns))
        inscribed_or_refused(np.r_[points, points[::3], points[::2] * -1, corners])


def test_the_pin_of_a_sparse_rough_bore_does_not_depend_on_where_the_search_starts():
    rng, upright = np.random.default_rng(19), sf.Cylinder((0, 0, 0), (0, 0, 1), 1)
    for _ in range(150):
        points, radii = slsqp.upright_points("cylinder", rng, 12, 0.1) * (1, 1, 2), []
        for copy in (points, points[::-1, [1, 0, 2]] * (1, 1, -1)):
            try:
                radii.append(checked("cylinder", copy, INSCRIBED, start=upright))
            except sf.FitError as error:
                radii.append(str(error).partition(" an ")[0])
        assert radii[0] == pytest.approx(radii[1], abs=1e-9)
        assert isinstance(radii[0], float) or radii[0] == "the points do not enclose"


@pytest.mark.parametrize("count", [100, 3000])
def test_the_best_of_an_oval_bores_many_inscribed_circles(count):
    rng = np.random.default_rng(3)
    for ovality in (1e-4, 1e-3, 1e-2, 0.1):
        points = shell(rng, count, ovality / 100) * (1 + ovality, 1)
        inscribed_or_refused(points)


@pytest.mark.parametrize(
    ("name", "method"),
    [
        *((name, ZONE) for name in slsqp.DISTANCES),
        ("cylinder", INSCRIBED),
        ("cylinder", CIRCUMSCRIBED),
    ],
)
def test_shapes_with_an_axis_are_no_worse_than_slsqp(name, method):
    rng = np.random.default_rng(4)
    for count, form, arc in [(25, 1e-4, 6.28), (30, 0.05, 6.28), (200, 0.01, 6.28), (40, 0.01, 3)]:
        if arc < 6 and method != ZONE:
            continue
        points = slsqp.upright_points(name, rng, count, form, arc)
        best = slsqp.best_by_slsqp(name, method, points, rng, spread=form)
        turn = np.linalg.qr(rng.normal(size=(3, 3)))[0]
        found = checked(name, points @ turn + (5, -7, 9), method)
        assert best > 0
        assert (best - found if method == INSCRIBED else found - best) < 1e-9


def test_the_inscribed_circle_of_a_lobed_arc_is_held_on_all_sides():
    angles = np.arange(20) * 4.5 / 20
    for seed in range(80):
        rng = np.random.default_rng(seed)
        radii = 1 + 0.3 * np.cos(4 * angles + rng.uniform(0, 6)) + rng.normal(0, 6e-4, 20)
        inscribed_or_refused(np.c_[np.cos(angles), np.sin(angles)] * radii[:, None])


def two_rings(rng, count, form, half_length=1.0):
    angles = np.tile(np.arange(count) * 2 * np.pi / count, 2)
    reach = 1 + form * (np.cos(rng.integers(2, 6) * angles + rng.uniform(0, 6)))
    reach += rng.normal(0, form / 5, 2 * count)
    heights = np.repeat([-half_length, half_length], count)
    return np.c_[reach * np.cos(angles), reach * np.sin(angles), heights]


def test_a_pin_does_not_lie_crosswise_between_two_rings():
    rng, along_z = np.random.default_rng(15), {"direction": (0, 0, 1)}
    for _ in range(30):
        points = two_rings(rng, 20, 0.08, 1.02)
        pin = sf.fit("cylinder", points, method=INSCRIBED).shape
        assert abs(pin.direction[2]) > 0.95
        assert pin.radius >= checked("cylinder", points, INSCRIBED, fixed=along_z) - 1e-12


@pytest.mark.parametrize("count", [6, 8])
def test_a_sleeve_does_not_lie_crosswise_over_a_thin_disc(count):
    points = two_rings(np.random.default_rng(17), count, 1e-3, 0.1)
    assert checked("cylinder", points, CIRCUMSCRIBED) == pytest.approx(1, abs=2e-3)


def test_a_line_in_space_that_can_pivot_about_its_contacts():
    rng = np.random.default_rng(16)
    for _ in range(12):
        points = two_rings(rng, 7, 0.5) * (0.1, 0.1, 1)
        points[7:, :2] *= 0.5
        best = slsqp.best_by_slsqp("line", ZONE, points, rng, spread=0.05)
        assert checked("line", points, ZONE) - best < 1e-9


def test_the_circumscribed_ball_of_any_cloud():
    two = sf.fit("sphere", [(0, 0, 1), (0, 0, 5)], method=CIRCUMSCRIBED)
    assert (two.shape, two.contacts.tolist()) == (sf.Sphere((0, 0, 3), 2), [0, 1])
    assert checked("circle", [(k, 2 * k) for k in range(5)], CIRCUMSCRIBED) == pytest.approx(
        20**0.5
    )
    blob = np.random.default_rng(5).uniform(-1, 1, (5000, 3))
    far = np.r_[blob, [(0, 0, 3), (0, 0, -3)]]
    assert checked("sphere", far, CIRCUMSCRIBED) == pytest.approx(3, abs=1e-14)
    assert checked("sphere", blob * (1, 1, 0), CIRCUMSCRIBED) == pytest.approx(
        checked("circle", blob[:, :2], CIRCUMSCRIBED), abs=1e-14
    )
    repeats = np.r_[np.ones((999, 2)), [(4, 5)]]
    assert checked("circle", repeats, CIRCUMSCRIBED) == pytest.approx(2.5)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("count", [3, 12, 1000])
def test_exact_points_all_touch(method, count):
    angles = np.arange(count) * 2 * np.pi / count
    fit = sf.fit("circle", np.c_[np.cos(angles), np.sin(angles)] * 7 + (1, 2), method=method)
    assert np.allclose(
        [*fit.shape.center, fit.shape.radius, fit.zone or 0], [1, 2, 7, 0], atol=1e-12
    )
    assert fit.contacts.tolist() == list(range(count))


def test_fixed_fields_give_parallelism_and_runout():
    rng = np.random.default_rng(6)
    slab = rng.uniform(-1, 1, (300, 3)) * (5, 5, 0.01) @ [[1, 0, 0.002], [0, 1, 0], [0, 0, 1]]
    assert checked("plane", slab, ZONE, fixed={"normal": (0, 0, 1)}) == pytest.approx(
        np.ptp(slab[:, 2])
    )
    tube = slsqp.upright_points("cylinder", rng, 300, 0.01) + np.array([0.02, 0, 0])
    axis, reaches = {"point": (0, 0, 0), "direction": (0, 0, 1)}, np.hypot(*tube[:, :2].T)
    found = [checked("cylinder", tube, method, fixed=axis) for method in METHODS]
    assert found == pytest.approx([np.ptp(reaches), reaches.min(), reaches.max()], abs=1e-12)
    for method in METHODS:
        along_z = checked("cylinder", tube, method, fixed={"direction": (0, 0, 1)})
        assert along_z == pytest.approx(checked("circle", tube[:, :2], method), abs=1e-12)
    both = checked("circle", tube[:, :2], ZONE, fixed={"center": (0, 0), "radius": 1})
    assert both == pytest.approx(2 * abs(reaches - 1).max())
    # The smallest circle about a fixed centre is no circumscribed circle of the points.
    assert checked("circle", [(1, 0), (0, 2)], CIRCUMSCRIBED, fixed={"center": (0, 0)}) == 2


def test_a_circle_in_space_has_its_zone_in_the_fitted_plane():
    rng = np.random.default_rng(7)
    points = (
        np.c_[shell(rng, 200, 0.01), rng.normal(0, 0.05, 200)]
        @ np.linalg.qr(rng.normal(size=(3, 3)))[0]
    )
    plain, fit = sf.fit("circle3d", points).shape, sf.fit("circle3d", points, method=ZONE)
    flat = points @ np.linalg.svd([plain.normal])[2][1:].T
    assert fit.zone == pytest.approx(checked("circle", flat, ZONE), abs=1e-12)
    assert np.allclose(fit.shape.normal, plain.normal, atol=1e-14)
    assert abs((fit.shape.center - plain.center) @ plain.normal) < 1e-12
    assert fit.rms == pytest.approx(np.sqrt(np.mean(fit.shape.distance(points) ** 2)))


def test_many_points_on_a_line_agree_with_a_linear_programme():
    x, y = np.random.default_rng(8).uniform((0, -1e-6), (1, 1e-6), (5000, 2)).T
    rows = np.c_[np.ones(5000), x, np.ones(5000)]
    sides = np.r_[rows * (1, 1, -1), -rows], np.r_[y, -y] * 1e6
    half = linprog((0, 0, 1), *sides, bounds=(None, None)).fun / 1e6
    assert checked("line", np.c_[x, y], ZONE) == pytest.approx(2 * half, rel=1e-7)


@pytest.mark.parametrize("method", METHODS)
def test_memory_maps_and_dask_find_what_the_outer_points_give(method, tmp_path):
    points = shell(np.random.default_rng(9), 300_000, 0.01) * (1.001, 1)
    radii = np.hypot(*(points / (1.001, 1)).T)
    outer = np.flatnonzero(abs(radii - 1) > 0.0085)
    expected = sf.fit("circle", points[outer], method=method)
    np.save(tmp_path / "ring.npy", points)
    for large in (np.load(tmp_path / "ring.npy", "r"), da.from_array(points, (70_000, 2))):
        checked("circle", large, method)
        fit = sf.fit("circle", large, method=method)
        assert fit.contacts.tolist() == outer[expected.contacts].tolist()
        assert fit.shape.radius == pytest.approx(expected.shape.radius, abs=1e-12)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("scale", "shift"), [(1e-150, 0), (1e150, 0), (1, 6e6)])
def test_any_scale_and_place(method, scale, shift):
    points = (shell(np.random.default_rng(10), 500, 0.01) + 6e6) - 6e6
    plain = sf.fit("circle", points, method=method)
    fit = sf.fit("circle", points * scale + shift, method=method)
    assert fit.shape.radius == pytest.approx(plain.shape.radius * scale, rel=1e-12)
    assert fit.contacts.tolist() == plain.contacts.tolist()


@pytest.mark.parametrize("method", METHODS)
def test_groups_threads_and_stored_results(method):
    rng = np.random.default_rng(11)
    groups = [shell(rng, 50 + 9 * k, 0.02) for k in range(40)]
    fits = sf.fit_many("circle", [*groups, np.ones((5, 2))], method=method)
    assert fits.ok.tolist() == [True] * 40 + [False]
    assert "identical" in fits.to_dict()["status"][40]
    with pytest.raises(sf.FitError, match="takes no weights or sigma"):
        sf.fit_many("circle", groups[:2], method=method, sigma=0.1)
    assert ("zone" in fits.to_dict()) == (method == ZONE)
    with ThreadPoolExecutor(4) as pool:
        singles = list(pool.map(lambda points: sf.fit("circle", points, method=method), groups))
    table = fits.to_dict()
    for k, single in enumerate(singles):
        assert (table["radius"][k], table["rms"][k]) == (single.shape.radius, single.rms)
        assert (table["n_points"][k], fits[k].n_points) == (single.n_points,) * 2
        assert method != ZONE or table["zone"][k] == single.zone
        stored = sf.Fit.from_dict(json.loads(json.dumps(single.to_dict())))
        for fit in (fits[k], stored, pickle.loads(pickle.dumps(single))):
            assert (fit.shape, fit.zone) == (single.shape, single.zone)
            assert fit.contacts.tolist() == single.contacts.tolist()


@pytest.mark.parametrize("form", [0, 0.01])
@pytest.mark.parametrize("count", [20, 2000, 200_000])
def test_an_open_arc_has_no_inscribed_circle(form, count):
    with pytest.raises(sf.FitError, match="do not enclose"):
        sf.fit("circle", shell(np.random.default_rng(12), count, form, arc=2.9), method=INSCRIBED)


def test_half_a_pipe_has_no_inscribed_cylinder():
    points = slsqp.upright_points("cylinder", np.random.default_rng(13), 300, 0.01, arc=2.9)
    with pytest.raises(sf.FitError, match="do not enclose an inscribed cylinder"):
        sf.fit("cylinder", points, method=INSCRIBED)


@pytest.mark.parametrize("method", METHODS)
def test_bad_points_and_options_that_mean_nothing(method):
    points = shell(np.random.default_rng(14), 300, 0.01)
    sf.fit("circle", points, method=method)  # a repeated call must be checked too
    for options in ({"weights": np.ones(300)}, {"sigma": 0.1}, {"sigma": np.ones(300)}):
        with pytest.raises(sf.FitError, match="takes no weights or sigma"):
            sf.fit("circle", points, method=method, **options)
    for bad in (np.nan, np.inf):
        with pytest.raises(sf.FitError, match="row 200 is not finite"):
            sf.fit("circle", np.insert(points, 200, bad, axis=0), method=method)
    for few, reason in (
        (points[:0], "too few"),
        (points[:1], "too few"),
        (points * 0 + 1, "identical"),
    ):
        with pytest.raises(sf.FitError, match=reason):
            sf.fit("circle", few, method=method)
    with pytest.raises(sf.FitError, match="ellipse has no method"):
        sf.fit("ellipse", points, method=method)
    for call in (sf.ransac, lambda *_, method: sf.Accumulator("circle", method=method)):
        with pytest.raises(sf.FitError, match=method):
            call("circle", points, method=method)
    if method != ZONE:
        with pytest.raises(sf.FitError, match="finds the radius"):
            sf.fit("circle", points, method=method, fixed={"radius": 1})
        with pytest.raises(sf.FitError, match="line has no method"):
            sf.fit("line", points, method=method)


def test_the_reference_features(shared_data):
    for path in sorted((shared_data / "zones").glob("*.json")):
        case = json.loads(path.read_text())
        for method, expected in case["expect"].items():
            assert checked(case["shape"], case["points"], method) == pytest.approx(
                expected, abs=1e-9
            )
