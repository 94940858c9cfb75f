"""Read the `models` and `limits` of a detection."""

import contextlib
import itertools
from collections.abc import Iterable, Mapping
from typing import Any

from ..data.arrays import Array
from ..errors import FitError
from ..fitters import fitter_for, resolve
from ..fitters.base import Fitter
from ..results.fit import Fit
from ..robust.limits import limitable, parse_limits, respects_limits
from .found import labelled

SURFACES = ["plane", "sphere", "cylinder", "cone", "torus"]


def resolve_all(models: Any) -> list[Any]:
    is_one = isinstance(models, str) or not isinstance(models, Iterable)
    resolved = list(dict.fromkeys(map(resolve, [models] if is_one else models)))
    if not resolved:
        raise FitError("models is empty; name at least one shape to look for")
    for model in resolved:
        if model.name in ("rectangle", "box"):
            flats = "lines" if model.dimension == 2 else "planes"
            raise FitError(
                f"detect finds the sides of a {model.name} as {flats}; use ransac for it"
            )
    for first, second in itertools.combinations(resolved, 2):
        if len({first.dimension, second.dimension} - {None}) > 1 or first.timed != second.timed:
            raise FitError(f"{first.name} and {second.name} do not take the same kind of points")
    return resolved


def freedom_of(fitter: Fitter) -> int:
    return getattr(fitter, "freedom", fitter.min_points * fitter.codimension)


def dimension_of(fitter: Fitter) -> int:
    """Of its shapes: one for curves, two for surfaces."""
    return fitter.columns - fitter.codimension


def _rivals(asked: list[Fitter], is_timed: bool) -> list[Fitter]:
    """The kinds that compete although they were not asked for.

    Without the flat one, a wall would pass for a huge cylinder. Without the other usual surfaces,
    a cone would pass for a stack of cylinders, and a cylinder for a fan of planes.
    """
    names, columns = {fitter.name for fitter in asked}, asked[0].columns
    if is_timed:
        return []
    rivals = ["line"] if dimension_of(asked[0]) == 1 else SURFACES if columns == 3 else []
    return [fitter_for(resolve(name), columns) for name in rivals if name not in names]


def competitions(fitters: list[Fitter], is_timed: bool) -> list[list[Fitter]]:
    """The fitters in groups that compete. Curves come before surfaces, since one lies in many."""
    codimensions = sorted({fitter.codimension for fitter in fitters}, reverse=True)
    groups = [[fitter for fitter in fitters if fitter.codimension == c] for c in codimensions]
    return [_rivals(group, is_timed) + group for group in groups]


def _shares(pair: Any) -> tuple[float, float]:
    with contextlib.suppress(TypeError, ValueError):
        low, high = pair
        low, high = 0.0 if low is None else float(low), 1.0 if high is None else float(high)
        if 0 <= low <= high <= 1:
            return low, high
    raise FitError(f"the limit of coverage must be (low, high), from 0 to 1, not {pair!r}")


class Limits:
    """Each limit binds the shapes that have its field, and `coverage` those that turn."""

    def __init__(self, fitters: list[Fitter], limits: Mapping[str, Any]) -> None:
        self._bounds: dict[Any, Array] = {}
        self._coverage = _shares(limits["coverage"]) if "coverage" in limits else None
        known = {"coverage"}
        for model in (fitter.spec for fitter in fitters if fitter.spec):
            known.update(fields := limitable(model))
            if own := {name: pair for name, pair in limits.items() if name in fields}:
                self._bounds[model] = parse_limits(model, own)
        for name in limits:
            if name not in known:
                fields_there = ", ".join(sorted(known))
                raise FitError(f"no model has a limit {name!r}; they have {fields_there}")

    def binds(self, fitter: Fitter) -> bool:
        return fitter.spec in self._bounds

    def allow(self, shape: Any) -> bool:
        model: Any = getattr(shape, "_spec", None)
        return model not in self._bounds or bool(
            respects_limits.run(model.compiled_model.link(()), shape._values, self._bounds[model])
        )

    def allow_coverage(self, fit: Fit[Any], points: Any, rows: Any) -> bool:
        """For a fit to these rows of the points."""
        if self._coverage is None:
            return True
        from ..results.extents import extent

        (found,) = labelled([(fit, rows)], len(points))
        share = extent(found, points).coverage
        return share is None or self._coverage[0] <= share <= self._coverage[1]
