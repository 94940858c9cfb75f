"""Grow regions from seeds, with a rising order of model (Besl and Jain, 1988)."""

import math
from collections.abc import Sequence

import numpy as np

from ..families import Family, Hypothesis
from ..found import Rows
from ..graph import SPARSE
from ..kernels.labels import CLUTTER
from ..kernels.points import SAMPLE
from ..labelling import Labelling
from ..objective import CREASE
from ..points import evenness, sampled

SEED = 28  # points, enough to fix a noisy face
_NARROW_SEED = 12  # for a face that is only a few points wide
_SWAYED = 128  # points, whose kind one stray may decide
_ACROSS = 64  # points in a seed on a border, so that each side has as many as a seed
_POINTS_A_PARAMETER = 3  # in a seed, at least
_SEED_SLACK = 1.5  # caps; the noise of so few points is itself uncertain
_SPURT, _FIRST_SPURT = 4, 20  # a flood may reach four times the points, and twenty more
_HEADWAY, _PATIENCE = 0.02, 2  # growth ends after two floods that save under 2% more
_LOOK_AHEAD = 2.5  # bands
_SWALLOWED = 0.8  # a region that loses this share of its points gives its price back
_TWO_SHEETS = 0.86  # the evenness of a region's distances, above which each side is tried
_STRIP = 3.0  # reaches: the half width of a region that may be a strip of a thinner shape
_EXPOSED = 0.005  # and the share of its links that lead to clutter
_STRIP_SLACK = 2.5  # caps; the fit of two strips still leans towards the clutter that they held
_ATTACHED, _FRINGE = 3, 0.15  # links that tie a free point to a strip; such points for each of its
_STRIP_STRAY = 2.0  # medians of the distance; a fifth of the points go in each round
_BLOCK = 256  # seeds that are screened at once


