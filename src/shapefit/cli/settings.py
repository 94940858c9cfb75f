"""The values of the flags that name a field: NAME=VALUE and NAME=LOW:HIGH."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..io.table import counted
from ..solvers.fields import Kind
from .arguments import UsageError

Value: TypeAlias = float | list[float]
Range: TypeAlias = tuple[Value | None, Value | None]

_VALUE_FORMS = "radius=11.5, direction=0,0,1 or angle=30deg"
_RANGE_FORMS = (
    "radius=4:6, radius=5+-1, radius=4: or, with an angle from an axis, normal=0,0,1:10deg"
)
_PLUS_OR_MINUS = re.compile(r"±|\+/?-")
_ANGLE_UNIT = re.compile(r"(deg|°|rad)$")
_EXACT_DIGITS = 15  # a decimal of no more survives float64


class Slot(NamedTuple):
    """What a name takes. Its `size` is None if the points' dimension decides it."""

    kind: Kind
    size: int | None
    has_zone: bool = False  # whether its range is a nominal value and one number for how far


NUMBER, _ANGLE = Slot(Kind.NUMBERS, 1), Slot(Kind.ANGLE, 1)


def slots_of(model: Any) -> dict[str, Slot]:
    def size(field: Any) -> int | None:
        is_known = field is not None and (model.dimension or not field.rank)
        return field.size(model.dimension or 1) if is_known else None

    return {
        name: Slot(kind, size(model._fields.get(name)), has_zone=kind == Kind.DIRECTION)
        for name, kind in model.field_kinds.items()
    }


def fixed_fields(model: Any, settings: Sequence[str]) -> dict[str, Any]:
    """The values of `--fix NAME=VALUE`, by field."""
    fixed = _parsed("--fix", settings, slots_of(model), _value, _VALUE_FORMS)
    for name in fixed:
        if model.field_kinds[name] == Kind.AXES:  # given row by row
            fixed[name] = np.reshape(fixed[name], (model.dimension, -1))
    return fixed


def ranges(flag: str, settings: Sequence[str], slots: Mapping[str, Slot]) -> dict[str, Range]:
    """The ends of each `NAME=LOW:HIGH`, by field, or None for an end that is left empty."""
    parse = partial(_range, is_strict=flag == "--tolerance")
    return _parsed(flag, settings, slots, parse, _RANGE_FORMS)


def field_named(flag: str, name: str, slots: Mapping[str, Slot]) -> tuple[str, float]:
    """The field that the user means, and the factor from their value to its own."""
    name = name.strip().replace("-", "_")
    if name in slots:
        return name, 1.0
    if (radius := name.replace("diameter", "radius")) in slots:
        return radius, 0.5
    raise UsageError(f"{flag}: there is no field {name!r}; the fields are {', '.join(slots)}")


def _parsed(
    flag: str,
    settings: Sequence[str],
    slots: Mapping[str, Slot],
    parse: Callable[[str, Slot, float], Any],
    forms: str,
) -> dict[str, Any]:
    found = {}
    for setting in settings:
        given, _, text = setting.partition("=")
        name, factor = field_named(flag, given, slots)
        if name in found:
            raise UsageError(f"{flag}: {name} is given twice")
        try:
            found[name] = parse(text.strip(), slots[name], factor)
        except UsageError as error:
            raise UsageError(f"{flag} {setting}: {error}") from None
        except ValueError:
            raise UsageError(f"{flag}: cannot read {setting!r}; write it as {forms}") from None
    return found


def _range(text: str, slot: Slot, factor: float, *, is_strict: bool) -> Range:
    has_margin = not slot.has_zone and _PLUS_OR_MINUS.search(text)
    first, second = map(str.strip, _PLUS_OR_MINUS.split(text) if has_margin else text.split(":"))
    if slot.kind == Kind.DIRECTION:
        return _value(first, slot), _value(_with_unit(second, second, is_strict), _ANGLE)
    if slot.has_zone:
        return _value(first, slot), _value(second, NUMBER)
    if slot.kind == Kind.ANGLE:
        last = second or first
        first, second = (end and _with_unit(end, last, is_strict) for end in (first, second))
    low, high = (_end(end, slot, factor) for end in (first, second))
    if has_margin and low is not None and high is not None:
        low, high = _without_residue(np.subtract(low, high)), _without_residue(np.add(low, high))
    elif has_margin or (low is None and high is None):
        raise ValueError(text)
    if low is not None and high is not None and np.greater(low, high).any():
        raise UsageError("the low end must come first")
    return low, high


def _end(text: str, slot: Slot, factor: float) -> Value | None:
    """One number may stand for each of a field's."""
    return _value(text, slot if "," in text else slot._replace(size=1), factor) if text else None


def _with_unit(angle: str, last: str, is_strict: bool) -> str:
    """An end that was meant in degrees and taken in radians would let anything pass.

    A search's limit is some whole degrees, but a drawing's tolerance may be any fraction of one.
    """
    if unit := _ANGLE_UNIT.search(angle) or _ANGLE_UNIT.search(last):
        return angle.removesuffix(unit[0]) + unit[0]
    if float(angle) != 0 and (is_strict or float(angle).is_integer()):
        raise UsageError(f"an angle needs its unit; write {angle}deg or {angle}rad")
    return angle


def _without_residue(numbers: Any) -> Value:
    """So that 7.1 - 0.05 is the 7.05 that the user would have typed."""
    values = [float(f"{number:.{_EXACT_DIGITS}g}") for number in np.ravel(numbers)]
    return values if len(values) > 1 else values[0]


def _value(text: str, slot: Slot, factor: float = 1.0) -> Value:
    parts = text.strip("()[] ").split(",")
    if slot.size is not None and len(parts) != slot.size:
        advice = "; write decimals with a point" * (len(parts) > slot.size)
        raise UsageError(f"it needs {counted(slot.size, 'number')}, not {len(parts)}{advice}")
    values = [_angle(text)] if slot.kind == Kind.ANGLE else [factor * float(p) for p in parts]
    if not all(map(math.isfinite, values)):
        raise ValueError(text)
    return values if len(values) > 1 else values[0]


def _angle(text: str) -> float:
    number = float(_ANGLE_UNIT.sub("", text))
    if text.endswith(("deg", "°")):
        return math.radians(number)
    if not text.endswith("rad") and abs(number) > math.pi:
        raise UsageError(f"an angle is in radians unless marked; write {text}deg or {text}rad")
    return number
