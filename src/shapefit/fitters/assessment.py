"""How well points fix their fits: χ² and standard errors, for one result or a table of them."""

import math
from collections.abc import Iterator
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Array
from ..jit import second_core
from ..noise.bands.pulls import grams_of, noise_moves_borders, widened
from ..noise.bands.sums import Bands
from ..noise.clutter import clutter_widening
from ..noise.hidden_sides import hidden_side_errors
from ..noise.patterns import CORRELATED, UNEVEN, chi2_deviate
from ..noise.residuals import gather_replicates, place_by_inputs, rows_to_trust
from ..noise.sample import Samples
from ..noise.sandwich import Inflation, inflation
from ..noise.screening import ROUNDING_MARGIN, examine_samples
from ..results.sensitivity import factor_covariances
from ..results.uncertainty import WEAK, Errors, roll_error, truncation_share, weak_bounds
from ..results.weakness import screen_curved_fits, screen_flat_fits
from ..solvers.compiled_model import CompiledModel
from ..solvers.fields import Kind
from ..solvers.state import statistic_place
from .bound_solver import COST, COUNT, RMS, SPREAD, STATUS, BoundSolver

RARE = 3.7  # normal deviates of χ²: a chance of 1e-4 on each side

_RIVAL_COST, _HIDDEN_SIDES = statistic_place("rival_cost"), statistic_place("hidden_sides")
_ROUNDING = statistic_place("rounding")
_NO_STEPS = np.empty((0, 0))
_ALL = slice(None)
COMPILE_ERRORS = factor_covariances.load, examine_samples.load  # tasks, the same for any shape


def count_dof(solver: BoundSolver, points: Any) -> Any:
    """The residuals, less the numbers that were fitted."""
    return points * solver.spec.compiled_model.geometry.rows - solver.freedom


