"""Keep the rows of lazy points together with those of their weights, errors and labels.

After a shuffle (`set_index`, `merge`, `sort_values`), a Dask DataFrame's rows come in another order
each time, and two selections of its columns are each computed by a shuffle of their own.
"""

from typing import Any

import dask.array as da
import numpy as np
from dask.base import compute

from ..errors import FitError
from .arrays import is_dask

# Steps inside each of Dask's ways to shuffle. A frame that has been persisted has none left.
_SHUFFLE_STEPS = (
    "zpartd",
    "group-taskshuffle",
    "group-simpleshuffle",
    "shuffle-transfer",
    "hash-join-transfer",
    "inter-broadcastjoin",
)
_LARGEST_EXACT = 2**53  # beside floats, a longer whole label would be rounded


def lazy_array(values: Any) -> Any:
    return values.to_dask_array() if _is_frame(values) else da.asarray(values)


def shuffles_in(array: Any) -> set[str]:
    names = {str(key[0] if isinstance(key, tuple) else key) for key in array.__dask_graph__()}
    return {name for name in names if name.startswith(_SHUFFLE_STEPS)}


def unordered(what: str) -> FitError:
    return FitError(
        f"after a shuffle, merge or set_index, Dask keeps no order of rows, so {what} cannot be"
        " paired with the points; call frame = frame.persist() first"
    )


def refuse_shuffled(what: str, *columns: Any) -> None:
    """For rows that are looked up in another pass than their points."""
    if any(shuffles_in(lazy_array(column)) for column in columns if is_dask(column)):
        raise unordered(what)


def paired(points: Any, **others: Any) -> list[Any]:
    """The points and the others, each lazy one as an array, with rows that belong together."""
    given = {"points": points, **others}
    arrays = {name: lazy_array(value) for name, value in given.items() if is_dask(value)}
    shuffles = [shuffles_in(array) for array in arrays.values()]
    if any(shuffles):
        width = np.shape((given | arrays)["points"])[-1]
        # One number, one for each axis or one covariance matrix suits the rows in any order.
        in_memory = [name for name in others if name not in arrays]
        by_row = [name for name in in_memory if np.shape(others[name])[:1] > (width,)]
        if by_row or "points" not in arrays:
            raise unordered(by_row[0] if by_row else next(iter(arrays)))
        if any(own != shuffles[0] for own in shuffles):
            arrays = _from_one_shuffle({name: given[name] for name in arrays}, arrays)
    return list((given | arrays).values())


def computed(points: Any, **others: Any) -> list[Any]:
    """The same in memory."""
    columns = paired(points, **others)
    done = iter(compute(*filter(is_dask, columns)))
    return [next(done) if is_dask(column) else column for column in columns]


def _from_one_shuffle(frames: dict[str, Any], arrays: dict[str, Any]) -> dict[str, Any]:
    """The `arrays` again, as columns of one table."""
    points, *others = frames.values()
    error = unordered(" and ".join(list(frames)[1:]))
    if not all(
        _is_frame(other) and other.npartitions == points.npartitions for other in frames.values()
    ):
        raise error
    table = lazy_array(points.map_partitions(_side_by_side, *others, align_dataframes=False))
    if len(shuffles_in(table)) != len(shuffles_in(arrays["points"])):
        raise error  # they are not of one frame
    table, start, parts = table.compute_chunk_sizes(), 0, {}
    for name, array in arrays.items():
        stop = start + (array.shape[1] if array.ndim == 2 else 1)
        parts[name] = table[:, start:stop] if array.ndim == 2 else table[:, start]
        parts[name], start = parts[name].astype(array.dtype), stop
    return parts


def _side_by_side(points: Any, *others: Any) -> Any:
    columns = [np.asarray(part) for part in (points, *others)]
    if any(c.dtype.kind in "iu" and abs(c).max(initial=0) > _LARGEST_EXACT for c in columns):
        columns = [column.astype(object) for column in columns]
    return type(points)(np.column_stack(columns))


def _is_frame(values: Any) -> bool:
    return hasattr(values, "to_dask_array")
