"""Linear algebra on small matrices, after Golub and Van Loan, Matrix Computations."""

import math

from ..jit.compiler import compiled, inlined
from ..jit.memory import (
    Floats,
    Integers,
    Matrix,
    clear,
    copy,
    row_of,
    scratch,
    scratch_matrix,
)
from ..jit.scalars import larger, smaller
from ..jit.vectors import accumulate

EPSILON = 2.0**-52  # the spacing of floats at one

_LOST = 16 * EPSILON  # a pivot below this share of its diagonal cell is the rounding of the others
_LEAST_PIVOT = 1e-290  # its inverse is still finite
_MOST_SWEEPS = 40  # a guard; Jacobi's method converges quadratically, in under ten
_DOMINANT = 0.02  # the other eigenvalues' share of the squares, below which products beat sweeps
_MOST_PRODUCTS = 16  # as many as that rate needs to come near rounding


@inlined
def quadratic_form(matrix: Matrix, x: Floats) -> tuple[float, float]:
    """xᵀMx, and the sum of its terms' sizes."""
    total, size = 0.0, 0.0
    for i in range(matrix.rows):
        for j in range(matrix.rows):
            term = x[i] * matrix[i, j] * x[j]
            total, size = total + term, size + abs(term)
    return total, size


@compiled
def factorize(gram: Matrix, damping: float, factor: Matrix) -> None:
    """Write L below the diagonal of `factor` and D on it, where L·D·Lᵀ is the damped `gram`.

    A column that is lost in the rounding of those before it eliminates nothing.
    """
    size = gram.rows
    scaled, inverse = scratch(size), scratch(size)
    for i in range(size):
        pivot = gram[i, i] * (1 + damping)
        for j in range(i):
            cell = gram[i, j]
            for k in range(j):
                cell -= scaled[k] * factor[j, k]
            scaled[j] = cell
            factor[i, j] = cell * inverse[j]
            pivot -= cell * cell * inverse[j]
        factor[i, i] = pivot if pivot > 0 else 0.0
        inverse[i] = 1 / pivot if pivot > _LOST * gram[i, i] + _LEAST_PIVOT else 0.0


@compiled
def least_squares(gram: Matrix, damping: float, x: Floats) -> float:
    """Minimise |J·x + r|² from the Gram matrix of [J | r], and return the decrease."""
    size = gram.rows - 1
    factor = scratch_matrix(size + 1, size + 1)
    factorize(gram, damping, factor)
    decrease = 0.0
    for i in range(size - 1, -1, -1):
        value = -factor[size, i]
        decrease += factor[i, i] * value * value
        for j in range(i + 1, size):
            value -= factor[j, i] * x[j]
        x[i] = value
    return decrease


@compiled
def triangulate(a: Matrix, order: Integers) -> None:
    """Replace `a` by the R of its Householder QR with column pivoting.

    Column j of R stands for column `order[j]` of `a`. The diagonal reveals the rank.
    """
    for j in range(a.columns):
        order[j] = j
    for k in range(smaller(a.rows, a.columns)):
        pivot, longest = k, 0.0
        for j in range(k, a.columns):
            square = 0.0
            for i in range(k, a.rows):
                square += a[i, j] * a[i, j]
            if square > longest:
                pivot, longest = j, square
        if longest == 0:
            return
        order[k], order[pivot] = order[pivot], order[k]
        for i in range(a.rows):
            a[i, k], a[i, pivot] = a[i, pivot], a[i, k]
        length = math.copysign(math.sqrt(longest), a[k, k])
        a[k, k] += length
        inverse = 1 / (length * a[k, k])
        for j in range(k + 1, a.columns):
            share = 0.0
            for i in range(k, a.rows):
                share += a[i, k] * a[i, j]
            for i in range(k, a.rows):
                a[i, j] -= share * inverse * a[i, k]
        for i in range(k, a.rows):
            a[i, k] = -length if i == k else 0.0


