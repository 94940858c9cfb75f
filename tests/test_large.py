"""More points than one chunk: threads, forks, memory maps and memory use."""

import multiprocessing
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import oracles
import pytest
from makers import MAKERS, make
from numpy.testing import assert_allclose, assert_array_equal
from oracles import FEATURES, assert_same_shape, fields_of

import shapefit as sf
from shapefit.data.sources import CHUNK
from shapefit.data.threads import run_tasks
from shapefit.noise.sample import room_for

REPEATS = 2 * CHUNK // 100 + 7
COUNT = 100 * REPEATS


def small_and_large(name):
    """Repeats leave the fit as it is, so the small fit is the answer for the large one."""
    points = make(name, count=100, noise=0.01).points
    return points, points.repeat(REPEATS, 0)


@pytest.mark.parametrize("name", MAKERS)
def test_any_number_of_threads_gives_the_same_bits(name, monkeypatch):
    small, large = small_and_large(name)
    reports = []
    for threads in "12":
        monkeypatch.setenv("SHAPEFIT_NUM_THREADS", threads)
        fit = sf.fit(name, large)
        reports.append(fit.to_dict())
    assert reports[0] == reports[1]
    assert fit.n_points == COUNT
    assert_same_shape(fit.shape, fields_of(sf.fit(name, small).shape), 1e-9)
    assert_allclose(fit.shape.distance(large), fit.shape.distance(small).repeat(REPEATS), 0, 1e-14)


@pytest.mark.parametrize("name", ["line", "sphere", "cylinder"])
def test_options_reach_every_chunk(name):
    small, large = small_and_large(name)
    values, first = np.linspace(1, 3, 100), next(iter(make(name).fields))
    for option in ("weights", "sigma"):
        fit = sf.fit(name, large, **{option: values.repeat(REPEATS)})
        assert_same_shape(fit.shape, fields_of(sf.fit(name, small, **{option: values}).shape), 1e-9)
    fixed = {first: make(name, count=100).fields[first]}
    held = sf.fit(name, large, fixed=fixed).shape
    assert_same_shape(held, fields_of(sf.fit(name, small, fixed=fixed).shape), 1e-8)
    assert_allclose(held.project(large), held.project(small).repeat(REPEATS, 0), 0, 1e-13)


def test_sigma_by_axis_reaches_every_chunk():
    small, large = small_and_large("line")
    sigma = np.random.default_rng(0).uniform(1, 3, (100, 3))
    fit, expected = (
        sf.fit("line", large, sigma=sigma.repeat(REPEATS, 0)),
        sf.fit("line", small, sigma=sigma),
    )
    assert_same_shape(fit.shape, fields_of(expected.shape), 1e-9)
    assert fit.chi2 == pytest.approx(REPEATS * expected.chi2)


@pytest.mark.parametrize("name", ["plane", "circle", "cone"])
def test_a_few_points_with_weight_among_many(name):
    small = make(name, count=100, noise=0.01).points
    large, weights = np.full((COUNT, small.shape[1]), np.nan), np.zeros(COUNT)
    large[CHUNK + 5 :][:100], weights[CHUNK + 5 :][:100] = small, 1
    assert_same_shape(
        sf.fit(name, large, weights=weights).shape, fields_of(sf.fit(name, small).shape), 1e-9
    )


@pytest.mark.parametrize("name", ["line", "circle", "sphere"])
def test_a_few_points_among_many_identical_ones(name):
    case = make(name, count=100)
    large = np.tile(case.points[0], (COUNT, 1))
    large[777:877] = case.points
    assert abs(sf.fit(name, large).shape.distance(case.points)).max() < 1e-9


def test_a_bad_row_in_a_later_chunk_is_named():
    large = small_and_large("sphere")[1]
    weights = np.where(np.arange(COUNT) == CHUNK + 3, -1, 1)
    with pytest.raises(sf.FitError, match=f"row {CHUNK + 3} is negative"):
        sf.fit("sphere", large, weights=weights)
    large[[CHUNK + 9, -1], 1] = np.nan
    for model in ("sphere", sf.ImplicitModel(FEATURES["sphere"])):
        with pytest.raises(sf.FitError, match=f"row {CHUNK + 9} is not finite"):
            sf.fit(model, large)


