"""Turn the arguments into what the library takes: shape classes, held fields and points."""

import math
from argparse import Namespace
from collections.abc import Sequence
from typing import Any

from ..catalog import shape_class
from ..errors import FitError
from ..io.loading import Loaded, load
from ..io.table import Request
from ..solvers.fields import Kind
from .arguments import UsageError
from .terminal import progress_bar, tell


def model_named(name: str) -> Any:
    try:
        return shape_class(name.strip())
    except FitError as error:
        raise UsageError(str(error)) from None


def held_fields(model: Any, settings: Sequence[str]) -> dict[str, float | list[float]]:
    """The values of `--fix NAME=VALUE`, by name."""
    fixed: dict[str, float | list[float]] = {}
    for setting in settings:
        name, _, text = setting.partition("=")
        name = name.strip().replace("-", "_")
        if name not in model.field_kinds:
            fields = ", ".join(model.field_kinds)
            raise UsageError(f"--fix: {model.name} has no field {name!r}; its fields are {fields}")
        if name in fixed:
            raise UsageError(f"--fix: {name} is given twice")
        try:
            if model.field_kinds[name] == Kind.ANGLE:
                values = [_angle(text.strip())]
            else:
                values = [float(part) for part in text.strip("()[] ").split(",")]
        except ValueError:
            values = [math.nan]
        if not all(map(math.isfinite, values)):
            raise UsageError(
                f"--fix: cannot read {setting!r}; write it as radius=11.5, direction=0,0,1"
                " or angle=30deg"
            )
        fixed[name] = values if len(values) > 1 else values[0]
    return fixed


def _angle(text: str) -> float:
    for unit in ("deg", "°"):
        if text.endswith(unit):
            return math.radians(float(text.removesuffix(unit)))
    if not text.endswith("rad") and abs(float(text)) > math.pi:
        raise UsageError(
            f"--fix: an angle is in radians unless marked; write {text}deg or {text}rad"
        )
    return float(text.removesuffix("rad"))


def read(args: Namespace, dimension: int | None, *, timed: bool = False) -> Loaded:
    """Read the command's FILE, and tell the user what was left out of it."""
    request = Request(
        columns=args.columns,
        dimension=dimension,
        timed=timed,
        weights=getattr(args, "weights", None),
        by=getattr(args, "by", None),
        skip_invalid=args.skip_invalid,
        decimal=args.decimal,
        sheet=args.sheet,
    )
    with progress_bar("Reading") as advance:
        loaded = load(args.file, request, advance)
    tell(*loaded.notes)
    return loaded
