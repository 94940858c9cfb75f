"""The fitters of the three methods, and their result."""

import contextlib
import functools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Array
from ..data.checks import check_values
from ..data.sources import CHUNK, ArraySource, Chunk, Source, is_local
from ..errors import FitError
from ..fitters.base import Fitter, Shortcut, refuse_other_shapes
from ..fitters.compiled import CompiledFitter
from ..fitters.diagnosis import failure
from ..results.fit import Fit
from ..shapes._shape import ShapeSpec
from ..solvers import status
from ..solvers.fields import Kind
from .ball import find_ball
from .calls import find_each, find_one, finder_address
from .empty_balls import walk_address
from .exchange import NOT_ENCLOSED, find_zone
from .gauge import gauge_spec
from .large_sources import solve_in_passes
from .violators import scan_address
from .workspace import FIELDS, LEVEL, SCALE, SQUARES, TOUCHING, Memory

# What a distance is multiplied by to give an excess; the larger product counts.
_SIDES = {"minimum-zone": (1.0, -1.0), "circumscribed": (1.0, 1.0), "inscribed": (-1.0, -1.0)}
_NO_OPTIONS = np.empty(0)
_SPARE_ROOM = 256  # for contacts, that a result may keep; to trim less costs more than it saves


class ZoneFit(Fit[Any]):
    """But for the shape, it reads a kernel's answer only as far as the user asks."""

    __slots__ = ("_answer", "_count", "_fitter", "shape")

    def __init__(self, fitter: "ZoneFitter", answer: Array, count: int) -> None:
        self._fitter = fitter
        self._answer = answer
        self._count = count
        self.shape = fitter.spec.build(answer[FIELDS : fitter.head])

    @property
    def n_points(self) -> int:  # type: ignore[override]
        return self._count

    @property
    def rms(self) -> float:  # type: ignore[override]
        return math.sqrt(self._answer.item(SQUARES) / self._count) * float(self._answer[SCALE])

    @property
    def zone(self) -> float | None:  # type: ignore[override]
        return 2 * self._answer.item(LEVEL) if self._fitter.method == "minimum-zone" else None

    @property
    def contacts(self) -> NDArray[np.intp]:  # type: ignore[override]
        head = self._fitter.head
        return self._answer[head : head + int(self._answer.item(TOUCHING))].astype(np.intp)


