"""Read the `models` and `limits` of a detection."""

import itertools
from collections.abc import Iterable, Mapping
from typing import Any

from ..catalog import shape_class, shape_names
from ..data.arrays import Array
from ..errors import FitError
from ..fitters import fitter_for, resolve
from ..fitters.base import Fitter
from ..fitters.compiled import CompiledFitter
from ..robust.consensus import respects_limits
from ..robust.limits import limitable, parse_limits
from .patches import freedom_of


def resolve_all(models: Any) -> list[Any]:
    is_one = isinstance(models, str) or not isinstance(models, Iterable)
    resolved = list(dict.fromkeys(map(resolve, [models] if is_one else models)))
    if not resolved:
        raise FitError("models is empty; name at least one shape to look for")
    for first, second in itertools.combinations(resolved, 2):
        if len({first.dimension, second.dimension} - {None}) > 1 or first.timed != second.timed:
            raise FitError(f"{first.name} and {second.name} do not take the same kind of points")
    return resolved


def _flats(columns: int, codimension: int) -> list[Fitter]:
    kinds = [kind for kind in map(shape_class, shape_names()) if not kind.timed]
    fitters = [fitter_for(kind, columns) for kind in kinds if kind.dimension in (None, columns)]
    return [
        fitter
        for fitter in fitters
        if isinstance(fitter, CompiledFitter)
        and fitter.compiled_model.geometry.linear
        and fitter.codimension == codimension
    ]


def rivals_of(fitters: list[Fitter]) -> list[list[Fitter]]:
    """The fitters in groups that compete, each from the simplest to the richest.

    Curves come before surfaces, since a curve lies in many. A flat shape competes even unasked,
    or a wall would pass for a huge cylinder.
    """
    groups = []
    for codimension in sorted({fitter.codimension for fitter in fitters}, reverse=True):
        group = [fitter for fitter in fitters if fitter.codimension == codimension]
        group.sort(key=lambda fitter: (freedom_of(fitter), fitter.name))
        flats = _flats(group[0].columns, codimension)
        groups.append([flat for flat in flats if freedom_of(flat) < freedom_of(group[0])] + group)
    return groups


class Limits:
    """Each limit binds the shapes that have its field."""

    def __init__(self, fitters: list[Fitter], limits: Mapping[str, Any]) -> None:
        self._bounds: dict[Any, Array] = {}
        known: set[str] = set()
        for model in (fitter.spec for fitter in fitters if isinstance(fitter, CompiledFitter)):
            known.update(fields := limitable(model))
            if own := {name: pair for name, pair in limits.items() if name in fields}:
                self._bounds[model] = parse_limits(model, own)
        for name in limits:
            if name not in known:
                fields_there = ", ".join(sorted(known)) or "none"
                raise FitError(f"no model has a limit {name!r}; they have {fields_there}")

    def allow(self, shape: Any) -> bool:
        model: Any = getattr(shape, "_spec", None)
        return model not in self._bounds or bool(
            respects_limits.run(model.compiled_model.link(()), shape._values, self._bounds[model])
        )
