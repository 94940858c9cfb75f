"""The part of the Hessian that Gauss–Newton leaves out, learnt from the steps taken.

It matters where distances rival the shape's radius of curvature, as at the tips of a thin ellipse
(Dennis, Gay and Welsch, An adaptive nonlinear least-squares algorithm, 1981).
"""

from .compiler import inlined
from .memory import Floats, Matrix, scratch


@inlined
def learn_curvature(system: Matrix, before: Floats, step: Floats, curvature: Matrix) -> None:
    """The symmetric rank-one update, after a step that changed the gradient from `before`."""
    size, along, expected = system.rows - 1, 0.0, 0.0
    miss = scratch(size)
    for i in range(size):
        image = 0.0
        for j in range(size):
            image += (system[i, j] + curvature[i, j]) * step[j]
        miss[i] = system[size, i] - before[i] - image
        along, expected = along + miss[i] * step[i], expected + image * step[i]
    if abs(along) > 1e-4 * abs(expected):
        for i in range(size):
            for j in range(size):
                curvature[i, j] += miss[i] * miss[j] / along
