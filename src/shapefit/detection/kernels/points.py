"""Compiled fits and distances for chosen rows of a `PointSet`.

A hypothesis arrives as one run of floats: its noise, the address of its `distances` routine, and
its fields. Where that address is zero, Python measures it, and the only field is its number.
"""

import math
from typing import Any

from ...jit.calls import call_python
from ...jit.compiler import compiled, entry, inlined
from ...jit.memory import (
    Floats,
    Integers,
    after,
    clear,
    copy,
    data_of,
    is_null,
    location_of,
    no_floats,
    row_of,
    scratch,
    scratch_integers,
    scratch_matrix,
)
from ...jit.records import RecordType, viewer_of
from ...jit.scalars import smaller
from ...jit.types import ARRAY, FLOAT, INT, INTEGER_ARRAY, VOID
from ...solvers import status
from ...solvers.frames import to_local, to_world
from ...solvers.linalg import diagonalize, dot
from ...solvers.sequences import scrambled
from ...solvers.state import (
    Cloud,
    Problem,
    call_pass,
    call_refine,
    call_solve_minimal,
    function_table_at,
)

NOISE, ROUTINE, FIELDS = range(3)
SAMPLE = 256  # points in a fit: its own error then adds under 2% to the noise
OUT_OF_BAND = 1e9  # nats; more than any links can make up for
ROOT_TWO_PI = math.sqrt(2 * math.pi)

_STEEPEST = math.cos(math.radians(35))  # the most by which a given normal may differ
_TOLERANCE = 1e-3  # of the cost, which is a quarter of a nat in a whole sample
_TRIAL_STEPS, _MOST_STEPS = 5, 30  # a good start is near its optimum after the first number
_LENGTHWISE = 6  # one start in so many takes the points for a pipe along their longest axis
_FARTHEST = 1e9  # spreads; a shape further out loses its distances to rounding, and seems to fit
_NEAREST = 8  # the neighbours through which the sharpest flat is sought


class Points:
    dimension: int
    codimension: int
    band: float  # in noises
    callback: int  # measures the hypotheses that have no routine
    places: Floats
    normals: Floats  # estimated, to start fits from
    given_normals: Floats  # the user's, or null
    identity: Floats  # the frame that changes nothing
    ones: Floats  # the weights of a sample


POINTS = RecordType(Points)
points_at = viewer_of(POINTS)


@compiled
def _gather(points: Points, rows: Integers, count: int, taken: int, out: Floats) -> None:
    """Copy the places of `taken` rows, spread evenly over the `count`."""
    d, places, stride = points.dimension, points.places, count / taken
    for i in range(taken):
        row = rows[int(i * stride)]
        for axis in range(d):
            out[i * d + axis] = places[row * d + axis]


@compiled
def _center(places: Floats, count: int, d: int, mean: Floats) -> float:
    """Subtract their mean from the places, and return their rms distance from it."""
    squares = 0.0
    for axis in range(d):
        total = 0.0
        for i in range(axis, count * d, d):
            total += places[i]
        middle = mean[axis] = total / count
        for i in range(axis, count * d, d):
            places[i] -= middle
            squares += places[i] * places[i]
    return math.sqrt(squares / count)


@compiled
def _measure(points: Points, hypothesis: Floats, places: Floats, count: int, out: Floats) -> None:
    message = scratch_integers(4)
    if hypothesis[ROUTINE] > 0:
        cloud = Cloud(places, no_floats(), no_floats(), count, 0)
        call_pass(int(hypothesis[ROUTINE]), cloud, points.identity, after(hypothesis, FIELDS), out)
    else:
        message[0], message[1] = int(hypothesis[FIELDS]), count
        message[2], message[3] = location_of(places), location_of(out)
        call_python(points.callback, message)


