"""The kinds of curve that a call asks for, and the one as which each piece is returned."""

import math
from collections.abc import Sequence
from typing import Any

from ...data.arrays import Array
from ...fitters.base import Fitter
from ...jit.compiler import entry, inlined
from ...jit.memory import Matrix, data_of
from ...jit.scalars import larger, smaller
from ...jit.types import ARRAY, INT, TABLE, VOID
from .moments import CIRCLE, ELLIPSE, LINE, is_whole, spread_of, squared_aspect
from .pieces import (
    FILLET_PRICE,
    PRICES,
    Rules,
    form_allowance,
    is_blob,
    lies_between_rows,
    make_rules,
    moments_at,
    open_table,
    piece_at,
    rules_at,
    set_fit,
    variance_of,
)

NAMES = ("line", "circle", "ellipse")

_UNASKED = -1  # the kind of a piece that is not returned
PASSES_FOR = 0.065**2  # of the spread: the most misfit with which a piece is of a simpler kind
_OBLONG = 0.75**2  # a squared aspect at which a whole ellipse is well past that misfit
# Form error falls with its frequency. So a wavy ring of pixels is oval too, by up to this many
# times the variance of its finer waves.
_OVALITY = 16.0


def serves(fitters: Sequence[Fitter]) -> bool:
    """Whether all are lines, circles or ellipses in the plane."""
    return all(f.columns == 2 and f.spec is not None and f.name in NAMES for f in fitters)


class Kinds:
    """`detect` looks for objects, so all kinds compete, and a slight misfit changes no kind.

    `segment` describes a contour with the kinds asked for, as closely as its noise allows. There
    only lines compete unasked, or a wall would be a huge circle.
    """

    def __init__(self, fitters: Sequence[Fitter], seeks_objects: bool) -> None:
        self.fitters = {NAMES.index(fitter.name): fitter for fitter in fitters}
        self._seeks_objects = seeks_objects

    def rules(self, threshold: float, step: float) -> Array:
        """For a threshold and a grid of this step, either of which may be zero."""
        richest = ELLIPSE if self._seeks_objects else max(self.fitters)
        prices = [price if kind <= richest else math.inf for kind, price in enumerate(PRICES)]
        has_fillets = CIRCLE in self.fitters and (LINE in self.fitters or not self._seeks_objects)
        prices.append(FILLET_PRICE if has_fillets else math.inf)
        return make_rules(*prices, self._seeks_objects, threshold, step * step / 12)

    def settle(self, rules: Array, table: Array) -> None:
        """Give each piece the simplest kind asked for that fits it, if any does."""
        _settle.run(rules, table, sum(1 << kind for kind in self.fitters))


@inlined
def _allowance(rules: Rules, pieces: Matrix, index: int, is_asked: bool) -> float:
    """How much worse a simpler kind may fit."""
    piece, moments = piece_at(pieces, index), moments_at(pieces, index)
    curve, variance = variance_of(moments, piece.kind)
    is_ring = piece.kind == ELLIPSE and is_whole(curve)
    if is_ring and squared_aspect(curve) < _OBLONG:  # though a circle may pass near scraps of it
        return 0.0
    is_pixel_ring = is_ring and piece.floor < 2 * rules.rounding
    ovality = _OVALITY * (variance - rules.rounding) if is_pixel_ring else 0.0
    excused = smaller(ovality if is_asked else math.inf, PASSES_FOR * spread_of(moments))
    rough = piece.variance if rules.seeks_objects else piece.rough
    return larger(excused, form_allowance(rough, moments, curve, piece.kind))


@inlined
def _simplest(rules: Rules, pieces: Matrix, index: int, asked: int) -> int:
    piece, moments = piece_at(pieces, index), moments_at(pieces, index)
    limit = piece.variance + _allowance(rules, pieces, index, asked >> piece.kind & 1 > 0)
    for kind in range(LINE + 1 if piece.kind == LINE else ELLIPSE + 1):
        if asked >> kind & 1 and (kind >= piece.kind or variance_of(moments, kind)[1] <= limit):
            return kind
    return _UNASKED


@entry(VOID(ARRAY, TABLE, INT))
def _settle(options: Any, table: Any, asked: int) -> None:
    rules, pieces = rules_at(data_of(options)), open_table(table)
    for index in range(pieces.rows):
        piece, moments = piece_at(pieces, index), moments_at(pieces, index)
        if piece.count == 0 or is_blob(pieces, index):
            piece.count = 0
            continue
        fitted = piece.kind
        piece.kind = LINE if lies_between_rows(rules, moments) else fitted
        kind = _simplest(rules, pieces, index, asked)
        if kind == _UNASKED:  # an object may then claim its points; a stretch of contour keeps them
            piece.kind, piece.count = kind, 0 if rules.seeks_objects else piece.count
        elif kind != fitted:
            set_fit(pieces, index, moments, kind)
