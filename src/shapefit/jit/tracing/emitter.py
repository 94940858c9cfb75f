"""Write a graph as LLVM code, for one point or for several in the lanes of a vector register."""

import functools
import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from ..checked import WORD
from ..memory import EXPONENT_BIAS, MANTISSA_BITS
from ..vector_type import DOUBLE, FUSED
from .elementary import FORMULAS
from .graph import Item, Loop, digest, evaluate
from .symbols import Value, apply, node

LANE_INDEX = ir.IntType(32)
_INSTRUCTIONS = {"add": "fadd", "subtract": "fsub", "multiply": "fmul", "divide": "fdiv"}
_INTRINSICS = {"absolute": "fabs"} | {n: n for n in ("sqrt", "copysign", "floor", "rint", "fma")}
_COMPARISONS = {"less": "<", "less_equal": "<=", "equal": "=="}
_INTEGER_SHIFT = 2.0**MANTISSA_BITS  # added to a whole number, it leaves that in the low bits


@functools.cache
def _sources() -> str:
    paths = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


class Program:
    """Outputs to emit. A routine's fingerprint takes it by its `repr`, which therefore covers the
    graph with its constants, and the code that emits it."""

    def __init__(self, outputs: Sequence[Value]) -> None:
        self.outputs = list(outputs)

    def __repr__(self) -> str:
        return f"Program({digest(self.outputs)}, {_sources()})"


def _expanded(operation: Any, *arguments: Value) -> Value:
    if operation in FORMULAS:
        return FORMULAS[operation](*arguments)
    if type(operation) is Loop:
        body = evaluate(operation.body, {}, _expanded)
        return node(Loop(operation.parameters, body, operation.limit), *arguments)
    return apply(operation, *arguments)


def expand(outputs: Sequence[Value]) -> list[Any]:
    """The graph with its elementary functions spelt out, as `Emitter` needs it."""
    return evaluate(outputs, {}, _expanded)


class Emitter:
    """With no `lanes`, values are plain floats, and the loop around them may be vectorised."""

    def __init__(self, builder: Any, lanes: int = 0) -> None:
        self.builder, self.lanes = builder, lanes
        self.floats = self._many(DOUBLE)

    def _many(self, kind: Any) -> Any:
        return ir.VectorType(kind, self.lanes) if self.lanes else kind

    def constant(self, number: Any, kind: Any = DOUBLE) -> Any:
        return self._many(kind)([kind(number)] * self.lanes if self.lanes else number)

    def number(self, value: Any) -> Any:
        """Constants stay Python's, and truth stays a bit, until a float is needed."""
        if type(value) is float:
            return self.constant(value)
        is_float = value.type == self.floats
        return value if is_float else self.builder.uitofp(value, self.floats)

    def truth(self, value: Any) -> Any:
        if type(value) is not float and value.type != self.floats:
            return value
        return self.builder.fcmp_unordered("!=", self.number(value), self.constant(0.0))

    def emit(self, outputs: Sequence[Value], known: Mapping[Any, Any]) -> list[Any]:
        return [self.number(value) for value in evaluate(outputs, known, self._compute)]

    def _compute(self, operation: Any, *given: Any) -> Any:
        builder = self.builder
        if type(operation) is Item:
            return given[0][operation.place]
        if type(operation) is Loop:
            return self._loop(operation, given)
        if operation == "where":
            return builder.select(self.truth(given[0]), *map(self.number, given[1:]))
        if operation in ("logical_and", "logical_or", "logical_not"):
            return getattr(builder, f"{operation.removeprefix('logical_')}_")(
                *map(self.truth, given)
            )
        numbers = [self.number(value) for value in given]
        if operation in _INSTRUCTIONS:
            return getattr(builder, _INSTRUCTIONS[operation])(*numbers, flags=FUSED)
        if operation in _COMPARISONS:
            return builder.fcmp_ordered(_COMPARISONS[operation], *numbers)
        if operation in _INTRINSICS:
            suffix = f"v{self.lanes}f64" if self.lanes else "f64"
            return self._call(f"llvm.{_INTRINSICS[operation]}.{suffix}", numbers)
        on_bits = {
            "negative": builder.fneg,
            "power_of_two": self._power_of_two,
            "exponent_of": self._exponent_of,
        }
        if operation in on_bits:
            return on_bits[operation](*numbers)
        return self._from_library(operation.replace("arc", "a"), numbers)  # C's name for it

    def _power_of_two(self, exponent: Any) -> Any:
        """Of a whole number, in the range of normal floats."""
        builder = self.builder
        biased = builder.fadd(exponent, self.constant(_INTEGER_SHIFT + EXPONENT_BIAS))
        bits = builder.bitcast(biased, self._many(WORD))
        return builder.bitcast(builder.shl(bits, self.constant(MANTISSA_BITS, WORD)), self.floats)

    def _exponent_of(self, x: Any) -> Any:
        """⌊log₂ x⌋, of a positive normal float."""
        builder, words = self.builder, self._many(WORD)
        biased = builder.lshr(builder.bitcast(x, words), self.constant(MANTISSA_BITS, WORD))
        bits = builder.or_(biased, builder.bitcast(self.constant(_INTEGER_SHIFT), words))
        return builder.fsub(
            builder.bitcast(bits, self.floats), self.constant(_INTEGER_SHIFT + EXPONENT_BIAS)
        )

    def _call(self, name: str, arguments: list[Any]) -> Any:
        kind = ir.FunctionType(arguments[0].type, [a.type for a in arguments])
        function = cgutils.get_or_insert_function(self.builder.module, kind, name)
        function.attributes.add("readnone")  # so that a call on parameters alone leaves the loop
        function.attributes.add("nounwind")
        return self.builder.call(function, arguments)

    def _from_library(self, name: str, arguments: list[Any]) -> Any:
        """The C library's function, which takes one lane at a time."""
        if not self.lanes:
            return self._call(name, arguments)
        builder, result = self.builder, arguments[0]
        for lane in map(LANE_INDEX, range(self.lanes)):
            value = self._call(name, [builder.extract_element(a, lane) for a in arguments])
            result = builder.insert_element(result, value, lane)
        return result

    def _loop(self, loop: Loop, given: Sequence[Any]) -> list[Any]:
        """A lane that is done keeps its state, so no point's answer depends on its neighbours."""
        builder, bits = self.builder, ir.IntType(self.lanes or 1)
        first = [*map(self.number, given[: loop.size]), self.constant(0, cgutils.bool_t), WORD(1)]
        before, body, after = builder.block, *(builder.append_basic_block() for _ in range(2))
        builder.branch(body)
        builder.position_at_end(body)
        *state, was_done, steps = carried = [builder.phi(value.type) for value in first]
        *moved, is_done = loop.step([*state, *given[loop.size :]], self._compute)
        kept = [
            builder.select(was_done, a, self.number(b)) for a, b in zip(state, moved, strict=True)
        ]
        is_done = builder.or_(was_done, self.truth(is_done))
        following = [*kept, is_done, builder.add(steps, WORD(1))]
        for phi, start, later in zip(carried, first, following, strict=True):
            phi.add_incoming(start, before)
            phi.add_incoming(later, builder.block)
        are_done = builder.icmp_signed("==", builder.bitcast(is_done, bits), bits(-1))
        is_last = builder.or_(are_done, builder.icmp_signed(">=", steps, WORD(loop.limit)))
        builder.cbranch(is_last, after, body)
        builder.position_at_end(after)
        return kept
