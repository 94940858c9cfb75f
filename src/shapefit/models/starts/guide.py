"""What Python tells the search of a graph in the plane, after a look at all its points.

It follows a fit's options: the counts of suggestions and of points; the rows of `Guide`, in their
order; then the sample's points, weights and errors.
"""

import itertools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...data.arrays import Array
from ...data.sampling import spread_rows
from ...data.sources import Chunk
from ...jit.compiler import inlined
from ...jit.memory import Floats, Matrix, after, as_matrix, no_floats
from ...jit.tracing.graph import ordered
from ...jit.tracing.interpreter import interpret
from ...solvers.starts.sample import SAMPLE
from ...solvers.state import Cloud, FunctionTable, has_errors, has_weights
from ...solvers.traced.passes import symbols
from ..loci import Locus
from .clues import CLEAR_OF_NOISE, Clue, Series, highest_frequency
from .roles import IS_LINEAR, NO_AXIS, PLACE_AXIS, POWERS, frequencies_of

NO_GUIDE = np.zeros(2)

_AMPLE = 150.0  # the strength that a clue should have in the sample, well above what chance gives
_FEWEST_ON_CLUE, _MOST_ON_CLUE = 32, 128  # points: to show a peak's shape, and keep a search quick


class Guide(NamedTuple):
    """Each row has a value for each parameter, or NaN. With no suggestions, there is no guide."""

    resumed: Floats  # where the last attempt ended
    fastest: Floats  # at the highest frequency that the points resolve
    suggestions: Matrix  # the likeliest first
    sample: Cloud  # which shows the clues


@inlined
def guide_at(model: FunctionTable, cloud: Cloud, numbers: Floats) -> Guide:
    count, length, size = int(numbers[0]), int(numbers[1]), model.size
    resumed = after(numbers, 2)
    points = after(resumed, (2 + count) * size)
    weights = after(points, length * model.dimension) if has_weights(cloud) else no_floats()
    errors = after(points, length * (model.dimension + has_weights(cloud)))
    sample = Cloud(points, weights, errors if has_errors(cloud) else no_floats(), length, 0)
    suggestions = as_matrix(after(resumed, 2 * size), count, size)
    return Guide(resumed, after(resumed, size), suggestions, sample)


