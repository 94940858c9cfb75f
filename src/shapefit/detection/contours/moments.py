"""Moments of points in the plane, and the line, circle and ellipse that they fix.

*Moments* are 15 numbers: the count, the centroid, and the sums of all products of two, three and
four coordinates about it. Those of two sets combine, so a fit costs the same for any number of
points. Keeping each about its own centroid saves the digits that running sums would lose.

A *curve* is 8 numbers: an origin, and about it the coefficients of x², xy, y², x, y and 1.
Each fit minimises Σf² / Σ|∇f|², which is close to the mean squared distance (Taubin, Estimation
of planar curves, surfaces, and nonplanar space curves defined by implicit equations, 1991).
"""

import math
from collections.abc import Callable

from ...jit.compiler import compiled, inlined
from ...jit.memory import Floats
from ...jit.scalars import larger
from ...jit.vectors import Vec, components, cross, into_axes, join, load, picker

MOMENTS_SIZE, CURVE_SIZE = 15, 8  # floats, as described above
LINE, CIRCLE, ELLIPSE = range(3)

_NEWTON_STEPS = 3  # from zero to the least root, which lies far below the others in a good fit
_SHARPEST = 2.0  # radius of curvature, in deviations of the noise
_WHOLE = 0.95  # one less the centroid's squared offset in radii: a gap of under 70°
_EVEN = 0.6  # the product of two spreads, over their mean squared: that of opposite arcs of 90°
LOST_SHARE = 1e-14  # of the spread: the rounding error of a mean square

centroid_of: Callable[[Vec], Vec] = picker((1, 2))
_sums_of: Callable[[Vec], Vec] = picker(range(3, MOMENTS_SIZE))
origin_of: Callable[[Vec], Vec] = picker((0, 1))


@inlined
def point_at(points: Floats, index: int) -> Vec:
    return load(points, 2 * index, 2)


@inlined
def wedge(u: Vec, v: Vec) -> float:
    """The cross product in the plane: positive if v turns left from u."""
    return u[0] * v[1] - u[1] * v[0]


@inlined
def level_at(curve: Vec, point: Vec) -> tuple[float, Vec]:
    """The value of the curve's equation, and its gradient."""
    origin_x, origin_y, a, b, c, d, e, f = components(curve)
    x, y = point[0] - origin_x, point[1] - origin_y
    by_x, by_y = a * x + b * y + d, c * y + e
    return by_x * x + by_y * y + f, join(by_x + a * x, by_y + b * x + c * y)


@inlined
def squared_distance(curve: Vec, point: Vec) -> float:
    """Sampson's approximation, which is good near the curve."""
    value, gradient = level_at(curve, point)
    return value * value / (gradient @ gradient)


@inlined
def spread_of(moments: Vec) -> float:
    """The mean squared distance of the points from their centroid."""
    return (moments[3] + moments[5]) / moments[0]


@inlined
def _means_of(moments: Vec) -> Vec:
    return _sums_of(moments) * (1 / moments[0])


@inlined
def _products(offset: Vec) -> Vec:
    x, y = components(offset)
    xx, xy, yy = x * x, x * y, y * y
    cubic = join(xx * x, xx * y, yy * x, yy * y)
    return join(xx, xy, yy, cubic, x * cubic, yy * yy)


@compiled
def moments_of(points: Floats, first: int, stop: int) -> Vec:
    total = join(0.0, 0.0)
    for i in range(first, stop):
        total = total + point_at(points, i)
    count = float(stop - first)
    centroid, sums = total / count, _products(join(0.0, 0.0))
    for i in range(first, stop):
        sums = sums + _products(point_at(points, i) - centroid)
    return join(count, centroid, sums)


