"""Standard errors: the inverse of the normal equations, carried over to the public fields."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Array
from ..kernels.fields import Kind
from ..shapes._shape import Shape


class Linearization(NamedTuple):
    normal: Array  # JᵀJ, by the parameters of the shape's step
    basis: Array  # rows: the steps that leave held fields alone
    moved: Array  # as `kernels.sensitivity.linearize` writes it


class Errors(NamedTuple):
    covariance: Array
    standard: Array
    of_fixed: Array  # the same, but zero where the shape's symmetry leaves a number free


def _slopes(moved: Array, leads: NDArray[np.bool_]) -> Array:
    """Derivatives of the fields; one-sided where a convention, such as a sign, jumps.

    `leads` marks the first number of each vector. A vector jumps as a whole, zeros included.
    """

    def size(slopes: Array) -> Array:
        return np.maximum.reduceat(abs(slopes), np.flatnonzero(leads), 1)[:, np.cumsum(leads) - 1]

    sides = (moved[1:, :-1] - moved[0, :-1]) / moved[1:, -1:]
    back, forth = sides[0::2], sides[1::2]
    smaller = np.where((size(back) < size(forth)) | np.isnan(size(forth)), back, forth)
    is_smooth = size(back - forth) < 0.1 * size(smaller).max(axis=0)
    return np.where(is_smooth, (back + forth) / 2, smaller).T


def covariance_of(
    shape: Shape, local: Linearization, held: NDArray[np.bool_], variance: float, scatter: float
) -> Errors:
    """The covariance of the fields.

    `scatter` is the sum of squares across a line or plane. Noise adds that much to the spread
    along it too, where it fixes nothing (Fuller, Measurement Error Models, 1987).
    """
    program = shape._model.program
    slopes = _slopes(local.moved, program.axes % program.spatial == 0) @ local.basis.T
    slopes[held] = 0
    normal = local.basis @ local.normal @ local.basis.T
    turns = slopes[program.kinds == Kind.DIRECTION]
    scale = 1 / np.sqrt(np.diag(normal))
    hessian = (normal - scatter * turns.T @ turns) * np.outer(scale, scale)
    values, vectors = np.linalg.eigh(normal * np.outer(scale, scale))
    root = vectors * np.sqrt(np.maximum(values, 1e-16))
    factor = (slopes * scale) @ np.linalg.solve(hessian if scatter else root @ root.T, root)
    factor *= np.sqrt(variance)
    errors, least = np.hypot.reduce(factor, axis=1, initial=0), np.zeros(len(factor))
    for name, bound in shape._unfixed(factor).items():
        least[shape._model.places[name]] = bound
    is_free = (least > 0) & ~held
    factor[is_free] = 0
    with np.errstate(over="ignore", invalid="ignore"):  # squares of lengths beyond 1e154
        covariance = factor @ factor.T + np.diag(least * is_free) ** 2
    return Errors(covariance, np.where(is_free, least, errors), errors * ~is_free)


def split_by_field(shape: Shape, numbers: Array) -> dict[str, Any]:
    places = shape._model.places
    return {name: field.unflatten(numbers[places[name]]) for name, field in shape._fields.items()}


def truncation_share(rms_share: float, rows: int) -> float:
    """The share of a normal variance that a cut keeps, given the kept rms over the cut.

    The inliers understate the variance by that share, and a fit to its own inliers is less
    sure by the same share again (Huber's skipped mean).
    """
    from scipy.special import gammainc

    cuts = np.geomspace(8, 0.5, 64) ** 2  # in variances
    shares = gammainc(rows / 2 + 1, cuts / 2) / gammainc(rows / 2, cuts / 2)
    return float(np.interp(rms_share**2, rows * shares / cuts, shares))


def weakness_note(shape: Shape, errors: Array, spread: float) -> str | None:
    """A sentence on the fields that the points barely fix."""
    weak = []
    for name, error in split_by_field(shape, errors).items():
        kind = shape.field_kinds[name]
        bound = 0.1 * getattr(shape, name) if kind == Kind.LENGTH else 0.1
        if kind != Kind.VELOCITY and np.any(error > (spread if kind == Kind.POSITION else bound)):
            weak.append(name)
    if not weak:
        return None
    return (
        f"The points barely fix the {shape.name}'s {' and '.join(weak)}, and the true error may "
        "exceed the stated one. Cover more of the shape, or hold what you know."
    )
