"""A fitted equation."""

from numpy.typing import ArrayLike

from ..data.arrays import Array
from ..solvers import status
from .user_model import FormulaShape


class ImplicitShape(FormulaShape):
    """A fitted `ImplicitModel`. Its first coefficient that is not negligible is positive, and its
    `distance` is of first order, f / |∇f|."""

    name, dimension = "implicit", None
    coefficients: Array

    _methods = ("direct", "geometric")
    _advice = {  # noqa: RUF012
        **dict.fromkeys(
            (status.NOT_UNIQUE, status.AT_INFINITY),
            "check that the features are independent on these points, and that the constraint "
            "suits them; if the points lie far from the origin, subtract their mean",
        ),
        status.OTHER_KIND: "no scale of it meets the constraint aᵀCa = 1",
    }

    def algebraic_error(self, points: ArrayLike) -> Array:
        """|features·a| for each point."""
        return abs(self._by_chunks(points, "values"))
