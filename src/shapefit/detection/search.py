"""Try seeds until none is left that grows into a shape, the large shapes first."""

from collections.abc import Callable

import numpy as np

from .claims import Claims
from .graph import Rows, by_blocks
from .growth import Grower
from .patches import SAMPLE, Patch, thinned
from .verdicts import evenness, is_crossed, is_shape, stoutness

Progress = Callable[[float], object]

_COARSEST_CURVES, _COARSEST_SURFACES, _REFINEMENT = 256, 2048, 4
_SHORT_SEED = 7
_STRIKES = 3  # failed patches that may cover a point before it is no seed


def part_of(progress: Progress, start: float, share: float) -> Progress:
    return lambda done: progress(start + share * done)


def _seeds(level: Grower, rows: Rows, roughest: float) -> Rows:
    """Those of the rows whose surroundings look like a shape, the smoothest first."""
    graph = level.graph
    # A stray point beside a shape that is taken would borrow its smoothness.
    is_free = level.is_free(np.arange(len(graph)))
    rows = rows[by_blocks(rows, lambda block: is_free[graph.links[block]].mean(1)) > 0.6]
    roughness = np.full(len(graph), 0.5, np.float32)
    roughness[rows] = graph.roughness(rows, level.dimension)
    if level.dimension == 1:  # another curve may run close by
        roughness[rows] = np.minimum(roughness[rows], 3 * graph.roughness(rows, 1, _SHORT_SEED - 1))
    around = by_blocks(rows, lambda block: roughness[graph.links[block]].mean(1))
    count = np.count_nonzero(around < roughest) if len(rows) > 128 else len(rows)
    return rows[np.argsort(around, kind="stable")[:count]]


class Search:
    def __init__(self, whole: Grower, claims: Claims) -> None:
        self._whole, self._claims = whole, claims

    def run(self, rng: np.random.Generator, progress: Progress) -> None:
        """Seed on ever denser samples of the points that are left. A sparse one finds a large
        shape in few steps, and sees past thick noise and the gaps between scan lines."""
        count = _COARSEST_CURVES if self._whole.dimension == 1 else _COARSEST_SURFACES
        while len(free := self._claims.free_rows()) >= 2 * count:
            level, share = self._whole.on_sample(free, count, rng), count / len(free) / 2
            self._sweep(level, _seeds(level, np.arange(count), 0.25), part_of(progress, 0, share))
            count, progress = count * _REFINEMENT, part_of(progress, share, 1 - share)
        self._sweep(self._whole, _seeds(self._whole, free, 0.33), progress)
        for count in (512, 128):  # for surfaces that were measured along only a few lines
            if self._whole.dimension > 1 and len(free := self._claims.free_rows()) >= 2 * count:
                level = self._whole.on_sample(free, count, rng)
                self._sweep(level, _seeds(level, np.arange(count), 0.25), lambda done: None)
        self._claims.adopt(self._whole)

    def _sweep(self, level: Grower, seeds: Rows, progress: Progress) -> None:
        strikes, size = np.zeros(len(level.graph), np.int16), level.seed_size
        for start in range(0, len(seeds), 64):
            block = seeds[start : start + 64]
            while len(block := block[level.is_free(block) & (strikes[block] < _STRIKES)]):
                near = level.graph.around(block[:1], size)
                strikes[near] += _STRIKES - 1
                strikes[near[: size // 2]] = _STRIKES
                for seed in (near, near[:_SHORT_SEED]) if level.dimension == 1 else (near,):
                    is_free = level.is_free(seed)
                    patch = level.grow(seed[is_free]) if is_free.mean() >= 0.6 else None
                    if patch and (found := self._confirmed(level, patch)):
                        self._claims.add(self._whole, self._sharper(found) or found)
                        break
                    if patch and seed is near:
                        strikes[patch.rows] += 1
            progress(start / len(seeds))

    def _confirmed(self, level: Grower, patch: Patch) -> Patch | None:
        """The patch on all the points, with its final model, if it is a shape."""
        whole = self._whole
        if not is_shape(patch, level) or stoutness(level, patch.rows) < 0.15:
            return None
        if level is not whole:
            expected = int(len(patch.rows) * level.sparseness)
            grown = whole.grow(level.graph.rows[patch.rows], patch, expected=expected)
            grown = grown and self._one_piece(grown)
            if not (grown and is_shape(grown, whole)):
                return None
            patch = grown
        return self._richer(patch) or patch

    def _richer(self, patch: Patch) -> Patch | None:
        """Try every model, also on the points just beyond the band: an arc of an ellipse is a
        circle for as far as it stays within the noise."""
        whole = self._whole
        if len(rows := patch.rows) < SAMPLE:
            beyond = whole.flood(patch, 2 * len(rows), 5)
            rows = np.union1d(rows, beyond[whole.is_free(beyond)])
        chosen = whole.chooser.choose(whole.graph, rows, patch, thorough=True)
        if not chosen or chosen.fitter is patch.fitter:
            return None
        grown = whole.grow(rows, chosen, thorough=True, noisiest=1.5 * patch.noise)
        return grown if grown and is_shape(grown, whole) else None

    def _one_piece(self, patch: Patch) -> Patch | None:
        """A sparse sample bridges gaps, so keep the largest piece, unless they are scan lines."""
        pieces = self._whole.graph.pieces(patch.rows)
        numbers, counts = np.unique(pieces, return_counts=True)
        is_main = pieces == numbers[counts.argmax()]
        if len(numbers) == 1 or stoutness(self._whole, patch.rows[~is_main]) < 0.3:
            return patch
        return self._whole.grow(patch.rows[is_main], patch)

    def _sharper(self, patch: Patch) -> Patch | None:
        """A far sharper shape inside. The faces of a prism pass for a noisy cylinder, and the two
        sides of a board for a noisy plane."""
        whole, graph, sample = self._whole, self._whole.graph, thinned(patch.rows, 64)
        if patch.noise <= whole.chooser.finest:
            return None
        seeds, least, codimension = [], len(patch.rows) / 25, patch.fitter.codimension
        many = thinned(patch.rows, 4096)
        residuals = patch.residuals(graph.points[many]) / patch.noise
        if codimension == 1 and evenness(abs(residuals)) > 0.9:
            seeds.append(many[residuals > 0])
        noises = graph.thickness(sample, codimension)
        if patch.noise > 1.8 * np.median(noises) and stoutness(whole, patch.rows) > 0.3:
            sharp = sample[np.argsort(noises)[[0, len(sample) // 8, len(sample) // 4]], None]
            seeds += [graph.around(row, whole.seed_size) for row in sharp]
            least = 0 if is_crossed(patch, graph) else least
        for seed in seeds:
            inner = whole.grow(seed, noisiest=0.85 * patch.noise)
            if not inner or len(inner.rows) <= least:
                continue
            # Any part of a wavy surface is somewhat sharper than the whole, but it is wavy too.
            is_wavy = inner.correlation(graph.points[thinned(inner.rows)], graph.units) > 0.15
            if inner.noise < patch.noise / (3 if is_wavy else 1.5) and (
                inner := self._confirmed(whole, inner)
            ):
                return inner
        return None
