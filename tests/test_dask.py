"""Dask input, on the local scheduler and on a real cluster, gives the in-memory answer."""

import functools
import os
import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from makers import MAKERS, make, on_map
from numpy.testing import assert_allclose, assert_array_equal
from oracles import FEATURES, assert_same_shape, fields_of

import shapefit as sf
from shapefit.data.dask_order import computed, shuffles_in

ROWS = (700, 0, 1, 1299, 0, 3)
COUNT = sum(ROWS)


def lazy(array, rows=ROWS):
    return da.from_array(array, (rows, *array.shape[1:]))


def points_on(name):
    return make(name, 3, COUNT, noise=0.01).points


def assert_same_fit(found, expected):
    assert_same_shape(found.shape, fields_of(expected.shape), 1e-9)
    assert (found.n_points, found.dof) == (expected.n_points, expected.dof)
    assert_allclose([found.rms, found.chi2 or 0], [expected.rms, expected.chi2 or 0], 1e-9)
    for field, error in (expected.stderr or {}).items():
        assert_allclose(found.stderr[field], error, 1e-5, 1e-12)


def cluttered(name):
    points = points_on(name)
    points[::3] = np.random.default_rng(1).uniform(-6, 6, points[::3].shape)
    return points


def refuse_to_compute(*args, **kwargs):
    raise AssertionError("this should have stayed lazy")


@pytest.mark.parametrize("name", MAKERS)
def test_every_shape_fits_from_uneven_and_empty_blocks(name):
    points = points_on(name)
    assert_same_fit(sf.fit(name, lazy(points)), sf.fit(name, points))


@pytest.mark.parametrize(
    "form",
    [
        lambda p: da.from_array(p, (500, 1)),
        lambda p: lazy(p[:, None]),
        lambda p: lazy(p.astype(object)),
        lambda p: lazy(p)[lazy(p)[:, 0] < np.inf],
        lambda p: dd.from_pandas(pd.DataFrame(p), 3),
    ],
    ids=["cut columns", "contour", "objects", "unknown sizes", "frame"],
)
def test_other_forms_of_lazy_points(form):
    points = points_on("sphere")
    given = form(points)
    before = repr(getattr(given, "chunks", None))
    assert_same_fit(sf.fit("sphere", given), sf.fit("sphere", points))
    assert repr(getattr(given, "chunks", None)) == before


def test_a_filtered_frame_brings_its_own_weights():
    table = pd.DataFrame(points_on("circle"), columns=["x", "y"]).assign(w=np.arange(COUNT) % 4)
    frame = dd.from_pandas(table, 5)
    frame, table = frame[frame.w != 2], table[table.w != 2]
    assert_same_fit(
        sf.fit("circle", frame[["x", "y"]], weights=frame.w),
        sf.fit("circle", table[["x", "y"]], weights=table.w),
    )


@pytest.mark.parametrize("form", [np.asarray, lazy, functools.partial(da.from_array, chunks=311)])
def test_weights_may_be_lazy_and_cut_otherwise(form):
    points, weights = points_on("sphere"), np.arange(COUNT) % 3
    points[weights == 0] = np.nan
    assert_same_fit(
        sf.fit("sphere", lazy(points), weights=form(weights)),
        sf.fit("sphere", points, weights=weights),
    )


@pytest.mark.parametrize("form", [np.asarray, functools.partial(da.from_array, chunks=311)])
@pytest.mark.parametrize("shape", [(), (3,), (COUNT,), (COUNT, 1), (COUNT, 3)])
def test_sigma_may_be_lazy_and_of_any_shape(shape, form):
    points, sigma = points_on("line"), np.random.default_rng(0).uniform(0.01, 0.03, shape)
    assert_same_fit(
        sf.fit("line", lazy(points), sigma=form(sigma)), sf.fit("line", points, sigma=sigma)
    )


def test_whether_sigma_differs_by_axis_is_judged_over_all_blocks():
    points, sigma = points_on("sphere"), np.linspace(1, 2, COUNT).repeat(3).reshape(-1, 3)
    assert_same_fit(
        sf.fit("sphere", lazy(points), sigma=lazy(sigma)), sf.fit("sphere", points, sigma=sigma)
    )
    sigma[-1, 0] = 5
    with pytest.raises(sf.FitError, match="differ by axis"):
        sf.fit("sphere", lazy(points), sigma=lazy(sigma))


