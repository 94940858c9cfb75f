"""Choose between orthogonal distance and ordinary regression, for a graph with no errors by axis.

Orthogonal distance is the default. It misleads or fails where the noise is as wide as the graph's
features, as when y is in counts. Regression then takes its place, if the points show that their
inputs are exact.
"""

import contextlib
from typing import Any

from ..data.sampling import sample_of
from ..data.sources import ArraySource, Source
from ..errors import FitError
from ..models.diagnosis import note_on_regression
from ..models.exact_inputs import shows_exact_inputs
from ..results.fit import Fit
from ..solvers.state import statistic_place
from .base import FitBy, Fitter
from .lazy_fit import LazyFit

_IS_BLURRED = statistic_place("is_blurred")
_MANY = 2**16  # points; an orthogonal fit of more may take many seconds to fail
_TRIAL = 2**11  # of so many points, to choose by first
_EVIDENCE = 2**14  # points, whose misses are examined


def _regression(
    along_y: Fitter, source: Source, fit_by: FitBy, is_only_fit: bool
) -> Fit[Any] | None:
    """With its note; or None, if it fails or the points do not call for it."""
    with contextlib.suppress(FitError):
        fit, sample = fit_by(along_y, source), sample_of(source, _EVIDENCE)[0]
        locus = fit.shape._spec.compiled_model.locus
        if shows_exact_inputs(locus, fit.shape._values, sample, is_only_fit):
            fit._add_note(note_on_regression(locus))
            return fit
    return None


def _chosen(orthogonal: Fitter, along_y: Fitter, source: Source, fit_by: FitBy) -> Fit[Any]:
    try:
        fit = fit_by(orthogonal, source)
    except FitError:
        if regression := _regression(along_y, source, fit_by, is_only_fit=True):
            return regression
        raise
    assert isinstance(fit, LazyFit)
    if not fit._result[_IS_BLURRED]:
        return fit
    return _regression(along_y, source, fit_by, is_only_fit=False) or fit


def fit_graph(orthogonal: Fitter, along_y: Fitter, source: Source, fit_by: FitBy) -> Fit[Any]:
    if source.count > _MANY:
        with contextlib.suppress(FitError):
            points, weights, *_ = sample_of(source, _TRIAL)[0]
            sample = ArraySource(points, weights if len(weights) else None)
            trial = _chosen(orthogonal, along_y, sample, fit_by)
            is_regression = isinstance(trial, LazyFit) and trial._solver.by_axis
            if is_regression and (fit := _regression(along_y, source, fit_by, is_only_fit=True)):
                return fit
    return _chosen(orthogonal, along_y, source, fit_by)
