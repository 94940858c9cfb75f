"""The loop that takes points in groups, one to each lane of a vector register."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils
from numba.core.registry import cpu_target

from ..checked import WORD, access
from ..vector_type import DOUBLE
from .emitter import LANE_INDEX, Emitter

_BYTES = 8  # of a float, and the most alignment that an array promises


def _lanes() -> int:
    features = cpu_target.target_context.codegen().magic_tuple()[2]
    return 8 if "+avx512f" in features else 4


class Groups:
    """Emits the loop over groups of points. The last, if it is short, goes through a padded copy,
    so that the loop's body is written once. A group fills so many `registers`."""

    def __init__(self, context: Any, builder: Any, count: Any, registers: int) -> None:
        self.context, self.builder, self.count = context, builder, count
        self.lanes = registers * _lanes()
        self.emitter = Emitter(builder, self.lanes)
        self.rest = builder.and_(count, WORD(self.lanes - 1))
        self.whole = builder.sub(count, self.rest)

    def _loop(self) -> Any:
        return cgutils.for_range_slice(self.builder, WORD(0), self.count, WORD(self.lanes))

    def _shuffled(self, first: Any, second: Any, order: Any) -> Any:
        lanes = [LANE_INDEX(i) for i in order]
        return self.builder.shuffle_vector(
            first, second, ir.VectorType(LANE_INDEX, len(lanes))(lanes)
        )

    def _spread(self, value: Any) -> Any:
        """One number in every lane."""
        one = self.builder.insert_element(ir.VectorType(value.type, 1)(None), value, LANE_INDEX(0))
        return self._shuffled(one, one, [0] * self.lanes)

    def is_point(self, first: Any) -> Any:
        """Which lanes of the group from row `first` are not padding."""
        lanes = ir.VectorType(WORD, self.lanes)([WORD(i) for i in range(self.lanes)])
        return self.builder.icmp_signed(
            "<", lanes, self._spread(self.builder.sub(self.count, first))
        )

    def shared(self, pointer: Any, size: int) -> list[Any]:
        """Load numbers that are the same for all the points."""
        builder = self.builder
        cells = access(self.context, builder, pointer, WORD(0), WORD(size))
        return [self._spread(builder.load(builder.gep(cells, [WORD(i)]))) for i in range(size)]

    def _table(self, pointer: Any, width: int) -> tuple[Any, Any, Callable[[Any], Any]]:
        """The short group's cells, room for their padded copy, and where to find any group."""
        builder, group = self.builder, ir.VectorType(DOUBLE, self.lanes * width)
        cells = access(
            self.context, builder, pointer, WORD(0), builder.mul(self.count, WORD(width))
        )
        padded = cgutils.alloca_once(builder, DOUBLE, self.lanes * width)

        def place_of(first: Any) -> Any:
            own = builder.gep(cells, [builder.mul(first, WORD(width))])
            is_whole = builder.icmp_signed("<", first, self.whole)
            return builder.bitcast(builder.select(is_whole, own, padded), group.as_pointer())

        return builder.gep(cells, [builder.mul(self.whole, WORD(width))]), padded, place_of

    def reader(self, pointer: Any, width: int) -> Callable[[Any], list[Any]]:
        """A function that loads a group's columns. The padding repeats a point."""
        builder, (short, padded, place_of) = self.builder, self._table(pointer, width)
        has_rest = cgutils.is_not_null(builder, self.rest)
        with builder.if_then(has_rest), cgutils.for_range(builder, WORD(self.lanes)) as lane:
            is_own = builder.icmp_signed("<", lane.index, self.rest)
            rows = lane.index, builder.select(is_own, lane.index, WORD(0))
            target, source = (
                builder.gep(cells, [builder.mul(row, WORD(width))])
                for cells, row in zip((padded, short), rows, strict=True)
            )
            cgutils.raw_memcpy(builder, target, source, WORD(width), _BYTES)

        def read(first: Any) -> list[Any]:
            cells, size = builder.load(place_of(first), align=_BYTES), self.lanes * width
            return [self._shuffled(cells, cells, range(i, size, width)) for i in range(width)]

        return read

    def write_each(self, pointer: Any, width: int, values_of: Callable[[Any], list[Any]]) -> None:
        """Store a row for each point. `values_of(first)` emits the columns of one group."""
        builder, (short, padded, place_of) = self.builder, self._table(pointer, width)
        with self._loop() as (first, _):
            cells, *others = values_of(first)
            for column, value in enumerate(others, 1):  # each is woven in among those before it
                wide = self._shuffled(
                    value, value, [i % self.lanes for i in range(cells.type.count)]
                )
                order = [
                    lane * column + i if i < column else lane + column * self.lanes
                    for lane in range(self.lanes)
                    for i in range(column + 1)
                ]
                cells = self._shuffled(cells, wide, order)
            builder.store(cells, place_of(first), align=_BYTES)
        cgutils.raw_memcpy(builder, short, padded, builder.mul(self.rest, WORD(width)), _BYTES)

    def add_up(self, size: int, terms_of: Callable[[Any], list[Any]]) -> list[Any]:
        """The sums of `size` terms. `terms_of(first)` emits those of one group."""
        builder, zero = self.builder, self.emitter.constant(0.0)
        sums = [cgutils.alloca_once_value(builder, zero) for _ in range(size)]
        with self._loop() as (first, _):
            for cell, term in zip(sums, terms_of(first), strict=True):
                builder.store(builder.fadd(builder.load(cell), term, flags=("contract",)), cell)
        kind = ir.FunctionType(DOUBLE, [DOUBLE, zero.type])
        name = f"llvm.vector.reduce.fadd.v{self.lanes}f64"
        across = cgutils.get_or_insert_function(builder.module, kind, name)
        return [
            builder.call(across, [DOUBLE(-0.0), builder.load(cell)], fastmath=("reassoc",))
            for cell in sums
        ]
