"""The fitters of the three methods, and their result."""

import functools
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..data.arrays import Array
from ..data.checks import check_values
from ..data.sources import CHUNK, NO_WEIGHTS, ArraySource, Chunk, Source
from ..errors import FitError
from ..fitters.base import Fitter, Shortcut, refuse_other_shapes
from ..fitters.compiled import CompiledFitter
from ..fitters.diagnosis import failure
from ..results.fit import Fit
from ..shapes._shape import ShapeSpec
from ..solvers import status
from ..solvers.fields import Kind
from .ball import find_ball
from .exchange import NOT_ENCLOSED, find_zone
from .gauge import gauge_spec
from .pool import Rows, solve_by_pool
from .survey import scan_address
from .workspace import FIELDS, LEVEL, SCALE, SQUARES, TOUCHING, Memory

# What a distance is multiplied by to give an excess; the larger product counts.
_SIDES = {"minimum-zone": (1.0, -1.0), "circumscribed": (1.0, 1.0), "inscribed": (-1.0, -1.0)}

Begun = tuple[Any, ...]  # a kernel's last arguments, which tell it where to start


class ZoneFit(Fit[Any]):
    """It reads a kernel's answer only as far as the user asks."""

    __slots__ = ("_answer", "_fitter", "_shape")

    def __init__(self, fitter: "ZoneFitter", answer: Array, n_points: int, contacts: Rows) -> None:
        self._fitter, self._answer, self.n_points = fitter, answer, n_points
        self.contacts = contacts
        self._shape: Any = None

    @property
    def shape(self) -> Any:
        if self._shape is None:
            self._shape = self._fitter.spec.build(self._answer[FIELDS:])
        return self._shape

    @property
    def rms(self) -> float:  # type: ignore[override]
        return math.sqrt(self._answer.item(SQUARES) / self.n_points) * float(self._answer[SCALE])

    @property
    def zone(self) -> float | None:  # type: ignore[override]
        return 2 * self._answer.item(LEVEL) if self._fitter.method == "minimum-zone" else None


class ZoneFitter(Fitter):
    """It starts from a least-squares fit, and refuses what that refuses."""

    spec: ShapeSpec
    is_thread_safe, takes_start, has_closed_form, groups_at_once = True, True, False, 64
    _find: Any = find_zone

    def __init__(self, spec: ShapeSpec, method: str, fixed: Mapping[str, Any]) -> None:
        self.spec, self.method, self.fixed = spec, method, fixed
        self.name, self.columns = spec.kind.name, spec.columns
        # A closed form is start enough, and much less to compile.
        is_closed = "taubin" in spec.kind._methods and not fixed
        self._least_squares = CompiledFitter(spec, "taubin" if is_closed else "geometric", fixed)
        self.min_points = self._least_squares.min_points
        self._gauge = gauge_spec(spec)
        self._idle: list[Memory] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.spec, self.method, self.fixed)

    def check_start(self, start: Any) -> Any:
        refuse_other_shapes(start, self.spec)
        return start

    def fit(self, source: Source, start: Any = None) -> Fit[Any]:
        if source.weighted or source.by_axis or source.unit_error is not None:
            raise FitError(
                f"the {self.method} method takes no weights or sigma, as the outermost points "
                "decide it alone; leave out the points that should not count"
            )
        begun, memory = self._begin(source, start), self._take_memory()
        solve = functools.partial(self._solve, memory, begun)
        if isinstance(source, ArraySource) and source.count <= CHUNK:
            outcome, answer, contacts = solve(source.chunk(0, CHUNK).points)
        else:
            outcome, answer, contacts = solve_by_pool(self._gauge, source, memory, solve)
        self._idle.append(memory)
        if outcome != status.OK:
            raise self._explain(outcome, source)
        if self._gauge is not self.spec:  # the rms is of the distances from the shape itself
            squares = functools.partial(_squares, self.spec.build(answer[FIELDS:]), answer[SCALE])
            answer[SQUARES] = sum(source.map(squares))
        return ZoneFit(self, answer, source.count, contacts)

    def shortcut_for(self, source: Source) -> Shortcut | None:
        if self._gauge is not self.spec:
            return None
        begin = self._quick_beginning(source)

        def fit(points: Array, weights: Array, unit_error: float | None) -> ZoneFit | None:
            if unit_error is not None or (begun := begin(points)) is None:
                return None
            memory = self._take_memory()
            outcome, answer, contacts = self._solve(memory, begun, points)
            self._idle.append(memory)
            return None if outcome else ZoneFit(self, answer, len(points), contacts)

        return fit

    def _begin(self, source: Source, start: Any) -> Begun:
        fitter = self._least_squares
        return _result_of(fitter.fit(source, start if fitter.takes_start else None))

    def _quick_beginning(self, source: Source) -> Callable[[Array], Begun | None]:
        least_squares = self._least_squares.shortcut_for(source)

        def begin(points: Array) -> Begun | None:
            fit = least_squares(points, NO_WEIGHTS, None)
            return None if fit is None else _result_of(fit)

        return begin

    def _solve(self, memory: Memory, begun: Begun, points: Array) -> tuple[int, Array, Rows]:
        """A status, the answer and the contacts."""
        rows, answer = np.empty(len(points), np.intp), np.zeros(FIELDS + self.spec.size)
        outcome = self._find.run(memory.address, points, rows, answer, *begun)
        return outcome, answer, rows[: int(answer.item(TOUCHING))].copy()

    def _take_memory(self) -> Memory:
        """One that no other thread is using."""
        try:
            return self._idle.pop()
        except IndexError:
            return self._new_memory()

    def _new_memory(self) -> Memory:
        model, given = self._gauge.compiled_model, self._least_squares.fixed_values
        upper, lower = _SIDES[self.method]
        kept = (model.kinds == Kind.DIRECTION) & (self._gauge is not self.spec)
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
            scan=scan_address(),
            upper=upper,
            lower=lower,
            given=given,
            kept=kept.astype(np.int64),
            radius=radius,
            free=free,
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
    """The circumscribed circle or sphere, of any two points or more."""

    _find = find_ball

    def _quick_beginning(self, source: Source) -> Callable[[Array], Begun | None]:
        return lambda points: ()

    def _begin(self, source: Source, start: Any) -> Begun:
        if source.count < 2:
            raise failure(status.TOO_FEW, f"circumscribed {self.name}", source.count, 2)
        return ()

    def _new_memory(self) -> Memory:
        model = self.spec.compiled_model
        routines = {"table": model.link(("distances",)), "scan": scan_address()}
        return Memory(model, full=self.columns, free=self.columns, upper=1.0, lower=1.0, **routines)


def _squares(shape: Any, unit: float, chunk: Chunk) -> float:
    return float(np.square(shape.distance(chunk.points) / unit).sum())


def _result_of(fit: Any) -> tuple[int, Array]:
    """The `FunctionTable` of a least-squares fit, and its result."""
    return fit._solver.function_table, fit._result


@functools.cache
def _plain_fitter(spec: ShapeSpec, method: str) -> ZoneFitter:
    is_ball = method == "circumscribed" and tuple(spec.places) == ("center", "radius")
    return (BallFitter if is_ball else ZoneFitter)(spec, method, {})


def zone_fitter(spec: ShapeSpec, method: str, fixed: Mapping[str, Any]) -> ZoneFitter:
    """The fitter of a shape that has this method."""
    if "radius" in fixed and method != "minimum-zone":
        raise FitError(f"the {method} method finds the radius, so that cannot be fixed")
    return ZoneFitter(spec, method, fixed) if fixed else _plain_fitter(spec, method)
