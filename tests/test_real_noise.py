"""Standard errors and notes where the noise is correlated or uneven, against simulated truth."""

import functools
import pickle

import dask.array as da
import numpy as np
import oracles
import pytest
from makers import make
from numpy.testing import assert_allclose
from scipy import linalg, stats
from scipy.ndimage import gaussian_filter1d

import shapefit as sf
from benchmarks.coverage import NOISES, SHAPES, deviates, ring, smooth
from shapefit.data.sources import NO_ERRORS, ArraySource, Chunk
from shapefit.noise import likelihood, patterns, pieces, sample

TOGETHER = "Neighbouring residuals go together"


def radius_error(points, **options):
    return sf.fit(sf.Circle, points, **options).stderr["radius"]


@pytest.mark.parametrize("noise", NOISES)
def test_two_errors_cover_the_truth_and_are_not_far_too_wide(noise):
    found = deviates(noise, runs=100)
    assert np.mean(found < 2) >= 0.85
    assert np.median(found) > 0.35  # exact errors give 0.67


@pytest.mark.parametrize(("count", "length", "white"), [(15, 1, 0), (24, 2, 0.3), (40, 3, 1)])
def test_smooth_noise_on_few_points_is_seen_nearly_as_often_as_it_can_be(count, length, white):
    """No test with as few false alarms beats the one that knows the covariance (Neyman-Pearson)."""
    rng, turn = np.random.default_rng(0), np.linspace(0, 2 * np.pi, count, endpoint=False)
    blur = gaussian_filter1d(np.eye(count), length, mode="wrap")
    root = np.c_[blur / np.linalg.norm(blur[0]), white * np.eye(count)]
    left = linalg.null_space(np.c_[np.ones(count), np.cos(turn), np.sin(turn)].T)
    precision = np.linalg.inv(left.T @ root @ root.T @ left)

    def roughness(noise):
        return (noise @ left @ precision * (noise @ left)).sum(1) / np.square(noise @ left).sum(1)

    wavy = rng.normal(size=(200, 2 * count)) @ root.T
    best = np.mean(
        roughness(wavy) < np.quantile(roughness(rng.normal(size=(20_000, count))), 0.004)
    )
    fits = sf.fit_many(sf.Circle, [ring(noise) for noise in wavy])
    assert np.mean([TOGETHER in "".join(fit.notes) for fit in fits]) > best - 0.12


@pytest.mark.parametrize("is_shuffled", [False, True])
def test_the_offsets_of_rings_on_a_bore_widen_its_radius_but_not_its_place(is_shuffled):
    rng, errors = np.random.default_rng(0), []
    for _ in range(15):
        rings = [ring(rng.normal(size=60) + rng.normal()) for _ in range(20)]
        points = np.c_[np.vstack(rings), np.arange(20.0).repeat(60)]
        fit = sf.fit(sf.Cylinder, rng.permutation(points) if is_shuffled else points)
        errors.append((fit.stderr["radius"], fit.stderr["point"][0]))
    truth = 0.01 * np.sqrt([1 / 20 + 1 / 1200, 2 / 1200])
    assert (np.median(errors, axis=0) / truth > 0.85).all()
    assert (np.median(errors, axis=0) / truth < 1.6).all()


def test_the_offsets_of_repeated_turns_are_found_by_the_order_of_the_rows():
    rng = np.random.default_rng(0)
    scans = ([ring(rng.normal(size=50) + rng.normal()) for _ in range(12)] for _ in range(15))
    error = np.median([radius_error(np.vstack(turns)) for turns in scans])
    assert 0.85 < error / (0.01 / np.sqrt(12)) < 2  # independent noise would give 0.2


@pytest.mark.parametrize("is_batch", [False, True])
def test_clutter_on_the_unseen_part_of_a_circle_does_not_seem_to_fix_it(is_batch):
    rng = np.random.default_rng(0)
    scans = [
        np.r_[ring(rng.normal(size=100), 2), rng.uniform(-12, 12, (300, 2))] for _ in range(60)
    ]
    if is_batch:
        fits = sf.fit_many(sf.Circle, scans, robust=True, threshold=0.03, rng=0)
    else:
        fits = [sf.ransac(sf.Circle, points, threshold=0.03, rng=0) for points in scans]
    found = np.array([abs(fit.shape.radius - 10) / fit.stderr["radius"] for fit in fits])
    assert np.mean(found < 2) >= 0.88
    assert np.median(found) > 0.35


