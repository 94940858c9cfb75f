"""What `fit_many` gives back."""

import dataclasses
import functools
import operator
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, Generic

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Array
from ..data.threads import run_tasks
from ..errors import FitError
from ..fitters.assessment import Assessment
from ..fitters.bound_solver import COUNT, RMS, STATUS, BoundSolver
from ..fitters.lazy_fit import LazyFit
from ..fitters.notes import BARELY_FIXED, notes_on, weaknesses
from ..noise.sample import Samples
from ..results.fit import Fit, ShapeType
from ..solvers.fields import Kind

BY_AXIS = (Kind.POSITION, Kind.DIRECTION, Kind.VELOCITY)
_EXTRAS = ("zone", "chi2", "dof", "threshold", "trials", "confidence")  # columns, where they apply


@dataclasses.dataclass
class Run:
    """The solver's results for neighbouring groups, one a row."""

    start: int
    solver: BoundSolver
    results: Array
    unit_error: float | None
    samples: Samples | None = None

    @property
    def rows(self) -> slice:
        return slice(self.start, self.start + len(self.results))

    @property
    def extras(self) -> dict[str, Any]:
        """Further columns of the table."""
        return {}

    @functools.cached_property
    def assessment(self) -> Assessment:
        return Assessment(self.solver, self.results, self.samples, self.unit_error)

    def weaknesses(self) -> dict[int, str]:
        return weaknesses(self.assessment) if self.solver.is_geometric else {}

    def outcome(self, index: int) -> Fit[Any] | FitError:
        row = index - self.start
        result = self.results[row]
        if result[STATUS]:
            return self.solver.explain(result)
        sample = self.samples.block(row) if self.samples else ()
        return LazyFit(self.solver, np.concatenate([result, sample]), self.unit_error)

    def evaluated(self) -> Iterator[tuple[int, Fit[Any]]]:
        """The index of each good group, and a fit that holds what its `LazyFit` would work out."""
        assessment, has_sigma = self.assessment, self.unit_error is not None
        errors, covariances = assessment.errors, assessment.errors.covariances()
        rows = np.flatnonzero(self.results[:, STATUS] == 0).tolist()
        for row, notes in zip(rows, notes_on(assessment, rows), strict=True):
            result, dof = self.results[row], int(assessment.dof[row])
            shape = self.solver.spec.build(result[self.solver.fields].copy())
            fit = Fit(shape, result.item(RMS), int(result[COUNT]), dof=dof, notes=notes)
            if has_sigma:
                fit.chi2 = assessment.chi2.item(row)
            if has_sigma or dof > 0:
                fit.stderr, fit.covariance = errors.by_field(row), covariances[row]
            yield self.start + row, fit


class _Table:
    """The numbers of `Fits.to_dict`, with one column of each array for each group."""

    def __init__(self, count: int, size: int, with_errors: bool) -> None:
        self.status, self.with_errors = ["ok"] * count, with_errors
        self.numbers = np.full((2 + size, count), np.nan)  # n_points, rms, and the fields
        self.errors = np.full((size, count * with_errors), np.nan)
        self.extras: dict[str, Array] = defaultdict(lambda: np.full(count, np.nan))

    def add_run(self, run: Run, notes: dict[int, str]) -> None:
        solver, rows, has_sigma = run.solver, run.rows, run.unit_error is not None
        self.numbers[0, rows], self.numbers[1, rows] = run.results[:, COUNT], run.results[:, RMS]
        with np.errstate(all="ignore"):  # a failed fit holds anything
            fields = run.results[:, solver.fields].T
            self.numbers[2:, rows] = solver.spec.kind._public_numbers(fields)
        for name, values in run.extras.items():
            self.extras[name][rows] = values
        if has_sigma:
            self.extras["chi2"][rows] = run.assessment.chi2
        if has_sigma or (self.with_errors and solver.is_geometric):
            self.extras["dof"][rows] = run.assessment.dof
        if self.with_errors and solver.is_geometric:
            self.errors[:, rows] = run.assessment.errors.by_number().T
        for row, note in notes.items():
            self.status[run.start + row] = note

    def add_fit(self, index: int, fit: Fit[Any], fields: Iterable[str]) -> None:
        values = (getattr(fit.shape, name) for name in fields)
        self.numbers[:, index] = np.concatenate([[fit.n_points, fit.rms], *values], axis=None)
        self.status[index] = _weakness_of(fit) or "ok"
        if self.with_errors and fit.stderr:
            self.errors[:, index] = np.concatenate([fit.stderr[name] for name in fields], axis=None)
        for name in _EXTRAS:
            is_wanted = name != "dof" or self.with_errors or fit.chi2 is not None
            if is_wanted and (value := getattr(fit, name)) is not None:
                self.extras[name][index] = value

    def clear(self, groups: NDArray[np.intp]) -> None:
        for array in (self.numbers, *self.extras.values(), *[self.errors] * self.with_errors):
            array[..., groups] = np.nan