@inlined
def _sums_about(moments: Vec, origin: Vec) -> Vec:
    """By the binomial theorem."""
    _, _, _, xx, xy, yy, xxx, xxy, xyy, yyy, _, _, _, _, _ = components(moments)
    offset = centroid_of(moments) - origin
    a, b = components(offset)
    mixed = join(
        (0.0, 0.0, 0.0),
        (3 * a * xx, 2 * a * xy + b * xx, a * yy + 2 * b * xy, 3 * b * yy),
        a * (4 * xxx + 6 * a * xx),
        3 * a * (xxy + a * xy + b * xx) + b * xxx,
        a * (2 * xyy + a * yy + 4 * b * xy) + b * (2 * xxy + b * xx),
        3 * b * (xyy + b * xy + a * yy) + a * yyy,
        b * (4 * yyy + 6 * b * yy),
    )
    return _sums_of(moments) + mixed + moments[0] * _products(offset)


@compiled
def combined(first: Vec, second: Vec) -> Vec:
    count = first[0] + second[0]
    centroid = centroid_of(first) + (centroid_of(second) - centroid_of(first)) * (second[0] / count)
    return join(count, centroid, _sums_about(first, centroid) + _sums_about(second, centroid))


@compiled
def mean_square(moments: Vec, curve: Vec) -> float:
    """Σf² / Σ|∇f|² of any curve."""
    xx, xy, yy, xxx, xxy, xyy, yyy, x4, x3y, x2y2, xy3, y4 = components(_means_of(moments))
    f, gradient = level_at(curve, centroid_of(moments))
    a, b, c, d, e = curve[2], curve[3], curve[4], gradient[0], gradient[1]
    q = join(a, b, c)
    squares = (
        q @ into_axes(join(x4, x3y, x2y2, x3y, x2y2, xy3, x2y2, xy3, y4), q)
        + 2 * (q @ (d * join(xxx, xxy, xyy) + e * join(xxy, xyy, yyy) + f * join(xx, xy, yy)))
        + (d * d * xx + 2 * d * e * xy + e * e * yy + f * f)
    )
    slopes = (4 * a * a + b * b) * xx + 4 * b * (a + c) * xy + (4 * c * c + b * b) * yy
    ratio: float = abs(squares) / (slopes + gradient @ gradient)
    return ratio


@inlined
def least_variance(xx: float, xy: float, yy: float) -> float:
    """The smaller eigenvalue of a covariance."""
    return (xx + yy - math.sqrt((xx - yy) * (xx - yy) + 4 * xy * xy)) / 2


@inlined
def _fit_line(moments: Vec) -> tuple[Vec, float]:
    xx, xy, yy = moments[3] / moments[0], moments[4] / moments[0], moments[5] / moments[0]
    least = least_variance(xx, xy, yy)
    normal = join(-xy, xx - least) if xx > yy else join(yy - least, -xy)
    return join(centroid_of(moments), 0.0, 0.0, 0.0, normal, 0.0), least


@inlined
def _fit_circle(moments: Vec) -> tuple[Vec, float]:
    """Newton's method on the characteristic cubic (Chernov, Circular and Linear Regression)."""
    xx, xy, yy, xxx, xxy, xyy, yyy, x4, _, x2y2, _, y4 = components(_means_of(moments))
    z, xz, yz = xx + yy, xxx + xyy, xxy + yyy
    zz = x4 + 2 * x2y2 + y4 - z * z
    least, minor, linear = 0.0, 0.0, join(0.0, 0.0)
    for step in range(_NEWTON_STEPS + 1):
        minor = (xx - least) * (yy - least) - xy * xy
        linear = join(yz * xy - xz * (yy - least), xz * xy - yz * (xx - least))
        if step < _NEWTON_STEPS:
            corner = zz - 4 * z * least
            slope = 4 * z * minor + corner * (z - 2 * least) - xz * xz - yz * yz
            least += (corner * minor + linear @ join(xz, yz)) / slope
    return join(centroid_of(moments), minor, 0.0, minor, linear, -minor * z), abs(least)