@pytest.mark.parametrize(("count", "noise"), [(100, 0.001), (600, 0.01), (3000, 0.01)])
def test_the_errors_of_a_box_allow_for_where_the_points_of_three_faces_end(count, noise):
    rng, found = np.random.default_rng(0), []
    for _ in range(40):
        own = rng.uniform(-0.5, 0.5, (count, 3))
        own[np.arange(count), rng.integers(0, 3, count)] = 0.5
        fit = sf.fit(sf.Box, own * (3, 2, 1) + rng.normal(0, noise, own.shape))
        value, error = sf.derive(lambda box: [box.volume, *box.size, *box.center], fit)
        found.append(abs(value - np.array([6, 3, 2, 1, 0, 0, 0])) / error)
    assert np.mean(np.less(found, 2), axis=0).min() >= 0.85
    assert np.median(found) > 0.35


@pytest.mark.parametrize("kept", [100, 3000, 100_000])
def test_a_mask_gives_the_sample_of_its_own_points(kept):
    rng, count = np.random.default_rng(0), 200_000
    points, mask = rng.normal(size=(count, 2)), rng.permutation(count) < kept
    masked, alone = np.zeros((2, sample.room_for(count, 2, True)))
    assert pieces.keep_from_array(ArraySource(points, mask=mask), False, masked)
    assert pieces.keep_from_array(ArraySource(points[mask]), False, alone)
    assert masked[0] == min(kept, 8192)
    assert (masked == alone).all()


@pytest.mark.parametrize("name", SHAPES)
def test_independent_noise_is_left_alone(name):
    fits = [sf.fit(name, make(name, seed, 80, noise=0.01).points) for seed in range(100)]
    assert sum(bool(fit.notes) for fit in fits) <= 4


@pytest.mark.parametrize("name", ["line", "plane", "circle", "cylinder"])
def test_independent_noise_is_left_alone_in_a_large_scan(name):
    rng, exact = np.random.default_rng(0), make(name, 0, 10_000, noise=0).points
    fits = [sf.fit(name, exact + rng.normal(0, 0.01, exact.shape)) for _ in range(150)]
    assert sum(bool(fit.notes) for fit in fits) <= 3


@pytest.mark.parametrize("noise", [0.005, 0.05])
def test_rows_sorted_by_a_noisy_coordinate_are_not_taken_for_form_error(noise):
    rng, exact = np.random.default_rng(0), ring(np.zeros(50_000), np.pi)
    scans = (exact + rng.normal(0, noise, exact.shape) for _ in range(50))
    assert sum(bool(sf.fit(sf.Circle, p[p[:, 0].argsort()]).notes) for p in scans) <= 2


@pytest.mark.parametrize("slope", [0.003, 0.1, 1])
@pytest.mark.parametrize("form", ["plain", "weighted", "float32", "ransac"])
def test_a_sorted_plane_is_not_sampled_in_slices(slope, form):
    rng, notes = np.random.default_rng(0), 0
    count = 140_000 if form in ("float32", "ransac") else 40_000
    for _ in range(8):
        x, y = rng.uniform(-10, 10, (2, count))
        points = np.c_[x, y, slope * x + rng.normal(0, 0.002, count)]
        points = points[points[:, 2].argsort()].astype("f4" if form == "float32" else "f8")
        weights = rng.integers(0, 2, count) if form == "weighted" else None
        verb = functools.partial(sf.ransac, threshold=0.01) if form == "ransac" else sf.fit
        notes += bool(verb(sf.Plane, points, weights=weights).notes)
    assert notes <= 1


def faint_scan(name, rng, share):
    """400 lines of 400 points, with waves that no sample shows; and the true error of the mean."""
    noise = 0.01 * (rng.normal(size=(400, 400)) + share * smooth(rng, (400, 400), 12)).ravel()
    line, along = np.indices((400, 400)).reshape(2, -1) / 400
    truth = 0.01 * np.sqrt(1 + share**2 * 4 * np.pi * 12**2) / 400
    if name == "plane":
        return np.c_[line, along, noise], truth
    turn = 2 * np.pi * along
    return np.c_[(10 + noise) * np.cos(turn), (10 + noise) * np.sin(turn), 20 * line], truth


