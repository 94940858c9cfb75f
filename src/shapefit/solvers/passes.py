"""The loops over points. Each is made from a shape's formulas, and has the signature `PASS`."""

import math
from collections.abc import Sequence
from typing import Any

from ..jit.compiler import inlined
from ..jit.memory import Floats, as_matrix, clear, scratch
from ..jit.scalars import smaller
from ..jit.vectors import (
    Vec,
    accumulate,
    choose,
    components,
    forward_substitute,
    join,
    load,
    outer,
    picker,
    size_check,
    store,
    symmetric,
    unit_axis,
)
from .geometry import Geometry, Routine
from .state import Cloud

_WIDEST_IN_REGISTERS = 12  # wider rows have so many sums that unrolling them only slows compiling
_ROOT_BLOCK = 64  # points that iterate together: enough to vectorise, few enough to end early
_ROOT_STEPS = 200  # a guard; near a centre of curvature a root takes up to twenty
_ROOT_SETTLED = 4e-6  # relative; Halley's next step is then the cube of this, which is rounding
_WHOLE_CLOUD = 2**40  # a block that no cloud outgrows


def _reader(dimension: int, weighted: bool) -> Routine:
    @inlined
    def read(cloud: Cloud, i: int, origin: Vec, inverse: Vec) -> Vec:
        # As exact as (p − origin) / scale, in one step.
        p = load(cloud.points, i * dimension, dimension) * inverse - origin * inverse
        if weighted:  # an absent point may hold anything
            p = choose(cloud.weights[i] > 0, p, unit_axis(-1, p))
        return p

    return read


def _root_finder(read: Routine, root_step: Any) -> Routine:
    """Iterate on a block of points at once, so that it vectorises yet ends only when exact."""

    @inlined
    def find_roots(
        cloud: Cloud, start: int, stop: int, origin: Vec, inverse: Vec, pose: Any, roots: Floats
    ) -> None:
        clear(roots, _ROOT_BLOCK)
        for _ in range(_ROOT_STEPS):
            unsettled = 0
            for i in range(start, stop):
                before = roots[i - start]
                root = root_step(read(cloud, i, origin, inverse), pose, before)
                roots[i - start] = root
                unsettled += abs(root - before) > _ROOT_SETTLED * root
            if unsettled == 0:
                break

    return find_roots


def gram_pass(
    dimension: int,
    width: int,
    pose_of: Routine,
    row: Routine,
    *,
    rows: int = 1,
    weighted: bool,
    error_width: int = 0,
    root_step: Routine | None = None,
    twins: Sequence[int] = (),
) -> Routine:
    """Sum weight · row · rowᵀ into a matrix, followed by the number of points with weight.

    With an `error_width`, the row also gets that many numbers of the point's errors.
    `twins` names for each cell the first that always equals it, to save registers.
    """
    without_twins = picker(twins or range(width * width))
    as_row = size_check(
        width, "a row has a derivative for each degree of freedom, then the residual"
    )
    read = _reader(dimension, weighted)
    find_roots, has_roots = _root_finder(read, root_step), root_step is not None
    block, by_axis = _ROOT_BLOCK if has_roots else _WHOLE_CLOUD, error_width > 0
    # Correlations have no units, and take the one that follows the inverse scales.
    error_units = picker([min(i, dimension) for i in range(error_width)])
    in_registers = width <= _WIDEST_IN_REGISTERS
    triangle = width * (width + 1) // 2 if in_registers else 1

    def gram(cloud: Cloud, frame: Floats, state: Floats, out: Floats) -> None:
        origin, scale = load(frame, 0, dimension), load(frame, dimension, dimension)
        inverse, unit_weight, pose = 1.0 / scale, 1 / frame[2 * dimension], pose_of(state)
        roots, cells = scratch(_ROOT_BLOCK), scratch(width)
        sums = unit_axis(-1, triangle)
        if not in_registers:
            clear(out, width * width)
        for start in range(0, cloud.length, block):
            stop = smaller(start + block, cloud.length)
            if has_roots:
                find_roots(cloud, start, stop, origin, inverse, pose, roots)
            for i in range(start, stop):
                p = read(cloud, i, origin, inverse)
                weight = cloud.weights[i] * unit_weight if weighted else 1.0
                for k in range(rows):
                    if by_axis:
                        errors = load(cloud.errors, i * error_width, error_width)
                        errors = errors * error_units(join(inverse, 1.0))
                        values = as_row(row(p, errors, pose, k))
                    elif has_roots:
                        values = as_row(row(join(p, roots[i - start]), pose, k))
                    else:
                        values = as_row(row(p, pose, k))
                    if in_registers:
                        sums = accumulate(sums, outer(values * weight, values))
                    else:
                        store(cells, 0, values)
                        _add_outer(cells, width, weight, out)
        if in_registers:
            store(out, 0, without_twins(symmetric(sums)))
        count = _count_present(cloud) if weighted else float(cloud.length)
        out[0], out[width * width] = out[0] + 0 * count, count

    return gram


