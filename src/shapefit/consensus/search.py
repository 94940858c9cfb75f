"""A whole robust fit: search a pool, choose the threshold, and finish on all the points."""

import contextlib
import math
from typing import Any

import numpy as np

from ..data.arrays import Array
from ..data.inputs import check_values
from ..data.sources import Source, sample_of
from ..errors import FitError
from ..fitters.base import Fitter
from ..fitters.diagnosis import failure
from ..kernels import status
from ..results import Fit
from .hunter import Hunter
from .normals import check_normals, take_normals
from .options import Options
from .settling import settle

_POOL, _LARGEST_POOL = 4096, 2**17
_POOL_INLIERS = 100  # the pool holds about this many points of the rarest shape asked for
_INNER_TRIALS = 60
_CLOSE = 0.21  # rms over spread; a sphere in a cube of clutter reaches 0.28, a circle 0.35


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


def _is_close_majority(fit: Fit[Any], fitter: Fitter, hunter: Hunter, points: Array) -> bool:
    """Whether most points lie closer to the shape than clutter does, even by a lucky choice."""
    threshold, spatial = fit.threshold or 0, hunter.state["spatial"]
    share = float(np.mean(abs(fitter.distance(fit.shape, points)) <= threshold))
    distinct = hunter.pool[abs(fitter.distance(fit.shape, hunter.pool)) <= threshold]
    residuals = len(distinct) * fitter.codimension
    spare = residuals - hunter.state["freedom"]
    if share < 0.6 or spare <= 0:
        return share == 1 and len(distinct) == len(hunter.pool)  # minimal points fit exactly
    spread = np.linalg.norm((distinct - distinct[0])[:, :spatial].std(axis=0))
    choices = -len(distinct) * (math.log(share) + (1 / share - 1) * math.log(1 - share or 1))
    luck = math.exp((3 + choices) / spare)
    return bool(fit.rms * math.sqrt(residuals / spare) * luck < _CLOSE * spread)


def _without_consensus(fitter: Fitter, source: Source, hunter: Hunter, points: Array) -> Fit[Any]:
    """Few or very noisy points cannot outvote chance, but may still plainly be a shape."""
    state, options = hunter.state, hunter.options
    if state["best"] == 0 and not options.limits:
        fitter.fit(source)  # no sample gave a shape, and this may tell why
    for is_plain in (False, True) if options.threshold is None else ():
        with contextlib.suppress(FitError):
            if is_plain:
                plain = fitter.fit(source)
                farthest = abs(fitter.distance(plain.shape, hunter.pool)).max()
                widest = max(min(1.001 * farthest, 4 * plain.rms), 3 * plain.rms)
                shape, threshold = plain.shape, max(widest, 8 * state["rounding"])
            elif state["best"] > 0:
                hunter.settle_threshold()
                shape, threshold = hunter.shape(), state["threshold"]
            else:
                continue
            fit = settle(fitter, source, shape, float(threshold))
            if _is_close_majority(fit, fitter, hunter, points):
                state["reached"] = 1 if is_plain else state["reached"]
                return fit
    message = (
        f"no consensus: no {fitter.name} stands out from the clutter after {state['trials']} trials"
    )
    if options.limits:
        message += " within the limits"
    if hunter.last_failure and state["best"] == 0:
        message += f" ({hunter.last_failure})"
    raise FitError(
        f"{message}; if there is one, raise max_trials or give a threshold that suits it"
    )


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
        fit = settle(fitter, source, hunter.shape(), float(hunter.state["threshold"]))
    else:
        fit = _without_consensus(fitter, source, hunter, sample.points)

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
