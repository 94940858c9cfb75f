"""A function in plain NumPy as an operation that kernels call, on `Vec`s and floats."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from numba import types
from numba.core import cgutils

from ..types import FLOAT, primitive
from ..vector_type import DOUBLE, VecType
from .emitter import Emitter, Program, expand
from .symbols import as_value, inputs, vector


def operation(function: Callable[..., Any], *sizes: int | None) -> Callable[..., Any]:
    """Trace a function of arrays of these sizes; None is one float. It returns an array, which
    becomes a `Vec`."""
    symbols = [inputs(slot, size or 1) for slot, size in enumerate(sizes)]
    arguments = [vector(s) if size else s[0] for s, size in zip(symbols, sizes, strict=True)]
    program = _Operation([as_value(value) for value in function(*arguments)], sizes)
    return primitive(lambda typing, *given: program.typed())


class _Operation(Program):
    def __init__(self, outputs: Sequence[Any], sizes: Sequence[int | None]) -> None:
        super().__init__(outputs)
        self._sizes = sizes

    def __repr__(self) -> str:
        return f"{super().__repr__()}{self._sizes}"

    @functools.cached_property
    def _expanded(self) -> list[Any]:
        return expand(self.outputs)

    def typed(self) -> Any:
        kinds = [VecType(size) if size else FLOAT for size in self._sizes]
        return VecType(len(self.outputs))(types.StarArgTuple.from_types(kinds)), self._generate

    def _generate(self, context: Any, builder: Any, signature: Any, packed: Any) -> Any:
        known: dict[Any, Any] = {}
        for slot, value in enumerate(cgutils.unpack_tuple(builder, packed[0])):
            size = self._sizes[slot]
            numbers = cgutils.unpack_tuple(builder, value, size) if size else [value]
            known.update(zip(inputs(slot, len(numbers)), numbers, strict=True))
        return cgutils.pack_array(builder, Emitter(builder).emit(self._expanded, known), DOUBLE)
