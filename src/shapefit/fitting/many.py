"""The verb `fit_many`: check the call, and hand the groups to one of four ways of fitting them.

With `shared` they are one problem (`joint`). Otherwise each stands alone, and is fitted by least
squares (`runs`), robustly (`robust_runs`) or by a zone method (`zone_runs`). Those three give
compiled code a *run* of neighbouring groups at a time. A group that this leaves open is fitted
*singly*, just as `fit` or `ransac` would, which finds its answer or the reason why it has none.
"""

import contextlib
import functools
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar, overload

from numpy.typing import ArrayLike

from ..data.arrays import as_points
from ..data.inputs import array_source
from ..errors import FitError
from ..fitters import fitter_for, resolve
from ..fitters.base import Fitter
from ..fitters.zone_methods import ZONE_METHODS
from ..robust.options import Options
from ..robust.ransac import check_request, robust_fit
from ..shapes._shape import Shape
from .fits import Fits
from .groups import Groups, groups_of
from .methods import fitter_with
from .runs import Outcome, fit_least_squares

Built = TypeVar("Built", bound=Shape)


def _columns(model: Any, groups: Groups) -> int:
    """The model's own number, or else that of the first group that is a table."""
    for index in range(0 if model.dimension else len(groups)):
        with contextlib.suppress(FitError):
            points = as_points(groups.one(index)["points"], None, model.name)
            if len(points):
                return int(points.shape[1])
    return int(model.dimension or 2)


def _fit_singly(
    model: Any,
    fitter: Fitter,
    groups: Groups,
    start: Any,
    search: Options | None,
    index: int,
    seed: int = 0,
) -> Outcome:
    """One group's fit or its reason. With a `search`, the fit is robust."""
    arguments = groups.one(index)
    points, normals = arguments.pop("points"), arguments.pop("normals", None)
    try:
        source = array_source(points, model, **arguments)
        if source.count and source.dimension != fitter.columns:
            raise FitError(f"other groups have {fitter.columns} columns, this {source.dimension}")
        if search is None:
            return fitter.fit_as_suits(source, lambda chosen, some: chosen.fit(some, start))
        return fitter.fit_as_suits(
            source, lambda chosen, some: robust_fit(chosen, some, search, normals, start, seed)
        )
    except FitError as error:
        return FitError(*error.args)  # its traceback would keep the points alive


@overload
def fit_many(model: type[Built], groups: Any, **options: Any) -> Fits[Built]: ...
@overload
def fit_many(model: object, groups: Any, **options: Any) -> Fits[Any]: ...
def fit_many(
    model: Any,
    groups: Any,
    *,
    by: ArrayLike | None = None,
    shared: str | Iterable[str] | None = None,
    robust: bool = False,
    method: str | None = None,
    weights: Any = None,
    sigma: Any = None,
    covariance: Any = None,
    fixed: Mapping[str, ArrayLike] | None = None,
    start: Shape | None = None,
    normals: Any = None,
    **options: Any,
) -> Fits[Any]:
    """Fit each group as `fit` would or, if `robust`, as `ransac` would, with their options.

    `groups` is a sequence of point arrays, a (groups, n, d) array, or one table whose rows `by`
    labels. `weights`, `sigma`, `covariance` and `normals` are laid out as the points are. A group
    that fails keeps its reason, and the rest go on. With `shared`, it is one joint fit in which the
    groups have these fields in common; "axis" is a point and a direction together.

    >>> import shapefit as sf
    >>> sf.fit_many(sf.Circle, [[(1, 0), (0, 1), (-1, 0)], [(0, 0), (1, 1)]]).ok.tolist()
    [True, False]
    """
    # A mistake in the call is no group's fault, so it is raised before any is fitted.
    misplaced = [*options, *["normals"] * (normals is not None)]
    if misplaced and not robust:
        raise TypeError(f"fit_many with robust={robust} takes no {misplaced[0]!r}")
    is_joint = shared is not None and not (isinstance(shared, list | tuple) and len(shared) == 0)
    if is_joint and robust:
        raise FitError("a joint fit is not robust; give the outliers a weight of zero")
    model, search = resolve(model, custom=robust), Options(**options) if robust else None
    parts = groups_of(
        groups, by, model, weights=weights, sigma=sigma, covariance=covariance, normals=normals
    )
    fitter = (fitter_for if robust else fitter_with)(model, _columns(model, parts), method, fixed)
    if search is not None:
        check_request(fitter, search, start, normals is not None)
    elif start is not None:
        start = fitter.check_start(start)

    # Each way is imported by the calls that take it, so that the others do not pay for it.
    fit_singly = functools.partial(_fit_singly, model, fitter, parts, start, search)
    if is_joint:
        from .joint.fit import fit_jointly

        runs, singles = fit_jointly(fitter, parts, shared, fixed or {}, start)
    elif search is not None:
        from .robust_runs import fit_robustly

        runs, singles = fit_robustly(fitter, parts, search, start, fit_singly)
    elif fitter.method in ZONE_METHODS:
        from .zone_runs import fit_zones

        runs, singles = fit_zones(fitter, parts, start, fit_singly)
    else:
        runs, singles = fit_least_squares(fitter, parts, start, fit_singly)
    return Fits(parts.labels, runs, singles, fitter.public_fields())