@compiled
def null_vector(r: Matrix, order: Integers, rank: int, free: int, x: Floats) -> None:
    """A solution of the first `rank` rows of a triangulated matrix, with column `free` at one."""
    clear(x, r.columns)
    x[order[free]] = 1.0
    for i in range(rank - 1, -1, -1):
        value = -r[i, free]
        for j in range(i + 1, rank):
            value -= r[i, j] * x[order[j]]
        x[order[i]] = value / r[i, i]


@compiled
def diagonalize(a: Matrix, vectors: Matrix) -> None:
    """Jacobi's method: leave the eigenvalues on the diagonal, and the eigenvectors as rows.

    Small eigenvalues of a graded matrix keep their digits (Demmel and Veselić, 1992), and a
    nearly diagonal matrix keeps its order.
    """
    size = a.rows
    clear(vectors.data, size * size)
    for i in range(size):
        vectors[i, i] = 1.0
    for _ in range(_MOST_SWEEPS):
        settled = True
        for p in range(size):
            for q in range(p):
                cell, high, low = a[p, q], a[p, p], a[q, q]
                if not cell * cell > EPSILON**2 * abs(high * low):
                    continue
                settled = False
                half = (high - low) / 2
                tangent = cell / (half + math.copysign(math.sqrt(half * half + cell * cell), half))
                cosine = 1 / math.sqrt(1 + tangent * tangent)
                sine = tangent * cosine
                for k in range(size):
                    u, v = a[p, k], a[q, k]
                    a[p, k] = a[k, p] = cosine * u + sine * v
                    a[q, k] = a[k, q] = cosine * v - sine * u
                    u, v = vectors[p, k], vectors[q, k]
                    vectors[p, k], vectors[q, k] = cosine * u + sine * v, cosine * v - sine * u
                a[p, p], a[q, q] = high + tangent * cell, low - tangent * cell
                a[p, q] = a[q, p] = 0.0
        if settled:
            return


@inlined
def _power_iteration(a: Matrix, x: Floats) -> tuple[float, float]:
    """As `top_eigenvector`, if one eigenvalue dominates, as in a good fit; otherwise NaN."""
    size, top = a.rows, 0
    image, total = scratch(size), 0.0
    for i in range(size):
        top = i if a[i, i] > a[top, top] else top
        for j in range(size):
            total += a[i, j] * a[i, j]
    for i in range(size):
        x[i] = a[top, i]
    error, inverse = 1.0, 1 / math.sqrt(total)
    for _ in range(_MOST_PRODUCTS):
        before, overlap, length = 0.0, 0.0, 0.0
        for i in range(size):
            cell = 0.0
            for j in range(size):
                cell += a[i, j] * x[j]
            image[i] = cell * inverse
            before += x[i] * x[i]
            overlap += x[i] * image[i]
            length += image[i] * image[i]
        share = overlap / before
        rest = larger(1 - share * share, 0.0) + 4 * EPSILON  # of the squared eigenvalues
        if not (share > 0 and rest < _DOMINANT):
            break
        error = smaller(error, rest) * rest
        settled = error < EPSILON**2
        scale = 1 / math.sqrt(length) if settled else 1.0
        for i in range(size):
            x[i] = image[i] * scale
        if settled:
            return share / inverse, math.sqrt(rest) / inverse
    return math.nan, math.nan


@compiled
def top_eigenvector(a: Matrix, x: Floats) -> tuple[float, float]:
    """Write the unit eigenvector of the largest eigenvalue, destroying `a`.

    Returns that eigenvalue and an upper bound on the next.
    """
    size, vectors = a.rows, scratch_matrix(a.rows, a.rows)
    largest, following = _power_iteration(a, x)
    if not math.isnan(largest):
        return largest, following
    diagonalize(a, vectors)
    top, following = 0, -math.inf
    for i in range(1, size):
        following = larger(following, smaller(a[i, i], a[top, top]))
        top = i if a[i, i] > a[top, top] else top
    copy(row_of(vectors, top), x, size)
    return a[top, top], following


@compiled
def dot(u: Floats, v: Floats, count: int) -> float:
    total = 0.0
    for i in range(count):
        total = accumulate(total, u[i] * v[i])
    return total


@compiled
def add_multiple(target: Floats, factor: float, source: Floats, count: int) -> None:
    for i in range(count):
        target[i] += factor * source[i]
