"""Fit a patch, and choose its model: the simplest that no richer one beats."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..data.arrays import Array
from ..errors import FitError
from ..fitters.base import Fitter
from .graph import Graph, Rows
from .patches import SAMPLE, Patch, breadth, dimension_of, freedom_of, thinned

_GLANCE = 64  # points on which a model is first fitted with no start, which is slow
_MOST_INDEPENDENT, _FEWEST_INDEPENDENT = 50, 8
_SLIGHT = 0.01  # of a patch's breadth: a change of form that must halve the rms to count


@functools.cache
def _chi(codimension: int, share: float) -> float:
    """The distance that holds this share of normal noise, over its rms distance."""
    from scipy.special import gammaincinv

    return math.sqrt(2 * gammaincinv(codimension / 2, share) / codimension)


def _is_folded(patch: Patch, points: Array) -> bool:
    """Whether the shape bends within its own noise, as a thin ellipse does around a line.

    It then gains by soaking up noise. The Laplacian of the distance is the sum of curvatures.
    """
    if patch.fitter.codimension > 1:
        return False
    step, columns = 3 * patch.noise, points.shape[1]
    moves = step * np.concatenate([np.eye(columns), -np.eye(columns)])
    moved = patch.residuals((points[:, None] + moves).reshape(-1, columns))
    bend = (moved.mean() - patch.residuals(points).mean()) * 2 * columns
    return not abs(bend) < 0.7 * step


@dataclasses.dataclass(slots=True)
class Chooser:
    """The fitters share a codimension, and the simplest comes first."""

    fitters: Sequence[Fitter]
    threshold: float | None
    finest: float  # the narrowest band that the coordinates' grid or digits allow

    def _patch(self, fitter: Fitter, shape: Any, distances: Array, rows: Rows) -> Patch:
        """The noise comes from the median, and then from the squares within three deviations."""
        codimension, count = fitter.codimension, len(distances)
        spare = max(count - freedom_of(fitter) / codimension, 1)
        cut = _chi(codimension, 0.9973) * (1 + 4 / spare)
        median = np.partition(distances, count // 2)[count // 2]
        rough = max(median * count / spare / _chi(codimension, 0.5), self.finest / 3)
        near = distances[distances <= cut * rough] / rough
        noise = rough * math.sqrt(near @ near / len(near) * count / spare / 0.973)
        noise = max(noise, self.finest / 3)
        return Patch(fitter, shape, noise, self.threshold or cut * noise, rows)

    def _fit(self, fitter: Fitter, points: Array, rows: Rows, start: Any) -> Patch | None:
        """Least squares on these points of the patch, and again without those that stray."""
        kept = points
        try:
            for _ in range(3):
                start = fitter.fit_sample(kept, start)
                distances = np.fmin(abs(fitter.distance(start, points)), 1e300)
                patch = self._patch(fitter, start, distances, rows)
                is_near = distances <= 3.5 * patch.noise
                if np.count_nonzero(is_near) == len(kept):
                    break
                kept = points[is_near]
        except FitError:
            return None
        return patch

    def refit(self, patch: Patch, graph: Graph, rows: Rows, count: int = SAMPLE) -> Patch | None:
        return self._fit(patch.fitter, graph.points[thinned(rows, count)], rows, patch.shape)

    def _gain(self, rival: Patch, best: Patch, points: Array) -> float:
        """The log of the ratio of their truncated squares. Nothing finer than the grid counts."""
        unit = max(min(rival.noise, best.noise), self.finest)
        floor = len(points) * (self.finest / unit) ** 2
        old, new = (np.fmin(abs(p.residuals(points)) / unit, 4) for p in (best, rival))
        return math.log((old @ old + floor + 1e-9) / (new @ new + floor + 1e-9))

    def _beats(self, rival: Patch, best: Patch, points: Array, units: Array, broad: float) -> bool:
        """A likelihood-ratio test. Residuals that go together count as fewer, and even many count
        as fifty: no real wall is so flat that enough points could not prove it curved."""
        gain = self._gain(rival, best, points)
        added = freedom_of(rival.fitter) - freedom_of(best.fitter)
        needed = 6 + 3 * added if added else 0
        spare = len(points) * rival.fitter.codimension - freedom_of(rival.fitter)
        if min(spare, _MOST_INDEPENDENT) * gain <= needed or _is_folded(rival, points[::4].copy()):
            return False
        is_slight = best.noise * math.sqrt(-math.expm1(-gain)) < _SLIGHT * broad
        if added and is_slight and gain < 2 * math.log(2):
            return False
        if _FEWEST_INDEPENDENT * gain > needed:
            return True
        correlation = max(rival.correlation(points, units), 0)
        return spare / (1 + 30 * correlation / (1 - correlation)) * gain > needed

    def _rival(self, fitter: Fitter, graph: Graph, rows: Rows, best: Patch | None) -> Patch | None:
        glance = graph.points[thinned(rows, max(_GLANCE, 4 * fitter.min_points))]
        rival = self._fit(fitter, glance, rows, None)
        if rival is None or len(glance) == len(rows):
            return rival
        has_hope = not best or self._gain(rival, best, glance) > 0.05
        return self.refit(rival, graph, rows) if has_hope else None

    def choose(
        self, graph: Graph, rows: Rows, earlier: Patch | None, thorough: bool = False
    ) -> Patch | None:
        """Unless `thorough`, it stops at a model whose residuals are about all noise."""
        points, best = graph.points[thinned(rows)], None
        broad = breadth(graph, rows, dimension_of(self.fitters[0]))
        white = 0.15 if not thorough else 0.03 if len(rows) >= SAMPLE else -1
        for fitter in self.fitters:
            if len(rows) < 2 * fitter.min_points:
                break
            start = earlier if earlier and earlier.fitter is fitter else None
            rival = start and self.refit(start, graph, rows)
            rival = rival or self._rival(fitter, graph, rows, best)
            if rival and (best is None or self._beats(rival, best, points, graph.units, broad)):
                best = rival
                if fitter is self.fitters[-1] or abs(best.residuals(points)).max() <= self.finest:
                    break
                if broad > 6 * best.noise and best.correlation(points, graph.units) < white:
                    break
        return best
