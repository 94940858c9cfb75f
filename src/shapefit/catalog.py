"""Shapes by name. A shape's file is named after it, so listing them imports none."""

import difflib
import functools
import importlib
import pkgutil
from typing import TYPE_CHECKING

from . import shapes
from .errors import FitError

if TYPE_CHECKING:
    from .shapes._shape import Shape


def shape_names() -> list[str]:
    files = (module.name for module in pkgutil.iter_modules(shapes.__path__))
    return sorted(name.replace("_", "-") for name in files if not name.startswith("_"))


@functools.cache
def shape_class(name: str) -> "type[Shape]":
    names, wanted = shape_names(), name.lower().replace("_", "-")
    if wanted not in names:
        close = difflib.get_close_matches(wanted, names, 1)
        hint = f"did you mean {close[0]!r}? " if close else ""
        raise FitError(f"there is no shape {name!r}; {hint}the shapes are {', '.join(names)}")
    members = vars(importlib.import_module(f"{shapes.__name__}.{wanted.replace('-', '_')}"))
    kind: type[Shape] = next(m for m in members.values() if getattr(m, "name", None) == wanted)
    return kind
