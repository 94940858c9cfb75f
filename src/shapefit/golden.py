"""The golden section, apart from the solvers so that reading a file need not load the compiler."""

# Its multiples, less their whole parts, spread more evenly than any other number's, and are in step
# with no period of the data.
GOLDEN = (5**0.5 - 1) / 2
