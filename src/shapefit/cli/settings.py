"""The values of the flags that name a field: NAME=VALUE and NAME=LOW:HIGH."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from ..solvers.fields import Kind
from .arguments import UsageError

Value: TypeAlias = float | list[float]
Range: TypeAlias = tuple[Value | None, Value | None]

_VALUE_FORMS = "radius=11.5, direction=0,0,1 or angle=30deg"
_RANGE_FORMS = "radius=4:6, radius=4: or, for an axis and the largest angle, normal=0,0,1:10deg"


def fixed_fields(model: Any, settings: Sequence[str]) -> dict[str, Value]:
    """The values of `--fix NAME=VALUE`, by field."""
    fixed = {}
    for name, text, factor in _settings("--fix", settings, model.field_kinds):
        try:
            fixed[name] = _value("--fix", text, model.field_kinds[name], factor)
        except ValueError:
            raise UsageError(f"--fix: cannot read {text!r}; write it as {_VALUE_FORMS}") from None
    return fixed


def ranges(flag: str, settings: Sequence[str], kinds: Mapping[str, Kind]) -> dict[str, Range]:
    """The ends of each `NAME=LOW:HIGH`, by field, or None for an end that is left empty."""
    found = {}
    for name, text, factor in _settings(flag, settings, kinds):
        try:
            found[name] = _range(flag, text, kinds[name], factor)
        except ValueError:
            raise UsageError(f"{flag}: cannot read {text!r}; write it as {_RANGE_FORMS}") from None
    return found


def field_named(flag: str, name: str, kinds: Mapping[str, Kind]) -> tuple[str, float]:
    """The field that the user means, and the factor from their value to its own."""
    name = name.strip().replace("-", "_")
    if name in kinds:
        return name, 1.0
    if (radius := name.replace("diameter", "radius")) in kinds:
        return radius, 0.5
    raise UsageError(f"{flag}: there is no field {name!r}; the fields are {', '.join(kinds)}")


def _settings(
    flag: str, settings: Sequence[str], kinds: Mapping[str, Kind]
) -> Iterator[tuple[str, str, float]]:
    """Each setting's field, the text of its value, and the factor of `field_named`."""
    seen = set()
    for setting in settings:
        given, _, text = setting.partition("=")
        name, factor = field_named(flag, given, kinds)
        if name in seen:
            raise UsageError(f"{flag}: {name} is given twice")
        seen.add(name)
        yield name, text.strip(), factor


def _range(flag: str, text: str, kind: Kind, factor: float) -> Range:
    first, second = (end.strip() for end in text.split(":"))
    if kind == Kind.DIRECTION:
        return _value(flag, first, kind), _value(flag, second, Kind.ANGLE)
    low, high = (_value(flag, end, kind, factor) if end else None for end in (first, second))
    if low is None and high is None:
        raise ValueError(text)
    if isinstance(low, float) and isinstance(high, float) and low > high:
        raise UsageError(f"{flag}: in {text!r}, the low end must come first")
    return low, high


def _value(flag: str, text: str, kind: Kind, factor: float = 1.0) -> Value:
    if kind == Kind.ANGLE:
        values = [_angle(flag, text)]
    else:
        values = [factor * float(part) for part in text.strip("()[] ").split(",")]
    if not all(map(math.isfinite, values)):
        raise ValueError(text)
    return values if len(values) > 1 else values[0]


def _angle(flag: str, text: str) -> float:
    for unit in ("deg", "°"):
        if text.endswith(unit):
            return math.radians(float(text.removesuffix(unit)))
    if not text.endswith("rad") and abs(float(text)) > math.pi:
        raise UsageError(
            f"{flag}: an angle is in radians unless marked; write {text}deg or {text}rad"
        )
    return float(text.removesuffix("rad"))