class ZoneFitter(Fitter):
    """It starts from a least-squares fit, and refuses what that refuses."""

    spec: ShapeSpec
    is_thread_safe, takes_start, has_closed_form, groups_at_once = True, True, False, 64

    def __init__(self, spec: ShapeSpec, method: str, fixed: Mapping[str, Any]) -> None:
        self.spec, self.method, self.fixed = spec, method, fixed
        self.name, self.columns, self.head = spec.kind.name, spec.columns, FIELDS + spec.size
        # A closed form is start enough, and much less to compile.
        is_closed = "taubin" in spec.kind._methods and not fixed
        self._least_squares = CompiledFitter(spec, "taubin" if is_closed else "geometric", fixed)
        self.min_points, self._gauge = self._least_squares.min_points, gauge_spec(spec)
        self.is_own_gauge = self._gauge is spec  # so that compiled code gives the whole answer
        self._idle: list[Memory] = []  # each thread takes its own

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.spec, self.method, self.fixed)

    def check_start(self, start: Any) -> Any:
        refuse_other_shapes(start, self.spec)
        return start

    def weights_error(self) -> FitError:
        return FitError(
            f"the {self.method} method takes no weights or sigma, as the outermost points "
            "decide it alone; leave out the points that should not count"
        )

    def fit(self, source: Source, start: Any = None) -> Fit[Any]:
        if source.weighted or source.by_axis or source.unit_error is not None:
            raise self.weights_error()
        memory = self._take_memory()
        solve = functools.partial(self._solve, memory, self._begin(source, start, memory))
        if is_local(source):
            outcome, answer = solve(source.chunk(0, CHUNK).points)
        else:
            outcome, answer = solve_in_passes(self._gauge, source, memory, solve)
        self._idle.append(memory)
        if outcome != status.OK:
            raise self._explain(outcome, source)
        if not self.is_own_gauge:  # the rms is of the distances from the shape itself
            shape = self.spec.build(answer[FIELDS : self.head])
            answer[SQUARES] = sum(source.map(functools.partial(_squares, shape, answer[SCALE])))
        return ZoneFit(self, answer, source.count)

    def shortcut_for(self, source: Source) -> Shortcut | None:
        if not self.is_own_gauge:
            return None
        (table, options), idle = self._quick_start(source), self._idle

        def fit(points: Array, weights: Array, unit_error: float | None) -> ZoneFit | None:
            if unit_error is not None:
                return None
            memory = self._take_memory()
            outcome, answer = self._solve(memory, table, points, options)
            idle.append(memory)
            return None if outcome else ZoneFit(self, answer, len(points))

        return fit

    def solve_each(
        self, source: ArraySource, bounds: NDArray[np.int64]
    ) -> tuple[NDArray[np.int64], Array, NDArray[np.int64]]:
        """For the rows between each two bounds, a status and an answer. The answers lie end to
        end, and the last array has their own bounds."""
        (table, options), memory = self._quick_start(source), self._take_memory()
        starts = bounds + self.head * np.arange(len(bounds))
        answers, outcomes = np.zeros(starts[-1]), np.empty(len(bounds) - 1, np.int64)
        points = source.chunk(0, CHUNK).points
        find_each.run(memory.address, points, bounds, answers, table, options, outcomes)
        self._idle.append(memory)
        return outcomes, answers, starts

    def _begin(self, source: Source, start: Any, memory: Memory) -> int:
        """Leave the least-squares result in the memory, and return its `FunctionTable`."""
        fitter, fit = self._least_squares, None
        if not fitter.takes_start:
            with contextlib.suppress(FitError):  # the geometric fit has the last word
                fit = fitter.fit(source)
            fitter = CompiledFitter(self.spec, "geometric", self.fixed) if fit is None else fitter
        begun: Any = fit or fitter.fit(source, start)
        memory.members["result"][: begun._solver.size] = begun._result[: begun._solver.size]
        return int(begun._solver.function_table)

    def _quick_start(self, source: Source) -> tuple[int, Array]:
        """The table and options with which the kernel makes the least-squares fit itself."""
        solver = self._least_squares.solver_for(source)
        return solver.function_table, solver.options

    def _solve(
        self, memory: Memory, table: int, points: Array, options: Array = _NO_OPTIONS
    ) -> tuple[int, Array]:
        """A status, and the answer."""
        answer = np.empty(self.head + len(points))
        outcome = find_one.run(memory.address, points, answer, table, options)
        if len(points) > _SPARE_ROOM and not outcome:
            answer = answer[: self.head + int(answer.item(TOUCHING))].copy()
        return outcome, answer

    def _take_memory(self) -> Memory:
        try:
            return self._idle.pop()
        except IndexError:
            return self._new_memory()

    def _new_memory(self) -> Memory:
        model, given = self._gauge.compiled_model, self._least_squares.fixed_values
        upper, lower = _SIDES[self.method]
        kept = (model.kinds == Kind.DIRECTION) & (not self.is_own_gauge)
        radius = self.spec.places["radius"].start if upper == lower else -1
        kept[radius] |= radius >= 0
        free = sum(
            self._gauge.kind._fields[name].freedom(self.columns)
            for name, place in self._gauge.places.items()
            if not kept[place.start] and math.isnan(given[place.start])
        )
        return Memory(
            model,
            full=model.freedom if radius < 0 else model.size,
            table=model.link(("distances", "retract") if radius < 0 else ("distances",)),
            find=finder_address(find_zone),
            scan=scan_address(),
            walk=walk_address() if upper < 0 and np.isnan(given[: self.columns]).all() else 0,
            upper=upper,
            lower=lower,
            given=given,
            kept=kept.astype(np.int64),
            radius=radius,
            free=free,
            result=np.zeros(self.spec.compiled_model.layout["gram"].stop),
        )

    def _explain(self, outcome: int, source: Source) -> FitError:
        if outcome == NOT_ENCLOSED:
            return FitError(
                f"the points do not enclose an inscribed {self.name}: it would slip out through "
                "their open side; measure all round it, or fix its position"
            )
        if outcome == status.NOT_FINITE:
            check_values(source)
        return failure(outcome, self.name, source.count, self.min_points, self.spec.kind._advice)


class BallFitter(ZoneFitter):
    """The circumscribed circle or sphere, of any two points or more. It needs no start."""

    def _begin(self, source: Source, start: Any, memory: Memory) -> int:
        if source.count < 2:
            raise failure(status.TOO_FEW, f"circumscribed {self.name}", source.count, 2)
        return 0

    def _quick_start(self, source: Source) -> tuple[int, Array]:
        return 0, _NO_OPTIONS

    def _new_memory(self) -> Memory:
        model, d = self.spec.compiled_model, self.columns
        routines = {"table": model.link(("distances",)), "scan": scan_address()}
        return Memory(
            model, full=d, free=d, upper=1.0, lower=1.0, find=finder_address(find_ball), **routines
        )


def _squares(shape: Any, unit: float, chunk: Chunk) -> float:
    return float(np.square(shape.distance(chunk.points) / unit).sum())


@functools.cache
def _plain_fitter(spec: ShapeSpec, method: str) -> ZoneFitter:
    is_ball = method == "circumscribed" and tuple(spec.places) == ("center", "radius")
    return (BallFitter if is_ball else ZoneFitter)(spec, method, {})


def zone_fitter(spec: ShapeSpec, method: str, fixed: Mapping[str, Any]) -> ZoneFitter:
    """The fitter of a shape that has this method."""
    if "radius" in fixed and method != "minimum-zone":
        raise FitError(f"the {method} method finds the radius, so that cannot be fixed")
    return ZoneFitter(spec, method, fixed) if fixed else _plain_fitter(spec, method)
