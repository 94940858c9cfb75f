"""The few points on which starts are tried."""

from ...golden import GOLDEN
from ...jit.compiler import compiled, inlined
from ...jit.memory import (
    Floats,
)
from ..state import (
    Cloud,
    FunctionTable,
    has_errors,
    has_weights,
)

SAMPLE = 320  # points that refine the guesses; their minima lie close to those of all the points


@inlined
def _share_a_factor(a: int, b: int) -> bool:
    """Euclid's algorithm; Numba is slow to compile its own."""
    while b > 0:
        a, b = b, a % b
    return a > 1


@compiled
def take_sample(model: FunctionTable, cloud: Cloud, frame: Floats, sample: Cloud) -> int:
    """Copy points into the local frame, so that any leading part is spread over them all."""
    d, weighted = model.dimension, has_weights(cloud)
    stride = int(GOLDEN * cloud.length)
    while _share_a_factor(stride, cloud.length):
        stride += 1
    taken, i = 0, 0
    for _ in range(cloud.length):
        i = (i + stride) % cloud.length
        if weighted and not cloud.weights[i] > 0:
            continue
        sample.weights[taken] = cloud.weights[i] / frame[2 * d] if weighted else 1.0
        for axis in range(d):
            scale = frame[d + axis]
            sample.points[taken * d + axis] = (cloud.points[i * d + axis] - frame[axis]) / scale
        for j in range(model.error_width if has_errors(cloud) else 0):
            error = cloud.errors[i * model.error_width + j]
            sample.errors[taken * model.error_width + j] = error / frame[d + j] if j < d else error
        taken += 1
        if taken == SAMPLE:
            break
    return taken


@inlined
def weight_of(sample: Cloud) -> float:
    total = 0.0
    for i in range(sample.length):
        total += sample.weights[i]
    return total
