"""The kinds of curve that a call asks for, and the one as which each piece is returned."""

import math
from collections.abc import Sequence
from typing import Any

from ...data.arrays import Array
from ...fitters.base import Fitter
from ...jit.compiler import entry
from ...jit.scalars import larger, smaller
from ...jit.types import BOOL, FLOAT, INT, TABLE, VOID
from .moments import CIRCLE, ELLIPSE, LINE, is_whole, spread_of
from .pieces import (
    FILLET_PRICE,
    PRICES,
    form_allowance,
    moments_at,
    open_table,
    piece_at,
    rounding_of,
    set_fit,
    variance_of,
)

NAMES = ("line", "circle", "ellipse")

_PASSES_FOR = 0.065**2  # of the spread: the most misfit with which a piece is of a simpler kind
# Form error falls with its frequency. So a wavy circle is oval too, by up to this many times the
# variance of its finer waves.
_OVALITY = 16.0


def serves(fitters: Sequence[Fitter]) -> bool:
    """Whether all are lines, circles or ellipses in the plane."""
    return all(f.columns == 2 and f.spec is not None and f.name in NAMES for f in fitters)


class Kinds:
    def __init__(self, fitters: Sequence[Fitter]) -> None:
        self.fitters = {NAMES.index(fitter.name): fitter for fitter in fitters}

    def prices(self, all_compete: bool) -> list[float]:
        """Of each kind, and of a fillet. Lines always compete, or a wall would be a huge circle."""
        richest = ELLIPSE if all_compete else max(self.fitters)
        prices = [price if kind <= richest else math.inf for kind, price in enumerate(PRICES)]
        has_fillets = LINE in self.fitters and CIRCLE in self.fitters
        return [*prices, FILLET_PRICE if has_fillets else math.inf]

    def settle(self, rules: Array, table: Array, forgives_all: bool) -> None:
        """Give each piece the simplest kind asked for that fits it, or drop it."""
        _settle.run(
            table, sum(1 << kind for kind in self.fitters), rounding_of(rules), forgives_all
        )


@entry(VOID(TABLE, INT, FLOAT, BOOL))
def _settle(table: Any, asked: int, rounding: float, forgives_all: bool) -> None:
    pieces = open_table(table)
    for index in range(pieces.rows):
        piece, moments = piece_at(pieces, index), moments_at(pieces, index)
        found, best = piece.kind, -1
        curve, variance = variance_of(moments, found)
        allowance = form_allowance(
            piece.variance if forgives_all else piece.rough, moments, curve, found
        )
        is_pixel_loop = found == ELLIPSE and piece.floor < 2 * rounding and is_whole(curve)
        excused = _OVALITY * (variance - rounding) if is_pixel_loop else 0.0
        excused = excused if asked >> found & 1 else math.inf
        allowance = larger(allowance, smaller(excused, _PASSES_FOR * spread_of(moments)))
        for kind in range(ELLIPSE + 1 if piece.count > 0 else 0):
            if best < 0 and asked >> kind & 1:
                is_close = (
                    kind < found and variance_of(moments, kind)[1] <= piece.variance + allowance
                )
                best = kind if is_close or kind == found or kind > found > LINE else best
        if best < 0:
            piece.count = 0
        elif best != found:
            set_fit(pieces, index, moments, best)
