"""What the kernels of a consensus search share with each other and with Python.

Lengths are in the user's units. A shape is its fields in the local frame, or, if the model lives
in Python, the number under which Python keeps it.
"""

from typing import NamedTuple

import numpy as np

from ...jit.compiler import inlined
from ...jit.memory import Floats, Integers
from ...jit.records import RecordType, record_dtype, viewer_of


class Estimator:
    """The model, and how to reach its minimal solver, its distances and its fit."""

    model: int  # the address of a `FunctionTable`; zero for a model in Python
    dimension: int
    spatial: int  # columns that are not time
    size: int  # numbers in a shape
    codimension: int
    freedom: int
    is_flat: int  # a line or a plane
    is_curved: int  # a large enough one passes for a line or a plane
    sample_size: int
    has_minimal_solver: int  # or else a sample is fitted as any points are
    usable_share: float  # of the samples that are free of outliers


class Options:
    """What is asked of one run of trials."""

    threshold: float  # zero to find one
    confidence: float
    stop_rms: float
    precision: float  # relative rounding of the input
    least_share: float  # of the points, that a shape of interest holds
    max_trials: int
    population: int  # how many rows are sampled: all, or else those in `Workspace.population`
    by_contrast: int  # or else by the threshold
    least_score: float  # below it, a hypothesis is not worth a refit
    narrowest: float  # of the bands that are tried
    widest: float


class State:
    """What the subsample says of scale, and how far the search has got."""

    random: int  # the generator's state
    count: int  # of the subsample
    spread: float  # the distance from the median within which most points lie
    roundoff: float  # no band is narrower
    is_signed: int  # whether a distance has been seen to be negative
    chance: float  # that clutter in a window of `scoring.py` is in its band
    octaves: int  # the rows of `Workspace.crowding` that are filled
    voters: int  # of the last vote; their rows are in `Workspace.rows`, and their feet `gathered`
    trials: int  # of this run
    is_stopped: int  # by `stop_rms`, or by an error in Python


class Statistics:
    """Of the best shape of a run. With no inliers there is none."""

    band: float
    inliers: int
    rms: float
    score: float
    is_settled: int  # whether its band holds its noise; if not, what follows is not known
    extent: float  # the typical distance between inliers
    votes: float  # see `significance.py`
    evenness: float  # about one if the inliers fill their extent, and less if they lie in clumps
    stands_out: int
    flat_pairs: float  # the share of pairs of inliers between which a curved shape is straight


class Workspace:
    """Memory that Python owns. An array that does not apply is null."""

    tally: int  # the addresses of the loops that are compiled apart, to be vectorised
    score: int
    weigh_band: int
    check_limits: int  # zero if there are no limits
    callback: int  # where a model in Python answers
    settings: Floats  # as `solve` takes them
    limits: Floats
    normals: Floats  # by row of the subsample
    frame: Floats
    fields: Floats  # the best shape, in the user's coordinates
    result: Floats  # as `solve` writes it
    points: Floats  # the subsample
    distances: Floats
    scales: Floats  # the median sigma over each point's own
    crowding: Floats  # by octave of band, each point's weight
    most_surprise: Floats  # and the score that all those weights could give
    handicaps: Floats  # huge for a point that must not score
    gathered: Floats  # copies of some points,
    weights: Floats  # with their weights,
    probes: Floats  # and room for a gradient and two distances each
    cells: Floats  # two counts for each slot
    order: Integers  # the given row of each point
    population: Integers
    rows: Integers  # a sample, or the inliers
    slots: Integers  # a hash table


class Search(NamedTuple):
    """All of the above, as kernels take it."""

    estimator: Estimator
    options: Options
    state: State
    best: Statistics
    work: Workspace


RECORDS = np.dtype([(name, record_dtype(kind)) for name, kind in Search.__annotations__.items()])
_STARTS = tuple(np.cumsum([RECORDS[name].itemsize for name in Search._fields[:-1]]).tolist())
_estimator_at, _options_at, _state_at, _best_at, _work_at = (
    viewer_of(RecordType(kind)) for kind in Search.__annotations__.values()
)


@inlined
def search_at(address: int) -> Search:
    """View memory that is laid out as `RECORDS`."""
    options, state, best, work = _STARTS
    return Search(
        _estimator_at(address),
        _options_at(address + options),
        _state_at(address + state),
        _best_at(address + best),
        _work_at(address + work),
    )
