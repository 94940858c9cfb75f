"""Look at a graph's points for what a fit has missed, and put that in terms of its parameters."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...data.arrays import Array
from ...data.sampling import spread_rows
from ...data.sources import Chunk
from ...jit.tracing.graph import ordered
from ...jit.tracing.interpreter import interpret
from ...shapes._directions import TINY
from ...solvers.starts.sample import SAMPLE
from ...solvers.traced.passes import symbols
from ..loci import Locus
from ..verdicts import SIGNIFICANT
from .clues import CLEAR_OF_NOISE, Clue, Series, highest_frequency, strongest_wave
from .guide import packed
from .roles import NO_AXIS, PLACE_AXIS, POWERS, WIDTH_POWER, frequencies_of

_MOST_LOOKS = 8  # each finds one more peak or tone at least; one or two are usual
_AMPLE = 150.0  # the strength that a clue should have in the sample, well above what chance gives
_FEWEST_ON_CLUE, _MOST_ON_CLUE = 32, 128  # points: to show a peak's shape, and keep a search quick


class Attempt(NamedTuple):
    """How one call of the solver ended."""

    end: Array  # the parameters
    cost: float  # in units of the errors
    is_sound: bool
    result: Array


def _visiting_order(inputs: Array) -> NDArray[np.intp]:
    """Along x; or with several inputs along Morton's curve, whose stretches are compact patches."""
    if inputs.shape[1] == 1:
        return inputs[:, 0].argsort(kind="stable")
    bits = 2 * len(inputs).bit_length() // inputs.shape[1] or 1
    shares = (inputs - inputs.min(axis=0)) / np.maximum(np.ptp(inputs, axis=0), TINY)
    cells, keys = (shares * (2**bits - 1)).astype(np.int64).T, np.zeros(len(inputs), np.int64)
    for bit in reversed(range(bits)):
        for column in cells:
            keys = 2 * keys + (column >> bit & 1)
    return keys.argsort(kind="stable")


