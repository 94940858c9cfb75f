"""The results of a detection, which keep their own rows in place of a mask over all."""

import functools
import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..results.fit import Fit

Rows = NDArray[np.int64]
Mask = NDArray[np.bool_]

_KEPT_MASKS = 4  # for an expression that reads a few of them more than once


def _delegated(name: str) -> Any:
    return property(operator.attrgetter(f"_fit.{name}"))


class Found(Fit[Any]):
    """A fit whose members are still worked out only when read."""

    shape, rms, n_points, threshold = map(_delegated, ("shape", "rms", "n_points", "threshold"))
    stderr, covariance, dof, notes = map(_delegated, ("stderr", "covariance", "dof", "notes"))

    def __init__(self, fit: Fit[Any], number: int, shared: "_Membership") -> None:
        self._fit, self._number, self._shared = fit, number, shared

    @property
    def inliers(self) -> Mask:  # type: ignore[override]
        return self._shared.mask_of(self._number)

    def _inlier_rows(self) -> tuple[Rows, int]:
        """With no mask, so that reporting on many shapes takes no pass over the points for each."""
        return self._rising_rows, self._shared.count

    @functools.cached_property
    def _rising_rows(self) -> Rows:
        return np.sort(self._shared.rows[self._number])


class _Membership:
    """The rows of each fit among `count` points, and the masks that were read last."""

    def __init__(self, rows: list[Rows], count: int) -> None:
        @functools.lru_cache(_KEPT_MASKS)
        def mask_of(number: int) -> Mask:
            mask = np.zeros(count, np.bool_)
            mask[rows[number]] = True
            mask.setflags(write=False)  # a change would be lost with the cache
            return mask

        self.rows, self.count, self.mask_of = rows, count, mask_of


def labelled(fits: list[tuple[Fit[Any], Rows]], count: int) -> list[Fit[Any]]:
    """From fits with the rows of their inliers, among `count` points."""
    shared = _Membership([rows for _, rows in fits], count)
    return [Found(fit, number, shared) for number, (fit, _) in enumerate(fits)]
