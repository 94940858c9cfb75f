"""The results of a detection, which share one array of labels in place of a mask each."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..results.fit import Fit

Rows = NDArray[np.int64]
Mask = NDArray[np.bool_]


class Found(Fit[Any]):
    """A fit whose members are still worked out only when read."""

    shape, rms, n_points, threshold, stderr, covariance, dof, notes = (
        property(operator.attrgetter(f"_fit.{name}"))
        for name in (
            "shape",
            "rms",
            "n_points",
            "threshold",
            "stderr",
            "covariance",
            "dof",
            "notes",
        )
    )

    def __init__(self, fit: Fit[Any], number: int, mask_of: Callable[[int], Mask]) -> None:
        self._fit, self._number, self._mask_of = fit, number, mask_of

    @property
    def inliers(self) -> Mask:  # type: ignore[override]
        return self._mask_of(self._number)


def labelled(fits: list[tuple[Fit[Any], Rows]], count: int) -> list[Fit[Any]]:
    """From fits with the rows of their inliers, among `count` points."""
    labels = np.full(count, -1, np.int32)

    @functools.lru_cache(4)
    def mask_of(number: int) -> Mask:
        mask: Mask = labels == number
        mask.setflags(write=False)  # a change would be lost with the cache
        return mask

    for number, (_, rows) in enumerate(fits):
        labels[rows] = number
    return [Found(fit, number, mask_of) for number, (fit, _) in enumerate(fits)]
