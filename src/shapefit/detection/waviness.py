"""Measure a scene's form error from the regions that were found as if it had none."""

import math

import numpy as np

from ..data.arrays import Array
from .found import Rows
from .labelling import Labelling
from .objective import USUAL_FORM, Form
from .points import sampled

_WHITE, _WAVY = 0.03, 0.3  # correlations of neighbours' residuals that count as none, and as all
_NEIGHBOURS, _SAMPLE = 4, 1024  # the adjacent points; enough to tell a correlation of 0.03
_SIZEABLE, _ENOUGH = 50, 10  # under ten regions of fifty points prove little
# A region ends where its form error reaches the noise, so the noise over its radius is the slope
# of that error. This many times as much is forgiven.
_FORGIVEN = 3.0
_SURELY_WAVY = 0.25  # the waviness from which all of that is forgiven


def _median(values: list[float], weights: list[int]) -> float:
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))


def _correlation(labelling: Labelling, label: int, rows: Rows, residuals: Array) -> float:
    """Between the residuals of linked points. `residuals` is room, all zero before and after."""
    graph, hypothesis, sample = labelling.graph, labelling.hypotheses[label], sampled(rows, _SAMPLE)
    beside = graph.nearest[sample, 1 : _NEIGHBOURS + 1]
    needed = np.r_[sample, beside[labelling.label[beside] == label]]
    residuals[needed] = graph.distances(hypothesis.values, needed) / hypothesis.noise
    if graph.codimension > 1:  # distances have no sign, but large ones still go together
        residuals[needed] -= residuals[sample].mean()
    own, theirs = residuals[sample], residuals[beside].mean(1)
    residuals[needed] = 0
    return float(own @ theirs / max(own @ own, len(own) / 2))  # exact residuals show nothing


def measure_form(labelling: Labelling) -> Form:
    """As in the region of the median point."""
    regions, room = labelling.regions(), np.zeros(len(labelling.graph))
    if not regions:
        return Form()
    sizes = [len(rows) for rows in regions.values()]
    correlations = [_correlation(labelling, *region, room) for region in regions.items()]
    slopes = [
        labelling.hypotheses[label].noise
        * math.sqrt(3)
        / math.hypot(*labelling.graph.half_sides(rows))
        for label, rows in regions.items()
    ]
    waviness = min(max((_median(correlations, sizes) - _WHITE) / (_WAVY - _WHITE), 0), 1)
    sizeable = sum(size > _SIZEABLE for size in sizes)
    waviness *= sizeable**2 / (sizeable**2 + _ENOUGH**2)
    measured = _FORGIVEN * waviness * _median(slopes, sizes)
    return Form(waviness, measured, USUAL_FORM * min(waviness / _SURELY_WAVY, 1))
