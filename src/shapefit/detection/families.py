"""The kinds of shape that compete in a search, each with a quick way to fit a few rows."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..data.arrays import Array
from ..errors import FitError
from ..fitters.base import Fitter
from ..jit import second_core
from ..shapes._shape import ShapeSpec
from .found import Rows
from .graph import Graph
from .kernels import labels as label_kernels
from .kernels import points as point_kernels
from .kernels.points import FIELDS, NOISE, ROUTINE
from .models import Limits, freedom_of
from .points import Space, sampled

_ROUTINES = ("refine", "normal_equations", "retract", "solve_minimal", "distances")
_KERNELS = (
    *(point_kernels.principal_axes, point_kernels.measure_sample, point_kernels.measure_costs),
    *(label_kernels.link_both_ways, label_kernels.walk, label_kernels.flood, label_kernels.relabel),
)
_TRIES, _TRIES_WITH_NORMALS = 2, 6  # minimal samples; estimated normals spoil many
# A narrow ring fits a sphere too, but is far more often a cylinder or a cone, which pays for six.
_CHARGED = {"sphere": 6.6}
_FOR_FOLDS = 64  # points
_MOST_BEND = 0.7  # curvature times three noises


class Hypothesis:
    """A shape, and the noise of the points that it claims."""

    __slots__ = (
        "chosen_at",
        "family",
        "floor",
        "is_anchored",
        "lineage",
        "misfit",
        "noise",
        "values",
    )

    def __init__(self, family: "Family", values: Array, misfit: float, floor: float) -> None:
        self.family, self.values, self.floor = family, values, floor
        self.misfit = max(misfit, floor)
        """The deviation that the fit left in each direction, or that rounding makes."""
        self.chosen_at = 0
        """How many points it had when all the families last competed for them."""
        self.is_anchored = False
        """Whether it follows from its neighbours, and so is no chance find."""
        self.lineage = object()
        """Shared with its refits, while its region stays about the same."""
        self.set_noise(self.misfit)

    def set_noise(self, noise: float) -> None:
        self.values[NOISE] = self.noise = noise

    def limit_noise(self, most: float) -> None:
        self.set_noise(min(self.misfit, most))


class Family:
    """One kind of shape, fitted through its `Fitter`. That serves any model."""

    is_flat = False

    def __init__(self, fitter: Fitter, space: Space, limits: Limits | None) -> None:
        """Without `limits`, it was not asked for, and only keeps others off its points."""
        self.fitter, self.space, self.limits = fitter, space, limits
        self.freedom = freedom_of(fitter)
        self.charged = _CHARGED.get(fitter.name, self.freedom)
        """The parameters that it pays for."""
        self.fewest = fitter.min_points + 3
        """Points, so that their residuals tell the noise."""

    def fit(
        self, graph: Graph, rows: Rows, start: Array | None, hopeless: float, effort: int
    ) -> tuple[Array, float]:
        """The values of a hypothesis, and its misfit, which is infinite if there is no fit."""
        points, values = self.space.points[graph.rows[sampled(rows)]], np.zeros(FIELDS + 1)
        try:
            shape = self.fitter.fit_sample(points, None if start is None else self.shape(start))
        except FitError:
            return values, math.inf
        values[FIELDS] = self.space.register(self.fitter, shape)
        residuals = len(points) * graph.codimension
        variance = graph.variance(values, rows) * residuals / (residuals - self.freedom)
        return values, math.sqrt(variance)

    def fit_sharpest(self, graph: Graph, row: int) -> tuple[Array, float]:
        """If it `is_flat`: the shape through a point that half of its neighbours hug best."""
        raise NotImplementedError

    def values_of(self, *fields: Array | float) -> Array:
        """If it is compiled: a start with these fields, in the space's unit."""
        raise NotImplementedError

    def shape(self, values: Array) -> Any:
        """In the user's coordinates."""
        return self.space.registered(int(values[FIELDS]))

    def is_wanted(self, values: Array) -> bool:
        if self.limits is None:
            return False
        return not self.limits.binds(self.fitter) or self.limits.allow(self.shape(values))

    def is_folded(self, graph: Graph, rows: Rows, hypothesis: Hypothesis) -> bool:
        """Whether it bends within its own noise, as a thin ellipse does around a line, and so
        gains by soaking that up. The Laplacian of the distance is the sum of the curvatures."""
        if graph.codimension > 1:
            return False
        points = self.space.points[graph.rows[sampled(rows, _FOR_FOLDS)]]
        step, shape = 3 * hypothesis.misfit * self.space.unit, self.shape(hypothesis.values)
        moves = step * np.concatenate([np.eye(graph.columns), -np.eye(graph.columns)])
        moved = self.fitter.distance(shape, (points[:, None] + moves).reshape(-1, graph.columns))
        bend = (moved.mean() - self.fitter.distance(shape, points).mean()) * len(moves) / step
        return not abs(bend) < _MOST_BEND