@pytest.mark.parametrize("name", ["plane", "cylinder"])
@pytest.mark.parametrize("source", ["chunks", "at hand", "dask", "batch", "ransac", "model"])
def test_all_the_points_of_a_large_scan_count_toward_its_errors(name, source):
    rng, ratios = np.random.default_rng(0), []
    model = {
        "plane": sf.Model.explicit(lambda x, y, *, radius=0.0: radius + 0 * x * y),
        "cylinder": sf.Model.implicit(lambda x, y, z, *, radius=9.0: np.hypot(x, y) - radius),
    }[name]
    for _ in range(7):
        points, truth = faint_scan(name, rng, 0.07)
        if source in ("at hand", "batch"):
            points, truth = points[:128_000], truth / np.sqrt(0.8)
        fit = {
            "dask": lambda p: sf.fit(name, da.from_array(p, (50_000, 3))),
            "batch": lambda p: sf.fit_many(name, [p[::100], p])[1],
            "ransac": lambda p: sf.ransac(name, p, threshold=0.05),
            "model": lambda p: sf.fit(model, p),
        }.get(source, functools.partial(sf.fit, name))(points)
        error = fit.stderr["radius"] if "radius" in fit.stderr else fit.stderr["point"][2]
        ratios.append(error / truth)
    assert 0.7 < np.median(ratios) < 1.8  # independent noise gives 0.32


@pytest.mark.parametrize("noise", [0, 1e-13, 1e-9, 1e-5])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_the_rounding_of_a_large_scan_is_no_form_error(noise, dtype):
    rng, (x, y) = np.random.default_rng(0), np.indices((250, 250)).reshape(2, -1) / 250
    x, heights = x + y / 50, rng.normal(0, noise, x.shape)
    surfaces = {"plane": 0.3 * x + 0.7 * y, "sphere": np.sqrt(100 - x * x - y * y)}
    for name, z in surfaces.items():
        assert sf.fit(name, np.c_[x, y, z + heights].astype(dtype)).notes == ()


def test_a_model_on_dask_keeps_a_sample_too():
    rng, x = np.random.default_rng(0), np.linspace(0, 10, 9000)
    model = sf.Model.explicit(lambda x, *, a=0.0, b=0.0: a + b * x)
    points = np.c_[x, 0.01 * smooth(rng, 9000, 50)]
    fit = sf.fit(model, da.from_array(points, (2000, 2)))
    assert fit.notes[0].startswith(TOGETHER)
    assert fit.stderr["a"] == pytest.approx(sf.fit(model, points).stderr["a"], rel=1e-5)


@pytest.mark.parametrize("count", [257, 2048, 2049, 2561, 3400, 19_840, 140_000])
@pytest.mark.parametrize("is_flat", [False, True])
def test_a_sample_fills_its_room_with_distinct_points_that_have_weight(count, is_flat):
    rows = np.arange(2.0 * count)
    for weights in (np.empty(0), rows % 2):
        points = np.c_[rows, rows][: len(weights) or count]
        chunk, bounds = Chunk(points, weights, NO_ERRORS, 0), np.array([0, len(points)])
        samples = sample.sample_groups(chunk, bounds, np.array([count]), None, is_flat)
        kept, is_weighted = samples.points(0, 2)[:, 0], len(weights) > 0
        assert len(samples.blocks) == sample.room_for(count, 2, is_weighted, is_flat)
        assert len(samples.blocks) == sample.HEAD + len(kept) * (2 + is_weighted)
        assert (np.diff(kept) > 0).all()
        assert np.ptp(kept) > 0.98 * len(points)
        assert not is_weighted or (kept % 2).all()


@pytest.mark.parametrize("name", ["line", "circle"])
def test_a_batch_and_dask_keep_the_sample_of_a_single_fit(name):
    rng, x = np.random.default_rng(0), np.linspace(0, 10, 9000)
    noise, weights = rng.normal(size=9000) + smooth(rng, 9000, 50), rng.uniform(1, 2, 9000)
    points = ring(noise) if name == "circle" else np.c_[x, 0.01 * noise]
    fit = sf.fit(name, points, weights=weights)
    assert fit.notes[0].startswith(TOGETHER)
    for other in (
        sf.fit_many(name, points[None], weights=weights[None])[0],
        sf.fit(name, da.from_array(points, (2000, 2)), weights=weights),
    ):
        assert_allclose(oracles.flat(other.stderr), oracles.flat(fit.stderr), 1e-5, 1e-12)


@pytest.mark.parametrize("name", SHAPES)
def test_form_error_widens_the_errors_of_every_shape(name):
    rng = np.random.default_rng(0)
    exact = make(name, 0, 250, noise=0).points
    waves = rng.normal(size=(exact.shape[1],) * 2) * 4 / exact.std(axis=0).max()
    wavy = sf.fit(name, exact + 0.003 * np.sin(exact @ waves))
    assert wavy.notes[0].startswith(TOGETHER)
    white = sf.fit(name, exact, sigma=wavy.rms * np.sqrt(wavy.n_points / wavy.dof))
    assert np.trace(wavy.covariance) > 2 * np.trace(white.covariance)
    assert_allclose(np.sqrt(np.diag(wavy.covariance)), oracles.flat(wavy.stderr), atol=1e-15)


