"""Each point's foot: its nearest point of a model. This code is traced, and runs for each point.

Coordinates are whitened, so that the point's errors are round and of size one. Both searches are
Newton's method with steps cut back until they help, and so find the foot that a descent meets.
A look at each cell of a grid gives them a start near the nearest of all.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..jit.tracing.derivatives import derivatives, gradient
from ..jit.tracing.graph import iterate
from ..jit.tracing.linalg import factorize
from ..jit.tracing.symbols import Value, vector, where
from ..shapes._directions import TINY

_MOST_STEPS = 200  # three are usual; from afar, a step on a tenth power gains only a tenth
_CUT = 0.25  # of a step that did not help
# Newton's pivots are kept within these multiples of those of a flat model.
_FLATTEST, _SHARPEST = 0.05, 1e3
_KICK = 1e-3  # of the distance: the push off a ridge, where the distance is greatest

# The square of the last step, as a share of the distance's. That step is taken unseen.
_SETTLED_ON_PATCH = 1e-8  # it leaves an error of about its square
_SETTLED_ON_LEVEL_SET = 1e-14  # its parts along and across the set spoil each other
_LANDED = 1e-12  # the same, of a step straight onto the set
_PENALTY = 10.0  # on missing the set: a step must bring the equation's value down by a twentieth

Residuals = Callable[[Any], Any]  # from coordinates on a patch, to its point less the given one


def _newton_step(hessian: Any, slopes: Any, flat: Any, kick: Any) -> tuple[Any, Value]:
    """A step downhill, and the decrease of the squared distance that it promises.

    `flat` holds the pivots that the Hessian would have without curvature.
    """
    is_ridge: list[Value] = []

    def bounded(i: int, pivot: Value) -> Value:
        is_ridge.append(pivot < 0)
        low, high = _FLATTEST * flat[i], _SHARPEST * flat[i]
        return where(pivot > low, where(pivot < high, pivot, high), low)

    factors = factorize(hessian, bounded)
    slopes = slopes + np.where(vector(is_ridge), np.copysign(kick, slopes), 0.0)
    step = -factors.solve(slopes)
    return step, -(slopes @ step)


def tangents_of(residuals: Any, coordinates: Any) -> Any:
    """The derivatives by each coordinate, as rows."""
    return vector(derivatives(residuals, coordinate) for coordinate in coordinates)


def foot_on_patch(residuals_at: Residuals, start: Sequence[Value], rounding: Value) -> Any:
    """The coordinates that minimise the squared residuals, whose own rounding gives `rounding`."""
    k = len(start)

    def is_settled(cost: Value, decrease: Value) -> Value:
        return decrease <= _SETTLED_ON_PATCH * cost + rounding

    def advance(cost: Value, decrease: Value, *places: Value) -> tuple[list[Value], Value]:
        best, trial = vector(places[:k]), vector(places[k:])
        residuals = residuals_at(trial)
        tangents, new_cost = tangents_of(residuals, trial), residuals @ residuals
        slopes, metric = tangents @ residuals, tangents @ tangents.T + TINY * np.eye(k)
        bend = vector(tangents_of(row, trial) @ residuals for row in tangents)
        kick = _KICK * abs(residuals).sum() * abs(tangents).sum(axis=1)
        step, promised = _newton_step(metric + bend, slopes, factorize(metric).pivots, kick)
        # Neither slope nor bend may move the foot by more than the gap, lest it leap a wave's fold.
        reach = np.maximum(step @ metric @ step, abs(step @ bend @ step) / 2)
        step = step * where(reach > new_cost, np.sqrt(new_cost / reach), 1.0)

        is_better = new_cost <= cost
        cost = where(is_better, new_cost, cost)
        decrease = where(is_better, promised, _CUT * decrease)
        is_done = is_settled(cost, decrease) | (decrease != decrease)
        shorter = np.where(is_done, best, best + _CUT * (trial - best))
        following = np.where(is_better, trial + step, shorter)
        return [cost, decrease, *np.where(is_better, trial, best), *following], is_done

    cost, decrease, *places = iterate(advance, [math.inf, 0.0, *start, *start], _MOST_STEPS)
    return np.where(is_settled(cost, decrease), vector(places[k:]), vector(places[:k]))


def _best_cell(
    look: Callable[[Any, Any], tuple[Any, Value]], low: Any, high: Any, counts: Sequence[int]
) -> list[Value]:
    """The best place in a grid. From a cell's middle and its widths, `look` gives a place and its
    cost."""
    widths, strides, k = (
        (high - low) * (1 / np.array(counts)),
        np.cumprod([1, *counts]),
        len(counts),
    )

    def advance(index: Value, cost: Value, *places: Value) -> tuple[list[Value], Value]:
        place, own = look(vector(places[k:]), widths)
        is_better, passed = own < cost, np.floor((index + 1.5) * (1 / strides))
        following = low + widths * (passed[:-1] - passed[1:] * counts + 0.5)
        best = np.where(is_better, place, vector(places[:k]))
        return [index + 1, where(is_better, own, cost), *best, *following], 0.0

    first = (low + widths / 2).tolist()
    return iterate(advance, [0.0, math.inf, *first, *first], int(strides[-1]))[2 : 2 + k]


def nearest_cell(
    residuals_at: Residuals, low: Any, high: Any, counts: Sequence[int]
) -> list[Value]:
    """A start for `foot_on_patch`: the nearest point of the tangent planes over a grid of cells."""

    def look(middle: Any, widths: Any) -> tuple[Any, Value]:
        residuals = residuals_at(middle)
        tangents = tangents_of(residuals, middle)
        metric = factorize(tangents @ tangents.T + TINY * np.eye(len(counts)))
        step = np.minimum(np.maximum(-metric.solve(tangents @ residuals), -widths / 2), widths / 2)
        miss = residuals + step @ tangents
        return middle + step, miss @ miss

    return _best_cell(look, low, high, counts)


def nearest_crossing(
    value_at: Callable[[Any], Value], reach: Any, counts: Sequence[int]
) -> list[Value]:
    """A start for `foot_on_level_set`: of a grid within this reach along each axis, the nearest
    place that lies beyond the set, or within a cell of it."""
    side = value_at(np.zeros(len(counts)))

    def look(middle: Any, widths: Any) -> tuple[Any, Value]:
        value = value_at(middle)
        slope = np.linalg.norm(vector(gradient(value, middle)))
        gap = value * np.copysign(1.0, side) / slope
        return middle, where(
            gap < widths[0], np.linalg.norm(middle) + np.maximum(gap, 0.0), math.inf
        )

    return _best_cell(look, -reach, reach, counts)


def _quadratic_step(value: Value, u: Any) -> tuple[Any, Any, Value]:
    """From u toward the foot: the slide along the level set, the normal, and 1 / |normal|²."""
    normal, identity = vector(gradient(value, u)), np.eye(len(u))
    inverse = 1 / (normal @ normal)
    across = identity - np.outer(normal, normal * inverse)
    hessian = identity - u @ normal * inverse * (across @ tangents_of(normal, u) @ across)
    kick = _KICK * abs(u).sum() * identity.diagonal()
    slide, _ = _newton_step(hessian, across @ u, identity.diagonal(), kick)
    slide = across @ slide
    # A foot is no farther than u, and longer slides can wander off along the folds of a wave.
    return (
        slide * where(slide @ slide > u @ u, np.sqrt(u @ u / (slide @ slide)), 1.0),
        normal,
        inverse,
    )


def foot_on_level_set(
    value_at: Callable[[Any], Value], start: Sequence[Value], nudge: Any, rounding: Value
) -> Any:
    """The shortest u with `value_at(u)` = 0; NaN if none is found. Where the gradient is zero, as
    at a circle's centre, the search begins with the step `nudge`.

    A step of sequential quadratic programming must lower the augmented Lagrangian
    |u|²/2 + λ·g + ρ·g²/2 of the point that it starts from (Nocedal and Wright, chapter 18).
    """
    d = len(nudge)

    def advance(
        merit: Value, multiplier: Value, penalty: Value, *places: Value
    ) -> tuple[list[Value], Value]:
        best, trial = vector(places[:d]), vector(places[d:])
        value = value_at(trial)
        slide, normal, inverse = _quadratic_step(value, trial)
        step = slide - value * inverse * normal

        def merit_by(multiplier: Value, penalty: Value) -> Value:
            return trial @ trial / 2 + value * (multiplier + penalty * value / 2)

        own = (value - trial @ normal) * inverse, _PENALTY * inverse
        is_first, has_step = merit == math.inf, step @ step < math.inf
        is_better = has_step & (merit_by(multiplier, penalty) <= merit)
        kept = np.where(
            is_better, vector([merit_by(*own), *own]), vector([merit, multiplier, penalty])
        )
        step = np.where(is_better, step, np.where(is_first, nudge, _CUT * (trial - best)))
        best = np.where(is_better | is_first, trial, best)
        is_short = step @ step <= _SETTLED_ON_LEVEL_SET * (best @ best) + rounding
        following = np.where(is_short & ~is_better, best, best + step)
        return [*kept, *best, *following], is_short | (is_first & ~np.isfinite(value))

    state = iterate(advance, [math.inf, 0.0, 0.0, *start, *start], _MOST_STEPS)
    return _landed(value_at, state[3 + d :], rounding)


def _landed(value_at: Callable[[Any], Value], start: Sequence[Value], rounding: Value) -> Any:
    """Newton's steps onto the level set, unguarded; NaN if they reach none. Off a corner, where
    two faces' distances are equal, no step along either normal passes the guard."""

    def advance(_: Value, *place: Value) -> tuple[list[Value], Value]:
        u = vector(place)
        value = value_at(u)
        normal = vector(gradient(value, u))
        step = where(value == 0, 0.0, value / (normal @ normal)) * normal
        has_landed = step @ step <= _LANDED * (u @ u) + rounding
        return [has_landed, *(u - step)], has_landed | ~np.isfinite(step @ step)

    has_landed, *foot = iterate(advance, [0.0, *start], _MOST_STEPS)
    return np.where(has_landed, vector(foot), math.nan)
