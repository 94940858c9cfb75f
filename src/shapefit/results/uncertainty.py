"""Standard errors as users read them: by field, allowing for symmetry and for cut-off tails."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Array
from ..errors import FitError
from ..shapes._shape import ShapeSpec
from ..solvers.fields import Kind

Mask = NDArray[np.bool_]

WEAK = 0.1  # of a length, or in radians; beyond it the fields are far from linear in the noise
_NARROWEST_CUT = 0.5  # deviations; within it, noise looks even
_WIDEST_CUT = 8  # deviations, which no noise passes
_CUT_STEPS = 8000  # the sums then have six digits


class Errors:
    """Of the numbers of several shapes, one a row. What symmetry leaves free gets a bound."""

    def __init__(self, spec: ShapeSpec, values: Array, factors: Array, fixed: Mask) -> None:
        """`factors` is as `sensitivity.factor_covariances` writes it."""
        self._spec, self._values, self.factors = spec, values, factors
        self._linear, self._bounds = factors, np.zeros(values.shape)
        if unfixed := spec.kind._unfixed(values, factors[..., :-1]):
            for name, bounds in unfixed.items():
                self._bounds[:, spec.places[name]] = bounds
            self._bounds[:, fixed] = 0
            self._linear = np.where(self._bounds[..., None] > 0, 0, factors)

    def covariances(self) -> Array:
        factors = self._linear[..., :-1]
        with np.errstate(over="ignore", invalid="ignore"):  # squares of lengths beyond 1e154
            squares = self._bounds[..., None] ** 2 * np.eye(self._spec.size)
            return np.asarray(factors @ factors.transpose(0, 2, 1) + squares)

    def by_number(self) -> Array:
        return self._linear[..., -1] + self._bounds

    def by_field(self, row: int) -> dict[str, Any]:
        errors, places = self._linear[row, :, -1] + self._bounds[row], self._spec.places
        fields = self._spec.kind._fields.items()
        return {name: field.unflatten(errors[places[name]]) for name, field in fields}

    def weak_numbers(self, spreads: Array) -> Mask:
        """Those that points with these spreads barely fix."""
        of_spread, of_value, absolute = weak_bounds(self._spec)
        bounds = spreads[:, None] * of_spread + self._values * of_value + absolute
        return np.asarray(self._linear[..., -1] > bounds)


@functools.cache
def weak_bounds(spec: ShapeSpec) -> Array:
    """For each number: a share of the points' spread, a share of its value, and a constant."""
    # A nearly round ellipse or ellipsoid has no sure axes, however well the points cover it.
    turn = 0, 0, np.inf if spec.compiled_model.geometry.folds else WEAK
    by_kind = {
        Kind.POSITION: (1, 0, 0),
        Kind.LENGTH: (0, WEAK, 0),
        **dict.fromkeys((Kind.DIRECTION, Kind.ANGLE, Kind.AXES), turn),
    }
    bounds = [by_kind.get(kind, (0, 0, np.inf)) for kind in spec.compiled_model.kinds]
    return np.array(bounds, float).T.copy()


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


def roll_error(centred: Array, deviation: float) -> float:
    """How far a plane may roll about a strip so narrow that the normal equations cannot tell.

    `centred` is the factor of the points' scatter.
    """
    width, noise = np.linalg.svd(centred, compute_uv=False)[-2:]
    return float(deviation * width / ((width - noise) * (width + noise)))


@functools.cache
def _cuts(rows: int) -> tuple[Array, Array]:
    """For a χ distribution cut ever further in: the kept mean square over the cut's square, and
    the share of the variance that it is."""
    edges, step = np.linspace(0, _WIDEST_CUT, _CUT_STEPS + 1, retstep=True)
    middles = edges[1:] - step / 2
    density = middles ** (rows - 1) * np.exp(-(middles**2) / 2)
    kept = np.cumsum(density * middles**2) / np.cumsum(density)
    cuts = np.flatnonzero(edges[1:] > _NARROWEST_CUT - step / 2)[::-1]
    return kept[cuts] / edges[1:][cuts] ** 2, kept[cuts] / rows


def truncation_share(rms_share: Array, rows: int) -> Array:
    """The share of a normal variance that a cut keeps, given the kept rms over the cut.

    The inliers understate the variance by that share, and a fit to its own inliers is less
    sure by the same share again (Huber's skipped mean).
    """
    return np.asarray(np.interp(rms_share**2, *_cuts(rows)))