class Scout:
    """Looks at the points of one fit, or at many of them, for what its attempts have missed."""

    def __init__(self, locus: Locus, roles: Array, start: Array, some: Chunk, count: int) -> None:
        self._locus, self._roles, self._start, self._some = locus, roles, start, some
        self._order = order = some.points[:, 0].argsort(kind="stable")
        self._x, self._y = some.points[order].T
        self._weights = some.weights[order] if len(some.weights) else np.ones(len(order))
        if len(some.errors) and some.errors[:, 1].all():
            self._weights = self._weights / some.errors[order, 1] ** 2
        self._factors, self._powers = frequencies_of(locus, start)
        has_tones = self._x[0] < self._x[-1] and (locus.is_wave or locus.is_opaque)
        self._highest = highest_frequency(self._x, count) if has_tones else np.nan

    def is_too_fast(self, values: Array) -> Array:
        """For each parameter, whether it sets a frequency that the points cannot resolve."""
        with np.errstate(all="ignore"):
            return np.asarray(self._factors * abs(values) ** self._powers > self._highest)

    def cost(self, values: Array) -> float:
        """Along y, where a steep wave gains nothing by passing near every point."""
        return float(np.sum(self._weights * self._residuals(values) ** 2))

    def guide(self, end: Array, is_enough: bool) -> Array | None:
        """For an attempt that follows one with this end; None if that left only noise, and that
        `is_enough`."""
        with np.errstate(all="ignore"):  # a false end may give any values
            left, left_tones = self._clues(self._residuals(end))
            is_fast = self.is_too_fast(end)
            lead = max(left + left_tones, key=_strength, default=None)
            is_quiet = lead is None or lead.strength < CLEAR_OF_NOISE
            if is_enough and is_quiet and not is_fast.any():
                return None
            own, own_tones = self._clues(self._y)
            bumps, tones = _in_turn(left, own), _in_turn(left_tones, own_tones)
            suggestions = self._suggestions(bumps, tones)
            fastest = self._at_frequency(self._highest)
        rows = self._rows(bumps + tones, lead)
        sample = [part[rows] for part in self._some[:3] if len(part)]
        resumed = np.where(is_fast, self._at_frequency(self._highest / 2), end)
        counts = np.array([len(suggestions), len(rows)], np.float64)
        return np.concatenate([counts, resumed, fastest, suggestions, *sample], axis=None)

    def _residuals(self, values: Array) -> Array:
        x = symbols("point", 1)
        known = dict(zip([*x, *self._locus.parameters], [self._x, *values], strict=True))
        return np.asarray(self._y - interpret(self._locus.values_at(x), known)[0])

    def _clues(self, values: Array) -> tuple[list[Clue], list[Clue]]:
        series = Series(self._x, values, self._weights)
        tones = series.tones(self._highest) if np.isfinite(self._highest) else []
        return series.bumps(), tones

    def _at_frequency(self, frequency: float) -> Array:
        return np.asarray(np.copysign((frequency / self._factors) ** self._powers, self._start))

    def _suggestions(self, bumps: list[Clue], tones: list[Clue]) -> Array:
        """A tone may be a harmonic, or come from the square of a wave, so halves are tried too."""
        frequencies = [tone.frequency for tone in tones]
        frequencies[2:2] = [frequency / 2 for frequency in frequencies[:2]]
        roles, is_frequency = self._roles, self._powers != 0
        is_place, (x_power, y_power) = roles[:, PLACE_AXIS] == 0, roles[:, POWERS:].T
        is_width = (roles[:, PLACE_AXIS] == NO_AXIS) & (x_power != 0) & (y_power == 0)
        in_phases = set(ordered(self._locus.phases))
        is_width &= (roles[:, IS_LINEAR] == 0) & [
            p not in in_phases for p in self._locus.parameters
        ]
        table = np.full((max(len(bumps), len(frequencies), 1), len(roles)), np.nan)
        for row, bump in zip(table, bumps, strict=False):
            row[is_place] = bump.place
            row[is_width] = np.copysign(bump.half_width**x_power, self._start)[is_width]
        for row, frequency in zip(table, frequencies, strict=False):
            row[is_frequency] = self._at_frequency(frequency)[is_frequency]
        top = max(tones + bumps, key=_strength, default=None)
        if self._locus.is_opaque and top and top.frequency > 0:
            # It may be a wave, and any width its period: of a radian, or of a turn.
            periods = np.array([[1], [2 * np.pi]]) / top.frequency
            table = np.r_[np.where(is_width, periods**x_power, np.nan), table]
        return table

    def _rows(self, clues: list[Clue], lead: Clue | None) -> NDArray[np.intp]:
        """Some from all over, and some on each clue. The `lead` gets enough, however faint."""
        rows = [spread_rows(len(self._x), SAMPLE)]
        for clue in clues:
            share = _AMPLE / max(clue.strength, _AMPLE)
            wanted = max(int(share * len(clue.rows)), _FEWEST_ON_CLUE)
            is_lead = clue is lead and clue.strength > 0
            wanted = wanted if is_lead else min(wanted, _MOST_ON_CLUE)
            rows.append(clue.rows.start + spread_rows(len(clue.rows), wanted))
        return self._order[np.unique(np.concatenate(rows))]


def _strength(clue: Clue) -> float:
    return clue.strength


def _in_turn(first: list[Clue], second: list[Clue]) -> list[Clue]:
    return [clue for pair in itertools.zip_longest(first, second) for clue in pair if clue]
