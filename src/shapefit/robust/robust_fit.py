"""The steps of a robust fit: search a subsample, set flat things aside, finish on all points."""

import functools
from typing import Any

import numpy as np

from ..data.sampling import sample_of
from ..data.sources import CHUNK, ArraySource, Source
from ..errors import FitError
from ..results.extents.sides import resting_on, with_settled_sides
from ..results.fit import Fit
from .borderline import approach
from .final_fit import checked_up_to, is_inlier, refit_inliers
from .limits import is_within
from .messages import LEAST_SPARE, doubts, refusal
from .search.beside_flats import beside_flats
from .search.candidate import Candidate
from .search.clearing import is_dragged
from .search.findings import Findings
from .search.searches import OVERSTATED, Searches
from .search.subsample import Subsample
from .uneven_noise import ScaledDistance, SigmaDistance, refit_by_axis, ribbon_of
from .workspace import Mask

_CHECKED_INLIERS = 256  # are enough to show a rival shape
_MANY_MORE = 4  # times the points of a sample, for it to be worth a fit before the whole
_WARM_UPS = 2**12, 2**16  # points, on which most rounds of a slowly settling fit are made


def search_and_fit(searches: Searches, start: Any) -> Fit[Any]:
    findings, source, set_aside, as_good = beside_flats(searches, searches.of_all_points(start))
    fitter, options = findings.subsample.fitter, findings.subsample.options
    best = findings.winner or _without_winner(searches, findings)
    if fitter.is_graph:
        best = _mended(searches, findings, best, source, start)
    fit = _finish(searches, findings, best, source)
    is_free = not (findings.threshold or searches.usual_sigma)
    if is_free and is_dragged(findings.subsample, best, fit.shape):  # so no point may join
        held = source.select(functools.partial(is_inlier, fitter, best.shape, best.band, None))[0]
        fit = refit_inliers(fitter, held, best.shape, best.band)
    if findings.subsample.traits.has_sides and not getattr(fitter, "fixed", None):
        for flat in set_aside:  # which took the lowest points of a box that stands on it
            fit.shape = resting_on(fit.shape, flat.found.shape, flat.reach, fit.n_points)
    if fit.n_points < (options.min_inliers or 0):
        raise FitError(
            f"no consensus: the best {fitter.name} in {searches.trials} trials has "
            f"{fit.n_points} inliers, fewer than min_inliers, {int(options.min_inliers or 0)}"
        )
    if options.limits and not is_within(fit.shape, options.limits):
        raise FitError(f"the fit of the best consensus lies outside the limits: {fit.shape}")
    if start is None:
        _refuse_as_fit_would(findings.subsample, best)
    fit.trials, fit.confidence = searches.trials, findings.confidence_in(best)
    for note in doubts(findings, best, fit, as_good):
        fit._add_note(note)
    return fit


def _without_winner(searches: Searches, findings: Findings) -> Candidate:
    """The best that can be said where no shape stands out; or why nothing can."""
    subsample, options = findings.subsample, findings.subsample.options
    if options.threshold and findings.best:
        return findings.best
    if not (options.threshold or options.limits):
        is_few = subsample.spare(subsample.count) < LEAST_SPARE
        if is_few and (everything := findings.fit_all_points()):
            return everything
    if findings.best is None and not options.limits:
        subsample.fitter.fit(searches.source)  # no sample gave a shape, and this may tell why
    raise FitError(refusal(findings, options, searches.trials))


def _mended(
    searches: Searches, findings: Findings, best: Candidate, source: Source, start: Any
) -> Candidate:
    """A graph's feature may have too few points for the search, or even for its subsample."""
    subsample, (sample, rows) = findings.subsample, sample_of(source, CHUNK)
    scales = None if findings.threshold else searches.scales_of(rows)
    bands = np.full(len(rows), best.band) if scales is None else best.band / scales
    limits = subsample.options.limits or {}
    shape = subsample.fitter.mended(
        best.shape, start, sample.points, bands, lambda rival: is_within(rival, limits)
    )
    return best if shape is best.shape else subsample.assess(shape, best.band) or best


def _finish(searches: Searches, findings: Findings, best: Candidate, source: Source) -> Fit[Any]:
    """Settle the threshold and how distances are measured, and fit all the points."""
    subsample, fitter = findings.subsample, findings.subsample.fitter
    shape, threshold, mask = best.shape, best.band, None
    scaled: ScaledDistance | None = None
    if searches.sigma_band and not findings.threshold:
        threshold = min(max(threshold, searches.sigma_band), OVERSTATED * threshold)
    if subsample.traits.has_sides:
        shape = with_settled_sides(shape, subsample.points, threshold)
    is_uneven = source.errors is not None or (source.by_axis and fitter.codimension > 1)
    if searches.usual_sigma and is_uneven:
        scaled = SigmaDistance(searches.usual_sigma, source.shared_errors)
        if source.by_axis:
            sigma = searches.sigma_of(searches.rows[findings][subsample.order[best.inliers]])
            shape, threshold = refit_by_axis(subsample, best, scaled, sigma, source.unit_error)
    elif not findings.threshold and (ribbon := ribbon_of(subsample, best, findings.floor)):
        shape, scaled = ribbon
    elif source.count > _MANY_MORE * subsample.count and not source.by_axis:
        shape, mask = _get_close(subsample, source, shape, threshold)
    elif (
        subsample.count == source.count and isinstance(source, ArraySource) and shape is best.shape
    ):
        mask = np.empty(source.count, np.bool_)
        mask[subsample.order] = best.residuals <= threshold
    return refit_inliers(fitter, source, shape, threshold, scaled, mask)


def _get_close(
    subsample: Subsample, source: Source, shape: Any, threshold: float
) -> tuple[Any, Mask | None]:
    """A shape that needs few refits on all of many points; and its inliers, if they are known."""
    fitter, frame = subsample.fitter, subsample.array("frame")
    if fitter.takes_start:
        shape = approach(fitter, ArraySource(subsample.points), frame, threshold, shape)[0]
        return approach(fitter, source, frame, threshold, shape)
    for size in _WARM_UPS:
        if source.count > _MANY_MORE * size:
            sample = ArraySource(sample_of(source, size)[0].points)
            shape = refit_inliers(fitter, sample, shape, threshold).shape
    return shape, None


def _refuse_as_fit_would(subsample: Subsample, best: Candidate) -> None:
    if best.count <= checked_up_to(subsample.fitter, subsample.traits, subsample.options):
        rows = np.flatnonzero(best.inliers)[:_CHECKED_INLIERS]
        subsample.fitter.fit(ArraySource(subsample.points[rows[subsample.order[rows].argsort()]]))
