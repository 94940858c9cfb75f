"""A graph as a whole loop over points.

The loop is written for vector registers here, and not left to LLVM, which cannot vectorise one
that holds an iteration. A graph with an opaque node, or too large to compile soon, is run by NumPy
behind the same call.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils

from ..callback import view
from ..checked import WORD, access, bare_pointer
from ..types import FLOATS, INT, VOID, primitive
from .emitter import Emitter, Program, expand
from .graph import IS_POINT, Loop, ordered
from .groups import Groups
from .interpreter import interpret, without_lanes
from .opaque import Opaque
from .symbols import Value, inputs

_MOST_NODES = 6000  # about three seconds of compiling, which then grows faster than the graph
_MOST_NODES_TWICE = 500  # a larger graph has work for the gaps, and would be slow to compile
_INTERPRETED_CELLS = 2**23  # a block's points times the graph's nodes, each of which is kept
_INTERPRETED_POINTS = 4096  # their arrays stay in the cache, and still outweigh the calls


def _all_nodes(outputs: Sequence[Value]) -> list[Any]:
    nodes = ordered(outputs)
    loops = [symbol.operation for symbol in nodes if type(symbol.operation) is Loop]
    return nodes + [symbol for loop in loops for symbol in ordered(loop.body)]


def sweep(outputs: Sequence[Value], widths: Mapping[str, int]) -> Callable[..., Any]:
    """An operation `(count, out, *pointers)`. Keep it for as long as code that calls it may run.

    `widths` names the slot of each pointer's `inputs`, with its numbers a point; zero if all the
    points share them. Outputs made of `Sums` are written once, and others for each point.
    """
    nodes = _all_nodes(outputs)
    is_compiled = len(nodes) <= _MOST_NODES and all(type(n.operation) is not Opaque for n in nodes)
    program = (_CompiledSweep if is_compiled else _InterpretedSweep)(outputs, widths)
    signature = VOID(types.StarArgTuple.from_types([INT, FLOATS, *[FLOATS] * len(widths)]))
    return primitive(lambda typing, *given: (signature, program.generator()))


class _Sweep(Program):
    def __init__(self, outputs: Sequence[Value], widths: Mapping[str, int]) -> None:
        super().__init__(outputs)
        self.widths, nodes = dict(widths), ordered(outputs)
        self.is_summed = any(symbol.operation == "total" for symbol in nodes)
        read = [s.operation[1:] for s in nodes if type(s.operation) is tuple]
        # The symbols of each slot, as far as they are read.
        self.symbols = [
            inputs(slot, max((i + 1 for own, i in read if own == slot), default=0))
            for slot in widths
        ]

    def generator(self) -> Callable[..., Any]:
        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            self.generate(context, builder, *cgutils.unpack_tuple(builder, packed[0]))
            return context.get_dummy_value()

        return generate

    def generate(self, context: Any, builder: Any, count: Any, out: Any, *pointers: Any) -> None:
        raise NotImplementedError


class _CompiledSweep(_Sweep):
    def __repr__(self) -> str:
        return f"{super().__repr__()}{self.widths}"

    def generate(self, context: Any, builder: Any, count: Any, out: Any, *pointers: Any) -> None:
        # An iteration's steps wait for each other, and those of a second register fill the gaps.
        nodes = _all_nodes(self.outputs)
        has_loop = any(type(symbol.operation) is Loop for symbol in nodes)
        registers = 2 if has_loop and len(nodes) <= _MOST_NODES_TWICE else 1
        groups, outputs = Groups(context, builder, count, registers), expand(self.outputs)
        known, readers = dict[Any, Any](), []
        for pointer, width, symbols in zip(
            pointers, self.widths.values(), self.symbols, strict=True
        ):
            if symbols and width:
                readers.append((symbols, groups.reader(pointer, width)))
            elif symbols:
                known.update(zip(symbols, groups.shared(pointer, len(symbols)), strict=True))

        def emit_group(values: Sequence[Value], first: Any) -> list[Any]:
            own = {
                s: v
                for symbols, read in readers
                for s, v in zip(symbols, read(first), strict=False)
            }
            return groups.emitter.emit(values, {**known, **own, IS_POINT: groups.is_point(first)})

        if not self.is_summed:
            groups.write_each(out, len(outputs), lambda first: emit_group(outputs, first))
            return
        totals = [symbol for symbol in ordered(outputs) if symbol.operation == "total"]
        terms = [total.arguments[0] for total in totals]
        sums = groups.add_up(len(terms), lambda first: emit_group(terms, first))
        cells = access(context, builder, out, WORD(0), WORD(len(outputs)))
        for i, value in enumerate(
            Emitter(builder).emit(outputs, dict(zip(totals, sums, strict=True)))
        ):
            builder.store(value, builder.gep(cells, [WORD(i)]))


class _InterpretedSweep(_Sweep):
    """Its code holds the address of this object, and so is never saved."""

    def __init__(self, outputs: Sequence[Value], widths: Mapping[str, int]) -> None:
        super().__init__(outputs, widths)
        self._block = min(_INTERPRETED_CELLS // len(_all_nodes(outputs)) + 1, _INTERPRETED_POINTS)
        self._graph = without_lanes(outputs)
        self._order = [symbol for symbol in ordered(self._graph) if symbol.arguments]
        self._name = os.urandom(16).hex()

    def __repr__(self) -> str:
        return self._name

    def generate(self, context: Any, builder: Any, count: Any, out: Any, *pointers: Any) -> None:
        """An exception stays set, and so reaches the Python code that called the kernel."""
        python = context.get_python_api(builder)
        lock = python.gil_ensure()
        addresses = [builder.ptrtoint(bare_pointer(builder, p), WORD) for p in (out, *pointers)]
        numbers = [python.long_from_longlong(number) for number in (count, *addresses)]
        own = context.add_dynamic_addr(builder, id(self), info="an interpreted sweep")
        answer = python.call_function_objargs(own, numbers)
        for reference in (answer, *numbers):
            python.decref(reference)
        python.gil_release(lock)
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, answer)):
            context.call_conv.return_exc(builder)

    def __call__(self, count: int, out: int, *addresses: int) -> None:
        size = len(self.outputs)
        table = view(out, size * (1 if self.is_summed else count)).reshape(-1, size)
        table[:] = 0
        for first in range(0, count, self._block):
            rows = slice(first, min(first + self._block, count))
            known: dict[Any, Any] = {IS_POINT: np.ones(rows.stop - first)}
            for address, width, symbols in zip(
                addresses, self.widths.values(), self.symbols, strict=True
            ):
                if symbols and width:
                    columns = view(address, count * width).reshape(count, width)[rows].T.copy()
                    known.update(zip(symbols, columns, strict=False))
                elif symbols:
                    known.update(zip(symbols, view(address, len(symbols)), strict=True))
            values = interpret(self._graph, known, self._order)
            if self.is_summed:
                with np.errstate(all="ignore"):
                    table += values
            else:
                table[rows] = np.transpose([np.broadcast_to(v, rows.stop - first) for v in values])
