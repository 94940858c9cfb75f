"""A motion that keeps angles: it turns, mirrors, scales evenly and shifts."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..data.arrays import Array, real_array
from ..errors import FitError

_MOST_STRETCH = 1e-3  # a rotation that was printed with four decimals stretches less


class Motion(NamedTuple):
    """The map x → linear·x + shift, where `linear` is `scale` times the orthogonal `turn`."""

    linear: Array
    shift: Array
    turn: Array
    scale: float


def motion_of(matrix: ArrayLike, dimension: int) -> Motion:
    """Check a homogeneous matrix, which acts on columns (x, y, ..., 1)."""
    m, d = real_array(matrix, "the matrix").astype(np.float64), dimension
    if m.shape not in ((d + 1, d + 1), (d, d + 1)):
        raise FitError(
            f"a shape in {d}D is moved by a {d + 1}×{d + 1} matrix, not one of shape {m.shape}"
        )
    if not np.isfinite(m).all():
        raise FitError("the matrix must be finite")
    if len(m) > d:
        if m[d, :d].any() or m[d, d] == 0:
            raise FitError(
                "the last row of the matrix must be (0, ..., 0, 1); if it holds the shift, "
                "pass matrix.T"
            )
        m = m[:d] / m[d, d]
    left, stretches, right = np.linalg.svd(m[:, :d])
    if not stretches[-1] > (1 - _MOST_STRETCH) * stretches[0]:
        raise FitError(
            f"the matrix must keep angles, but it scales by {stretches[0]:.6g} one way and "
            f"{stretches[-1]:.6g} another; move the points, and fit again"
        )
    return Motion(m[:, :d], m[:, d], left @ right, float(stretches.mean()))