def test_the_other_ways_to_fit():
    points = points_on("circle")
    for options in ({"method": "hyper"}, {"fixed": {"radius": make("circle", 3).fields["radius"]}}):
        assert_same_fit(
            sf.fit("circle", lazy(points), **options), sf.fit("circle", points, **options)
        )
    model = sf.ImplicitModel(FEATURES["circle"])
    assert_same_fit(sf.fit(model, lazy(points)), sf.fit(model, points))
    assert_same_fit(
        sf.Accumulator("circle").add(lazy(points)).fit(), sf.fit("circle", points, method="hyper")
    )
    assert_allclose(sf.principal_axes(lazy(points)).axes, sf.principal_axes(points).axes, 1e-9)


def test_errors_name_the_row_in_the_whole_array():
    points, spoiled = points_on("circle"), np.where(np.arange(COUNT) == 1500, -1.0, 1.0)
    with pytest.raises(sf.FitError, match="row 1500 is negative"):
        sf.fit("circle", lazy(points), weights=spoiled)
    with pytest.raises(sf.FitError, match=r"sigma must be positive.*row 1500"):
        sf.fit("circle", lazy(points), sigma=lazy(spoiled))
    points[1500, 1] = np.nan
    with pytest.raises(sf.FitError, match="row 1500 is not finite"):
        sf.fit("circle", lazy(points))
    with pytest.raises(sf.FitError, match="masked values, first in row 1500"):
        sf.fit("circle", da.ma.masked_invalid(lazy(points)))


@pytest.mark.parametrize(
    ("points", "options", "cause"),
    [
        (da.ones((2, 50)), {}, "transposed"),
        (da.ones((50, 3)), {}, "2 columns"),
        (da.ones(50), {}, "one point a row"),
        (da.ones((50, 2), dtype=complex), {}, "complex"),
        (da.ones((50, 2)), {"weights": da.ones(49)}, "one a point"),
        (da.ones((50, 2)), {"sigma": da.ones(49)}, "does not match"),
    ],
)
def test_wrong_shapes_are_refused_before_any_work(points, options, cause):
    with dask.config.set(scheduler=refuse_to_compute), pytest.raises(sf.FitError, match=cause):
        sf.fit("circle", points, **options)


def test_no_points_are_too_few():
    with pytest.raises(sf.FitError, match="too few"):
        sf.fit("circle", da.ones((0, 2)), weights=np.ones(0), sigma=np.ones(0))


def check_ransac(name):
    points = cluttered(name)
    found = sf.ransac(name, lazy(points), threshold=0.04)
    expected = sf.ransac(name, points, threshold=0.04)
    assert_same_fit(found, expected)
    assert found.inliers.chunks == (ROWS,)
    assert_array_equal(found.inliers.compute(), expected.inliers)


@pytest.mark.parametrize("name", ["plane", "sphere", "cylinder"])
def test_ransac_gives_lazy_inliers(name):
    check_ransac(name)


def test_lazy_inliers_index_points_of_unknown_size():
    points = cluttered("sphere")
    frame = dd.from_pandas(pd.DataFrame(points), 3).to_dask_array()
    fit = sf.ransac("sphere", frame)
    with dask.config.set(scheduler=refuse_to_compute):
        fit.to_dict()
    assert_array_equal(fit.inliers.compute(), abs(fit.shape.distance(points)) <= fit.threshold)
    assert_array_equal(frame[fit.inliers].compute(), points[fit.inliers.compute()])


@pytest.fixture
def frame(tmp_path):
    """A circle whose every fourth point is far off and has no weight, in a Parquet file."""
    rng, points = np.random.default_rng(0), points_on("circle")
    points[::4] += 5
    table = pd.DataFrame(points, columns=["x", "y"]).assign(
        w=np.arange(COUNT) % 4, s=rng.uniform(0.01, 0.02, COUNT), k=rng.integers(0, 50, COUNT)
    )
    dd.from_pandas(table, 4).to_parquet(tmp_path)
    return dd.read_parquet(tmp_path)


SHUFFLES = {
    "set_index": lambda frame: frame.set_index("k"),
    "merge": lambda frame: frame.merge(dd.from_dict({"k": range(50)}, 3), broadcast=False),
    "broadcast": lambda frame: frame.merge(dd.from_dict({"k": range(50)}, 2), broadcast=True),
    "tasks": lambda frame: frame.shuffle("k", shuffle_method="tasks"),
}


@pytest.mark.parametrize("shuffle", SHUFFLES)
def test_a_shuffled_frame_keeps_its_weights_with_its_points(frame, shuffle):
    table, lazy_table = frame.compute(), SHUFFLES[shuffle](frame)
    found, expected = (
        sf.fit("line", t[["x", "y"]], weights=t.w, sigma=t.s) for t in (lazy_table, table)
    )
    assert_allclose([found.rms, found.chi2], [expected.rms, expected.chi2], 1e-9)
    with pytest.raises(sf.FitError, match=r"weights cannot be paired.*persist"):
        sf.fit("circle", lazy_table[["x", "y"]], weights=table.w)


