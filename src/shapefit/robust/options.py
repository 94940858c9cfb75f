"""The checked options of a consensus search."""

import dataclasses
import math
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..errors import FitError

_REAL = float, int, numbers.Real  # the first two are far quicker to tell
_SCATTER = 0x9E3779B97F4A7C15  # 2⁶⁴ over the golden ratio; neighbouring seeds must differ early


@dataclasses.dataclass(slots=True)
class Options:
    """As `ransac` documents them."""

    threshold: float | None = None
    confidence: float = 0.999
    max_trials: int | None = None
    min_inliers: int | None = None
    stop_rms: float | None = None
    limits: Mapping[str, Any] | None = None
    rng: Any = 0
    # Set by a batch on Ctrl-C, which its other threads do not hear.
    is_cancelled: bool = dataclasses.field(default=False, init=False)

    def __post_init__(self) -> None:
        for name in ("threshold", "stop_rms"):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, _REAL) and 0 < float(value) < math.inf):
                raise FitError(f"{name} must be a positive distance, not {value!r}")
        for name in ("max_trials", "min_inliers"):
            value = getattr(self, name)
            if value is not None and not (
                isinstance(value, _REAL) and float(value) >= 1 and value % 1 == 0
            ):
                raise FitError(f"{name} must be a positive whole number, not {value!r}")
        if not (isinstance(self.confidence, _REAL) and 0 < float(self.confidence) < 1):
            raise FitError(f"confidence must lie between 0 and 1, not {self.confidence!r}")

    def seed(self) -> int:
        """A generator is advanced by one draw."""
        if isinstance(self.rng, int):
            return (self.rng + 1) * _SCATTER % 2**63
        return int(np.random.default_rng(self.rng).integers(2**63))