class Assessment:
    """Each member has a row for each result, and is worked out when it is first read."""

    def __init__(
        self,
        solver: BoundSolver,
        results: Array,
        samples: Samples | None,
        unit_error: float | None,
        thresholds: Any = None,
        offered: Any = 0,
        bands: Bands | None = None,
        usual_sigma: float | None = None,
    ) -> None:
        """`thresholds` chose the points as inliers, among so many `offered`; with `usual_sigma`,
        by distances as if each point had that error. `bands` are those of a single result. Only
        geometric fits have errors."""
        self.solver, self.results, self.unit_error = solver, results, unit_error
        self._samples, self._bands, self._model = samples, bands, solver.spec.compiled_model
        self._frames, rows = results[:, solver.frame], self._model.geometry.rows
        self.scales = self._frames[:, solver.spec.columns]
        self.dof = count_dof(solver, results[:, COUNT])
        self._costs = results[:, solver.size - 1 if solver.by_axis else COST]
        self.is_robust, self._thresholds, self._offered = (
            thresholds is not None,
            thresholds,
            offered,
        )
        self.kept: Any = 1.0  # of the noise's variance
        if self.is_robust:
            self.kept = truncation_share(solver.gated_rms(results, usual_sigma) / thresholds, rows)

    @cached_property
    def spreads(self) -> Array:
        """The root mean square distance of the points from their centroid."""
        with np.errstate(all="ignore"):  # a failed fit holds anything
            return self.results[:, SPREAD] * self.scales

    def _known_deviations(self) -> Array:
        """Of a residual with weight one, as the solver sees it."""
        assert self.unit_error is not None
        error = self.unit_error if self.solver.by_axis else self.unit_error / self.scales
        deviations: Array = error / np.sqrt(self._frames[:, -1])
        return deviations

    def chi2_of(self, costs: Array) -> Array:
        """Only where `unit_error` is known."""
        with np.errstate(all="ignore"):  # a sigma may be absurd, and a failed fit holds anything
            return np.square(np.sqrt(costs) / self._known_deviations())

    @cached_property
    def chi2(self) -> Array:
        return self.chi2_of(self._costs)

    @cached_property
    def _deviations(self) -> Array:
        """NaN for a fit that has no errors."""
        with np.errstate(all="ignore"):
            if self.unit_error is None:
                deviations = np.sqrt(self._costs / self.dof) / self.kept
                deviations[self.dof <= 0] = np.nan
            else:
                deviations = self._known_deviations() / np.sqrt(self.kept)
        deviations[self.results[:, STATUS] != 0] = np.nan
        return np.asarray(deviations)

    def _factors(self, rows: Any = _ALL, steps: Array = _NO_STEPS) -> Array:
        """For independent noise, as `factor_covariances` writes them."""
        solver, model = self.solver, self._model
        results, deviations = self.results[rows], self._deviations[rows]
        factors = np.zeros((len(results), model.size, solver.freedom + 1))
        factors[np.isnan(deviations)] = np.nan
        if not solver.freedom:
            return factors
        is_flat = model.geometry.linear and not solver.by_axis
        is_sound = np.ones(len(results), bool)
        factor_covariances.run(
            *(_link(solver), solver.is_refined, solver.options, results),
            *(is_flat / model.geometry.rows, deviations, factors, steps, is_sound),
        )
        for g in () if solver.is_refined else (~is_sound).nonzero()[0]:
            self._mend_roll(results[g], deviations[g], factors[g])
        return factors

    def _mend_roll(self, result: Array, deviation: float, factor: Array) -> None:
        """Take the direction's error from the scatter, where the normal equations lost it."""
        model = self._model
        if factor.any():
            centred = result[model.layout["factor"]].reshape(model.features, -1)[1:, 1:]
            turns = model.kinds == Kind.DIRECTION
            factor[turns] *= roll_error(centred, deviation) / np.linalg.norm(factor[turns, -1])

    def _errors(self, factors: Array, rows: Any = _ALL) -> Errors:
        solver = self.solver
        return Errors(solver.spec, self.results[rows, solver.fields], factors, solver.is_fixed)

    @cached_property
    def independent(self) -> Errors:
        """The errors if the noise is independent, and as even as the weights say."""
        return self._errors(self._factors())

    @cached_property
    def errors(self) -> Errors:
        """They allow for hidden sides, and for the `inflations` unless `sigma` is given."""
        inflations = self.inflations if self.unit_error is None else {}
        sides = self._model.geometry.sides if self._samples else 0
        if not inflations and not sides:
            return self.independent
        free = self.solver.freedom
        factors = np.pad(self.independent.factors[..., :free], ((0, 0), (0, 0), (0, sides + 2)))
        for g, found in inflations.items():
            variances, axes = np.linalg.eigh(found.matrix)
            factors[g, :, :free] @= axes * np.sqrt(np.maximum(variances, 0))
        for g in np.flatnonzero(self._deviations >= 0).tolist() if sides else ():
            if any(counts := self.hidden_sides(g)):
                columns = self._hidden_side_errors(g, counts)
                factors[g, :, free : free + columns.shape[1]] = columns
        factors[..., -1] = np.hypot.reduce(factors, axis=2)
        return self._errors(factors)

    def hidden_sides(self, row: int) -> list[int]:
        """For each axis of a rectangle or box, how many sides were put where the points end."""
        d = self._model.spatial
        if not self._model.geometry.sides or self.solver.is_fixed[: 2 * d].any():
            return []
        digits = int(self.results.item(row, _HIDDEN_SIDES))
        return [digits // 3**axis % 3 for axis in range(d)]

    def _hidden_side_errors(self, g: int, counts: list[int]) -> Array:
        assert self._samples
        shape = self.solver.spec.build(self.results[g, self.solver.fields])
        points = self._samples.points(g, len(counts))
        return hidden_side_errors(shape, counts, points, self.results.item(g, RMS))

    def _examine(self, rows: slice, room: Array, routine: int) -> NDArray[np.int64]:
        """The patterns in these results' residuals. See `examine_samples`."""
        assert self._samples
        results, (blocks, starts) = self.results[rows], self._samples
        patterns = np.zeros(len(results), np.int64)
        table, freedom = _link(self.solver), float(self.solver.freedom)
        examine_samples.run(table, routine, freedom, results, blocks, starts[rows], room, patterns)
        if self.solver.by_axis and self.unit_error is not None:
            patterns &= CORRELATED  # sigma has the rest
        return patterns

    def _examine_regression(self, g: int, room: Array, routine: int) -> int:
        assert self._samples
        model, d, own = self._model, self._model.dimension, slice(g, g + 1)
        # Places on the graph tell best whether the noise grows with the height.
        uneven = self._examine(own, room, routine).item() & UNEVEN
        table = room[: len(self._samples.points(g, d))]
        residuals = table[:, d + model.freedom :: model.freedom + 1]
        place_by_inputs(table[:, :d], model.geometry.rows, float(residuals.std()))
        return int(uneven | self._examine(own, room, 0).item())

    def _examined(self, room: Array) -> Iterator[tuple[int, int]]:
        """Each row that may need more than the plain errors, and its patterns. The `room` then
        holds its residuals."""
        routine = self._model.routine(self.solver.residual_pass)
        has_clutter = self._clutter > 0 if self.is_robust else np.zeros(len(self.results), bool)
        if self.solver.is_regression:
            for g in np.flatnonzero(self.results[:, STATUS] == 0).tolist():
                if (found := self._examine_regression(g, room, routine)) or has_clutter[g]:
                    yield g, found
            return
        patterns = self._examine(_ALL, room, routine)
        for g in (patterns | has_clutter).nonzero()[0].tolist():
            if len(patterns) > 1:  # the room holds only the last sample's residuals
                self._examine(slice(g, g + 1), room, routine)
            yield g, patterns.item(g)

    @cached_property
    def inflations(self) -> dict[int, Inflation]:
        """By row, where the residuals are not independent noise of one size, or hold clutter."""
        model = self._model
        if self._samples is None or not self.solver.freedom:
            return {}
        _compile_together(model)
        most, found = self._samples.most_points(model.dimension), {}
        room = np.empty((most, model.dimension + model.geometry.rows * (model.freedom + 1)))
        for g, patterns in self._examined(room):
            if one := self._inflation(g, room, patterns):
                found[g] = one
        if self._bands and (one := self._with_bands(self._bands, found.get(0), room)):
            found[0] = one
        return found

    def _with_bands(self, bands: Bands, found: Inflation | None, room: Array) -> Inflation | None:
        """If they show more than the sample did."""
        model, result = self._model, self.results[0]
        grams = grams_of(bands, model, result[model.layout["local"]])
        is_rounding = result[RMS] <= ROUNDING_MARGIN * result[_ROUNDING] * self.scales[0]
        if not grams or not self._samples or is_rounding:
            return None
        steps = self._unit_steps(0)
        patterns, matrix = found or (0, np.eye(len(steps)))
        wide = widened(matrix, grams, steps, math.sqrt(result[COST] / self.dof[0]))
        if wide is None:
            return None
        d, frame = model.dimension, self._frames[0]
        points = (self._samples.points(0, d) - frame[:d]) / frame[d : 2 * d]
        if noise_moves_borders(points, room[: len(points), :d], result.item(COUNT)):
            return None
        return Inflation(patterns | CORRELATED, wide)

    def _unit_steps(self, g: int) -> Array:
        """The steps of the solver in which independent noise gives the identity as covariance."""
        steps = np.empty((self.solver.freedom, self._model.freedom))
        self._factors(slice(g, g + 1), steps)
        return steps

    @cached_property
    def _clutter(self) -> Array:
        """The share of the inliers that would be clutter, if the outliers lay evenly about."""
        counts, rows = self.results[:, COUNT], self._model.geometry.rows
        with np.errstate(all="ignore"):  # a failed fit holds anything
            shares = (self._offered / counts - 1) * (self._thresholds / self.spreads) ** rows
        return np.where(self._deviations > 0, shares, 0)

    def _inflation(self, g: int, room: Array, patterns: int) -> Inflation | None:
        assert self._samples
        model, d, own = self._model, self._model.dimension, slice(g, g + 1)
        points = self._samples.points(g, d)
        places, rows = room[: len(points), :d], room[: len(points), d:]
        rows = rows.reshape(len(points), model.geometry.rows, -1)
        steps = self._unit_steps(g)
        jacobian = rows[..., :-1].reshape(-1, model.freedom) @ steps.T
        jacobian, residuals = jacobian.reshape(*rows.shape[:2], -1), rows[..., -1]
        widening = None
        if self.is_robust and self._clutter[g] > 0:
            # A graph's peak stands apart from the other points, but its inputs lie among theirs.
            is_graph = hasattr(self.solver.spec.kind, "is_graph")
            covered = places[:, : -model.geometry.rows] if is_graph else places
            widening = clutter_widening(covered, jacobian, self._clutter[g] * len(points))
        if patterns and not self.solver.is_regression and gather_replicates(points, places):
            patterns = self._examine(own, room, 0).item()
        found = Inflation(0, np.eye(len(steps)))
        if patterns:
            rms = self.results.item(g, RMS)
            kept = _ALL if self.solver.is_regression else rows_to_trust(points, residuals, rms)
            count = int(self.results[g, COUNT])
            found = inflation(places[kept], jacobian[kept], residuals[kept], count, patterns)
        if widening is not None:
            return found._replace(matrix=widening @ found.matrix @ widening)
        return found if found.patterns else None

    def _suspects(self) -> Any:
        """The rows that may be weak. The errors take about as long as a small fit."""
        solver, model, results = self.solver, self._model, self.results
        is_suspect = np.zeros(len(results), bool)
        is_curved = not model.geometry.linear and solver.freedom == model.freedom
        if "independent" in vars(self):
            is_suspect[:] = True
        elif not solver.is_refined:
            screen_flat_fits.run(model.link(()), results, self._deviations, WEAK, is_suspect)
        elif is_curved and len(results) > 1:  # a single fit is not worth the compiling
            bounds = weak_bounds(solver.spec)
            screen_curved_fits.run(_link(solver), results, self._deviations, bounds, is_suspect)
        else:
            is_suspect[:] = True
        return is_suspect.nonzero()[0]

    def weak_numbers(self) -> dict[int, list[bool]]:
        """By row, where the points barely fix a shape: whether they do for each of its numbers."""
        rows = self._suspects()
        if not len(rows):
            return {}
        is_all = len(rows) == len(self.results)
        errors = self.independent if is_all else self._errors(self._factors(rows), rows)
        with np.errstate(all="ignore"):
            is_weak = errors.weak_numbers(self.spreads[rows])
        weak = np.flatnonzero(is_weak.any(axis=1)) if is_weak.any() else ()
        return {rows.item(i): is_weak[i].tolist() for i in weak}


def sigma_excludes_rival(solver: BoundSolver, result: Array, unit_error: float | None) -> bool:
    """Whether known noise decides an AMBIGUOUS fit, which its few residuals could not."""
    if unit_error is None:
        return False
    assessment = Assessment(solver, result[None], None, unit_error)
    dof, rival = assessment.dof.item(), assessment.chi2_of(result[_RIVAL_COST]).item()
    return dof > 0 and chi2_deviate(assessment.chi2.item(), dof) < RARE < chi2_deviate(rival, dof)


@lru_cache(64)
def _compile_together(model: CompiledModel) -> None:
    """On two cores, where that is allowed."""
    second_core.run_all([partial(model.routine, "residuals"), *COMPILE_ERRORS])


def _link(solver: BoundSolver) -> int:
    """A function table with the routines that errors need."""
    model = solver.spec.compiled_model
    names = ("retract", "canonicalize") + ("normal_equations",) * (not solver.is_refined)
    return model.link(names + ("restrict",) * (solver.freedom < model.freedom))