def _weaknesses_of_runs(runs: list[Run]) -> list[dict[int, str]]:
    """Closed forms are screened so quickly that threads would only wait for each other."""
    if any(run.solver.is_refined for run in runs):
        return run_tasks(lambda k: runs[k].weaknesses(), len(runs))
    return [run.weaknesses() for run in runs]


def _weakness_of(fit: Fit[Any]) -> str | None:
    if isinstance(fit, LazyFit):  # its other notes take longer to work out
        return fit._weakness
    return next((note for note in fit.notes if note.startswith(BARELY_FIXED)), None)


def column_names(name: str, kind: Kind, size: int) -> list[str]:
    if kind in BY_AXIS and size <= 3:
        return [f"{name}_{axis}" for axis in "xyz"[:size]]
    return [f"{name}_{i}" for i in range(size)] if size > 1 else [name]


class Fits(Generic[ShapeType]):
    """One outcome a group. `fits[i]` is that group's `Fit`, or raises its `FitError`.

    >>> import shapefit as sf
    >>> fits = sf.fit_many(sf.Circle, [[(2, 0), (0, 2), (-2, 0)], [(0, 0), (1, 1)]])
    >>> fits.ok.tolist(), round(fits[0].shape.radius, 9)
    ([True, False], 2.0)
    """

    labels: NDArray[Any]
    """Each group's value of `by`, or else its number."""
    ok: NDArray[np.bool_]
    """Whether each group has a fit."""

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
            self.ok[run.rows] = run.results[:, STATUS] == 0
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

    def _evaluated(self) -> list[Fit[Any] | None]:
        """Every fit or None, for a reader of all their errors: a run's are found at once."""
        fits: dict[int, Fit[Any]] = {}
        for run in self._runs:
            if run.solver.is_geometric:
                fits.update(run.evaluated())
        return [
            None if not ok else fits[i] if i in fits and i not in self._singles else self[i]
            for i, ok in enumerate(self.ok.tolist())
        ]

    def to_dict(self, stderr: bool = False) -> dict[str, Any]:
        """Flat columns for a data frame. With `stderr`, also `dof` and each value's standard error.

        `status` is "ok", or the note of a group whose points barely fix its shape, or the reason
        why a group failed. A failed group has NaN for its numbers.

        >>> import shapefit as sf
        >>> square = [(1, 0), (0, 1), (-1, 0), (0, -1)]
        >>> table = sf.fit_many(sf.Circle, [square], sigma=0.1).to_dict(stderr=True)
        >>> table["status"], table["radius_stderr"].round(9).tolist()
        (['ok'], [0.05])
        """
        names = [
            column for field, form in self._layout.items() for column in column_names(field, *form)
        ]
        table = _Table(len(self), len(names), stderr)
        for run, notes in zip(self._runs, _weaknesses_of_runs(self._runs), strict=True):
            table.add_run(run, notes)
        failed = np.flatnonzero(~self.ok)
        table.clear(np.array([*failed, *self._singles], np.intp))
        for index, single in self._singles.items():
            if isinstance(single, Fit):
                table.add_fit(index, single, self._layout)
        for index in failed.tolist():
            table.status[index] = str(self._outcome(index))
        values = {}
        for i, name in enumerate(names):
            values[name] = table.numbers[2 + i]
            if stderr:
                values[f"{name}_stderr"] = table.errors[i]
        return {
            "label": self.labels.tolist() if self.labels.dtype == object else self.labels.copy(),
            "status": table.status,
            "n_points": np.where(self.ok, table.numbers[0], 0).astype(np.int64),
            **values,
            "rms": table.numbers[1],
            **{name: table.extras[name] for name in _EXTRAS if name in table.extras},
        }
