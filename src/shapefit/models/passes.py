"""The loops over points of a model, as graphs. They read the user's coordinates as they are."""

from typing import Any

from ..jit.tracing.derivatives import derivatives
from ..jit.tracing.linalg import forward_substitute
from ..jit.tracing.symbols import Value
from ..solvers.traced.passes import symbols, weighted_sums
from .formula import Graph
from .loci import Contact, Locus


def formula_equations(contact: Contact, weighted: bool) -> list[Value]:
    """The Gram matrix of [Jacobian | residual], and then the members of `descent.Totals`."""
    sums = weighted_sums(weighted)
    count, gram = sums.count(), sums.gram(contact.rows)
    totals = (sums.of_products(1.0, v) for v in (1.0, contact.plain_square, contact.rounding))
    return [*gram, count, *totals]


def normal_equations(locus: Locus, weighted: bool) -> list[Value]:
    """As a built-in shape gives them: in the frame's units of length and of weight."""
    d = locus.dimension
    frame = symbols("frame", 2 * d + 1)
    sums, rows = weighted_sums(weighted, frame[-1]), locus.contact(symbols("point", d)).rows
    return [*sums.gram(rows * (1 / frame[d])), sums.count()]


def feature_scatter(features: Graph, weighted: bool) -> list[Value]:
    """The scatter of the features and the count; then the scatter of their gradients, the total
    weight, and the sum of squared distances from the origin."""
    point, sums = symbols("point", features.arity), weighted_sums(weighted)
    values = features.at(point)
    scatter, gradients = sums.gram([values]), sums.gram([derivatives(values, x) for x in point])
    square = sum(sums.of_products(x, x) for x in point)
    return [*scatter, sums.count(), *gradients, sums.of_products(1.0, 1.0), square]


def feature_rescatter(features: Graph, weighted: bool) -> list[Value]:
    """The scatter of what a factor with a unit diagonal leaves of the features, and the count."""
    size, sums = len(features.outputs), weighted_sums(weighted)
    lower: Any = symbols("state", size * size).reshape(size, size)
    lower[range(size), range(size)] = 1.0
    rest = forward_substitute(lower, features.at(symbols("point", features.arity)))
    return [*sums.gram([rest]), sums.count()]
