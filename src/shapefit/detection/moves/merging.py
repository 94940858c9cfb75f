"""Join regions that touch, where one shape describes both more briefly; the best pair first."""

import heapq
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ..families import Family, Hypothesis
from ..found import Rows
from ..labelling import Labelling
from ..objective import CREASE, is_wanted
from ..points import sampled

# A curved shape bends to some of the form error, so less is left to forgive.
_CURVED_SHARE = 0.5
_WARPS = 3.0  # two parts of one face may differ by so many times the misfit of the larger
_CURVED_SLIGHTS = 2  # a curved face's half width is no more than its radius, so it gets more
_SEAM = 2.5  # misfits; a border that lies further from the other shape is a step
_TOUCHING, _FOR_SEAM = 5, 4096  # the neighbours that put a point on a border; points looked at
_BENT = 2  # times a loss of fit counts for a plane: on a true curve it would gain
_GROWN = 1.2  # a ratio of sizes, beyond which a merged region counts as a new one


class _Part(NamedTuple):
    hypothesis: Hypothesis
    rows: Rows
    misfit: float
    forgiven: float
    neighbours: set[int]
    offered_at: int  # its size when all its neighbours last had an offer


class _Merger:
    def __init__(self, labelling: Labelling, families: Sequence[Family], is_final: bool) -> None:
        self._labelling, self._objective, self._families = labelling, labelling.objective, families
        self._is_flat = families[-1].is_flat
        self._is_final = is_final
        self._parts: dict[int, _Part] = {}
        self._heirs: dict[int, int] = {}  # what became of the larger part of each merge
        self._tried: set[frozenset[int]] = set()
        self._offers: list[tuple[float, int, int, Hypothesis]] = []

    def run(self, apart: Iterable[tuple[int, int]] = ()) -> None:
        parts, offered = self._parts, self._labelling.offered
        for label, rows in self._labelling.regions().items():
            self._enter(label, rows, set(), len(rows))
        for first, second in [*self._labelling.borders(), *apart]:
            parts[first].neighbours.add(second)
            parts[second].neighbours.add(first)
            pair = frozenset(parts[label].hypothesis.lineage for label in (first, second))
            if self._is_final or self._is_flat or pair not in offered:
                self._offer(first, second)
            if not self._is_flat:
                offered.add(pair)
        while self._offers:
            _, first, second, joint = heapq.heappop(self._offers)
            if first in parts and second in parts:
                self._join(first, second, joint)
                continue
            first, second = self._heir(first), self._heir(second)
            if first != second and first in parts and second in parts:
                self._offer(first, second)

    def _heir(self, label: int) -> int:
        while label in self._heirs:
            label = self._heirs[label]
        return label

    def _join(self, first: int, second: int, joint: Hypothesis) -> None:
        """A region that hardly grew keeps its offers, which are checked as they come up. To renew
        them all would take time that goes with the square of its neighbours."""
        parts = self._parts
        first, second = sorted((first, second), key=lambda label: len(parts[label].rows))
        small, large = parts.pop(first), parts.pop(second)
        rows = np.concatenate((large.rows, small.rows))
        label = self._labelling.assign(joint, rows)
        neighbours = (small.neighbours | large.neighbours) - {first, second}
        for neighbour in neighbours:
            parts[neighbour].neighbours.difference_update((first, second))
            parts[neighbour].neighbours.add(label)
        is_alike = joint.family is large.hypothesis.family and len(rows) < _GROWN * large.offered_at
        if is_alike:
            self._heirs[second] = label
        self._enter(label, rows, neighbours, large.offered_at if is_alike else len(rows))
        for neighbour in sorted(neighbours & small.neighbours if is_alike else neighbours):
            self._offer(label, neighbour)

    def _misfit(self, hypothesis: Hypothesis, rows: Rows, floor: float) -> float:
        return max(math.sqrt(self._labelling.graph.variance(hypothesis.values, rows)), floor)

    def _enter(self, label: int, rows: Rows, neighbours: set[int], offered_at: int) -> None:
        own, objective = self._labelling.hypotheses[label], self._objective
        misfit, usual = self._misfit(own, rows, own.floor), objective.form.usual
        forgiven = objective.forgiven(rows, usual * (1 if self._is_flat else _CURVED_SHARE))
        forgiven = max(forgiven, self._bumps(rows, misfit))
        self._parts[label] = _Part(own, rows, misfit, forgiven, neighbours, offered_at)

    def _bumps(self, rows: Rows, misfit: float) -> float:
        """What a flat face is forgiven in a bumpy scene, if it has shown bumps of its own."""
        slope = self._objective.form.measured if self._is_flat else 0.0
        return min(self._objective.forgiven(rows, slope), _WARPS * misfit) if slope else 0.0

    def _offer(self, first: int, second: int) -> None:
        if (pair := frozenset((first, second))) in self._tried:
            return
        self._tried.add(pair)
        small, large = self._parts[first], self._parts[second]
        if len(small.rows) > len(large.rows):
            small, large = large, small
        rows = np.concatenate((large.rows, small.rows))
        if joint := self._joint(small, large, rows):
            change = self._total_change([small, large], joint, rows)
            if change < 0 and (change := change + self._prejudice(small, large, joint, change)) < 0:
                heapq.heappush(self._offers, (change, first, second, joint))

    def _total_change(self, parts: list[_Part], joint: Hypothesis, rows: Rows) -> float:
        """The largest part comes last."""
        shared = self._shared_form(parts[-1], rows)
        change = self._objective.price(joint.family, joint.noise, len(rows))
        return change + sum(self._change(part, joint, shared) for part in parts)

    def _joint(self, small: _Part, large: _Part, rows: Rows) -> Hypothesis | None:
        worst = math.hypot(max(small.misfit, large.misfit), large.forgiven)
        hopeless = self._objective.hopeless(worst)
        earlier = small.hypothesis, large.hypothesis
        return self._objective.choose(
            rows, earlier, self._families, hopeless=hopeless, is_final=self._is_final
        )

    def _shared_form(self, large: _Part, rows: Rows) -> float:
        """A bump is judged by the width of the face that it is on, and not by its own."""
        return self._bumps(rows, large.misfit)

    def _is_fan(self, small: _Part, large: _Part, joint: Hypothesis) -> bool:
        """Whether a third face goes on along the curve, and the three outweigh two creases."""
        for label in sorted(small.neighbours | large.neighbours):
            third = self._parts[label]
            if third is not small and third is not large:
                rows = np.concatenate((large.rows, small.rows, third.rows))
                whole = self._objective.choose(rows, [joint], self._families)
                if whole and self._total_change([third, small, large], whole, rows) < -2 * CREASE:
                    return True
        return False

    def _prejudice(self, small: _Part, large: _Part, joint: Hypothesis, change: float) -> float:
        are_flat = small.hypothesis.family.is_flat and large.hypothesis.family.is_flat
        prejudice = CREASE if are_flat and not joint.family.is_flat else 0.0
        if 0 < -change <= prejudice and self._is_fan(small, large, joint):
            prejudice = 0.0
        if self._objective.reluctance() and is_wanted(large.hypothesis) and not is_wanted(joint):
            prejudice += self._objective.reluctance()
        return prejudice

    def _change(self, part: _Part, joint: Hypothesis, shared: float) -> float:
        """Each part is judged apart, so that the larger hides nothing."""
        objective, own, count = self._objective, part.hypothesis, len(part.rows)
        forgiven = max(part.forgiven, shared)
        before = objective.misfit_cost(count, part.misfit, forgiven)
        after = objective.misfit_cost(count, self._misfit(joint, part.rows, own.floor), forgiven)
        is_bent = own.family.is_flat and not joint.family.is_flat and after > before
        return (after - before) * (_BENT if is_bent else 1) - objective.price(
            own.family, own.noise, count
        )


