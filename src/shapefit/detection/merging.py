"""Join regions that touch, where one shape describes both more briefly; the best pair first."""

import heapq
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .families import Family, Hypothesis
from .found import Rows
from .labelling import Labelling
from .objective import is_wanted

_HOPELESS, _HOPELESS_REACHES = 6.0, 0.05  # of the parts' misfit, or reaches
# A curved shape bends to some of the form error, so less is left to forgive.
_CURVED_SHARE = 0.5


class _Part(NamedTuple):
    hypothesis: Hypothesis
    rows: Rows
    misfit: float
    forgiven: float
    neighbours: set[int]


class _Merger:
    def __init__(self, labelling: Labelling, families: Sequence[Family], is_final: bool) -> None:
        self._labelling, self._objective, self._families = labelling, labelling.objective, families
        self._is_flat = families[-1].is_flat
        self._is_final = is_final
        self._parts: dict[int, _Part] = {}
        self._offers: list[tuple[float, int, int, Hypothesis]] = []

    def run(self) -> None:
        parts = self._parts
        for label, rows in self._labelling.regions().items():
            self._enter(label, rows)
        for first, second in self._labelling.neighbours():
            self._offer(first, second)
        while self._offers:
            _, first, second, joint = heapq.heappop(self._offers)
            if first in parts and second in parts:
                one, other = parts.pop(first), parts.pop(second)
                rows = np.concatenate((one.rows, other.rows))
                label = self._labelling.assign(joint, rows)
                self._enter(label, rows)
                for neighbour in sorted((one.neighbours | other.neighbours) & parts.keys()):
                    self._offer(label, neighbour)

    def _misfit(self, hypothesis: Hypothesis, rows: Rows, floor: float) -> float:
        return max(math.sqrt(self._labelling.graph.variance(hypothesis.values, rows)), floor)

    def _enter(self, label: int, rows: Rows) -> None:
        own, slope = self._labelling.hypotheses[label], self._objective.form.slope
        forgiven = self._objective.forgiven(rows, slope * (1 if self._is_flat else _CURVED_SHARE))
        self._parts[label] = _Part(own, rows, self._misfit(own, rows, own.floor), forgiven, set())

    def _offer(self, first: int, second: int) -> None:
        objective, small, large = self._objective, self._parts[first], self._parts[second]
        small.neighbours.add(second)
        large.neighbours.add(first)
        if len(small.rows) > len(large.rows):
            small, large = large, small
        rows, earlier = (
            np.concatenate((large.rows, small.rows)),
            [small.hypothesis, large.hypothesis],
        )
        worst = math.hypot(max(small.misfit, large.misfit), large.forgiven)
        hopeless = max(_HOPELESS * worst, _HOPELESS_REACHES * objective.reach)
        joint = objective.choose(
            rows, earlier, self._families, hopeless=hopeless, is_final=self._is_final
        )
        if joint is None:
            return
        # A bump is judged by the width of the face that it is on, if the scene has shown bumps.
        shared = objective.forgiven(rows, objective.form.measured) if self._is_flat else 0.0
        change = objective.price(joint.family, joint.noise, len(rows))
        change += self._change(small, joint, shared) + self._change(large, joint, shared)
        if change < 0 < objective.reluctance() and is_wanted(earlier[1]) and not is_wanted(joint):
            change += objective.reluctance()
        if change < 0:
            heapq.heappush(self._offers, (change, first, second, joint))

    def _change(self, part: _Part, joint: Hypothesis, shared: float) -> float:
        """Each part is judged apart, so that the larger hides nothing."""
        objective, own, count = self._objective, part.hypothesis, len(part.rows)
        forgiven = max(part.forgiven, shared)
        before = objective.misfit_cost(count, part.misfit, forgiven)
        after = objective.misfit_cost(count, self._misfit(joint, part.rows, own.floor), forgiven)
        return after - before - objective.price(own.family, own.noise, count)


def merge(labelling: Labelling, families: Sequence[Family], is_final: bool = False) -> None:
    """Merge until no pair gains by becoming one shape of these families."""
    _Merger(labelling, families, is_final).run()
