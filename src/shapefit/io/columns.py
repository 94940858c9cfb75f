"""Decide which columns are the coordinates, or say why that cannot be known."""

import difflib
from collections.abc import Sequence
from numbers import Integral

import numpy as np

from ..data.arrays import Array
from ..errors import FitError
from . import headers
from .table import Request, Table, counted, mention, quoted

_MOST_SETS, _MOST_TITLES = 4, 20  # that a message lists
_MOST_UNNAMED = 4  # coordinates that are taken without a name: x, y, z and a time
# Coordinates, normals, colours and a dozen scalar fields still take fewer columns than this.
_NARROWEST_GRID = 32


def find_column(table: Table, wanted: str | int) -> int:
    """The column with this name, this number (a string, from 1) or this index (from 0)."""
    names, width = table.names, len(table.names)
    if isinstance(wanted, Integral | int):
        if not -width <= wanted < width:
            raise FitError(f"there is no column at index {wanted}: it has {width} columns")
        return int(wanted) % width
    wanted = str(wanted).strip()
    for spell in (str, str.casefold, headers.key):
        matches = [i for i, name in enumerate(names) if spell(name) == spell(wanted) != ""]
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise FitError(
                f"{len(matches)} columns are named {quoted(wanted)};"
                f" give a number instead ({_numbers(matches)})"
            )
    number = wanted.removeprefix("column").strip()  # for where a bare number is a value
    if number.isdecimal() and 1 <= int(number) <= width:
        return int(number) - 1
    named = {headers.key(name): name for name in names if name}
    close = difflib.get_close_matches(headers.key(wanted), named, n=1)
    hint = f"did you mean {quoted(named[close[0]])}? " if close else ""
    listing = _listing(table, range(width)) if named else f"numbered 1 to {width}, with no names"
    raise FitError(f"there is no column {quoted(wanted)}; {hint}the columns are {listing}")


def coordinate_columns(table: Table, request: Request, taken: Sequence[int]) -> list[int]:
    """The coordinates, leaving out the columns `taken`. A 2D shape may get three, to be tested."""
    if request.columns is not None:
        return _stated(table, request)
    names = ["" if column in taken else name for column, name in enumerate(table.names)]
    time = headers.time_column(names) if request.timed or request.dimension else None
    free = [column for column in table.sample if column not in taken and column != time]
    axes = _named(table, names, request)
    if axes is None:
        axes = _unnamed(table, free, request, needs_time=request.timed and time is None)
    elif request.timed and time is None:
        raise FitError(
            f"no column is named as the time; list it last, as in --columns {_numbers(axes)},TIME"
        )
    return [*axes, time] if request.timed and time is not None else axes


def spelled(table: Table, columns: Sequence[int]) -> str:
    """The columns as the user would list them: by short names if they have any, or by number."""
    keys = [headers.key(name) for name in table.names]
    if all(keys[i].isalpha() and keys.count(keys[i]) == 1 for i in columns):
        return ",".join(keys[i] for i in columns)
    return _numbers(columns)


def _stated(table: Table, request: Request) -> list[int]:
    wanted = request.columns.split(",") if isinstance(request.columns, str) else request.columns
    columns = [find_column(table, name) for name in (() if wanted is None else wanted)]
    if len(set(columns)) < len(columns):
        raise FitError("the same column is listed twice as a coordinate")
    if not columns or len(columns) != (request.dimension or len(columns)):
        needed = request.dimension or "some"
        raise FitError(f"the shape needs {needed} coordinates, not the {len(columns)} listed")
    return columns


def _named(table: Table, names: Sequence[str], request: Request) -> list[int] | None:
    sets = headers.axis_sets(names)
    if not sets:
        return None
    axes = sets[0]
    if request.dimension == 2 and axes[-1] not in table.sample:
        axes = axes[:2]
    if len(sets) > 1:
        options = " or ".join(
            f"--columns {_numbers(s)} ({_titles(table, s)})" for s in sets[:_MOST_SETS]
        )
        raise FitError(f"it has more than one set of coordinates; pass {options}")
    if len(axes) < (request.dimension or 2):
        raise FitError(
            f"the shape needs 3 coordinates, but only {_titles(table, axes)} are named as such;"
            f" fit a 2D shape, or pass --columns {_numbers(axes)},Z"
        )
    units = {headers.unit(names[column]) for column in axes} - {""}
    if len(units) > 1:
        raise FitError(
            f"the coordinates are in different units ({_titles(table, axes)}); convert them,"
            f" or pass --columns {_numbers(axes)} to take them as they are"
        )
    return axes