class CompiledFamily(Family):
    """A kind with compiled formulas, whose fits take microseconds."""

    def __init__(
        self, fitter: Fitter, space: Space, limits: Limits | None, spec: ShapeSpec
    ) -> None:
        super().__init__(fitter, space, limits)
        model, self._spec = spec.compiled_model, spec
        self._table, self._geometry = model.link(_ROUTINES), model.geometry
        self._tries = _TRIES_WITH_NORMALS if model.geometry.needs_normals else _TRIES
        self._blank = np.zeros(FIELDS + spec.size)
        self._blank[ROUTINE] = model.routine("distances", False)
        self.is_flat = model.geometry.linear

    def fit(
        self, graph: Graph, rows: Rows, start: Array | None, hopeless: float, effort: int
    ) -> tuple[Array, float]:
        values = (self._blank if start is None else start).copy()
        options = self._geometry.sample_size, effort * self._tries * (start is None), hopeless
        return values, point_kernels.fit_sample.run(
            graph.address, self._table, rows, *options, values
        )

    def fit_sharpest(self, graph: Graph, row: int) -> tuple[Array, float]:
        values, nearest = self._blank.copy(), graph.nearest[row]
        median = point_kernels.fit_sharpest.run(graph.address, self._table, nearest, values)
        return values, 2 * median  # above the usual 1.48, since it was picked for being least

    def values_of(self, *fields: Array | float) -> Array:
        return np.hstack((self._blank[:FIELDS], *fields))

    def shape(self, values: Array) -> Any:
        fields = np.empty(self._spec.size)
        point_kernels.write_fields.run(self._table, self.space.frame, values, fields)
        return self._spec.build(fields)

    def is_folded(self, graph: Graph, rows: Rows, hypothesis: Hypothesis) -> bool:
        return self._geometry.folds and super().is_folded(graph, rows, hypothesis)


def _compiled_spec(fitter: Fitter) -> ShapeSpec | None:
    """Only if it has steps to refine, and a minimal solver to start them from."""
    geometry = fitter.spec.compiled_model.geometry if fitter.spec else None
    return fitter.spec if geometry and geometry.row and geometry.has_minimal_solver else None


@functools.cache
def _compile(specs: tuple[ShapeSpec, ...]) -> None:
    """All that any search calls, as one list, which the command shares with a second core."""
    models = [spec.compiled_model for spec in specs]
    tasks: list[Callable[[], object]] = [kernel.load for kernel in _KERNELS]
    tasks += [point_kernels.fit_sample.load] * bool(specs)
    tasks += [functools.partial(m.routine, name, False) for m in models for name in _ROUTINES]
    with second_core.sharing(tasks):
        for task in tasks:
            task()


def families_of(
    fitters: list[Fitter], asked: list[Fitter], space: Space, limits: Limits
) -> list[Family]:
    """From the cheapest to the dearest."""
    specs, families = [_compiled_spec(fitter) for fitter in fitters], []
    _compile(tuple(filter(None, specs)))
    for fitter, spec in zip(fitters, specs, strict=True):
        own = limits if fitter in asked else None
        families.append(
            CompiledFamily(fitter, space, own, spec) if spec else Family(fitter, space, own)
        )
    return sorted(families, key=lambda family: (family.charged, family.fitter.name))
