"""Put the status of a failed fit into words."""

from collections.abc import Mapping

from ..errors import FitError
from ..solvers import status

_CAUSES = {
    status.NOT_FINITE: "the coordinates or weights span too wide a range to compute with",
    status.TOO_FEW: "too few points: {a_name} needs at least {needed}, but got {count}",
    status.IDENTICAL: "the points are all identical, so they fix no unique {name}",
    status.COLLINEAR: "the points are collinear, so they fix no unique {name}",
    status.COPLANAR: "the points are coplanar, so they fix no unique {name}",
    status.NOT_UNIQUE: "the points fix no unique {name}",
    status.AT_INFINITY: "no {name} fits best: ever larger ones fit better, up to one at infinity",
    status.OTHER_KIND: "the equation that fits best is not that of {a_name}",
    status.NOT_CONVERGED: "the fit of {a_name} did not converge",
    status.SIMPLER_SHAPE: "within their noise, the points fix no unique {name}",
    status.FIXED_CONFLICT: "the best {name} with these fixed values has its axes in another order; "
    "give the longest first, with its own direction",
    status.AMBIGUOUS: "the points fix no unique {name}: distinct ones fit equally well, within the "
    "noise. Say which you mean with start or fixed, or measure more places",
}


def failure(
    outcome: int,
    name: str,
    count: int = 0,
    needed: int = 0,
    advice: Mapping[int, str] | None = None,
) -> FitError:
    a_name = f"an {name}" if name[0] in "aeiou" else f"a {name}"
    cause = _CAUSES[outcome].format(name=name, a_name=a_name, count=count, needed=needed)
    return FitError(f"{cause}; {advice[outcome]}" if advice and outcome in advice else cause)
