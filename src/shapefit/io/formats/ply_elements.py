"""The elements of a PLY file, such as its vertices and faces: as declared, and in binary."""

import struct
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ...errors import FitError
from .polygons import Indices, Polygons

Bytes: TypeAlias = NDArray[np.uint8]

_BYTE_ORDERS: dict[str, Any] = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_OLD_TYPE_NAMES = {
    "char": "i1",
    "uchar": "u1",
    "short": "i2",
    "ushort": "u2",
    "int": "i4",
    "uint": "u4",
    "float": "f4",
}


class Property(NamedTuple):
    name: str
    dtype: np.dtype[Any]
    count_type: np.dtype[Any] | None = None  # of the length that comes first, if it is a list


class Element(NamedTuple):
    """`leading` are the properties before the first list. In a face, that list is its corners."""

    name: str
    size: int
    leading: list[Property]
    others: list[Property]

    @property
    def record(self) -> np.dtype[Any]:
        return np.dtype([("", own.dtype) for own in self.leading])

    def too_short(self) -> FitError:
        return FitError(
            f"it is too short for its {self.size:,} items of {self.name!r}, so it is truncated"
        )


def declared_in(header: list[list[str]]) -> tuple[bool, list[Element]]:
    """Whether the body is text, and its elements."""
    encoding = next((words[1].lower() for words in header if words[0] == "format"), "")
    if encoding not in _BYTE_ORDERS:
        raise FitError(f"its format is {encoding!r}, not {' or '.join(_BYTE_ORDERS)}")

    def dtype(name: str) -> np.dtype[Any]:
        known: np.dtype[Any] = np.dtype(_OLD_TYPE_NAMES.get(name, name))
        return known.newbyteorder(_BYTE_ORDERS[encoding])

    elements: list[Element] = []
    for keyword, *words in header:
        if keyword == "element":
            elements.append(Element(words[0], int(words[1]), [], []))
        elif keyword == "property":
            *_, leading, others = elements[-1]
            if words[0] == "list":
                others.append(Property(words[-1], dtype(words[2]), dtype(words[1])))
            else:
                (others or leading).append(Property(words[-1], dtype(words[0])))
    return encoding == "ascii", elements


def byte_length(data: Bytes, element: Element) -> int:
    """Of the element that `data` starts with."""
    if not element.others:
        return element.size * element.record.itemsize
    return int(_item_bounds(data, element)[-1])


def leading_values(data: Bytes, element: Element) -> NDArray[Any]:
    """A record for each item."""
    return _at(data, _item_bounds(data, element)[:-1], element.record)


def first_lists(data: Bytes, element: Element) -> Polygons:
    _, dtype, count_type = element.others[0]
    assert count_type is not None
    places = _item_bounds(data, element)[:-1] + element.record.itemsize
    sizes = _at(data, places, count_type).astype(np.intp)
    shifts = places + count_type.itemsize - (np.cumsum(sizes) - sizes) * dtype.itemsize
    places = np.repeat(shifts, sizes) + np.arange(sizes.sum()) * dtype.itemsize
    return Polygons(sizes, _at(data, places, dtype).astype(np.intp))


def _at(data: Bytes, places: Indices, dtype: np.dtype[Any]) -> NDArray[Any]:
    """The values that start at these bytes."""
    everywhere: NDArray[Any] = np.ndarray(len(data) - dtype.itemsize + 1, dtype, data, 0, (1,))
    return everywhere[places]


def _item_bounds(data: Bytes, element: Element) -> Indices:
    """Where each item starts, and then where the last ends. Lists make their lengths differ."""
    if not 0 <= element.size <= len(data):
        raise element.too_short()
    if element.size == 0:
        return np.zeros(1, np.intp)
    # Mostly all the items are as long as the first, and need not be walked one by one.
    bounds = np.arange(element.size + 1) * next(_item_ends(data, element))
    if bounds[-1] <= len(data) and _are_alike(data, element, bounds[:-1]):
        return bounds
    bounds[1:] = np.fromiter(_item_ends(data, element), np.intp, element.size)
    return bounds


def _are_alike(data: Bytes, element: Element, starts: Indices) -> bool:
    """Whether each list has one length in all the items."""
    offset = element.record.itemsize
    for _, dtype, count_type in element.others:
        if count_type is None:
            offset += dtype.itemsize
            continue
        counts = _at(data, starts + offset, count_type)
        if (counts != counts[0]).any():
            return False
        offset += count_type.itemsize + int(counts[0]) * dtype.itemsize
    return True


def _item_ends(data: Bytes, element: Element) -> Iterator[int]:
    steps = [(own.dtype.itemsize, _count_format(own)) for own in element.others]
    view, end, leading = data.data, 0, element.record.itemsize
    while True:
        end += leading
        for size, count in steps:
            if count is None:
                end += size
            elif end + count.size <= len(view):
                end += count.size + size * count.unpack_from(view, end)[0]
            else:
                raise element.too_short()
        if end > len(view):
            raise element.too_short()
        yield end


def _count_format(own: Property) -> struct.Struct | None:
    """Unsigned, so that a damaged count cannot lead backward."""
    if own.count_type is None:
        return None
    order = ">" if own.count_type.str.startswith(">") else "<"
    return struct.Struct(order + {1: "B", 2: "H", 4: "I", 8: "Q"}[own.count_type.itemsize])
