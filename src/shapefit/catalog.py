"""Shapes by name. A shape's file is named after it, so listing them imports none."""

import functools
import importlib
import os
from typing import TYPE_CHECKING

from . import shapes
from .errors import FitError

if TYPE_CHECKING:
    from .shapes._shape import Shape


def shape_names() -> list[str]:
    files = map(os.path.splitext, os.listdir(shapes.__path__[0]))  # pkgutil would slow the help
    return sorted(name.replace("_", "-") for name, end in files if end == ".py" and name[0] != "_")


@functools.cache
def shape_class(name: str) -> "type[Shape]":
    names, wanted = shape_names(), name.lower().replace("_", "-")
    if wanted not in names:
        import difflib

        close = difflib.get_close_matches(wanted, names, 1)
        hint = f"did you mean {close[0]!r}? " if close else ""
        raise FitError(f"there is no shape {name!r}; {hint}the shapes are {', '.join(names)}")
    members = vars(importlib.import_module(f"{shapes.__name__}.{wanted.replace('-', '_')}"))
    kind: type[Shape] = next(m for m in members.values() if getattr(m, "name", None) == wanted)
    return kind