@pytest.mark.parametrize("seed", range(3))
def test_the_order_of_the_rows_does_not_matter(seed):
    rng = np.random.default_rng(seed)
    points = ring(smooth(rng, 250, 6), np.pi)
    assert radius_error(rng.permutation(points)) == pytest.approx(radius_error(points), rel=0.02)


@pytest.mark.parametrize("count", [100, 5000, 150_000])
def test_errors_outlive_the_points(count):
    points = ring(smooth(np.random.default_rng(0), count, count / 50))
    expected = radius_error(points.copy())
    fits = [sf.fit(sf.Circle, points), sf.fit_many(sf.Circle, points[None])]
    points[:] = np.nan
    assert fits[0].stderr["radius"] == fits[1][0].stderr["radius"] == expected
    assert fits[1].to_dict(stderr=True)["radius_stderr"] == pytest.approx([expected])


@pytest.mark.parametrize("length", [4, 1500])
def test_every_verb_and_source_allows_for_correlation(length):
    rng, count = np.random.default_rng(0), 150_000
    points, weights = ring(smooth(rng, count, length)), rng.integers(0, 2, count)
    cluttered = np.r_[points, rng.uniform(-12, 12, (count // 5, 2))]
    lazy = da.from_array(points, (40_000, 2))
    assert radius_error(lazy) == pytest.approx(radius_error(points), rel=1e-6)
    fits = [
        sf.fit(sf.Circle, points),
        sf.fit(sf.Circle, points[::2], weights=weights[::2]),
        sf.fit(sf.Circle, points, weights=weights),
        sf.fit(sf.Circle, lazy, weights=weights),
        sf.fit(sf.Circle, points, fixed={"center": (0, 0)}),
        sf.ransac(sf.Circle, cluttered, threshold=0.05),
    ]
    truth = 0.01 * np.sqrt(2 * np.sqrt(np.pi) * length / count)  # of the mean of this noise
    for fit in fits:
        assert truth / 1.5 < fit.stderr["radius"] < 2 * truth  # independent noise: under 0.3
        assert any(note.startswith(TOGETHER) for note in pickle.loads(pickle.dumps(fit)).notes)


def test_errors_from_sigma_stay_absolute():
    points = ring(smooth(np.random.default_rng(0), 200, 5))
    fit = sf.fit(sf.Circle, points, sigma=0.01)
    assert fit.stderr["radius"] == pytest.approx(0.01 / np.sqrt(200), rel=1e-4)
    assert "from sigma do not allow" in fit.notes[0]


def test_a_circle_in_space_has_its_own_noise_along_its_axis():
    rng = np.random.default_rng(0)
    flat, heights = ring(rng.normal(size=60)), rng.normal(0, 0.1, 60)
    fit = sf.fit(sf.Circle3D, np.c_[flat, heights])
    assert fit.stderr["radius"] == pytest.approx(radius_error(flat), rel=0.05)
    assert fit.stderr["center"][2] == pytest.approx(stats.sem(heights), rel=0.05)
    assert "some directions" in fit.notes[0]


@pytest.mark.parametrize("slope", [1, 50])
def test_repeated_readings_and_grids_are_not_taken_for_form_error(slope):
    rng, noted = np.random.default_rng(0), 0
    x, grid = np.repeat(np.arange(8.0), 25), np.indices((15, 15)).reshape(2, -1).T
    for _ in range(50):
        noted += bool(sf.fit(sf.Line, np.c_[x, slope * x + rng.normal(0, 0.05, 200)]).notes)
        noted += bool(sf.fit(sf.Plane, np.c_[grid, rng.normal(0, 0.1, 225)]).notes)
    assert noted <= 4


@pytest.mark.parametrize("name", SHAPES)
def test_rounding_alone_has_no_pattern(name):
    assert sf.fit(name, make(name, 0, 200, noise=0).points).notes == ()


def test_vecchias_likelihood_is_exact_for_few_points():
    rng, count = np.random.default_rng(0), 7
    x, residuals = np.sort(rng.integers(0, 40, count)), rng.normal(size=count)
    basis, residuals = np.full((count, 1), count**-0.5), residuals - residuals.mean()
    apart, curve = abs(x - x[:, None]), np.exp(-np.arange(42) / 9)
    other = np.empty((count, 0)), rng.normal(size=count)
    _, (found, _) = likelihood.restricted_likelihoods(
        apart * 1.0, curve[:, None], np.array([0.2]), [other, (basis, residuals)]
    )
    covariance = 0.2 * np.eye(count) + 0.8 * curve[apart]
    inverse, z = np.linalg.inv(covariance), residuals / residuals.std(ddof=1)
    fitted = (basis.T @ inverse @ basis).item()
    square = z @ inverse @ z - (z @ inverse @ basis).item() ** 2 / fitted
    variance = (square / (count - 1) + 0.03 * np.trace(inverse) / count) / 1.03
    logs = np.linalg.slogdet(covariance)[1] + np.log(fitted) + (count - 1) * np.log(variance)
    assert found.item() == pytest.approx(-logs / 2)


@pytest.mark.parametrize(("first", "second"), [(4, 30), (30, 30), (120, 130)])
def test_the_normal_deviates_are_those_of_f_and_chi_square(first, second):
    tail = stats.norm.sf(3)
    between = first * stats.f.isf(tail, first, second)
    deviate = patterns.f_deviate(between, first, between + second, first + second)
    assert deviate == pytest.approx(3, abs=0.05)
    assert patterns.chi2_deviate(stats.chi2.isf(tail, first), first) == pytest.approx(3, abs=0.05)


@pytest.mark.parametrize("name", ["sphere", "plane", "line"])
def test_a_shape_through_a_filled_cube_is_a_gross_misfit(name):
    fit = sf.fit(name, np.random.default_rng(0).uniform(-1, 1, (2000, 3)))
    assert any(f"do not lie on this {name}" in note for note in fit.notes)


@pytest.mark.parametrize(
    ("sigma", "words"), [(0.001, "too small"), (0.009, None), (0.012, None), (0.1, "too large")]
)
def test_a_sigma_that_the_residuals_belie_gets_a_note(sigma, words):
    notes = sf.fit(sf.Circle, ring(np.random.default_rng(0).normal(size=5000)), sigma=sigma).notes
    assert [words in note for note in notes] == [True] * bool(words)


@pytest.mark.parametrize("name", ["line", "circle3d"])
def test_heavy_tails_are_not_taken_for_a_direction(name):
    rng, exact = np.random.default_rng(0), make(name, 0, 200, noise=0).points
    fits = [sf.fit(name, exact + 0.001 * rng.standard_t(3, exact.shape)) for _ in range(100)]
    assert sum(bool(fit.notes) for fit in fits) <= 4


@pytest.mark.parametrize("name", ["circle", "ellipse", "sphere", "cylinder", "circle3d"])
def test_a_table_flags_just_the_groups_whose_own_fits_are_weak(name):
    noises = np.geomspace(0.002, 0.2, 150)
    groups = [make(name, i, 14, partial=True, noise=s).points for i, s in enumerate(noises)]
    fits = sf.fit_many(name, groups)
    good, statuses = np.flatnonzero(fits.ok), fits.to_dict()["status"]
    is_weak = ["barely fix" in "".join(fits[i].notes) for i in good]
    assert [statuses[i] != "ok" for i in good] == is_weak
    assert 0 < sum(is_weak) < len(good)


@pytest.mark.parametrize(("turn", "chunks"), [(1.57, None), (2.1, None), (6.28, 5000)])
def test_sorted_arcs_and_chunks_show_their_form_error_and_no_other(turn, chunks):
    rng, notes = np.random.default_rng(0), {0: 0, 0.3: 0}
    for form in [*notes] * 10:
        along = rng.uniform(0, turn, 20_000)
        radii = 10 + 0.01 * (rng.normal(size=20_000) + form * np.sin(40 * along / turn))
        points = np.unique(radii[:, None] * np.c_[np.cos(along), np.sin(along)], axis=0)
        fit = sf.fit(sf.Circle, da.from_array(points, (chunks, 2)) if chunks else points)
        notes[form] += bool(fit.notes)
    assert notes[0] <= 1
    assert notes[0.3] == 10


def test_smoothed_noise_along_y_on_a_slope_gives_errors_of_the_right_size():
    """Each five neighbours share their noise, so the mean is as unsure as that of a fifth."""
    x, errors = np.linspace(0, 10, 5000), []
    for seed in range(9):
        white = np.random.default_rng(seed).normal(0, 0.2 / np.sqrt(5), len(x) + 4)
        fit = sf.fit(sf.Line, np.c_[x, x + np.convolve(white, np.ones(5), "valid")])
        errors.append(np.linalg.norm(fit.stderr["point"]))
    across = 0.2 / np.sqrt(2) / np.sqrt(len(x) / 5)
    assert 0.7 < np.median(errors) / across < 4
