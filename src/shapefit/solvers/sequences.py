"""Numbers that look random, and are the same in every run."""

import numpy as np

from ..jit.compiler import inlined

# Two linear congruential generators: Numerical Recipes' of 32 bits, and Knuth's MMIX of 64.
MULTIPLIER, _INCREMENT, MODULUS = 1664525, 1013904223, 2**32
_MMIX_MULTIPLIER, _MMIX_INCREMENT = np.uint64(6364136223846793005), np.uint64(1442695040888963407)


@inlined
def draw_uniform(seed: int) -> tuple[int, float]:
    """The next seed, and a number in [0, 1)."""
    seed = (seed * MULTIPLIER + _INCREMENT) % MODULUS
    return seed, seed / MODULUS


@inlined
def scrambled(bits: int) -> int:
    """One step of the MMIX generator, whose high bits are the good ones."""
    return int(np.int64(np.uint64(bits) * _MMIX_MULTIPLIER + _MMIX_INCREMENT))
