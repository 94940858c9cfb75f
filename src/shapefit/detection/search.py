"""Grow patches from seeds, the large ones first, and share the points out among them.

This is region growing with a rising order of model (Besl and Jain, 1988).
"""

import dataclasses
import math
from collections.abc import Callable

import numpy as np

from ..data.arrays import Array
from .graph import Graph, Mask, Rows
from .patches import Chooser, Patch, sample_of
from .verdicts import dimension_of, is_shape, slimness

_FREE = -1
_COARSEST, _REFINEMENT = 2048, 4
_SEED = 16  # points, for each dimension of the shape
_ROUGHEST = 0.4
_HALO = 2  # in bands: the tails of a shape's noise, which must not pass for shapes of their own
_ROUNDS = 200
_STRIKES = 3
_TILT = math.cos(math.radians(35))  # the most by which a given normal may differ


Progress = Callable[[float], object]


def part_of(progress: Progress, start: float, share: float) -> Progress:
    return lambda done: progress(start + share * done)


class Search:
    def __init__(self, graph: Graph, normals: Callable[[Rows], Array] | None) -> None:
        self.graph, self._normals = graph, normals
        self.patches: list[Patch] = []
        self.owners = np.full(len(graph), _FREE, np.int32)
        self._costs = np.full(len(graph), np.inf, np.float32)

    def run(self, chooser: Chooser, rng: np.random.Generator, progress: Progress) -> None:
        """Seed on ever denser samples of the points that are left. A sparse one finds a large
        shape in few steps, and sees past thick noise and the gaps between scan lines."""
        self._chooser, graph = chooser, self.graph
        dimension = graph.points.shape[1] - chooser.fitters[0].codimension
        count = _COARSEST // (8 if dimension == 1 else 1)
        while len(free := np.flatnonzero(self.owners == _FREE)) >= 2 * count:
            rows = np.sort(rng.choice(free, count, replace=False))
            share = count / len(free) / 2
            self._sweep(
                Graph(graph.points, rows, graph.units),
                np.arange(count),
                dimension,
                part_of(progress, 0, share),
            )
            count, progress = count * _REFINEMENT, part_of(progress, share, 1 - share)
        self._sweep(graph, free, dimension, progress)

    def _is_free(self, level: Graph, rows: Rows) -> Mask:
        is_free: Mask = self.owners[rows if level is self.graph else level.rows[rows]] == _FREE
        return is_free

    def _sweep(self, level: Graph, rows: Rows, dimension: int, progress: Progress) -> None:
        roughness = np.full(len(level), 0.5, np.float32)
        roughness[rows] = level.roughness(rows, dimension)
        around = (roughness[level.links[rows]].sum(1) + roughness[rows]) / (
            level.links.shape[1] + 1
        )
        order = np.argsort(around, kind="stable")
        seeds = rows[order[: np.count_nonzero(around < _ROUGHEST)]]
        strikes = np.zeros(len(level), np.int16)
        size = max(_SEED * dimension, 3 * self._chooser.fitters[-1].min_points)
        for start in range(0, len(seeds), 64):
            block = seeds[start : start + 64]
            while len(block := block[self._is_free(level, block) & (strikes[block] < _STRIKES)]):
                near = level.around(block[:1], size)
                strikes[near] += _STRIKES - 1
                strikes[near[: size // 2]] = _STRIKES
                near = near[self._is_free(level, near)]
                if len(near) < min(size, len(level)) // 3:
                    continue
                patch = self._grow(level, near)
                if patch and not self._try(level, patch):
                    strikes[patch.rows] += 1
            progress(start / len(seeds))

    def _flood(self, level: Graph, patch: Patch, most: int, widening: float = 1) -> Rows:
        """The connected points in the band, among the `most` around the patch."""
        near = level.around(patch.rows, most)
        near = near[patch.distances(level, near) <= widening * patch.band]
        if self._normals and patch.fitter.codimension == 1:
            normals = self._normals(near if level is self.graph else level.rows[near])
            near = near[~(patch.cosines(level.points[near], normals) < _TILT)]
        return level.flood(patch.rows, near)

    def _grow(
        self, level: Graph, rows: Rows, patch: Patch | None = None, expected: int = 0
    ) -> Patch | None:
        """Refit and flood in turn. The model is chosen anew whenever the patch has doubled."""
        chosen_at, largest, is_stalled = 0, 0, False
        for _ in range(_ROUNDS):
            is_due = patch is None or is_stalled or len(rows) > 2 * chosen_at
            following = None if is_due or not patch else self._chooser.refit(patch, level, rows)
            if following is None:
                following, chosen_at = self._chooser.choose(level, rows, patch), len(rows)
            if following is None:
                return None
            patch = following
            if len(rows) > 100 and slimness(patch, level) < 2.5:
                break
            rows = self._flood(level, patch, max(3 * len(rows), 2 * expected))
            patch.rows = rows = rows[self._is_free(level, rows)]
            if len(rows) < 2 * patch.fitter.min_points:
                return None
            is_stalled, largest = len(rows) <= 1.01 * largest, max(largest, len(rows))
            if is_stalled and (is_due or abs(len(rows) - chosen_at) < 0.05 * len(rows)):
                break
        return patch

    def _try(self, level: Graph, rough: Patch) -> bool:
        """Follow a patch onto all the points, and keep it if it is a shape there."""
        graph, patch = self.graph, rough
        if level is not graph:
            if not is_shape(rough, level):
                return False
            expected = len(rough.rows) * np.count_nonzero(self.owners == _FREE) // len(level)
            grown = self._grow(graph, level.rows[rough.rows], rough, int(expected))
            grown = grown and self._one_piece(grown)
            if grown is None:
                return False
            patch = grown
        if not is_shape(patch, graph):
            return False
        self._claim(patch)
        return True

    def _one_piece(self, patch: Patch) -> Patch | None:
        """A sparse sample bridges gaps, so keep the largest piece, unless they are scan lines."""
        graph = self.graph
        numbers, counts = np.unique(pieces := graph.pieces(patch.rows), return_counts=True)
        is_main = pieces == numbers[counts.argmax()]
        if counts.max() == len(pieces):
            return patch
        others = sample_of(patch.rows[~is_main])
        variances = np.linalg.eigvalsh(graph.scatters(others))
        if np.mean(variances[:, -dimension_of(patch)] < 0.1 * variances[:, -1]) > 0.5:
            return patch
        return self._grow(graph, patch.rows[is_main], patch)

    def _claim(self, patch: Patch) -> None:
        """Join the patches that it continues. A point goes to the shape under which it is likeliest."""
        graph, number = self.graph, len(self.patches)
        patch = self._chooser.refit(patch, graph, patch.rows, 4096) or patch
        while True:
            rows = self._flood(graph, patch, 2 * len(patch.rows), _HALO)
            touched = np.unique(np.r_[self.owners[rows], self._touching(rows)])
            for other in touched[touched != _FREE]:
                if joined := self._joined(patch, self.patches[other]):
                    self._release(other)
                    patch = joined
                    break
            else:
                break
        distances = patch.distances(graph, rows)
        costs = (distances / patch.noise) ** 2 / 2 + patch.fitter.codimension * math.log(
            patch.noise / graph.units[0]
        )
        costs[distances > patch.band] += 1000
        wins = costs < self._costs[rows]
        rows = rows[wins]
        self.owners[rows], self._costs[rows] = number, costs[wins]
        self.patches.append(dataclasses.replace(patch, rows=rows))

    def _touching(self, rows: Rows) -> Rows:
        return self.owners[self.graph.links[rows, -1]]

    def _release(self, number: int) -> None:
        rows = self.rows_of(number)
        self.owners[rows], self._costs[rows] = _FREE, np.inf
        self.patches[number].rows = rows[:0]

    def rows_of(self, number: int) -> Rows:
        rows = self.patches[number].rows
        return rows[self.owners[rows] == number]

    def _joined(self, patch: Patch, other: Patch) -> Patch | None:
        """One shape for both, if it fits each about as well as its own."""
        if other.fitter.codimension != patch.fitter.codimension:
            return None
        graph, parts = self.graph, (patch, other)
        samples = [sample_of(part.rows, 128) for part in parts]
        small, large = sorted(parts, key=lambda part: len(part.rows))
        if np.median(large.distances(graph, sample_of(small.rows))) > 10 * large.band:
            return None
        rows = np.r_[patch.rows, other.rows]
        joint = self._chooser.choose(graph, rows, large)
        if joint is None:
            return None
        for part, sample in zip(parts, samples, strict=True):
            noise = max(part.noise, large.noise)
            if (
                np.quantile(joint.distances(graph, sample), 0.8)
                > 1.7 * noise * part.fitter.codimension**0.5
            ):
                return None
        joint.rows = np.unique(rows)
        return self._chooser.refit(joint, graph, joint.rows, 4096)
