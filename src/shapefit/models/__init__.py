"""Models that users write as formulas, with their kernels."""
