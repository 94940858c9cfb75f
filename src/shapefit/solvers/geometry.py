"""What a shape tells the solvers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..jit.compiler import is_helper
from ..jit.mistakes import KernelError

Routine = Callable[..., Any]

_ARGUMENTS = {
    "pose": "fields",
    "measure": "p, pose",
    "row": "p, pose, k",
    "axis_row": "p, errors, pose, k",
    "root_step": "p, pose, root",
    "retract": "fields, delta, out",
    "canonicalize": "fields, result, out",
    "from_coefficients": "a, out",
    "estimate": "model, result, method",
    "guess": "sample, direction, variant, out",
    "solve_minimal": "points, normals, out",
    "confine": "problem, fields, rms",
}
_IN_LOOPS = ("pose", "measure", "row", "axis_row", "root_step", "quadratics")


@dataclass(frozen=True, kw_only=True, eq=False)
class Geometry:
    """A shape's formulas in one dimension. Those that run for each point are marked `@inlined`.

    They work in a local frame, where the points lie around the origin and spread about one
    unit. `fields` points to the shape's fields, end to end, and `p` is a `Vec`.
    """

    pose: Routine
    """`pose(fields)`: whatever `measure` and `row` need that does not depend on the point."""

    measure: Routine
    """`measure(p, pose)`: the distance, and the unit vector along which it grows."""

    canonicalize: Routine
    """`canonicalize(fields, result, out)`: write them in their public form; return a status."""

    row: Routine | None = None
    """`row(p, pose, k)`: residual k's derivatives by the steps of `retract`, then its value."""

    retract: Routine | None = None
    """`retract(fields, delta, out)`: the shape moved by `delta`, smoothly. NaN if there is none."""

    rows: int = 1
    """The residuals that each point has: the codimension."""

    axis_row: Routine | None = None
    """`axis_row(p, errors, pose, k)`: as `row`, with k running over the columns."""

    root_step: Routine | None = None
    """`root_step(p, pose, root)`: for a foot point that needs iteration, a better root, with three
    times the digits. It starts from zero, and `measure` and `row` find the settled one appended
    to `p`."""

    quadratics: Routine | None = None
    """`quadratics(x, y, ...)`: the features beyond (1, x, y, ...), as a tuple. Plain Python."""

    from_coefficients: Routine | None = None
    """`from_coefficients(a, out)`: the shape whose equation is features·a = 0, or a status."""

    constraints: tuple[NDArray[np.float64], NDArray[np.float64]] | None = None
    """C for the direct method, and for the second start of a geometric fit."""

    estimate: Routine | None = None
    """`estimate(model, result, method)`: a closed form for a shape that has no coefficients."""

    linear: bool = False
    """Whether the closed form is already the geometric fit."""

    folds: bool = False
    """Whether a thin one fits inside the noise of an arc, which makes false minima."""

    guess: Routine | None = None
    """`guess(sample, direction, variant, out)`: a start with this axis, for want of a formula."""

    directions: int = 0
    """How many axes to try in `guess`, beyond the principal ones."""

    variants: int = 1
    """How many ways `guess` has for each axis."""

    finalists: int = 0
    """How many of the guesses to refine."""

    sides: int = 0
    """How many of a step's first parameters each move one side, on which no point need lie."""

    confine: Routine | None = None
    """`confine(problem, fields, rms)`: draw in the sides that lie beyond all the points. Returns
    how many have no points, as a digit in base 3 for each size, the longest's being the units."""

    solve_minimal: Routine | None = None
    """`solve_minimal(points, normals, out)`: the shape through a minimal sample; False if none.
    A shape with coefficients may leave it out."""

    sample_size: int
    """The points that `solve_minimal` takes."""

    needs_normals: bool = False
    """Whether `solve_minimal` reads the normals."""

    span: int
    """The dimension that points must span to fix the shape."""

    @property
    def has_minimal_solver(self) -> bool:
        """Its own, or that of any shape with coefficients. A mere distance formula gives none."""
        return bool(self.solve_minimal or self.from_coefficients)

    def __post_init__(self) -> None:
        for name in _IN_LOOPS:
            if (formula := getattr(self, name)) and not is_helper(formula):
                raise KernelError(f"mark {formula.__name__} as @inlined, to be a shape's {name}")
        for name, arguments in _ARGUMENTS.items():
            formula = getattr(self, name)
            if formula and formula.__code__.co_argcount != len(arguments.split(",")):
                raise KernelError(
                    f"{formula.__name__} must take ({arguments}), as a shape's {name}"
                )
        if self.row and not self.retract:
            raise KernelError("a Geometry with a row needs a retract, to take its steps")
        if bool(self.guess) != bool(self.finalists):  # with neither, the search guesses blindly
            raise KernelError("a Geometry that needs a start takes guess and finalists together")
