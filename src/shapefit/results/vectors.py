"""Geometry of single vectors, for which NumPy's general functions are several times slower."""

import math

import numpy as np

from ..data.arrays import Array


def length(v: Array) -> float:
    return math.hypot(*v.tolist())


def across(v: Array, direction: Array) -> Array:
    """The part of `v` that is perpendicular to a unit vector."""
    return np.asarray(v - (v @ direction) * direction)


def cross(a: Array, b: Array) -> Array:
    (x, y, z), (u, v, w) = a.tolist(), b.tolist()
    return np.array([y * w - z * v, z * u - x * w, x * v - y * u])


def frame_about(axis: Array) -> Array:
    """Right-handed unit rows, of which the last is this one."""
    first = across(np.eye(3)[np.argmin(abs(axis))], axis)
    first /= np.linalg.norm(first)
    return np.array([first, cross(axis, first), axis])