class Scout:
    """For the attempts of one fit. It gets `some` of its points, of `count` in all."""

    def __init__(self, locus: Locus, roles: Array, start: Array, some: Chunk, count: int) -> None:
        self._locus, self._roles, self._start, self._some = locus, roles, start, some
        self._count, k = count, locus.graph.arity
        self._order = order = _visiting_order(some.points[:, :k])
        self._inputs, self._outputs = np.split(some.points[order].T.copy(), [k])
        self._weights = np.ones_like(self._outputs) * (
            some.weights[order] if len(some.weights) else 1
        )
        if len(some.errors) and (errors := some.errors[order, k : locus.dimension].T).all():
            self._weights /= errors**2
        may_wave = locus.is_wave or locus.is_opaque
        self._highest = np.array(
            [
                highest_frequency(np.sort(x), count if k == 1 else len(x)) if may_wave else np.nan
                for x in self._inputs
            ]
        )
        self._has_tones = k == 1 and self._highest[0] > 0
        self._misses_waves = may_wave and k > 1
        self._factors, self._powers, self._axes = frequencies_of(locus, start)

    def improve(self, first: Attempt, attempt: Callable[[Array], Attempt], freedom: int) -> Attempt:
        """Make attempts, each with a guide, for as long as they gain and leave more than noise."""
        best, margin = first, 1 + SIGNIFICANT / max(self._count - freedom, 1)
        for look in range(_MOST_LOOKS):
            # Few points cannot show that they are only noise, so they get one search in any case.
            guide = self._guide(best.end, best.is_sound and (look > 0 or self._count > SAMPLE))
            if guide is None:
                break
            last, best = best, attempt(guide)
            if last.is_sound and self._is_too_fast(last.end).any():  # then it was not resumed
                if margin * self._cost(last.end) < self._cost(best.end):
                    return last
            elif (last.is_sound or look > 0) and margin * best.cost >= last.cost:
                break
        return best

    def _is_too_fast(self, values: Array) -> Array:
        """For each parameter, whether it sets a frequency that the points cannot resolve."""
        with np.errstate(all="ignore"):
            return np.asarray(
                self._factors * abs(values) ** self._powers > self._highest[self._axes]
            )

    def _cost(self, values: Array) -> float:
        """Along y, where a steep wave gains nothing by passing near every point."""
        with np.errstate(all="ignore"):
            return float(np.sum(self._weights * self._residuals(values) ** 2))

    def _guide(self, end: Array, is_enough: bool) -> Array | None:
        """For an attempt that follows one with this end; None if that left only noise, and that
        `is_enough`."""
        with np.errstate(all="ignore"):  # a false end may give any values
            left, left_tones = self._clues(self._residuals(end))
            lead, is_fast = (
                max(left + left_tones, key=_strength, default=None),
                self._is_too_fast(end),
            )
            is_quiet = (lead is None or lead.strength < CLEAR_OF_NOISE) and not self._misses_waves
            if is_enough and is_quiet and not is_fast.any():
                return None
            own, own_tones = self._clues(self._outputs)
            bumps, tones = _in_turn(left, own), _in_turn(left_tones, own_tones)
            suggestions, highest = self._suggestions(bumps, tones), self._highest[self._axes]
            if self._powers.any() and len(self._inputs) > 1:
                waves = map(self._plane_waves, (self._outputs, self._residuals(end)))
                suggestions = np.vstack([*waves, suggestions])
            fastest, middling = self._at_frequency(highest), self._at_frequency(highest / 2)
            rows = self._order[self._rows(bumps + tones, lead)]
        sample = [part[rows] for part in self._some[:3] if len(part)]
        return packed(np.where(is_fast, middling, end), fastest, suggestions, sample)

    def _residuals(self, values: Array) -> Array:
        point = symbols("point", len(self._inputs))
        known = dict(zip([*point, *self._locus.parameters], [*self._inputs, *values], strict=True))
        heights = interpret(self._locus.values_at(point), known)
        return np.array([y - height for y, height in zip(self._outputs, heights, strict=True)])

    def _clues(self, columns: Array) -> tuple[list[Clue], list[Clue]]:
        """The bumps and the tones, strongest first."""
        bumps, tones = list[Clue](), list[Clue]()
        for values, weights in zip(columns, self._weights, strict=True):
            series = Series(self._inputs[0], values, weights)
            bumps += series.bumps()
            tones += series.tones(self._highest[0]) if self._has_tones else []
        return sorted(bumps, key=_strength)[::-1], sorted(tones, key=_strength)[::-1]

    def _outline(self, bump: Clue) -> tuple[Array, Array]:
        """Its place and half its width, along each input. A stretch of Morton's curve may leap."""
        low, middle, high = np.percentile(self._inputs[:, bump.middle], (25, 50, 75), axis=1)
        return middle, high - low

    def _at_frequency(self, frequency: Array | float) -> Array:
        return np.asarray(np.copysign((frequency / self._factors) ** self._powers, self._start))

    def _suggestions(self, bumps: list[Clue], tones: list[Clue]) -> Array:
        """A tone may be a harmonic, or come from the square of a wave, so halves are tried too."""
        frequencies = [tone.frequency for tone in tones]
        frequencies[2:2] = [frequency / 2 for frequency in frequencies[:2]]
        roles, k, in_phases = self._roles, len(self._inputs), set(ordered(self._locus.phases))
        axes, units = roles[:, PLACE_AXIS].astype(int), roles[:, POWERS:]
        is_place, is_frequency = (axes != NO_AXIS) & (axes < k), self._powers != 0
        is_width = roles[:, WIDTH_POWER] != 0
        is_width &= [parameter not in in_phases for parameter in self._locus.parameters]
        table = np.full((max(len(bumps), len(frequencies), 1), len(roles)), np.nan)
        for row, (place, half_width) in zip(table, map(self._outline, bumps), strict=False):
            widths = np.copysign(np.prod(half_width ** units[:, :k], axis=1), self._start)
            row[is_place], row[is_width] = place[axes[is_place]], widths[is_width]
        for row, frequency in zip(table, frequencies, strict=False):
            row[is_frequency] = self._at_frequency(frequency)[is_frequency]
        if self._locus.is_opaque and tones and max(bumps + tones, key=_strength) in tones:
            # It may be a wave, and any width its period: of a radian, or of a turn.
            periods = np.array([[1], [2 * np.pi]]) / max(tones, key=_strength).frequency
            table = np.r_[np.where(is_width, periods ** units[:, 0], np.nan), table]
        return table

    def _plane_waves(self, columns: Array) -> Array:
        """Suggestions for a wave over several inputs. It may run either way along the last."""
        values = np.nan_to_num(columns[0] * self._weights[0], posinf=0, neginf=0)
        along = self._at_frequency(strongest_wave(self._inputs, values, self._highest)[self._axes])
        along[self._powers == 0] = np.nan
        return np.array([along, np.where(self._axes == self._axes.max(), -along, along)])

    def _around(self, clue: Clue) -> NDArray[np.intp]:
        """The rows that show it: all for a tone, and for a bump its own and its flanks'."""
        rows = np.arange(self._inputs.shape[1])
        if clue.frequency > 0:
            return rows
        offsets = self._inputs - self._outline(clue)[0][:, None]
        offsets /= np.maximum(np.ptp(self._inputs, axis=1, keepdims=True), TINY)
        count = min(3 ** len(offsets) * len(rows[clue.middle]), len(rows))
        return np.sort(np.argpartition((offsets**2).sum(axis=0), count - 1)[:count])

    def _rows(self, clues: list[Clue], lead: Clue | None) -> NDArray[np.intp]:
        """Some from all over, and some on each clue. The `lead` gets enough, however faint."""
        count = self._inputs.shape[1]
        rows = [spread_rows(count, SAMPLE)]
        for clue in clues if count > SAMPLE else []:
            around, share = self._around(clue), _AMPLE / max(clue.strength, _AMPLE)
            wanted = max(int(share * len(around)), _FEWEST_ON_CLUE * len(self._inputs))
            is_lead = clue is lead and clue.strength > 0
            rows.append(
                around[spread_rows(len(around), wanted if is_lead else min(wanted, _MOST_ON_CLUE))]
            )
        return np.unique(np.concatenate(rows))


def _strength(clue: Clue) -> float:
    return clue.strength


def _in_turn(first: list[Clue], second: list[Clue]) -> list[Clue]:
    return [clue for pair in itertools.zip_longest(first, second) for clue in pair if clue]
