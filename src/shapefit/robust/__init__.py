"""The verb `ransac`, with its kernels."""