class Growth:
    """Sweeps over the seeds of a labelling."""

    def __init__(self, labelling: Labelling) -> None:
        self._labelling, self._objective = labelling, labelling.objective
        graph = self._graph = labelling.graph
        self._is_clutter = graph.is_rough & (graph.reaches > SPARSE * self._objective.reach)
        seeds = np.argsort(graph.roughness, kind="stable")
        self.seeds = seeds[~(self._is_clutter | graph.is_slender)[seeds]]
        """The smoothest first."""
        # The least misfit of any shape near each seed, and how many neighbours were free then.
        self._misfits, self._free = np.zeros(len(graph)), np.zeros(len(graph), np.int64)

    def sweep(self, families: Sequence[Family], cap: float) -> None:
        """Try each seed that is still clutter, unless a neighbour was tried.

        No region gets more than `cap` times the cloud's noise.
        """
        self._families, self._cap = families, cap
        label, seeds = self._labelling.label, self._hopeful()
        is_tried = np.zeros(len(self._graph), bool)
        for start in range(0, len(seeds), _BLOCK):
            block = seeds[start : start + _BLOCK]
            for seed in block[(label[block] == CLUTTER) & ~is_tried[block]].tolist():
                if label[seed] == CLUTTER and not is_tried[seed]:
                    nearest = self._graph.nearest[seed]
                    is_tried[nearest], misfit = True, self._try_seed(seed)
                    if len(families) == len(self._objective.families):
                        self._misfits[nearest] = misfit
        self._part_sheets()

    def _hopeful(self) -> Rows:
        """The free seeds, but for those that failed and whose neighbours are as they were."""
        is_free = self._labelling.label == CLUTTER
        seeds = self.seeds[is_free[self.seeds]]
        free = is_free[self._graph.nearest[seeds]].sum(1)
        most = self._cap * np.maximum(self._objective.noise, self._graph.rounding[seeds])
        is_hopeful = (free != self._free[seeds]) | (self._misfits[seeds] < _SEED_SLACK * most)
        self._free[seeds] = free
        return np.asarray(seeds[is_hopeful])

    def _most_noise(self, floor: float) -> float:
        return self._cap * max(self._objective.noise, floor)

    def _try_seed(self, seed: int) -> float:
        """Returns the least misfit that it met."""
        objective, flat = self._objective, self._families[0]
        wide = self._labelling.around(seed, seed_size(self._families))
        if 2 * np.count_nonzero(self._is_clutter[wide]) > len(wide):
            return math.inf
        is_amid_clutter = self._is_clutter[wide].any()
        wide = wide[~self._is_clutter[wide]]
        floor, least = objective.floor_of(wide), math.inf
        most = self._most_noise(floor)
        hopeless = objective.hopeless(most)
        for rows in (wide, wide[:_NARROW_SEED]) if len(wide) > _NARROW_SEED else (wide,):
            start = objective.choose(rows, (), self._families, hopeless=hopeless)
            is_spoilt = start and _SEED_SLACK * most < start.misfit < hopeless
            if is_spoilt and len(self._families) > 1 and is_amid_clutter:
                start = objective.choose_trimmed(rows, hopeless)
            if start:
                least = min(least, start.misfit)
                if start.misfit < _SEED_SLACK * most and self._grow(start, rows):
                    return least
        # Beside an edge, even the narrow seed lies on two faces.
        if flat.is_flat and len(wide) > flat.fitter.min_points:
            start = Hypothesis(flat, *flat.fit_sharpest(self._graph, seed), floor)
            if start.misfit < most:
                self._grow(start, self._graph.nearest[seed])
        return least

    def sweep_borders(self) -> None:
        """Try one shape across each border, where it fits better than the two do."""
        labelling, graph, costs = self._labelling, self._graph, self._labelling.cost
        for seed in labelling.borders().values():
            nearest = graph.tree.query(graph.places[seed], min(_ACROSS, len(graph)))[1]
            rows = graph.numbers[nearest]
            most = self._most_noise(self._objective.floor_of(rows))
            start = self._objective.choose(rows, hopeless=self._objective.hopeless(most))
            is_curve = start and start.misfit < most and not start.family.is_flat
            if start and is_curve and (graph.costs(start.values, rows) - costs[rows]).sum() < 0:
                self._grow(start, rows)

    def regrow_simpler(self) -> None:
        """One stray point among a few dozen decides their kind, since the freest shape bends to it.
        So try each simpler curved kind, without the points that it cannot hold."""
        labelling, objective = self._labelling, self._objective
        for label, rows in labelling.regions().items():
            own = labelling.hypotheses[label].family
            if len(rows) > _SWAYED or own.is_flat or not labelling.holds(label, rows):
                continue
            for family in objective.families:
                if not family.is_flat and family.freedom < own.freedom:
                    start = objective.choose_trimmed(rows, families=[family])
                    if start and start.misfit < self._most_noise(start.floor):
                        self._grow(start, rows)

    def resume(self, earlier: Hypothesis, rows: Rows) -> None:
        """Grow again what a sparser sample showed at these rows."""
        if start := self._objective.choose(rows, [earlier]):
            self._grow(start, rows)

    def _part_sheets(self) -> None:
        """The two sides of a thin plate pass for one thick face, so grow from each."""
        for label, rows in self._labelling.regions().items():
            both, sample = self._labelling.hypotheses[label], sampled(rows)
            if both.misfit <= 2 * both.floor or self._graph.codimension > 1:
                continue
            distances = self._graph.distances(both.values, sample)
            if evenness(distances) > _TWO_SHEETS:
                for side in (sample[distances > 0], sample[distances < 0]):
                    if start := self._objective.choose(side, [both], self._families):
                        self._grow(start, side)

    def regrow_strips(self) -> None:
        """Flat strips along a thin pipe reach into the clutter, and so spoil any merge's fit.

        Each grows again together with the strips that it touches, and with the free points there.
        """
        labelling, graph = self._labelling, self._graph
        strips = {
            label: rows
            for label, rows in labelling.regions().items()
            if graph.half_width(rows) < _STRIP * self._objective.reach
            and (labelling.label[graph.nearest[rows]] == CLUTTER).mean() > _EXPOSED
        }
        for pair in labelling.borders() if len(strips) > 1 else ():
            if all(label in strips and labelling.holds(label, strips[label]) for label in pair):
                self._regrow(np.concatenate([strips[label] for label in pair]))
        for label, rows in strips.items():
            if labelling.holds(label, rows):
                beside, links = np.unique(graph.nearest[rows], return_counts=True)
                beside = beside[(links >= _ATTACHED) & (labelling.label[beside] == CLUTTER)]
                if len(beside) > _FRINGE * len(rows):
                    self._regrow(np.r_[rows, beside])

    def _regrow(self, rows: Rows) -> None:
        rows = sampled(rows)
        most = self._most_noise(self._objective.floor_of(rows))
        start = self._objective.choose_trimmed(rows, self._objective.hopeless(most), _STRIP_STRAY)
        if start and start.misfit < _STRIP_SLACK * most:
            self._grow(start, rows)

    def _grow(self, start: Hypothesis, rows: Rows) -> bool:
        """Flood and refit in turn. Then take the points, free or not, if that saves nats."""
        objective, chosen_at, stalls = self._objective, len(rows), 0
        hypothesis: Hypothesis | None = start
        best, best_rows, most_saved = start, rows, -math.inf
        while hypothesis:
            hypothesis.limit_noise(self._most_noise(hypothesis.floor))
            rows, saved = self._labelling.flood(hypothesis, rows, _SPURT * len(rows) + _FIRST_SPURT)
            if len(rows) <= hypothesis.family.fewest:
                break
            saved -= objective.price(hypothesis.family, hypothesis.noise, len(rows))
            is_exact = objective.is_exact and hypothesis.noise <= objective.floor  # no refit helps
            stalls = 0 if saved > most_saved + _HEADWAY * abs(saved) + 1 else stalls + 1 + is_exact
            if saved > most_saved:
                best, best_rows, most_saved = hypothesis, rows, saved
            if stalls >= _PATIENCE:
                break
            families = [hypothesis.family]
            if stalls or len(rows) > 2 * chosen_at:
                families, chosen_at = list(self._families), len(rows)
            fitted = self._look_ahead(hypothesis, rows) if stalls else rows
            hypothesis = objective.choose(fitted, [hypothesis], families)
        if most_saved + self._refund(best, best_rows) <= 0:
            return False
        self._labelling.assign(best, best_rows)
        return True

    def _look_ahead(self, hypothesis: Hypothesis, rows: Rows) -> Rows:
        """With the points just beyond the band: part of a cone is a cylinder within the noise."""
        if len(rows) > SAMPLE or len(self._families) == 1:
            return rows
        wider = Hypothesis(
            hypothesis.family, hypothesis.values.copy(), _LOOK_AHEAD * hypothesis.noise, 0
        )
        beyond = self._labelling.flood(wider, rows, 2 * len(rows))[0]
        return np.union1d(rows, beyond[self._labelling.label[beyond] == CLUTTER])

    def _refund(self, new: Hypothesis, rows: Rows) -> float:
        """The prices of the regions that these rows swallow, less the creases between them."""
        refund, flats, counts = 0.0, 0, np.bincount(self._labelling.label[rows] + 1)[1:]
        labels = np.flatnonzero(counts)
        for label, count in zip(labels.tolist(), counts[labels].tolist(), strict=True):
            if count > _SWALLOWED * self._labelling.entered[label]:
                old = self._labelling.hypotheses[label]
                refund += self._objective.price(old.family, old.noise, count)
                flats += old.family.is_flat
        return refund - (0 if new.family.is_flat else max(flats - 1, 0) * CREASE)


def seed_size(families: Sequence[Family]) -> int:
    return max(SEED, _POINTS_A_PARAMETER * families[-1].fitter.min_points)
