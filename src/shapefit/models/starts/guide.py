"""What Python tells the search of a graph, after a look at all its points.

It follows a fit's options: the counts of suggestions and of points; the rows of `Guide`, in their
order; then the sample's points, weights and errors.
"""

from typing import NamedTuple

import numpy as np

from ...data.arrays import Array
from ...jit.compiler import inlined
from ...jit.memory import Floats, Matrix, after, as_matrix, no_floats
from ...solvers.state import Cloud, FunctionTable, has_errors, has_weights

NO_GUIDE = np.zeros(2)


class Guide(NamedTuple):
    """Each row has a value for each parameter, or NaN. With no suggestions, there is no guide."""

    resumed: Floats  # where the last attempt ended
    fastest: Floats  # at the highest frequency that the points resolve
    suggestions: Matrix  # the likeliest first
    sample: Cloud  # which shows the clues


@inlined
def guide_at(model: FunctionTable, cloud: Cloud, numbers: Floats) -> Guide:
    count, length, size = int(numbers[0]), int(numbers[1]), model.size
    resumed = after(numbers, 2)
    points = after(resumed, (2 + count) * size)
    weights = after(points, length * model.dimension) if has_weights(cloud) else no_floats()
    errors = after(points, length * (model.dimension + has_weights(cloud)))
    sample = Cloud(points, weights, errors if has_errors(cloud) else no_floats(), length, 0)
    suggestions = as_matrix(after(resumed, 2 * size), count, size)
    return Guide(resumed, after(resumed, size), suggestions, sample)


def packed(resumed: Array, fastest: Array, suggestions: Array, sample: list[Array]) -> Array:
    """What `guide_at` reads. `sample` has the points, and any weights and errors."""
    counts = np.array([len(suggestions), len(sample[0])], np.float64)
    return np.concatenate([counts, resumed, fastest, suggestions, *sample], axis=None)
