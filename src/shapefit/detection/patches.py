"""A shape with the points that bear it, and the choice of that shape among the models."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..data.arrays import Array
from ..data.sources import ArraySource, spread_rows
from ..errors import FitError
from ..fitters.base import Fitter
from .graph import Graph, Rows

_SAMPLE = 256
_BLOCK = 2**14
_MOST_INDEPENDENT, _FEWEST_INDEPENDENT = 100, 12
_WHITE = 0.04  # a correlation of neighbours' residuals that leaves a richer model nothing to gain


def freedom_of(fitter: Fitter) -> int:
    return getattr(fitter, "freedom", fitter.min_points * fitter.codimension)


@functools.cache
def _chi(codimension: int, share: float) -> float:
    """The distance that holds this share of normal noise, in standard deviations."""
    from scipy.special import gammaincinv

    return math.sqrt(2 * gammaincinv(codimension / 2, share))


@dataclasses.dataclass(slots=True)
class Patch:
    fitter: Fitter
    shape: Any
    noise: float  # a standard deviation
    band: float  # the largest distance of an inlier
    rows: Rows  # in a graph

    def residuals(self, points: Array) -> Array:
        return self.fitter.distance(self.shape, points)

    def distances(self, graph: Graph, rows: Rows) -> Array:
        out = np.empty(len(rows))
        for start in range(0, len(rows), _BLOCK):
            block = slice(start, start + _BLOCK)
            out[block] = self.residuals(graph.points.take(rows[block], 0))
        return np.abs(out, out)

    def cosines(self, points: Array, directions: Array) -> Array:
        """Between the shape's normal at each point and a unit direction, without sign."""
        step = self.band * directions
        return abs(self.residuals(points + step) - self.residuals(points - step)) / (2 * self.band)


def sample_of(rows: Rows, count: int = _SAMPLE) -> Rows:
    return rows if len(rows) <= count else rows[spread_rows(len(rows), count)]


@dataclasses.dataclass(slots=True)
class Chooser:
    """Fits patches. The fitters share a codimension, and the simplest comes first."""

    fitters: Sequence[Fitter]
    threshold: float | None
    finest: float  # the narrowest band that the coordinates' digits allow

    def _patch(self, fitter: Fitter, shape: Any, distances: Array, rows: Rows) -> Patch:
        """The noise comes from the median, and then from the squares within three deviations."""
        codimension, count = fitter.codimension, len(distances)
        spare = max(count - freedom_of(fitter) / codimension, 1)
        cut = _chi(codimension, 0.9973) * (1 + 4 / spare)
        median = np.partition(distances, count // 2)[count // 2]
        near = distances[distances <= median * count / spare * cut / _chi(codimension, 0.5)]
        noise = math.hypot(*near.tolist()) * math.sqrt(
            count / spare / 0.973 / codimension / len(near)
        )
        noise = max(noise, self.finest / 3)
        return Patch(fitter, shape, noise, self.threshold or max(cut * noise, self.finest), rows)

    def fit(self, fitter: Fitter, points: Array, rows: Rows, start: Any = None) -> Patch | None:
        """Least squares on these points of the patch, and again without those that stray."""
        kept = points
        try:
            for _ in range(3):
                start = fitter.fit(ArraySource(kept), start if fitter.takes_start else None).shape
                distances = np.fmin(abs(fitter.distance(start, points)), 1e300)
                patch = self._patch(fitter, start, distances, rows)
                is_near = distances <= 3.5 * patch.noise
                if np.count_nonzero(is_near) == len(kept):
                    break
                kept = points[is_near]
        except FitError:
            return None
        return patch

    def refit(self, patch: Patch, graph: Graph, rows: Rows, count: int = _SAMPLE) -> Patch | None:
        return self.fit(patch.fitter, graph.points[sample_of(rows, count)], rows, patch.shape)

    def choose(self, graph: Graph, rows: Rows, earlier: Patch | None = None) -> Patch | None:
        """The simplest model that no richer one beats by a likelihood-ratio test."""
        sample = sample_of(rows)
        points, neighbours = graph.points[sample], graph.points[graph.links[sample].ravel()]
        reach = (
            float(
                np.median(
                    np.linalg.norm(graph.offsets(sample[:: 1 + len(sample) // 16])[:, -1], axis=1)
                )
            )
            * graph.units[0]
        )
        best = None
        for fitter in self.fitters:
            if len(rows) < 2 * fitter.min_points:
                break
            is_known = earlier is not None and earlier.fitter is fitter
            rival = self.fit(fitter, points, rows, earlier.shape if earlier and is_known else None)
            if rival is None:
                continue
            correlation = _correlation(rival, points, neighbours)
            if best is None or _beats(rival, best, points, correlation):
                best = rival
                is_white = correlation < _WHITE and (best.noise < reach / 6 or len(rows) > _SAMPLE)
                if is_white or best.noise <= self.finest / 3:
                    break
        return best


def _correlation(patch: Patch, points: Array, neighbours: Array) -> float:
    """Of the residuals of neighbours: near 0 for noise, and near 1 for a form that is missed."""
    if patch.fitter.codimension > 1:  # distances without a sign tell too little
        return _WHITE
    own, others = (patch.residuals(p) / patch.noise for p in (points, neighbours))
    own, others = np.where(abs(own) < 4, own, 0), others.reshape(len(own), -1)
    is_near = abs(others) < 4
    means = np.where(is_near, others, 0).sum(1) / np.maximum(is_near.sum(1), 1)
    return min(float(own @ means / (own @ own + 1e-9)), 0.999)


def _beats(rival: Patch, best: Patch, points: Array, correlation: float) -> bool:
    """Residuals that go together count as fewer, and even many count as only a hundred: no real
    wall is so flat that enough points could not prove it curved."""
    unit = min(rival.noise, best.noise)
    costs = [np.fmin(abs(p.residuals(points)) / unit, 4) for p in (best, rival)]
    gain = math.log((costs[0] @ costs[0] + 1e-3) / (costs[1] @ costs[1] + 1e-3))
    codimension, correlation = rival.fitter.codimension, max(correlation, 0)
    spare = len(points) * codimension - freedom_of(rival.fitter)
    independent = max(spare / (1 + 12 * correlation / (1 - correlation)), _FEWEST_INDEPENDENT)
    added = freedom_of(rival.fitter) - freedom_of(best.fitter)
    return min(independent, spare, _MOST_INDEPENDENT) * gain > (6 + 3 * added if added else 0)
