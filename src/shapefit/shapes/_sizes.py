"""The sizes that families of shapes share."""

import math
from typing import Any


def ellipse_perimeter(a: float, b: float) -> float:
    """By the arithmetic-geometric mean (DLMF 19.8.6), which doubles its digits at each step."""
    unit = max(a, b)
    a, b = a / unit, b / unit
    total, weight = (a * a + b * b) / 2, 1.0
    while abs(a - b) > 1e-9 * a:  # what is then left is the square of that
        total -= weight * ((a - b) / 2) ** 2
        a, b, weight = (a + b) / 2, math.sqrt(a * b), 2 * weight
    return 4 * math.pi * unit * total / (a + b)


def ellipsoid_area(a: float, b: float, c: float) -> float:
    """By Carlson's symmetric integral (DLMF 19.33.1), for the longest semi-axis a."""
    from scipy.special import elliprg

    b, c = b / a, c / a
    return 4 * math.pi * a * a * float(elliprg((b * c) ** 2, c * c, b * b))


class Round:
    """A shape with one `radius`."""

    radius: Any

    @property
    def diameter(self) -> float:
        """Twice the radius."""
        return float(2 * self.radius)


class Circular(Round):
    """A circle, in the plane or in space."""

    @property
    def perimeter(self) -> float:
        """The length of the whole circle."""
        return math.pi * self.diameter

    @property
    def area(self) -> float:
        """The area inside the circle."""
        return float(math.pi * self.radius * self.radius)


class Elliptic:
    """An ellipse with two `semi_axes`."""

    semi_axes: Any

    @property
    def perimeter(self) -> float:
        """The length of the whole ellipse."""
        return ellipse_perimeter(*self.semi_axes.tolist())

    @property
    def area(self) -> float:
        """The area inside the ellipse."""
        return float(math.pi * math.prod(self.semi_axes.tolist()))

    @property
    def eccentricity(self) -> float:
        """Zero for a circle, and near one for a thin ellipse."""
        minor, major = sorted(self.semi_axes.tolist())
        return math.sqrt((major - minor) / major * (1 + minor / major))
