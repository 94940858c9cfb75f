"""The loops over points of a model, as graphs. They read the user's coordinates as they are."""

from typing import Any, NamedTuple

from ..jit.tracing.derivatives import derivatives
from ..jit.tracing.linalg import forward_substitute
from ..jit.tracing.symbols import Value
from ..solvers.traced_passes import error_factor, symbols, weighted_sums
from .formula import Graph
from .loci import Locus


class Noise(NamedTuple):
    """What a pass is told of the points' errors."""

    width: int = 0  # the numbers in a row of errors; none if they are alike in all directions
    is_shared: bool = False  # the one row follows the parameters in the state
    is_rough: bool = False  # the foot is not sought, which is exact if the first columns are


def formula_equations(locus: Locus, noise: Noise, weighted: bool) -> list[Value] | None:
    """The Gram matrix of [Jacobian | residual], and then the members of `optimize.Totals`."""
    d, size = locus.dimension, locus.graph.size
    row = symbols("state", size + d)[size:] if noise.is_shared else symbols("errors", noise.width)
    contact_of = locus.rough_contact if noise.is_rough else locus.contact
    contact = contact_of(symbols("point", d), error_factor(row, d) if noise.width else None)
    if contact is None:
        return None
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
