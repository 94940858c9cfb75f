"""The labels that sort rows into groups: distinct ones stay apart, and none may be missing."""

from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import FitError


class Factorized(NamedTuple):
    labels: NDArray[Any]  # the distinct ones, sorted
    codes: NDArray[np.intp]  # each row's place among them
    counts: NDArray[np.intp]


def factorized(by: Any, count: int) -> Factorized:
    """Of the labels of `count` rows."""
    # NumPy would find a common type for a list, in which 1 and "1" are the same.
    is_list = isinstance(by, list | tuple)
    labels = np.fromiter(by, object, len(by)) if is_list else np.asarray(by)
    if labels.shape != (count,):
        raise FitError(f"by must have one entry for each of the {count} points")
    if hasattr(by, "mask") and isinstance(by, np.ndarray):
        _refuse_missing(np.ma.getmaskarray(by))
    if labels.dtype.kind in "OT":
        found = _of_objects(labels.astype(object, copy=False))
        return found._replace(labels=_typed(found.labels)) if is_list else found
    if labels.dtype.kind in "fcmM":
        _refuse_missing(np.isnan(labels))
    if labels.dtype.kind == "i" and count and labels.min() >= 0 and labels.max() < count:
        counts = np.bincount(labels)  # several times as fast as sorting
        distinct = np.flatnonzero(counts).astype(labels.dtype)
        return Factorized(distinct, (np.cumsum(counts > 0) - 1)[labels], counts[distinct])
    return Factorized(*np.unique(labels, return_inverse=True, return_counts=True))


def is_grouped_frame(groups: Any) -> bool:
    return type(groups).__name__.endswith("GroupBy")


def ungrouped(groups: Any) -> tuple[Any, NDArray[Any]]:
    """The table behind a pandas `groupby`, less its keys, and the label of each row."""
    if not type(groups).__module__.startswith("pandas"):
        raise FitError('in place of this groupby, pass frame[["x", "y"]] and by=frame["label"]')
    table = groups.shift(0)  # the selected columns, in the frame's order
    rows, keys = groups.indices.values(), np.fromiter(groups.indices, object)
    labels = np.full(len(table), None, object)
    if len(keys):
        labels[np.concatenate([*rows])] = np.repeat(keys, [*map(len, rows)])
    return table, labels


def _of_objects(labels: NDArray[Any]) -> Factorized:
    """Sorting Python objects is slow, so only the distinct ones are looked at."""
    try:
        unique = set(labels)
    except TypeError:
        raise FitError("each label in `by` must be one value, such as a number or a text") from None
    if any(map(_is_missing, unique)):
        _refuse_missing(np.fromiter(map(_is_missing, labels), bool))
    distinct = _sorted(unique)
    places = {label: place for place, label in enumerate(distinct)}
    codes = np.fromiter(map(places.__getitem__, labels), np.intp, len(labels))
    return Factorized(np.fromiter(distinct, object, len(distinct)), codes, np.bincount(codes))


def _sorted(labels: Iterable[Any]) -> list[Hashable]:
    try:
        return sorted(labels)
    except TypeError:  # numbers beside texts, say
        return sorted(labels, key=lambda label: (type(label).__name__, str(label)))


def _typed(labels: NDArray[Any]) -> NDArray[Any]:
    """The labels in one of NumPy's own types, if that changes none."""
    if len(set(map(type, labels))) == 1 and np.isscalar(labels[0]):
        typed = np.array(labels.tolist())
        if (typed.astype(object) == labels).all():
            return typed
    return labels


def _is_missing(label: Any) -> bool:
    if isinstance(label, tuple):
        return any(map(_is_missing, label))
    # NaN and NaT are unequal to themselves, and pandas' NA is neither equal nor unequal.
    is_itself = label == label
    return label is None or not (isinstance(is_itself, bool | np.bool_) and is_itself)


def _refuse_missing(is_missing: NDArray[np.bool_]) -> None:
    if is_missing.any():
        raise FitError(
            f"the label of row {is_missing.argmax()} is missing; remove such rows, or give them one"
        )