def test_what_a_shuffle_has_parted_is_refused_until_it_is_persisted(frame):
    shuffled = frame.shuffle("k")
    points = shuffled[["x", "y"]]
    for given, weights in [
        (points.to_dask_array(), shuffled.w.to_dask_array()),
        (points, frame.shuffle("w").w),
        (points.compute(), shuffled.w),
    ]:
        with pytest.raises(sf.FitError, match="persist"):
            sf.fit("circle", given, weights=weights)
    fit = sf.ransac("circle", points, threshold=0.1, sigma=0.01)
    assert fit.n_points == (frame.w > 0).sum().compute()
    with pytest.raises(sf.FitError, match="inliers cannot be paired"):
        fit.inliers.compute()
    kept = shuffled.persist()
    fit = sf.ransac("circle", kept[["x", "y"]], threshold=0.1)
    assert_array_equal(fit.inliers.compute(), kept.w.compute() > 0)


def test_a_shuffled_frame_keeps_its_labels_with_its_points(frame):
    shuffled = frame.assign(w=frame.w + 2**60).shuffle("k")
    fits = sf.fit_many("circle", shuffled[["x", "y"]], by=shuffled.w)
    assert (fits.labels - 2**60).tolist() == [0, 1, 2, 3]
    assert max(fit.rms for fit in fits) < 0.02


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options)
    with cluster, Client(cluster, set_as_default=False) as client:
        yield client
        client.wait_for_workers(2, timeout=60)  # closing can hang while a lost worker restarts


@pytest.mark.parametrize("name", ["line", "sphere", "cylinder"])
def test_a_cluster_matches_memory(client, name):
    points, here = points_on(name), os.getpid()

    def load(block):  # a closure, since workers cannot import this file
        if os.getpid() == here:
            raise RuntimeError("the points were computed outside the cluster")
        return block

    remote = lazy(points).map_blocks(load, meta=points[:0])
    with dask.config.set(scheduler=client):
        assert_same_fit(sf.fit(name, remote), sf.fit(name, points))


def test_a_cluster_is_accurate_at_map_coordinates(client):
    points = on_map(make("sphere", 3, COUNT, noise=0.01)).points
    with dask.config.set(scheduler=client):
        assert_same_fit(sf.fit("sphere", lazy(points)), sf.fit("sphere", points))


def test_a_shuffle_on_a_cluster(client, frame):
    with dask.config.set(scheduler=client), client.as_current():
        merged = SHUFFLES["merge"](frame)
        assert shuffles_in(merged.x.to_dask_array())
        points, errors = computed(merged[["x", "y"]], sigma=merged.s)
    assert_array_equal(errors, frame.compute().set_index("x").s[points[:, 0]])


@pytest.mark.filterwarnings("error:Sending large graph")
def test_weights_in_memory_do_not_travel_in_the_graph(client):
    count = 1_500_000
    points = da.random.default_rng(0).random((count, 2), chunks=(count // 3, 2)) * [3, 1]
    weights = np.random.default_rng(0).uniform(size=count)
    expected = sf.fit("line", points.compute(), weights=weights)
    with dask.config.set(scheduler=client):
        assert_same_fit(sf.fit("line", points, weights=weights), expected)


def test_ransac_on_a_cluster(client):
    with dask.config.set(scheduler=client):
        check_ransac("sphere")


def test_errors_come_back_from_a_cluster(client):
    points = points_on("sphere")
    with dask.config.set(scheduler=client), pytest.raises(sf.FitError, match="row 1500"):
        sf.fit("sphere", lazy(points), sigma=abs(da.arange(COUNT) - 1500))


def test_a_worker_lost_midway_changes_nothing(client, tmp_path):
    points, log = points_on("sphere"), tmp_path / "passes"

    def crash_in_third_pass(block):
        if len(block) == max(ROWS):
            with log.open("a") as file:
                print(os.getpid(), file=file)
            if len(log.read_text().split()) == 3:
                os._exit(1)
        return block

    fragile = lazy(points).map_blocks(crash_in_third_pass, meta=points[:0])
    # A new worker gets the configuration by pickle, so that cannot hold the client itself.
    with dask.config.set(scheduler="distributed"), client.as_current():
        assert_same_fit(sf.fit("sphere", fragile), sf.fit("sphere", points))
    crashed, successor = log.read_text().split()[2:4]
    assert crashed != successor


def test_a_robust_fit_pickles_with_its_lazy_inliers():
    points = points_on("plane")
    points[::5] += 1
    fit = pickle.loads(pickle.dumps(sf.ransac(sf.Plane, lazy(points), threshold=0.03)))
    assert_array_equal(fit.inliers.compute(), abs(fit.shape.distance(points)) <= 0.03)
