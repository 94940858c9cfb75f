"""Few or very noisy points cannot outvote chance, but may still plainly be a shape."""

import contextlib
import math
from typing import Any

import numpy as np

from ..data.arrays import Array
from ..data.sources import Source
from ..errors import FitError
from ..fitters.base import Fitter
from ..results.fit import Fit
from .hunter import Hunter
from .settling import settle

_CLOSE = 0.21  # rms over spread; a sphere in a cube of clutter reaches 0.28, a circle 0.35
_OFF_GRID_TRIALS = 300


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
    # A shape with more freedom has more ways to suit clutter.
    luck = math.exp((min(3 * spare, 1.5 * hunter.state["freedom"]) + choices) / spare)
    return bool(fit.rms * math.sqrt(residuals / spare) * luck < _CLOSE * spread)


def _from_search(source: Source, hunter: Hunter) -> Fit[Any] | None:
    if hunter.state["best"] == 0:
        return None
    hunter.settle_threshold()
    return settle(hunter.fitter, source, hunter.shape(), float(hunter.state["threshold"]))


def _from_plain_fit(source: Source, hunter: Hunter) -> Fit[Any] | None:
    plain = hunter.fitter.fit(source)
    farthest = abs(hunter.fitter.distance(plain.shape, hunter.pool)).max()
    threshold = max(min(1.001 * farthest, 4 * plain.rms), 3 * plain.rms)
    return settle(
        hunter.fitter, source, plain.shape, float(threshold + 8 * hunter.state["rounding"])
    )


def _from_exact_points(source: Source, hunter: Hunter) -> Fit[Any] | None:
    """A handful of whole numbers looks like a grid too coarse to show a shape."""
    left = (hunter.options.max_trials or 2**62) - int(hunter.state["trials"])
    if hunter.state["grid"] == 0 or left <= 0:
        return None
    hunter.search_off_grid(int(hunter.state["trials"] + min(left, _OFF_GRID_TRIALS)))
    return _from_search(source, hunter)


def without_consensus(fitter: Fitter, source: Source, hunter: Hunter, points: Array) -> Fit[Any]:
    """The shape close to most of the points, which `points` samples; or the reason for none."""
    state, options = hunter.state, hunter.options
    is_barren = state["best"] == 0
    if options.threshold is None:
        for candidate in (_from_search, _from_plain_fit, _from_exact_points):
            with contextlib.suppress(FitError):
                fit = candidate(source, hunter)
                if fit and _is_close_majority(fit, fitter, hunter, points):
                    state["reached"] = 1 if candidate is _from_plain_fit else state["reached"]
                    return fit
    if is_barren and not options.limits:
        fitter.fit(source)  # no sample gave a shape, and this may tell why
    message = f"no {fitter.name} stands out from the clutter after {state['trials']} trials"
    if options.limits:
        message += " within the limits"
    if hunter.last_failure and is_barren:
        message += f" ({hunter.last_failure})"
    raise FitError(
        f"no consensus: {message}; if there is one, raise max_trials or give a threshold"
    )