@inlined
def _count_present(cloud: Cloud) -> float:
    """NaN if a weight is negative. In the main loop, this would push a sum out of the registers."""
    count = 0.0
    for i in range(cloud.length):
        weight = cloud.weights[i]
        count = accumulate(count, choose(weight > 0, 1.0, choose(weight < 0, math.nan, 0.0)))
    return count


@inlined
def _add_outer(cells: Floats, width: int, weight: float, out: Floats) -> None:
    sums = as_matrix(out, width, width)
    for i in range(width):
        for j in range(width):
            sums[i, j] += weight * cells[i] * cells[j]


def feature_row(quadratics: Routine | None) -> Routine:
    """The function from a point to its features (1, x, y, ..., quadratic terms)."""
    terms: Any = quadratics
    is_linear = quadratics is None

    @inlined
    def features(p: Vec) -> Vec:
        return join(1.0, p) if is_linear else join(1.0, p, terms(*components(p)))

    return features


@inlined
def _itself(state: Floats) -> Floats:
    return state


def scatter_pass(
    geometry: Geometry, dimension: int, width: int, *, weighted: bool, again: bool
) -> Routine:
    """The scatter of the features; `again`, of what a triangular factor leaves of them."""
    features, cell_count = feature_row(geometry.quadratics), width * width

    @inlined
    def row(p: Vec, lower: Floats, k: int) -> Vec:
        return forward_substitute(load(lower, 0, cell_count), features(p)) if again else features(p)

    twins = []
    if geometry.quadratics and not again:  # equal monomials, as x²·y and xy·x, by their primes
        primes = (101, 103, 107)[:dimension]
        values = (1, *primes, *geometry.quadratics(*primes))
        cells = [a * b for a in values for b in values]
        twins = [cells.index(cell) for cell in cells]
    return gram_pass(dimension, width, _itself, row, weighted=weighted, twins=twins)


def _pointwise_pass(geometry: Geometry, dimension: int, write: Routine) -> Routine:
    """Call `write(cloud, i, p, rooted, pose, scale, out)` for each point.

    `p` is the local point, and `rooted` is that as the shape's formulas take it.
    """
    read, pose_of = _reader(dimension, False), geometry.pose
    find_roots, has_roots = _root_finder(read, geometry.root_step), geometry.root_step is not None
    block = _ROOT_BLOCK if has_roots else _WHOLE_CLOUD

    def pointwise(cloud: Cloud, frame: Floats, state: Floats, out: Floats) -> None:
        origin, inverse = load(frame, 0, dimension), 1.0 / load(frame, dimension, dimension)
        scale, pose, roots = frame[dimension], pose_of(state), scratch(_ROOT_BLOCK)
        for start in range(0, cloud.length, block):
            stop = smaller(start + block, cloud.length)
            if has_roots:
                find_roots(cloud, start, stop, origin, inverse, pose, roots)
            for i in range(start, stop):
                p = read(cloud, i, origin, inverse)
                rooted = join(p, roots[i - start]) if has_roots else p
                write(cloud, i, p, rooted, pose, scale, out)

    return pointwise


def measure_pass(geometry: Geometry, dimension: int, output: str) -> Routine:
    """Write the points' "distances", in the user's units, or the "nearest" points of the shape."""
    nearest, measure = output == "nearest", geometry.measure

    @inlined
    def write(
        cloud: Cloud, i: int, p: Vec, rooted: Vec, pose: Any, scale: float, out: Floats
    ) -> None:
        distance, normal = measure(rooted, pose)
        if nearest:
            point = load(cloud.points, i * dimension, dimension)
            store(out, i * dimension, point - (distance * scale) * normal)
        else:
            out[i] = distance * scale

    return _pointwise_pass(geometry, dimension, write)


def residual_pass(geometry: Geometry, dimension: int, width: int) -> Routine:
    """For each point write its local foot on the shape, and then each of its rows."""
    measure, rows, stride = geometry.measure, geometry.rows, dimension + geometry.rows * width
    row: Any = geometry.row

    @inlined
    def write(
        cloud: Cloud, i: int, p: Vec, rooted: Vec, pose: Any, scale: float, out: Floats
    ) -> None:
        distance, normal = measure(rooted, pose)
        store(out, i * stride, p - distance * normal)
        for k in range(rows):
            store(out, i * stride + dimension + k * width, row(rooted, pose, k))

    return _pointwise_pass(geometry, dimension, write)
