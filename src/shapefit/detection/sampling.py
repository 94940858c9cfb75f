"""Choose the points to search on, and estimate their noise.

The search needs neighbourhoods that look like the shapes sought: wider than the noise is thick,
and across scan lines, not along one. It gains nothing from points that lie closer than that.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..data.arrays import Array
from ..data.duplicates import distinct
from ..data.neighbours import tree_of
from .families import Family
from .found import Rows
from .graph import Graph
from .models import dimension_of
from .moves.growth import seed_size
from .objective import FINEST, Objective
from .points import Space, sampled

USUAL_SIZE = 32_000  # points; more add time, and on most scenes nothing else
THICKEST = 0.18  # noise over reach; beyond it a surface looks like clutter

_UNSATURATED = 0.16  # the same; a filled volume reads 0.2, and by chance down to this
_STEADY = 1.15  # times the noise of twice the points; that of a filled volume grows with the reach
THICK, _THINNER = 0.12, 0.85  # beyond the first, halve the points if that gives the second
_SPARSEST, _PLENTY = 80, 1500  # points to which a cloud is thinned: if it must, and if it helps
_FEWEST = 200  # points; no scan lines show among fewer
_SMOOTH, _SMOOTH_SHARE = 0.1, 0.2  # a roughness that clutter has in under 1% of places; a share
_RESOLVED = 0.04  # noise over reach; below it, no detail finer than the sample hides in the noise
_DENSER, _SHARPER = 4, 0.4  # a sample this much denser is used if the noise falls to this share
# Noise over reach, beyond which the noise hides what a share of the sample would miss; that share.
_AMPLE, _AMPLE_SHARE = 0.07, 0.6
_CANDIDATES = 2  # times the size wanted, from which an even sample is drawn
_LEAST_WIDENING, _OVERSHOOT = 1.05, 1.2  # cells grow faster than the count asks, to save rounds
_CELL_BITS = 20  # of a cell's hash, beyond those of the count; few cells then collide
_PROBES = 128  # neighbourhoods
_QUIETEST, _TO_NOISE = 0.25, 1.15  # probes on edges read high; this quantile of the rest reads low
_PROBE_STRIDE = 9  # a few points of each are tried for exact flats
_EXACT_SHARE = 0.08  # of the points lie on exact flats in an exact cloud; scan lines give fewer
_FINE_ROUNDING = 0.01  # reaches; coarser steps make exact flats of their own
_CLUTTERED = 0.08  # the share of rough probes that edges alone do not explain
_CURVE_PROBES = 4  # so many slender probes show that there are curves among the surfaces
_BROAD, _SCANNED_SHARE = 0.3, 0.1  # width over length; and the share of probes that fall short
_SLENDER_SHARE, _MOST_HALVINGS = 0.03, 6  # for thinning scan lines


class Scale(NamedTuple):
    """What small neighbourhoods of a sample show."""

    noise: float
    reach: float
    is_exact: bool
    is_scanned: bool  # in lines, too far apart for the neighbourhoods to span
    is_cluttered: bool

    @property
    def thickness(self) -> float:
        return self.noise / self.reach


class Sampler:
    """Samples of some rows of a space, each part of the larger ones."""

    def __init__(self, space: Space, families: Sequence[Family], rows: Rows, seed: int) -> None:
        self._space, self._families, self.rows = space, families, rows
        self._codimension = families[0].fitter.codimension
        self.dimension = dimension_of(families[0].fitter)
        self._shuffled = np.random.default_rng(seed).permutation(rows)

    def random(self, size: int) -> Rows:
        """Without repeats, which would fill each other's neighbourhoods."""
        rows = self._shuffled[:size]
        return rows[distinct(self._space.places.take(rows, 0))[0]] if len(rows) else rows

    def even(self, size: int) -> Rows:
        """About `size` rows, one to a cell, so that dense parts are thinned first."""
        rows = self.random(_CANDIDATES * size)
        if len(rows) <= size:
            return rows
        places = self._space.places.take(rows, 0)
        cell, kept = (1 / size) ** (1 / self.dimension), rows
        while len(kept) > size:
            kept = rows[_one_a_cell(places / cell)]
            cell *= max(_LEAST_WIDENING, (len(kept) / size) ** (_OVERSHOOT / self.dimension))
        return kept

    def _probed(self, rows: Rows) -> tuple[Graph, Rows]:
        """Some neighbourhoods among these rows, each a row of the graph's points."""
        places, size = self._space.places.take(rows, 0), min(seed_size(self._families), len(rows))
        tree = tree_of(places, len(rows) // _PROBES + 1)  # so few queries need no deep one
        nearest = tree.query(places[sampled(np.arange(len(rows)), _PROBES)], size)[1]
        members, probes = np.unique(nearest, return_inverse=True)
        graph = Graph(self._space, self._codimension, rows[members])
        return graph, graph.numbers[probes.reshape(nearest.shape)]

    def scale_of(self, rows: Rows) -> Scale:
        return _scale_at(*self._probed(rows), self._families)

    def shows_shapes(self) -> bool:
        """Whether many neighbourhoods are smooth at some density; far quicker than a scale."""
        size = _SPARSEST
        while size <= min(len(self.rows), USUAL_SIZE):
            graph, probes = self._probed(self.random(size))
            if np.mean(graph.roughness[probes[:, 0]] < _SMOOTH) > _SMOOTH_SHARE:
                return True
            size *= _DENSER
        return False

    def clearest(self, rows: Rows, largest: int) -> tuple[Rows, Scale]:
        """The usual sample, or another of at most `largest` rows if the shapes stand out better."""
        size, scale = USUAL_SIZE, self.scale_of(rows)
        finer, best = scale, (rows, scale)
        while finer.noise > _RESOLVED * finer.reach and size < min(len(self.rows), largest):
            size, coarser = min(_DENSER * size, largest), finer
            denser = self.random(size)
            finer = self.scale_of(denser)
            if finer.is_scanned or finer.noise > (1 + _SHARPER) / 2 * coarser.noise:
                break
            if finer.noise < _SHARPER * scale.noise and finer.thickness < min(
                best[1].thickness, THICK
            ):
                best = denser, finer
        rows, scale = best
        is_usual = len(rows) <= USUAL_SIZE < size
        if is_usual and _AMPLE < scale.thickness <= THICK and not scale.is_cluttered:
            fewer = self.even(int(_AMPLE_SHARE * len(rows)))
            growth = (len(rows) / len(fewer)) ** (1 / self.dimension)
            return fewer, scale._replace(reach=growth * scale.reach)
        return self._thinned(rows, scale)

    def _thinned(self, rows: Rows, scale: Scale) -> tuple[Rows, Scale]:
        """Halve a thick sample until it is thin; at random, since cells favour foliage."""
        size, last, is_known = len(rows), scale, scale.thickness <= THICKEST
        thick = THICK / 2 if self.dimension == 1 else THICK  # one weak spot breaks a curve
        while scale.thickness > thick and (size := size // 2) >= _SPARSEST:
            sparser = self.random(size)
            if len(sparser) < (_PLENTY if is_known else _SPARSEST / 2):
                break
            coarser = self.scale_of(sparser)
            # If it hardly helps, then the thickness is that of small features, and not noise.
            if coarser.thickness < min(_THINNER * scale.thickness, THICKEST):
                rows, scale = sparser, coarser
                is_known = scale.thickness < _UNSATURATED or scale.noise < _STEADY * last.noise
            elif is_known:
                break
            last = coarser
        return rows, scale

    def graph_of(self, rows: Rows) -> Graph:
        """Scan lines are thinned until their points link to the next line."""
        graph = Graph(self._space, self._codimension, rows)
        on_lines = graph.rows[graph.is_slender]
        for _ in range(_MOST_HALVINGS):
            slender = np.flatnonzero(graph.is_slender)
            if len(slender) <= _SLENDER_SHARE * len(graph) or len(graph) < _FEWEST:
                break
            graph = Graph(self._space, self._codimension, np.delete(graph.rows, slender[::2]))
        if len(graph) < len(rows):
            graph.stretch(np.flatnonzero(np.isin(graph.rows, on_lines)))
        return graph


def _one_a_cell(places: Array) -> Rows:
    """One row from each unit cell that holds any, by a hash of the cell."""
    bits = max(_CELL_BITS, len(places).bit_length() + 2)
    # Irrational weights keep the cells apart, and Fibonacci hashing (Knuth) spreads their bits.
    weights = np.sqrt([2.0, *range(3, 2 * places.shape[1], 2)]) * math.pi
    keys = (np.floor(places) @ weights).view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    keys >>= np.uint64(64 - bits)
    table, rows = np.empty(2**bits, np.int32), np.arange(len(places))
    table[keys] = rows
    return np.flatnonzero(table[keys] == rows)


def _is_broad(graph: Graph, rows: Rows) -> bool:
    """One line of a scanner lies in an exact plane, whatever it falls on."""
    sides = graph.half_sides(rows)
    return sides[graph.dimension - 1] > _BROAD * sides[0]


def _is_on_exact_flat(graph: Graph, flat: Family, row: int, floor: float) -> bool:
    values, misfit = flat.fit_sharpest(graph, row)
    nearest = graph.nearest[row]
    return misfit <= floor and _is_broad(
        graph, nearest[abs(graph.distances(values, nearest)) <= floor]
    )


def _scale_at(graph: Graph, probes: Rows, families: Sequence[Family]) -> Scale:
    """Each row of `probes` holds a point and its nearest neighbours."""
    if graph.dimension == 1:
        is_curve = graph.roughness[probes[:, 0]] < THICKEST**2
        probes = probes[is_curve] if is_curve.sum() >= _CURVE_PROBES else probes
    is_broad = np.array([_is_broad(graph, rows) for rows in probes])
    is_scanned = bool(is_broad.mean() < 1 - _SCANNED_SHARE)
    is_cluttered = bool(graph.is_rough[probes[:, 0]].mean() > _CLUTTERED)
    probes = probes[is_broad] if is_broad.any() else probes
    reach, rounding = (
        float(np.median(each[probes[:, 0]])) for each in (graph.reaches, graph.rounding)
    )
    floor, may_be_exact = max(FINEST * reach, rounding), rounding < _FINE_ROUNDING * reach
    # Close to a scanner its lines are broad, so a dense spot counts by its small area.
    areas = np.minimum(graph.reaches[probes[:, 0]] / reach, 1) ** graph.dimension
    exact = Scale(floor, reach, True, is_scanned, is_cluttered)
    if may_be_exact and families[0].is_flat:  # this holds even where no face is as wide as a probe
        rows = probes[:, ::_PROBE_STRIDE].tolist()
        are_on = [[_is_on_exact_flat(graph, families[0], i, floor) for i in own] for own in rows]
        if np.average(np.mean(are_on, 1), weights=areas) > _EXACT_SHARE:
            return exact
    objective = Objective(graph, families, reach, 0.0, False)
    fits = (objective.choose_trimmed(rows) for rows in probes)
    misfits = np.array([fit.misfit if fit else math.inf for fit in fits])
    if may_be_exact and np.average(misfits <= floor, weights=areas) > _EXACT_SHARE:
        return exact
    noise = np.quantile(misfits, _QUIETEST, weights=areas, method="inverted_cdf")
    return Scale(_TO_NOISE * float(noise), reach, False, is_scanned, is_cluttered)
