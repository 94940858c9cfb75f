"""The normal equations of the shared fields, with each group's own parameters eliminated."""

import numpy as np

from ...data.arrays import Array
from ...solvers.fields import Kind
from .kernels import solve_constraints
from .members import Members, Solved

_RIDGE = 5e-15  # keeps a direction that rounding has lost, so that its error is large, not zero
_UNPIVOTED = 2.0**-200  # scales right-hand sides, so that no pivot is taken from them


def local_units(solved: Solved) -> Array:
    """For each group and each number of the fields, its local frame's unit."""
    model, frames = solved.solver.spec.compiled_model, solved.results[:, solved.solver.frame]
    length, time = frames[:, [model.dimension]], frames[:, [2 * model.dimension - 1]]
    units = np.where((model.kinds == Kind.POSITION) | (model.kinds == Kind.LENGTH), length, 1.0)
    return np.where(model.kinds == Kind.VELOCITY, length / time, units)


def cost_factors(solved: Solved, scale: float) -> Array:
    """What turns each group's local cost into one of distances in this common unit."""
    solver = solved.solver
    frames = solved.results[:, solver.frame]
    lengths = 1.0 if solver.by_axis else frames[:, solver.spec.columns] / scale
    return np.asarray(frames[:, -1] * lengths**2)


def _transposed(stack: Array) -> Array:
    return stack.swapaxes(1, 2)


class Elimination:
    """Every member is a stack with one matrix for each group.

    A group's parameters split into `own` steps, which leave the shared and fixed fields as they
    are, and steps that move the shared fields. `following` are those with the best own step added.
    """

    def __init__(self, members: Members, solved: Solved, steps: Array, scale: float) -> None:
        """`steps` are those of `Sharing.steps`."""
        grams, slopes = members.linearize(solved)
        grams *= cost_factors(solved, scale)[:, None, None]
        self.steps, self.costs = steps, grams[:, -1, -1]
        is_fixed, free = solved.solver.is_fixed, solved.solver.freedom
        full = slopes.shape[1]
        wanted = (steps / local_units(solved)[:, :, None])[:, is_fixed]
        systems = np.dstack([_transposed(slopes[:, :, is_fixed]), -_UNPIVOTED * wanted])
        solutions = np.zeros((len(slopes), free + steps.shape[1], full))
        solve_constraints.run(np.ascontiguousarray(systems), full - free, solutions)
        self.own = _transposed(solutions[:, :free])
        moves = _transposed(solutions[:, free:]) / _UNPIVOTED

        normal, gradient = grams[:, :full, :full], grams[:, :full, full:]
        self.own_normal = _transposed(self.own) @ normal @ self.own
        self.own_normal *= 1 + _RIDGE * np.eye(free)
        coupling = _transposed(self.own) @ normal @ moves
        self.following = moves - self.own @ np.linalg.solve(self.own_normal, coupling)
        self.normal = _transposed(self.following) @ normal @ self.following
        self.gradient = _transposed(self.following) @ gradient
        self.before = _transposed(moves) @ normal @ moves  # the scale of `normal`'s rounding

    def system(self) -> Array:
        """The Gram matrix of [J | r] for all the groups, without its corner."""
        system = np.zeros(np.add(self.normal.shape[1:], 1))
        system[:-1, :-1] = self.normal.sum(axis=0)
        system[-1, :-1] = system[:-1, -1] = self.gradient.sum(axis=0)[:, 0]
        return system
