"""Measure a scene's form error from the regions that were found as if it had none."""

import math

import numpy as np

from .found import Rows
from .labelling import Labelling
from .objective import USUAL_FORM, Form
from .points import sampled

# Correlations of neighbours' residuals that count as none, and as all. Little shows even in a wavy
# scene, since a region ends where its form error reaches the noise.
_WHITE, _WAVY = 0.03, 0.15
_NEIGHBOURS, _SAMPLE = 4, 1024  # the adjacent points; enough to tell a correlation of 0.03
_SIZEABLE, _ENOUGH = 50, 7  # under seven regions of fifty points prove little
# For the same reason, a region's noise over its radius is the slope of the form error. This many
# times as much is forgiven.
_FORGIVEN = 3.0
_SURELY_WAVY = 0.25  # the waviness from which all of that is forgiven


def _median(values: list[float], weights: list[int]) -> float:
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))


def correlation(labelling: Labelling, label: int, rows: Rows) -> float:
    """Between the residuals of points that are adjacent along the shape.

    Those that are nearest in space would agree even in white noise, if that is thick.
    """
    graph, hypothesis = labelling.graph, labelling.hypotheses[label]
    nearest = graph.nearest[sampled(rows, _SAMPLE)]
    residuals = graph.distances(hypothesis.values, nearest.ravel()).reshape(nearest.shape)
    if graph.codimension > 1:  # distances have no sign, but large ones still go together
        residuals -= residuals[:, 0].mean()
    own, theirs, places = residuals[:, 0], residuals[:, 1:], graph.places.take(nearest, 0)
    links = places[:, 1:] - places[:, :1]
    along = np.einsum("ijk,ijk->ij", links, links) - (theirs - own[:, None]) ** 2
    theirs = theirs * (labelling.label[nearest[:, 1:]] == label)
    adjacent = np.take_along_axis(theirs, np.argsort(along, 1)[:, :_NEIGHBOURS], 1)
    least = len(own) * hypothesis.noise**2 / 2  # exact residuals show nothing
    return float(own @ adjacent.mean(1) / max(own @ own, least))


def _slope(labelling: Labelling, regions: dict[int, Rows]) -> float:
    """The usual noise over radius. Tufts of foliage say nothing about the form of a face."""
    graph, shapes = labelling.graph, labelling.hypotheses
    faces = {label: rows for label, rows in regions.items() if not graph.is_tufted(rows)}
    slopes = [
        shapes[label].noise * math.sqrt(3) / math.hypot(*graph.half_sides(rows))
        for label, rows in faces.items()
    ]
    return _median(slopes, [len(rows) for rows in faces.values()]) if faces else 0.0


def doubt_exactness(labelling: Labelling) -> None:
    """Two rows of a depth camera's pixels lie in an exact plane. If most points still lie in
    rough regions, the cloud has their noise, and such planes gain nothing by being sharper."""
    objective, shapes = labelling.objective, labelling.hypotheses
    noise = _median([shape.misfit for shape in shapes], labelling.sizes().tolist())
    if noise > 2 * objective.noise:
        objective.set_noise(noise, is_exact=False)
        for shape in shapes:
            shape.floor = max(shape.floor, objective.floor)
        labelling.tidy(math.inf)


def _share_of_terraces(labelling: Labelling) -> float:
    """Of the noise's variance. Steps of depth beat with the rows of pixels, and each tooth of that
    saw is a plane whose own residuals look white."""
    objective, graph = labelling.objective, labelling.graph
    if objective.is_exact or not graph.space.is_terraced:
        return 0.0
    return min(float(np.median(graph.rounding)) / objective.noise, 1) ** 2


def measure_form(labelling: Labelling) -> Form:
    """As in the region of the median point."""
    regions = labelling.regions()
    if not regions:
        return Form()
    sizes = [len(rows) for rows in regions.values()]
    correlations = [correlation(labelling, *region) for region in regions.items()]
    waviness = min(max((_median(correlations, sizes) - _WHITE) / (_WAVY - _WHITE), 0), 1)
    sizeable = sum(size > _SIZEABLE for size in sizes)
    waviness *= sizeable**2 / (sizeable**2 + _ENOUGH**2)
    waviness = max(waviness, _share_of_terraces(labelling))
    measured = _FORGIVEN * waviness * _slope(labelling, regions) if waviness else 0.0
    return Form(waviness, measured, USUAL_FORM * min(waviness / _SURELY_WAVY, 1))
