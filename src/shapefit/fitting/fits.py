"""What `fit_many` gives back."""

import dataclasses
import operator
from collections.abc import Iterator
from typing import Any, Generic

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Array
from ..errors import FitError
from ..fitters.bound_solver import COUNT, RMS, STATUS, BoundSolver
from ..fitters.lazy_fit import LazyFit
from ..results.fit import Fit, ShapeType
from ..solvers.fields import Kind

_BY_AXIS = (Kind.POSITION, Kind.DIRECTION, Kind.VELOCITY)


@dataclasses.dataclass
class Run:
    """The solver's results for neighbouring groups, one a row."""

    start: int
    solver: BoundSolver
    results: Array
    unit_error: float | None

    def outcome(self, index: int) -> Fit[Any] | FitError:
        result = self.results[index - self.start]
        if result[STATUS]:
            return self.solver.explain(result)
        return LazyFit(self.solver, result.copy(), self.unit_error)


def column_names(name: str, kind: Kind, size: int) -> list[str]:
    if kind in _BY_AXIS and size <= 3:
        return [f"{name}_{axis}" for axis in "xyz"[:size]]
    return [f"{name}_{i}" for i in range(size)] if size > 1 else [name]


class Fits(Generic[ShapeType]):
    """One outcome a group. `fits[i]` is that group's `Fit`, or raises its `FitError`."""

    labels: NDArray[Any]
    ok: NDArray[np.bool_]

    def __init__(
        self,
        labels: NDArray[Any],
        runs: list[Run],
        singles: dict[int, Fit[Any] | FitError],
        layout: dict[str, tuple[Kind, int]],
    ) -> None:
        """`singles` overrule `runs`; `layout` gives each public field's kind and size."""
        self.labels, self._runs, self._singles, self._layout = labels, runs, singles, layout
        self._starts = np.array([run.start for run in runs])
        self.ok = np.zeros(len(labels), np.bool_)
        for run in runs:
            self.ok[run.start :][: len(run.results)] = run.results[:, STATUS] == 0
        self.ok[list(singles)] = [isinstance(single, Fit) for single in singles.values()]

    def __len__(self) -> int:
        return len(self.labels)

    def _outcome(self, index: int) -> Fit[Any] | FitError:
        if index in self._singles:
            return self._singles[index]
        return self._runs[self._starts.searchsorted(index, "right") - 1].outcome(index)

    def __getitem__(self, index: int) -> Fit[ShapeType]:
        outcome = self._outcome(range(len(self))[operator.index(index)])
        if isinstance(outcome, FitError):
            raise FitError(*outcome.args)
        return outcome

    def __iter__(self) -> Iterator[Fit[ShapeType]]:
        return (self[index] for index in range(len(self)))

    def __repr__(self) -> str:
        return f"Fits({len(self)} groups, {len(self) - self.ok.sum()} failed)"

    def __reduce__(self) -> tuple[Any, ...]:
        return Fits, (
            self.labels,
            [],
            {i: self._outcome(i) for i in range(len(self))},
            self._layout,
        )

    def to_dict(self) -> dict[str, Any]:
        """Flat columns for a data frame. A failed group has its reason as `status`, and NaN."""
        names = [
            column for field, form in self._layout.items() for column in column_names(field, *form)
        ]
        table = np.full((len(names) + 2, len(self)), np.nan)
        is_read = np.zeros(len(self), np.bool_)
        for run in self._runs:
            kind, rows = run.solver.spec.kind, slice(run.start, run.start + len(run.results))
            if list(kind._fields) == list(self._layout) and run.unit_error is None:
                numbers = run.results[:, np.r_[COUNT, RMS, run.solver.fields]]
                table[:, rows], is_read[rows] = numbers.T, True
        is_read[list(self._singles)] = False
        extras: dict[str, Array] = {}
        for index in np.flatnonzero(self.ok & ~is_read):
            fit = self[int(index)]
            fields = (getattr(fit.shape, name) for name in self._layout)
            table[:, index] = np.concatenate([[fit.n_points, fit.rms], *fields], axis=None)
            for name in ("chi2", "dof", "threshold", "trials", "confidence"):
                if (value := getattr(fit, name)) is not None:
                    if name not in extras:
                        extras[name] = np.full(len(self), np.nan)
                    extras[name][index] = value
        table[:, ~self.ok] = np.nan
        status = ["ok"] * len(self)
        for index in np.flatnonzero(~self.ok):
            status[index] = str(self._outcome(int(index)))
        return {
            "label": self.labels.tolist() if self.labels.dtype == object else self.labels.copy(),
            "status": status,
            "n_points": np.nan_to_num(table[0]).astype(np.int64),
            **dict(zip(names, table[2:], strict=True)),
            "rms": table[1],
            **extras,
        }
