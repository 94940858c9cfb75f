"""Fields held at known values: the steps that leave them as they are."""

from .compiler import compiled
from .frames import magnitude
from .linalg import null_vector, triangulate
from .memory import Floats, Matrix, after, clear, scratch, scratch_integers, scratch_matrix
from .state import Problem, call_step


@compiled
def free_steps(problem: Problem, fields: Floats, basis: Matrix) -> None:
    """Write as rows a basis of the null space of the held fields' derivatives."""
    plan, full = problem.plan, problem.plan.freedom
    slopes, order = scratch_matrix(plan.size, full), scratch_integers(full)
    delta, ahead, behind = scratch(full), scratch(plan.size), scratch(plan.size)
    step = 1e-5 / magnitude(fields, plan.size)
    clear(delta, full)
    for j in range(full):
        delta[j] = step
        call_step(plan.step, fields, delta, ahead)
        delta[j] = -step
        call_step(plan.step, fields, delta, behind)
        delta[j] = 0.0
        for i in range(plan.size):
            slopes[i, j] = ahead[i] - behind[i] if problem.held[i] == problem.held[i] else 0.0
    triangulate(slopes, order)
    rank = full - problem.freedom
    for k in range(problem.freedom):
        null_vector(slopes, order, rank, rank + k, after(basis.data, k * full))


def restrict(problem: Problem, fields: Floats, gram: Matrix, part: Matrix, basis: Matrix) -> None:
    """Write the Gram matrix of the free steps alone, and their basis."""
    full, free = problem.plan.freedom, problem.freedom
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
