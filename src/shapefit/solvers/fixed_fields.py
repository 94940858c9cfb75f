"""Fields fixed at known values: the steps that leave them as they are."""

from ..jit.compiler import compiled, inlined
from ..jit.memory import (
    Floats,
    Matrix,
    after,
    clear,
    is_null,
    scratch,
    scratch_integers,
    scratch_matrix,
)
from .frames import magnitude
from .linalg import null_vector, triangulate
from .state import Problem, call_retract, is_fixed

DIFFERENCE_STEP = 1e-5  # the cube root of the rounding, as suits central differences


@inlined
def apply_fixed(problem: Problem, fields: Floats) -> None:
    """Put the fixed values into the fields."""
    if problem.model.restrict != 0 and not is_null(problem.fixed):
        for i in range(problem.model.size):
            if is_fixed(problem.fixed[i]):
                fields[i] = problem.fixed[i]


@inlined
def widen(free_step: Floats, basis: Matrix, step: Floats) -> None:
    """The whole step, from its part along the free steps. With none fixed, `basis` is not read."""
    has_fixed = basis.rows < basis.columns
    for j in range(basis.columns):
        step[j] = 0.0 if has_fixed else free_step[j]
        for i in range(basis.rows if has_fixed else 0):
            step[j] += free_step[i] * basis[i, j]


@compiled
def free_steps(problem: Problem, fields: Floats, basis: Matrix) -> None:
    """Write as rows a basis of the null space of the fixed fields' derivatives."""
    model, full = problem.model, problem.model.freedom
    jacobian, order = scratch_matrix(model.size, full), scratch_integers(full)
    delta, ahead, behind = scratch(full), scratch(model.size), scratch(model.size)
    step = DIFFERENCE_STEP / magnitude(fields, model.size)
    clear(delta, full)
    for j in range(full):
        delta[j] = step
        call_retract(model.retract, fields, delta, ahead)
        delta[j] = -step
        call_retract(model.retract, fields, delta, behind)
        delta[j] = 0.0
        for i in range(model.size):
            jacobian[i, j] = ahead[i] - behind[i] if is_fixed(problem.fixed[i]) else 0.0
    triangulate(jacobian, order)
    rank = full - problem.freedom
    for k in range(problem.freedom):
        null_vector(jacobian, order, rank, rank + k, after(basis.data, k * full))


def restrict(problem: Problem, fields: Floats, gram: Matrix, part: Matrix, basis: Matrix) -> None:
    """Write the Gram matrix of the free steps alone, and their basis."""
    full, free = problem.model.freedom, problem.freedom
    image = scratch(full + 1)
    free_steps(problem, fields, basis)
    part[free, free] = gram[full, full]
    for a in range(free):
        for i in range(full + 1):
            image[i] = 0.0
            for j in range(full):
                image[i] += gram[i, j] * basis[a, j]
        part[free, a] = image[full]
        for b in range(free):
            part[b, a] = 0.0
            for j in range(full):
                part[b, a] += basis[b, j] * image[j]