@compiled
def write_costs(
    points: Points, hypothesis: Floats, rows: Integers, count: int, out: Floats
) -> None:
    """The negative log-likelihood of each row's distance, under normal noise."""
    d, noise, normals = points.dimension, hypothesis[NOISE], points.given_normals
    places, moved = scratch(SAMPLE * d), scratch(SAMPLE)
    least = points.codimension * math.log(ROOT_TWO_PI * noise)
    for start in range(0, count, SAMPLE):
        size, block, costs = smaller(SAMPLE, count - start), after(rows, start), after(out, start)
        _gather(points, block, size, size, places)
        _measure(points, hypothesis, places, size, costs)
        if not is_null(normals):  # along a normal that agrees, the distance changes as fast
            for i in range(size * d):
                places[i] += noise * normals[block[i // d] * d + i % d]
            _measure(points, hypothesis, places, size, moved)
            for i in range(size):
                costs[i] = math.inf if abs(moved[i] - costs[i]) < _STEEPEST * noise else costs[i]
        for i in range(size):
            z = costs[i] / noise
            costs[i] = least + z * z / 2 if abs(z) < points.band else OUT_OF_BAND


@entry(VOID(INT, ARRAY, INTEGER_ARRAY, ARRAY))
def measure_costs(address: int, hypothesis: Any, rows: Any, out: Any) -> None:
    write_costs(points_at(address), data_of(hypothesis), data_of(rows), rows.size, data_of(out))


@entry(FLOAT(INT, ARRAY, INTEGER_ARRAY, ARRAY))
def measure_sample(address: int, hypothesis: Any, rows: Any, out: Any) -> float:
    """Fill `out` with the distances of a sample of the rows, and return their mean square."""
    points, distances, total = points_at(address), data_of(out), 0.0
    places = scratch(out.size * points.dimension)
    _gather(points, data_of(rows), rows.size, out.size, places)
    _measure(points, data_of(hypothesis), places, out.size, distances)
    for i in range(out.size):
        total += distances[i] * distances[i]
    return float(total / out.size)


@inlined
def _squares(problem: Problem, fields: Floats, room: Floats) -> float:
    call_pass(problem.model.distances, problem.cloud, problem.frame, fields, room)
    total = 0.0
    for i in range(problem.cloud.length):
        total += room[i] * room[i]
    return total


@inlined
def _long_axis(places: Floats, count: int, d: int, out: Floats) -> None:
    """Of centred places, roughly and not of unit length: each is added on the side of the sum."""
    clear(out, d)
    for i in range(2 * count):
        place = after(places, i % count * d)
        along = dot(place, out, d) if i else 1.0
        weight = math.copysign(dot(place, place, d), along)
        for axis in range(d):
            out[axis] += weight * place[axis]


@inlined
def _turn_across(normal: Floats, length: Floats, d: int) -> None:
    """A thin pipe's estimated normals are poor, but its true ones lie across its length."""
    share = dot(normal, length, d) / dot(length, length, d)
    for axis in range(d):
        normal[axis] -= share * length[axis]


@inlined
def _best_minimal(
    points: Points, problem: Problem, rows: Any, size: int, tries: int, out: Floats
) -> bool:
    """Write the best of some shapes through `size` points, one from each part of the rows."""
    model, d, count = problem.model, points.dimension, problem.cloud.length
    places, normals = scratch(size * d), scratch(size * d)
    trial, room = scratch(model.size), scratch(count)
    length = scratch(d)
    if tries > 2:
        _long_axis(problem.cloud.points, count, d, length)
    lowest, random = math.inf, data_of(rows)[0] + rows.size
    for attempt in range(tries):
        for k in range(size):
            random = scrambled(random)
            i = (k * count + ((random >> 33) & 0xFFFFFF) % count) // size
            row = data_of(rows)[int(i * (rows.size / count))]
            copy(after(problem.cloud.points, i * d), after(places, k * d), d)
            copy(after(points.normals, row * d), after(normals, k * d), d)
            if attempt % _LENGTHWISE == 2:
                _turn_across(after(normals, k * d), length, d)
        if call_solve_minimal(model.solve_minimal, places, normals, trial):
            squares = _squares(problem, trial, room)
            if squares < lowest and dot(trial, trial, model.size) < _FARTHEST * _FARTHEST:
                lowest = squares
                copy(trial, out, model.size)
    return lowest < math.inf


@entry(FLOAT(INT, INT, INTEGER_ARRAY, INT, INT, FLOAT, ARRAY))
def fit_sample(
    address: int, table: int, rows: Any, size: int, tries: int, hopeless: float, hypothesis: Any
) -> float:
    """Fit a sample of the rows by least squares, and return the noise that it leaves.

    It starts from `tries` minimal samples of `size` or, with none, from the hypothesis. A fit
    whose noise stays above `hopeless` is not finished.
    """
    points, model = points_at(address), function_table_at(table)
    d, free, count = points.dimension, model.freedom, smaller(rows.size, SAMPLE)
    places, frame, local = scratch(count * d), scratch(2 * d), scratch(model.size)
    gram, fields = scratch_matrix(free + 1, free + 1), after(data_of(hypothesis), FIELDS)
    _gather(points, data_of(rows), rows.size, count, places)
    spread = _center(places, count, d, frame)
    for i in range(count * d):
        places[i] /= spread
    for axis in range(d):
        frame[d + axis] = spread
    cloud = Cloud(places, points.ones, no_floats(), count, 0)
    problem, noise = Problem(model, cloud, points.identity, no_floats(), free), math.inf
    if tries == 0:
        to_local(model, frame, fields, local)
    elif not _best_minimal(points, problem, rows, size, tries, local):
        return noise
    for stage in range(2):
        steps = _MOST_STEPS if stage else _TRIAL_STEPS
        outcome = call_refine(model.refine, problem, local, gram, steps, _TOLERANCE)
        noise = spread * math.sqrt(gram[free, free] / (count * model.rows - free))
        if outcome == status.OK or not noise < hopeless:
            break
    to_world(model, frame, local, fields)
    return noise


@entry(VOID(INT, ARRAY, ARRAY, ARRAY))
def write_fields(table: int, frame: Any, hypothesis: Any, out: Any) -> None:
    """A hypothesis's fields in the user's coordinates."""
    fields = after(data_of(hypothesis), FIELDS)
    to_world(function_table_at(table), data_of(frame), fields, data_of(out))


@entry(FLOAT(INT, INT, INTEGER_ARRAY, ARRAY))
def fit_sharpest(address: int, table: int, rows: Any, hypothesis: Any) -> float:
    """Find the line or plane through the first row and near others that has the least median
    distance, and return that (Rousseeuw's least median of squares, 1984)."""
    points, model = points_at(address), function_table_at(table)
    d, count, least = points.dimension, rows.size, math.inf
    places, few, trial = scratch(count * d), scratch(3 * d), scratch(model.size)
    cloud, gaps = Cloud(places, no_floats(), no_floats(), count, 0), scratch(count)
    _gather(points, data_of(rows), count, count, places)
    copy(places, few, d)
    for second in range(1, smaller(_NEAREST, count)):
        for third in range(1, second if d - points.codimension > 1 else 2):
            copy(after(places, second * d), after(few, d), d)
            copy(after(places, third * d), after(few, 2 * d), d)
            if not call_solve_minimal(model.solve_minimal, few, few, trial):
                continue
            call_pass(model.distances, cloud, points.identity, trial, gaps)
            for i in range(count):
                rank = 0
                for j in range(count if abs(gaps[i]) < least else 0):
                    rank += abs(gaps[j]) <= abs(gaps[i])
                if rank > count // 2 + 1:
                    least = abs(gaps[i])
                    copy(trial, after(data_of(hypothesis), FIELDS), model.size)
    return least


@entry(VOID(INT, INTEGER_ARRAY, INT, ARRAY, ARRAY))
def principal_axes(address: int, rows: Any, size: int, variances: Any, normals: Any) -> None:
    """For each run of `size` rows: its principal variances, falling, and its thinnest axis."""
    points = points_at(address)
    d, count = points.dimension, smaller(size, SAMPLE)
    places, mean = scratch(count * d), scratch(d)
    scatter, axes = scratch_matrix(d, d), scratch_matrix(d, d)
    for run in range(rows.size // size):
        _gather(points, after(data_of(rows), run * size), size, count, places)
        _center(places, count, d, mean)
        for p in range(d):
            for q in range(p + 1):
                total = 0.0
                for i in range(0, count * d, d):
                    total += places[i + p] * places[i + q]
                scatter[p, q] = scatter[q, p] = total / count
        diagonalize(scatter, axes)
        for p in range(d):
            rank = 0
            for q in range(d):
                rank += scatter[q, q] > scatter[p, p] if q >= p else scatter[q, q] >= scatter[p, p]
            data_of(variances)[run * d + rank] = abs(scatter[p, p])
            if rank == d - 1:
                copy(row_of(axes, p), after(data_of(normals), run * d), d)
