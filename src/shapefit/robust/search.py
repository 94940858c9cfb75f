"""A whole robust fit: search a pool, choose the threshold, and finish on all the points."""

from typing import Any

from ..data.checks import check_values
from ..data.sampling import sample_of
from ..data.sources import Source
from ..errors import FitError
from ..fitters.base import Fitter
from ..fitters.diagnosis import failure
from ..results.fit import Fit
from ..solvers import status
from .hunter import Hunter
from .majority import without_consensus
from .normals import check_normals, take_normals
from .options import Options
from .settling import settle

_POOL, _LARGEST_POOL = 4096, 2**17
_POOL_INLIERS = 100  # the pool holds about this many points of the rarest shape asked for
_INNER_TRIALS = 60


def _sharpest(hunter: Hunter, precision: float) -> Hunter:
    """Settle the threshold. Outliers close to the shape can pass for its noise, so look inside
    the band for a sharper shape, for as long as there is one."""
    while True:
        hunter.settle_threshold()
        rows, state, options = hunter.inliers(), hunter.state, hunter.options
        trials = min(_INNER_TRIALS, (options.max_trials or 2**62) - int(state["trials"]))
        if state["stopped"] or trials <= 0 or len(rows) <= hunter.fitter.min_points:
            return hunter
        share = state["min_share"] * len(hunter.pool) / len(rows)
        inner = Hunter(hunter.fitter, hunter.pool[rows], precision, options, state["random"], share)
        inner.search_within(state["threshold"], hunter.normals_for(rows), trials)
        state["trials"] += inner.state["trials"]
        if not inner.has_found:
            return hunter
        inner.state["trials"], inner.state["reached"] = state["trials"], state["reached"]
        inner.settle_threshold()
        if inner.state["threshold"] > state["threshold"] / 2:
            return hunter
        hunter = inner


def robust_fit(fitter: Fitter, source: Source, options: Options, normals: Any = None) -> Fit[Any]:
    check_values(source)
    if normals is not None:
        normals = check_normals(normals, source.count, source.dimension)
    least = int(options.min_inliers or 0)
    if least > source.count:
        raise FitError(f"min_inliers is {least}, but there are only {source.count} points")
    wanted = _POOL_INLIERS * source.count // least if least else 0
    sample, rows = sample_of(source, min(max(_POOL, wanted), _LARGEST_POOL))
    if len(rows) < fitter.min_points:
        raise failure(status.TOO_FEW, fitter.name, len(rows), fitter.min_points)

    # The pool's share of inliers is only an estimate of the whole's.
    share = least / source.count * (1 if len(rows) == source.count else 0.8)
    hunter = Hunter(fitter, sample.points, source.precision, options, options.seed(), share)
    normals_of = None if normals is None else lambda order: take_normals(normals, rows[order])
    hunter.search(normals_of, options.max_trials and int(options.max_trials))
    if hunter.has_found:
        if options.threshold is None:
            hunter = _sharpest(hunter, source.precision)
        fit = settle(fitter, source, hunter.shape_for(source), float(hunter.state["threshold"]))
    else:
        fit = without_consensus(fitter, source, hunter, sample.points)

    fit.trials, fit.confidence = int(hunter.state["trials"]), float(hunter.state["reached"])
    if fit.n_points < least:
        raise FitError(
            f"no consensus: the best {fitter.name} in {fit.trials} trials has {fit.n_points} "
            f"inliers, fewer than min_inliers, {least}"
        )
    if not hunter.allows(fit.shape):
        raise FitError(f"the fit of the best consensus lies outside the limits: {fit.shape}")
    if fit.confidence < options.confidence and not hunter.state["stopped"]:
        fit.notes = (
            f"The {fit.trials} trials ran out at a confidence of {fit.confidence:.3g}, short of "
            f"{options.confidence}: a better {fitter.name} may exist. Raise max_trials.",
        )
    return fit
