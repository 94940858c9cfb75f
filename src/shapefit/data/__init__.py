"""The users’ arrays: checked, and cut into chunks for the kernels."""