def is_seamless(labelling: Labelling, rows: Rows, others: Rows) -> bool:
    """Whether two regions meet with no step."""
    graph, label, sample = labelling.graph, labelling.label, sampled(rows, _FOR_SEAM)
    own, other = (labelling.hypotheses[label[each[0]]] for each in (rows, others))
    border = sample[(label[graph.nearest[sample, :_TOUCHING]] == label[others[0]]).any(1)]
    most = _SEAM * max(own.misfit, other.misfit)
    return len(border) > 0 and graph.variance(other.values, border) < most * most


class _KinMerger(_Merger):
    """Joins to a face the parts of it that only follow a slight warp.

    Enough shapes tile any smooth surface to within its noise, so the length alone never would.
    """

    def _joint(self, small: _Part, large: _Part, rows: Rows) -> Hypothesis | None:
        family, other = large.hypothesis.family, small.hypothesis.family
        if family.is_flat or (other.is_flat and self._objective.form.is_wavy):
            is_kin = is_seamless(self._labelling, small.rows, large.rows)
        else:
            is_kin = other is family or other.freedom > family.freedom
        return self._objective.choose(rows, [large.hypothesis], [family]) if is_kin else None

    def _shared_form(self, large: _Part, rows: Rows) -> float:
        objective = self._objective
        slight = objective.slight(rows, large.misfit)
        if large.hypothesis.family.is_flat:
            return slight
        form = max(_CURVED_SLIGHTS * slight, objective.forgiven(rows, objective.form.slope))
        return min(form, _WARPS * large.misfit)

    def _change(self, part: _Part, joint: Hypothesis, shared: float) -> float:
        if joint.family.is_flat:  # or a wide face would swallow its chamfer
            shared = min(shared, _WARPS * self._objective.slight(part.rows, part.misfit))
        misfit = self._misfit(joint, part.rows, part.hypothesis.floor)
        if misfit > math.hypot(part.misfit, shared):
            return math.inf
        return super()._change(part._replace(misfit=misfit), joint, shared)


def merge_kin(labelling: Labelling) -> None:
    """Merge the parts of a face that is slightly out of true, once they have the same name."""
    _KinMerger(labelling, labelling.objective.families, True).run()


def merge_across(labelling: Labelling, apart: Iterable[tuple[int, int]]) -> None:
    """A last merge, in which these pairs of labels count as touching too."""
    _Merger(labelling, labelling.objective.families, True).run(apart)


def merge(labelling: Labelling, families: Sequence[Family], is_final: bool = False) -> None:
    """Merge until no pair gains by becoming one shape of these families."""
    _Merger(labelling, families, is_final).run()