def test_many_threads_may_fit_at_once():
    jobs = [(name, points) for name in ("sphere", "plane") for points in small_and_large(name)]
    jobs += [(name, make(name, noise=0.01).points) for name in MAKERS]

    def report(job):
        return sf.fit(*job).to_dict()

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(report, jobs * 6)) == list(map(report, jobs)) * 6


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork here")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_can_fit():
    large = small_and_large("sphere")[1]
    expected = sf.fit("sphere", large).shape  # this starts the threads
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply(sf.fit, ("sphere", large)).shape == expected


def test_a_wrong_thread_limit_is_named(monkeypatch):
    monkeypatch.setenv("SHAPEFIT_NUM_THREADS", "many")
    with pytest.raises(sf.FitError, match="SHAPEFIT_NUM_THREADS"):
        sf.fit("plane", small_and_large("plane")[1])


@pytest.mark.parametrize("error", [KeyboardInterrupt, MemoryError])
def test_an_interruption_comes_out_through_the_compiled_solver(error, monkeypatch):
    large, passes = small_and_large("sphere")[1], []

    def interrupted(task, count):
        passes.append(count)
        if len(passes) == 2:
            raise error
        return run_tasks(task, count)

    monkeypatch.setattr("shapefit.data.sources.run_tasks", interrupted)
    with pytest.raises(error):
        sf.fit("sphere", large)
    assert len(passes) == 2


def test_a_memory_map(tmp_path):
    large = small_and_large("sphere")[1].astype(np.float32)
    np.save(tmp_path / "points.npy", large)
    mapped = np.load(tmp_path / "points.npy", mmap_mode="r")
    fit = sf.fit("sphere", mapped)
    assert fit.shape == sf.fit("sphere", large).shape
    distances = oracles.distance("sphere", fields_of(fit.shape), large.astype(float))
    assert_allclose(fit.shape.distance(mapped), distances, 0, 1e-14)
    assert_array_equal(mapped, large)


def peak_bytes(call):
    call()  # compiling allocates
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", MAKERS)
def test_contiguous_doubles_are_never_copied(name):
    large = make(name, count=COUNT, noise=0.01).points
    kept = 8 * room_for(COUNT, large.shape[1], False)  # bytes; a sixteenth of a chunk
    assert peak_bytes(lambda: sf.fit(name, large[:CHUNK]).shape) < kept + 100_000
    assert peak_bytes(lambda: sf.fit(name, large).shape) < 3 * kept + 200_000  # joined in Python


@pytest.mark.parametrize("name", ["circle", "circle3d"])
def test_errors_of_correlated_noise_take_the_same_memory_for_any_count(name):
    large = small_and_large(name)[1]  # the repeats of a point share its error
    assert "go together" in sf.fit(name, large).notes[0]
    fewer = large[::10].copy()
    few = peak_bytes(lambda: sf.fit(name, fewer).stderr)
    assert peak_bytes(lambda: sf.fit(name, large).stderr) < min(few + 300_000, 8_000_000)


@pytest.mark.parametrize(
    "form",
    [
        lambda p: {"points": p.astype(np.float32)},
        lambda p: {"points": (1000 * p).astype(np.int16)},
        lambda p: {"points": np.asfortranarray(p)},
        lambda p: {"points": p[::-1]},
        lambda p: {"points": p, "weights": np.ones(len(p), np.uint8)},
        lambda p: {"points": p, "sigma": np.ones(len(p), np.float32)},
    ],
    ids=["float32", "int16", "Fortran order", "reversed", "weights", "sigma"],
)
def test_other_arrays_are_converted_chunk_by_chunk(form, monkeypatch):
    monkeypatch.setenv("SHAPEFIT_NUM_THREADS", "1")
    points = make("sphere", count=128, noise=0.01).points
    fewer, more = (form(np.tile(points, (chunks * CHUNK // 128, 1))) for chunks in (2, 8))
    growth = peak_bytes(lambda: sf.fit("sphere", **more)) - peak_bytes(
        lambda: sf.fit("sphere", **fewer)
    )
    assert growth < 100_000
