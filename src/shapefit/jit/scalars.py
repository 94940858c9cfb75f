"""`max` and `min` of two numbers. Numba's own are compiled anew for each pair of types."""

from collections.abc import Callable
from typing import Any, TypeVar

from .types import FLOAT, INT, primitive

Number = TypeVar("Number", int, float)


def _chooser(comparison: str) -> Callable[[Number, Number], Number]:
    def choose(typing: Any, first: Any, second: Any) -> Any:
        kind = FLOAT if FLOAT in (first, second) else INT

        def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
            compare = builder.fcmp_ordered if kind == FLOAT else builder.icmp_signed
            return builder.select(compare(comparison, given[1], given[0]), given[1], given[0])

        return kind(kind, kind), generate

    return primitive(choose)


larger, smaller = _chooser(">"), _chooser("<")  # as in Python, a NaN wins only from the left
