"""Read the `models` and `limits` of a detection."""

import itertools
from collections.abc import Iterable, Mapping
from typing import Any

from ..data.arrays import Array
from ..errors import FitError
from ..fitters import fitter_for, resolve
from ..fitters.base import Fitter
from ..robust.limits import limitable, parse_limits, respects_limits

SURFACES = ["plane", "sphere", "cylinder", "cone", "torus"]


def resolve_all(models: Any) -> list[Any]:
    is_one = isinstance(models, str) or not isinstance(models, Iterable)
    resolved = list(dict.fromkeys(map(resolve, [models] if is_one else models)))
    if not resolved:
        raise FitError("models is empty; name at least one shape to look for")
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


class Limits:
    """Each limit binds the shapes that have its field."""

    def __init__(self, fitters: list[Fitter], limits: Mapping[str, Any]) -> None:
        self._bounds: dict[Any, Array] = {}
        known: set[str] = set()
        for model in (fitter.spec for fitter in fitters if fitter.spec):
            known.update(fields := limitable(model))
            if own := {name: pair for name, pair in limits.items() if name in fields}:
                self._bounds[model] = parse_limits(model, own)
        for name in limits:
            if name not in known:
                fields_there = ", ".join(sorted(known)) or "none"
                raise FitError(f"no model has a limit {name!r}; they have {fields_there}")

    def binds(self, fitter: Fitter) -> bool:
        return fitter.spec in self._bounds

    def allow(self, shape: Any) -> bool:
        model: Any = getattr(shape, "_spec", None)
        return model not in self._bounds or bool(
            respects_limits.run(model.compiled_model.link(()), shape._values, self._bounds[model])
        )
