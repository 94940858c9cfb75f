"""What a pass knows of the points' errors. Each variant is compiled apart, under its own name."""

from typing import Any, NamedTuple

import numpy as np

from ..data.arrays import Array
from ..jit.tracing.symbols import vector
from ..solvers.traced.passes import error_factor, symbols
from .loci import Explicit, Locus, Regression


class Variant(NamedTuple):
    """By default, errors are alike in all directions."""

    # "shared": by axis, after the parameters in the state. "uneven": by axis, for each point.
    # "correlated": with correlations too. Or constants by axis, with commas between them.
    errors: str = ""
    # Of an explicit model: "regression" if its first columns are exact, "inverse" if its last is.
    exact: str = ""

    def name(self, routine: str) -> str:
        return " ".join(filter(None, (*self, routine)))

    def locus(self, locus: Locus) -> Locus:
        """The statement of the model that suits these errors."""
        if self.exact and isinstance(locus, Explicit):
            is_regression = self.exact == "regression"
            return (
                Regression(locus.graph, locus.dimension) if is_regression else locus.as_implicit()
            )
        return locus

    def factor(self, locus: Locus) -> Any:
        """The S of a point's errors, as a pass reads it; None for the identity."""
        d, size = locus.dimension, locus.graph.size
        if self.errors == "shared":
            return error_factor(symbols("state", size + d)[size:], d)
        if self.errors in ("uneven", "correlated"):
            return error_factor(
                symbols("errors", d * (d + 1) // 2 if self.errors == "correlated" else d), d
            )
        return error_factor(vector(map(float, self.errors.split(","))), d) if self.errors else None


def split_name(name: str) -> tuple[Variant, str]:
    *words, routine = name.split()
    return Variant(*words), routine


def variant_for(locus: Locus, errors: Any, kind: str = "") -> Variant:
    """For these rows of errors, which may be lazy. By default they are each point's own."""
    d, k, exact = locus.dimension, locus.graph.arity, ""
    if isinstance(locus, Explicit):
        if not errors[:, :k].any():
            exact = "regression"
        elif locus.codimension == 1 and not errors[:, k].all():
            exact = "inverse"
    return Variant(kind or ("correlated" if errors.shape[1] > d else "uneven"), exact)


def constant_variant(locus: Locus, errors: Array) -> Variant:
    """With these errors by axis in its code, for callers that know only built-in shapes' passes."""
    return variant_for(locus, np.atleast_2d(errors), ",".join(map(repr, errors.tolist())))
