"""The compiler, and the small language that kernels are written in. Only it imports Numba."""
