"""Standard errors as users read them: by field, allowing for symmetry and for cut-off tails."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Array
from ..errors import FitError
from ..shapes._shape import Shape
from ..solvers.fields import Kind


class Errors:
    """Of a shape's numbers, end to end. What its symmetry leaves free gets a bound instead."""

    def __init__(self, shape: Shape, rows: Array, fixed: NDArray[np.bool_]) -> None:
        """`rows` is as `sensitivity.factor_covariance` writes it."""
        self._shape, self._rows, self._bounds = shape, rows, np.zeros(len(rows))
        if unfixed := shape._unfixed(rows[:, :-1]):
            for name, bound in unfixed.items():
                self._bounds[shape._spec.places[name]] = bound
            self._bounds[fixed] = 0
            rows[self._bounds > 0] = 0

    def covariance(self) -> Array:
        factor = self._rows[:, :-1]
        with np.errstate(over="ignore", invalid="ignore"):  # squares of lengths beyond 1e154
            return factor @ factor.T + np.diag(self._bounds**2)

    def by_field(self) -> dict[str, Any]:
        errors, places = self._rows[:, -1] + self._bounds, self._shape._spec.places
        fields = self._shape._fields.items()
        return {name: field.unflatten(errors[places[name]]) for name, field in fields}

    def weakness(self, spread: float) -> str | None:
        """A sentence on the fields that points with this spread barely fix."""
        shape, weak = self._shape, []
        errors, values = self._rows[:, -1].tolist(), shape._values.tolist()
        for name, place in shape._spec.places.items():
            kind = shape.field_kinds[name]
            for error, value in zip(errors[place], values[place], strict=True):
                bound = {Kind.POSITION: spread, Kind.LENGTH: 0.1 * value}.get(kind, 0.1)
                if kind != Kind.VELOCITY and error > bound:
                    weak.append(name)
                    break
        if not weak:
            return None
        return (
            f"The points barely fix the {shape.name}'s {' and '.join(weak)}, and the true error "
            "may exceed the stated one. Cover more of the shape, or hold what you know."
        )


def confidence_interval(fit: Any, name: str, level: float) -> tuple[Any, Any]:
    """`Fit.interval`. It reads only members that are stored with a fit."""
    if not 0 < level < 1:
        raise FitError(f"level must lie between 0 and 1, as 0.95 does, not {level!r}")
    if fit.stderr is None:
        raise FitError(
            "this fit has no standard errors: they need a least-squares geometric fit, with "
            "sigma or with more points than fix the shape"
        )
    if name not in fit.stderr:
        raise FitError(f"there is no field {name!r}; choose from {', '.join(fit.stderr)}")
    from scipy import special  # slow to import

    tail, is_noise_known = (1 - level) / 2, fit.chi2 is not None or fit.dof is None
    quantile = special.ndtri(tail) if is_noise_known else special.stdtrit(fit.dof, tail)
    value, margin = getattr(fit.shape, name), -float(quantile) * fit.stderr[name]
    return value - margin, value + margin


def roll_error(centred: Array, variance: float) -> float:
    """How far a plane may roll about a strip so narrow that the normal equations cannot tell.

    `centred` is the factor of the points' scatter.
    """
    width, noise = np.linalg.svd(centred, compute_uv=False)[-2:]
    return float(np.sqrt(variance) * width / ((width - noise) * (width + noise)))


@functools.cache
def _cuts(rows: int) -> tuple[Array, Array]:
    """For a χ distribution cut ever further in: the kept mean square over the cut's square, and
    the share of the variance that it is."""
    edges, step = np.linspace(0, 8, 8001, retstep=True)
    middles = edges[1:] - step / 2
    density = middles ** (rows - 1) * np.exp(-(middles**2) / 2)
    kept = np.cumsum(density * middles**2) / np.cumsum(density)
    cuts = slice(None, 498, -10)  # down to half a deviation
    return kept[cuts] / edges[1:][cuts] ** 2, kept[cuts] / rows


def truncation_share(rms_share: float, rows: int) -> float:
    """The share of a normal variance that a cut keeps, given the kept rms over the cut.

    The inliers understate the variance by that share, and a fit to its own inliers is less
    sure by the same share again (Huber's skipped mean).
    """
    return float(np.interp(rms_share**2, *_cuts(rows)))