@inlined
def _fit_conic(moments: Vec) -> tuple[Vec, float]:
    """Regression removes the linear terms. Inverse iteration from a circle finds the others."""
    xx, xy, yy, xxx, xxy, xyy, yyy, x4, x3y, x2y2, xy3, y4 = components(_means_of(moments))
    means, with_x, with_y = join(xx, xy, yy), join(xxx, xxy, xyy), join(xxy, xyy, yyy)
    inverse = 1 / (xx * yy - xy * xy)
    d, e = (xy * with_y - yy * with_x) * inverse, (xy * with_x - xx * with_y) * inverse
    u = join(x4, x3y, x2y2) - xx * means + xxx * d + xxy * e
    v = join(x3y, x2y2, xy3) - xy * means + xxy * d + xyy * e
    w = join(x2y2, xy3, y4) - yy * means + xyy * d + yyy * e
    adjugate = join(cross(v, w), cross(w, u), cross(u, v))
    slopes = join(4 * xx, 2 * xy, 0.0, 2 * xy, xx + yy, 2 * xy, 0.0, 2 * xy, 4 * yy)
    q = join(1.0, 0.0, 1.0)
    for _ in range(2):
        q = into_axes(adjugate, into_axes(slopes, q) + (d @ q) * d + (e @ q) * e)
    q = q / (q[0] + q[2])
    linear = join(d @ q, e @ q)
    least = abs(q @ into_axes(join(u, v, w), q)) / (q @ into_axes(slopes, q) + linear @ linear)
    return join(centroid_of(moments), q, linear, -(q @ means)), least


@inlined
def _depth_of(curve: Vec) -> float:
    """The value of the equation at the centre, negated, over the sum of its square terms."""
    a, b, c, d, e, f = curve[2], curve[3], curve[4], curve[5], curve[6], curve[7]
    return ((c * d * d - b * d * e + a * e * e) / (4 * a * c - b * b) - f) / (a + c)


@inlined
def is_whole(curve: Vec) -> bool:
    """Whether the points go all round, so that their centroid, the origin, is near the centre."""
    return -curve[7] / (curve[2] + curve[4]) > _WHOLE * _depth_of(curve)


@inlined
def goes_round(moments: Vec, curve: Vec) -> bool:
    """Two opposite arcs balance about the centre too. But where the curve is seen as a circle, they
    spread far more one way than the other."""
    a, b, c, xx, xy, yy = curve[2], curve[3], curve[4], moments[3], moments[4], moments[5]
    trace = a * xx + b * xy + c * yy
    return is_whole(curve) and (4 * a * c - b * b) * (xx * yy - xy * xy) > _EVEN * trace * trace


@inlined
def squared_aspect(curve: Vec) -> float:
    """Of an ellipse, the minor axis over the major, squared; below zero for a hyperbola."""
    trace = curve[2] + curve[4]
    flattest = least_variance(curve[2] / trace, curve[3] / (2 * trace), curve[4] / trace)
    return flattest / (1 - flattest)


@inlined
def _sharpest_radius(curve: Vec) -> float:
    """The least radius of curvature, b² / a, of a circle or ellipse; zero for any other conic."""
    aspect = squared_aspect(curve)
    return math.sqrt(_depth_of(curve) * aspect * (1 + aspect)) if aspect > 0 else 0.0


@compiled
def fit_curve(moments: Vec, kind: int) -> tuple[Vec, float]:
    """The curve, and its mean squared distance; infinite if the points fix none of this kind."""
    if kind == LINE:
        curve, least = _fit_line(moments)
    else:
        curve, least = _fit_circle(moments) if kind == CIRCLE else _fit_conic(moments)
        # One that bends within its own noise gains by soaking that up.
        if not _sharpest_radius(curve) > _SHARPEST * math.sqrt(least):
            least = math.inf
    return curve, larger(least - LOST_SHARE * spread_of(moments), 0.0)
