"""`--tolerance`: whether a result lies within the ranges that a drawing allows."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..fitters.zone_methods import ZONE_METHODS
from ..fitting.fits import column_names
from ..shapes._fields import Angle
from ..solvers.fields import Kind
from .arguments import UsageError
from .quantities import Quantity
from .settings import NUMBER, Range, Slot, ranges, slots_of

FORM, POSITION = "form", "position"

_DIGITS = 6  # or more, if so few would put the value on the wrong side of a limit


class Verdict(NamedTuple):
    """One number beside its limits. It is None if it could not be measured, and then fails."""

    name: str
    value: float | None
    low: float | None
    high: float | None
    is_angle: bool = False

    def admits(self, value: float | None) -> bool:
        low, high = self.low, self.high
        return (
            value is not None and (low is None or low <= value) and (high is None or value <= high)
        )

    @property
    def passes(self) -> bool:
        return self.admits(self.value)

    def record(self) -> dict[str, Any]:
        numbers = {"value": self.value, "low": self.low, "high": self.high}
        return {"name": self.name, **numbers, "verdict": word(self.passes)}

    def number(self) -> str:
        """The value for people."""
        if self.value is None:
            return "unknown"
        factor, unit = (math.degrees(1), " deg") if self.is_angle else (1.0, "")
        texts = (f"{self.value * factor:.{digits}g}" for digits in range(_DIGITS, 18))
        honest = (text for text in texts if self.admits(float(text) / factor) == self.passes)
        return next(honest, repr(self.value * factor)) + unit

    def limits(self) -> str:
        factor, unit = (math.degrees(1), " deg") if self.is_angle else (1.0, "")
        low, high = (
            None if end is None else f"{end * factor:.12g}" for end in (self.low, self.high)
        )
        if low and high:
            return f"{low} to {high}{unit}"
        return f"at least {low}{unit}" if low else f"at most {high}{unit}"


def word(passes: bool) -> str:
    return "pass" if passes else "fail"


def _slots(model: Any) -> dict[str, Slot]:
    """What can have a tolerance."""
    fields = slots_of(model).items()
    slots = {name: slot for name, slot in fields if slot.kind not in (Kind.AXES, Kind.NUMBERS)}
    for name, slot in list(slots.items()):
        if name.endswith("radius"):
            slots[name.replace("radius", "diameter")] = slot
        if slot.kind == Kind.POSITION:
            slots |= dict.fromkeys(column_names(name, slot.kind, slot.size or len("xyz")), NUMBER)
    if model.name == "line":
        slots |= dict.fromkeys(("slope", "intercept"), NUMBER)
    if "center" in slots:
        slots[POSITION] = slots["center"]._replace(has_zone=True)
    if model.name in ZONE_METHODS["minimum-zone"]:
        slots[FORM] = NUMBER
    return slots


def parse_tolerances(model: Any, settings: Sequence[str]) -> dict[str, Range]:
    # A drawing gives form as one number, which can only be the most.
    settings = [re.sub(rf"^(\s*{FORM}\s*=)([^:]+)$", r"\1:\2", given) for given in settings]
    for given in settings:
        if re.fullmatch(rf"\s*{POSITION}\s*(=([^:]*|\s*:.*|.*:\s*))?", given):
            raise UsageError(
                "--tolerance: write a position as its place and diameter, position=10,5:0.2"
            )
    return ranges("--tolerance", settings, _slots(model))


def _numbers(name: str, given: Any, size: int, may_repeat: bool = False) -> list[Any]:
    if may_repeat and not isinstance(given, list):
        return [given] * size
    if not isinstance(given, list) or len(given) != size:
        raise UsageError(f"--tolerance: {name} needs {size} number{'s' * (size > 1)} here")
    return given


def _tilt(shape: Any, name: str, axis: Any) -> float:
    own = getattr(shape, name)
    nominal = np.array(_numbers(name, axis, len(own)))
    if not nominal.any():
        raise UsageError(f"--tolerance: the {name} must not be zero")
    along = own @ nominal
    across = float(np.linalg.norm(nominal - along * own))
    return math.atan2(across, along if shape._fields[name].oriented else abs(along))


def _nearest_turn(angle: float, low: float | None, high: float | None) -> float:
    """An axis at 179° is also at -1°, which a range about zero must see."""
    if low is None or high is None:
        return angle
    return angle - math.pi * round((angle - (low + high) / 2) / math.pi)


def _judge(
    name: str, ends: Any, shape: Any, values: Mapping[str, float | None]
) -> Iterator[Verdict]:
    low, high = ends
    kind = shape.field_kinds.get(name)
    if name == POSITION:  # a tolerance zone is a circle or sphere about the nominal place
        miss = shape.center - low
        yield Verdict(name, 2 * math.hypot(*miss), None, high)
    elif kind == Kind.DIRECTION:
        yield Verdict(f"{name}_tilt", _tilt(shape, name, low), None, high, is_angle=True)
    elif kind is None and name not in values:
        raise UsageError(f"--tolerance: this {shape.name} has no {name}")
    else:
        columns = (
            [name] if kind is None else column_names(name, kind, np.size(getattr(shape, name)))
        )
        lows, highs = (_numbers(name, end, len(columns), may_repeat=True) for end in ends)
        for column, low, high in zip(columns, lows, highs, strict=True):
            value = values[column]
            if isinstance(shape._fields.get(name), Angle):
                value = _nearest_turn(getattr(shape, name), low, high)
            yield Verdict(column, value, low, high, is_angle=kind == Kind.ANGLE)


def verdicts_on(
    tolerances: Mapping[str, Range], shape: Any, quantities: Sequence[Quantity], form: float | None
) -> tuple[Verdict, ...]:
    """`form` is the minimum zone of all the points."""
    values = {quantity.column: quantity.value for quantity in quantities} | {FORM: form}
    return tuple(v for name, ends in tolerances.items() for v in _judge(name, ends, shape, values))