def _unnamed(table: Table, free: list[int], request: Request, needs_time: bool) -> list[int]:
    names = table.names
    pixels, errors = headers.pixel_columns(names), set(headers.error_columns(names))
    others = (column for column in free if column not in pixels and not _is_index(table, column))
    free = [*(column for column in pixels if column in free), *others]
    measured = [column for column in free if column not in errors]
    free = measured if len(measured) >= (request.dimension or 2) else free
    _check_meaning(table, free)
    _check_none_is_passed_over(table, free[: request.dimension or len("xyz")])
    keys = {column: headers.key(names[column]) for column in free}
    if set(keys.values()) <= set("xyz"):
        free.sort(key=keys.__getitem__)
    least = request.dimension or (1 if request.timed and not needs_time else 2)
    if len(free) < least:
        raise FitError(
            f"the shape needs {least} coordinates, but only {counted(len(free), 'column')} can"
            f" be one; the columns are {_listing(table, range(len(names)))}"
        )
    most = _MOST_UNNAMED if needs_time else len("xyz")
    has_names = any(names[column] for column in free)
    if not has_names:
        _check_one_point_a_row(table, free, most)
    if len(free) > 2 and keys[free[0]] not in ("x", "y"):
        free = _without_point_numbers(table, free, request, most)
    if len(free) > most and (needs_time or has_names):
        raise FitError(
            f"cannot tell which of {_listing(table, free)} are the coordinates;"
            f" list them, as in --columns {_numbers(free[: request.dimension or most])}"
        )
    if needs_time and not _is_ordered(table.sample[free[-1]]):
        raise FitError(
            f"cannot tell which column is the time, as {mention(names, free[-1])} is not in order;"
            f" list the time last, as in --columns {_numbers(free)}"
        )
    return free[:most]


def _is_index(table: Table, column: int) -> bool:
    names = table.names
    # pandas and R leave the name of their index empty.
    is_blank_corner = column == 0 and not names[0] and all(names[1:]) and len(names) > 2
    return (
        is_blank_corner or column in table.index_columns or headers.is_point_number(names[column])
    )


def _check_meaning(table: Table, free: list[int]) -> None:
    """Refuse columns whose names say that they are no coordinates."""
    as_they_are = f"pass --columns {_numbers(free[:3])} to take them as they are"
    if any(headers.is_geographic(table.names[column]) for column in free):
        raise FitError(
            "latitude and longitude are angles, not lengths; project them to a map grid,"
            f" or {as_they_are}"
        )
    if headers.are_polar([table.names[column] for column in free]):
        raise FitError(
            f"its columns ({_listing(table, free)}) are polar; convert them to x and y,"
            f" or {as_they_are}"
        )
    if any(headers.is_inspection_result(table.names[column]) for column in free):
        raise FitError(
            f"its columns ({_listing(table, free)}) are the results of an inspection, not"
            f" coordinates; export the measured points, or {as_they_are}"
        )


def _check_none_is_passed_over(table: Table, chosen: list[int]) -> None:
    """Coordinates that are written with their units must not give way to the columns after them."""
    marked = [column for column in table.marked_columns if column < max(chosen, default=0)]
    if len(marked) > 1:
        raise FitError(
            f"{_listing(table, marked)} hold numbers with degrees or units; if they are the"
            f" coordinates, save them as plain lengths, or else pass --columns {_numbers(chosen)}"
        )


def _check_one_point_a_row(table: Table, free: list[int], most: int) -> None:
    if len(free) <= _MOST_UNNAMED:
        return
    rows = len(table.sample[free[0]])
    remedy = f"put one point in each row, or pass --columns {_numbers(free[:most])}"
    if rows in (2, 3):
        raise FitError(
            f"it has {rows} rows of {len(free):,} numbers, so it looks transposed; {remedy}"
        )
    if len(free) >= _NARROWEST_GRID:
        raise FitError(f"its rows have {len(free):,} numbers, like a grid of heights; {remedy}")


def _without_point_numbers(table: Table, free: list[int], request: Request, most: int) -> list[int]:
    """Leave out a first column that plainly numbers the points; refuse one that might."""
    values = np.column_stack([table.sample[column] for column in free[: most + 1]])
    values = values[np.isfinite(values).all(axis=1)]
    first, steps = values[:, 0], np.diff(values[:, 0])
    if len(first) < 3:
        return free
    is_whole = (values == np.round(values)).all(axis=0)
    counts_up = is_whole[0] and (steps == 1).all()
    if len(free) > most:
        if counts_up and not request.timed:
            return free[1:]
        rises = (steps > 0).all()
        # A fourth column of whole numbers is commonly an intensity or a colour.
        suspect = (is_whole[0] and rises) or (not is_whole[most] and (is_whole[0] or rises))
    else:
        if counts_up and request.dimension == 2:
            return free[1:]
        # (1, 1, 1), (2, 2, 2), ... counts up in every column, and is a line.
        is_progression = not np.diff(values, n=2, axis=0).any()
        mostly_counts = 2 * np.count_nonzero(steps == 1) > len(steps) and (steps != 0).all()
        rises_alone = (steps > 0).all() and not is_whole[1:].any()
        suspect = is_whole[0] and (mostly_counts or rises_alone) and not is_progression
    if suspect:
        size = request.dimension or most
        without = f"--columns {_numbers(free[1 : size + 1])} to leave it out, or "
        raise FitError(
            f"{mention(table.names, free[0])} may hold point numbers or times; pass"
            f" {without if len(free) > (request.dimension or 2) else ''}"
            f"--columns {_numbers(free[:size])} if it is a coordinate"
        )
    return free


def _is_ordered(values: Array) -> bool:
    steps = np.diff(values[np.isfinite(values)])
    return bool((steps >= 0).all() or (steps <= 0).all())


def _numbers(columns: Sequence[int]) -> str:
    return ",".join(str(column + 1) for column in columns)


def _titles(table: Table, columns: Sequence[int]) -> str:
    return ", ".join(quoted(table.title(column)) for column in columns)


def _listing(table: Table, columns: Sequence[int]) -> str:
    return _titles(table, columns[:_MOST_TITLES]) + (", …" if len(columns) > _MOST_TITLES else "")
