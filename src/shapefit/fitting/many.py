"""The verb `fit_many`."""

import contextlib
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar, overload

from numpy.typing import ArrayLike

from ..data.arrays import as_points
from ..data.inputs import array_source
from ..data.threads import run_tasks
from ..errors import FitError
from ..fitters import fitter_for, resolve
from ..fitters.zone_methods import ZONE_METHODS
from ..noise.sample import room_for_groups
from ..results.fit import Fit
from ..robust.options import Options
from ..robust.ransac import check_request, robust_fit
from ..shapes._shape import Shape
from .fits import Fits, Run
from .groups import Groups, groups_of
from .methods import fitter_with
from .runs import cut_runs, fit_run

Built = TypeVar("Built", bound=Shape)
Singles = dict[int, Fit[Any] | FitError]


def _columns(model: Any, groups: Groups) -> int:
    """The model's own number, or else that of the first group that is a table."""
    for index in range(0 if model.dimension else len(groups)):
        with contextlib.suppress(FitError):
            points = as_points(groups.one(index)["points"], None, model.name)
            if len(points):
                return int(points.shape[1])
    return int(model.dimension or 2)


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
    misplaced = [*options, *["normals"] * (normals is not None)]
    if misplaced and not robust:
        raise TypeError(f"fit_many with robust={robust} takes no {misplaced[0]!r}")
    model, search = resolve(model, custom=robust), Options(**options)
    parts = groups_of(
        groups, by, model, weights=weights, sigma=sigma, covariance=covariance, normals=normals
    )
    fitter = (fitter_for if robust else fitter_with)(model, _columns(model, parts), method, fixed)
    # A mistake in the call is no group's fault.
    if robust:
        check_request(fitter, search, start, normals is not None)
    elif start is not None:
        start = fitter.check_start(start)
    if shared is not None and not (isinstance(shared, list | tuple) and len(shared) == 0):
        from .joint.fit import fit_jointly  # separate fits do not pay for this import

        if robust:
            raise FitError("a joint fit is not robust; give the outliers a weight of zero")
        joint = fit_jointly(fitter, parts, shared, fixed or {}, start)
        return Fits(parts.labels, [], joint, fitter.public_fields())

    def fit_one(index: int, seed: int = 0) -> Fit[Any] | FitError:
        arguments = parts.one(index)
        points, own_normals = arguments.pop("points"), arguments.pop("normals", None)
        try:
            source = array_source(points, model, **arguments)
            if source.count and source.dimension != fitter.columns:
                raise FitError(
                    f"other groups have {fitter.columns} columns, this {source.dimension}"
                )
            if not robust:
                return fitter.fit(source, start)
            return robust_fit(fitter, source, search, own_normals, start, seed)
        except FitError as error:
            return FitError(*error.args)  # its traceback would keep the points alive

    def fit_part(k: int) -> tuple[Run | None, Singles]:
        run, left = fit_run(fitter, parts, cuts[k], cuts[k + 1], start, room)
        return run, {index: fit_one(index) for index in left}

    if robust:
        from .robust_runs import fit_robustly  # other batches do not pay for this import

        runs, singles = fit_robustly(fitter, parts, search, start, fit_one)
        return Fits(parts.labels, runs, singles, fitter.public_fields())
    if fitter.method in ZONE_METHODS and start is None:
        from .zone_runs import fit_zones

        return Fits(parts.labels, [], fit_zones(fitter, parts, fit_one), fitter.public_fields())
    cuts = cut_runs(parts, fitter)
    count, room = len(cuts) - 1, None
    if count > 1 and fitter.spec and fitter.takes_start:  # geometric fits keep samples
        is_weighted = weights is not None or sigma is not None
        room = room_for_groups(parts.bounds[1:] - parts.bounds[:-1], fitter.columns, is_weighted)
    done = (
        run_tasks(fit_part, count) if fitter.is_thread_safe else [fit_part(k) for k in range(count)]
    )
    singles = {index: outcome for _, some in done for index, outcome in some.items()}
    return Fits(parts.labels, [run for run, _ in done if run], singles, fitter.public_fields())
