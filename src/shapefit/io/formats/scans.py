"""What the formats of laser scanners share: each scan is stored in the scanner's own frame."""

import numpy as np

from ...data.arrays import Array


def posed(local: Array, rotation: Array, translation: Array, *, zero_is_no_return: bool) -> Array:
    """The rows x, y and z in the common frame, with NaN for a cell that has no return."""
    moved = rotation @ local
    moved += translation[:, None]
    if zero_is_no_return:
        x, y, z = local
        moved[:, (x == 0) & (y == 0) & (z == 0)] = np.nan
    return moved
