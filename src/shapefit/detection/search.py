"""The order of the moves that lower the description length, and the samples that they run on."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from .clumps import layers, weak_regions
from .facets import facet_floors
from .families import Family, Hypothesis
from .found import Mask, Rows
from .graph import Graph
from .kernels.labels import CLUTTER
from .labelling import Labelling
from .moves.bends import insert_bends
from .moves.creases import split_creased
from .moves.growth import Growth
from .moves.merging import merge
from .moves.rings import split_rings
from .moves.ties import share_edges
from .naming import name_regions, simplify_regions
from .objective import Objective
from .points import Space, grouped
from .sampling import THICK, THICKEST, USUAL_SIZE, Sampler, Scale
from .spreading import spread
from .waviness import doubt_exactness, measure_form

Progress = Callable[[float], object]

_CAPS = (1.2, 1.2, 3.0)  # noises: for flat shapes, for all, and for those that are rougher
_ROUGHEST = 0.03  # reaches: the same in a last sweep, for rough faces among smooth ones
_FATTEST = 0.22  # reaches: and in any sweep, or a band would fill its neighbourhoods
_AMID_CLUTTER = 0.04  # reaches: the noise that is assumed where the probes met only clutter
_WAVY_ROUNDS = 2  # of merging: flat faces alone, and then all
_STAY = 2.0  # nats: a wavy surface may get this much thicker by merging, and not turn to clutter
_THRESHOLD_NOISES, _THRESHOLD_FORMS = 2, 3  # how many of each a given threshold holds at least
_DENSER = 4  # each sample than the last
_MOST_SEARCHED = 4  # one in so many points of a large cloud, which bounds the memory
_ROUGHER = 1.5  # times the last noise, for another search; the caps held all that is less rough
_FEWEST_IF_ROUGH = 80  # points; smaller results among the leftovers are scraps of other shapes
_UNSEEN = 1.5  # the leftovers are searched again if they are so many times those that were seen


class Region(NamedTuple):
    hypothesis: Hypothesis
    band: float  # the largest distance of an inlier, in the space's unit
    rows: Rows  # of the space


class _Draw(NamedTuple):
    sampler: Sampler
    sample: Rows
    widest: float  # the most that its reach can be, where only clutter is left to measure it on


class _Level(NamedTuple):
    regions: list[Region]
    weak: list[Region]  # they stand only if no denser sample is searched
    is_left: Mask  # the rows that the others do not explain
    reach: float
    is_wavy: bool


class _Outcome(NamedTuple):
    sure: list[Region]
    doubtful: list[Region]  # weak, or far rougher than the cloud: perhaps slices of a rough shape
    left: Rows  # those that no region explains well
    noise: float


def _without(regions: list[Region], rivals: list[Region]) -> list[Region]:
    """What the rivals leave of the regions, where that is most of one."""
    taken = np.concatenate([rival.rows for rival in rivals])
    rests = (region.rows[~np.isin(region.rows, taken)] for region in regions)
    pairs = zip(regions, rests, strict=True)
    return [one._replace(rows=rest) for one, rest in pairs if 2 * len(rest) > len(one.rows)]


@dataclasses.dataclass(slots=True)
class Search:
    """For shapes of one codimension. `families` run from the cheapest to the dearest."""

    space: Space
    families: Sequence[Family]
    threshold: float | None  # in the space's unit
    seed: int
    progress: Progress

    def run(self, rows: Rows) -> list[Region]:
        """The wanted shapes among these rising rows.

        A sample is searched first. Shapes too small for it are then sought on denser samples of
        the points that are left, until those would be too thick. What is left then may be a cloud
        of its own, with far more noise.
        """
        sampler = Sampler(self.space, self.families, rows, self.seed)
        sure, doubtful, left, noise = self._search(sampler, 0.0)
        while sure and not self.threshold:
            rows = np.unique(np.concatenate([left, *(region.rows for region in doubtful)]))
            sampler = Sampler(self.space, self.families, rows, self.seed)
            if not sampler.shows_shapes():
                break
            rough, others, left, noise = self._search(sampler, _ROUGHER * noise)
            if not (rough or others):
                break
            sure, doubtful = sure + rough, _without(doubtful, rough + others) + others
        return sure + doubtful

    def _search(self, sampler: Sampler, least_noise: float) -> _Outcome:
        """At one level of noise. With a `least_noise`, only if the probes show more than that."""
        largest = max(_DENSER * USUAL_SIZE, len(sampler.rows) // _MOST_SEARCHED)
        sample, nothing = sampler.even(USUAL_SIZE), _Outcome([], [], sampler.rows, 0.0)
        if len(sample) <= self.families[0].fewest:
            return nothing
        sample, scale = sampler.clearest(sample, largest)
        if least_noise and not least_noise < scale.noise <= THICKEST * scale.reach:
            return nothing
        draw: _Draw | None = _Draw(sampler, sample, math.inf)
        found, weak, is_wavy = list[Region](), list[Region](), None
        while draw:
            level = self._level(draw, scale, weak)
            found, weak = found + level.regions, level.weak
            is_wavy = level.is_wavy if is_wavy is None else is_wavy
            self.progress = lambda done: None
            # What a wavy scene leaves over is mostly the crests of its waves.
            thinness = (THICK if is_wavy else THICKEST) * level.reach / scale.noise
            left = draw.sampler.rows[level.is_left]
            draw = self._denser(draw, level, largest, thinness)
        most, fewest = _CAPS[-1] * scale.noise, _FEWEST_IF_ROUGH * bool(least_noise)
        found, weak = ([one for one in some if len(one.rows) >= fewest] for some in (found, weak))
        sure = [region for region in found if region.hypothesis.misfit <= most]
        doubtful = weak + [region for region in found if region.hypothesis.misfit > most]
        return _Outcome(sure, doubtful, left, scale.noise)

    def _denser(self, last: _Draw, level: _Level, largest: int, thinness: float) -> _Draw | None:
        """A sample of the rows that are left, if one would show enough that the last did not.

        Its points may lie `thinness` times closer together before the noise hides the shapes.
        """
        rows, fewest = last.sampler.rows, self.families[0].fewest
        left, seen = rows[level.is_left], int(level.is_left[rows.searchsorted(last.sample)].sum())
        as_dense = len(last.sample) / len(rows) * len(left)
        size = min(max(_DENSER * seen, USUAL_SIZE), largest, len(left))
        densest = as_dense * thinness**last.sampler.dimension
        if is_thick := densest < size:
            size, seen = 0 if level.is_wavy else int(densest), max(seen, int(as_dense))
        if size <= _UNSEEN * seen + fewest:
            return None
        sampler = Sampler(self.space, self.families, left, self.seed)
        sample = sampler.random(size) if is_thick else sampler.even(size)
        if len(sample) <= _UNSEEN * seen + fewest:  # the others are repeats
            return None
        return _Draw(
            sampler, sample, level.reach * min(as_dense / size, 1) ** (1 / sampler.dimension)
        )

    def _level(self, draw: _Draw, scale: Scale, hints: list[Region]) -> _Level:
        """Search one sample. `hints` are the weak regions of a sparser one."""
        graph, rows = draw.sampler.graph_of(draw.sample), draw.sampler.rows
        reach = min(draw.widest, graph.typical_reach)
        labelling = self._label(graph, scale, reach, hints)
        results, is_wavy = name_regions(labelling), labelling.objective.form.is_wavy
        may_wait = len(rows) > len(graph) and not is_wavy
        weak = weak_regions(labelling) if may_wait else {}
        if self.threshold:
            labelling.fill_bands(min(self.threshold / graph.band, reach))
        labels, beside = spread(labelling, rows)
        members = [rows[own] for own in grouped(labels, len(labelling.hypotheses))]
        level = _Level([], [], np.isin(beside, [CLUTTER, *weak], kind="table"), reach, is_wavy)
        for label in sorted(results - layers(labelling, members)):
            shape = labelling.hypotheses[label]
            region = Region(shape, graph.band * shape.noise, members[label])
            (level.weak if label in weak else level.regions).append(region)
        return level

    def _label(self, graph: Graph, scale: Scale, reach: float, hints: list[Region]) -> Labelling:
        is_known = scale.thickness <= THICKEST or scale.noise < 2 * np.median(graph.rounding)
        noise = scale.noise if is_known else _AMID_CLUTTER * reach
        rng = np.random.default_rng(self.seed)
        labelling = Labelling(Objective(graph, self.families, reach, noise, scale.is_exact))
        self._find_sharp_regions(labelling, hints, rng, self.progress)
        if scale.is_exact and graph.codimension == 1 and (floors := facet_floors(labelling)).any():
            graph.rounding = np.maximum(graph.rounding, floors)
            labelling = Labelling(Objective(graph, self.families, reach, noise, scale.is_exact))
            self._find_sharp_regions(labelling, hints, rng, lambda done: None)
        objective = labelling.objective
        objective.form = measure_form(labelling)
        self._allow_for_form(labelling)
        if objective.is_exact or (graph.codimension == 1 and not objective.form.is_wavy):
            share_edges(labelling)
        simplify_regions(labelling)
        has_usual_surfaces = (graph.dimension, graph.columns) == (2, 3) and self.families[0].is_flat
        if has_usual_surfaces and not (objective.is_exact or objective.form.is_wavy):
            insert_bends(labelling)
            split_rings(labelling)
            split_creased(labelling, rng)
        return labelling

    def _caps(self, objective: Objective) -> list[float]:
        """The most noise that a region may have in each sweep, over the cloud's."""
        last = max(_CAPS[-1] * objective.noise, _ROUGHEST * objective.reach)
        last = self.threshold / _THRESHOLD_NOISES if self.threshold else last
        last = min(last, _FATTEST * objective.reach) / objective.noise
        return [min(cap, last) for cap in _CAPS] + [last] * (last > 1.01 * _CAPS[-1])

    def _find_sharp_regions(
        self,
        labelling: Labelling,
        hints: list[Region],
        rng: np.random.Generator,
        progress: Progress,
    ) -> None:
        """As if the noise were white. Flat shapes go first, or a cone would cover two planes."""
        growth, caps = Growth(labelling), self._caps(labelling.objective)
        for turn, cap in enumerate(caps):
            is_first_curved = turn == 1
            growth.sweep(self.families if turn else self.families[:1], cap)
            for hint in hints if is_first_curved else ():
                growth.resume(hint.hypothesis, labelling.graph.own_rows(hint.rows))
            merge(labelling, self.families)
            if turn and not labelling.objective.is_exact:
                growth.regrow_strips()
                if is_first_curved:
                    growth.sweep_borders()
                    growth.regrow_simpler()
            labelling.tidy(cap)
            rng.shuffle(growth.seeds)
            progress((turn + 1) / (len(caps) + 1))

    def _allow_for_form(self, labelling: Labelling) -> None:
        """Merge again, and let each region have the noise that it shows."""
        objective = labelling.objective
        if objective.is_exact and objective.form.is_wavy:
            doubt_exactness(labelling)
        objective.allowance = min((self.threshold or 0.0) / _THRESHOLD_FORMS, objective.reach)
        is_forgiving = objective.form.waviness > 0 or objective.allowance > objective.noise
        labelling.clutter[labelling.label >= 0] += _STAY * objective.form.waviness
        for hypothesis in labelling.hypotheses if is_forgiving else ():
            hypothesis.chosen_at = 0
        for turn in range(_WAVY_ROUNDS if is_forgiving else 0):
            merge(labelling, self.families[:1])
            if turn:
                merge(labelling, self.families, is_final=True)
            labelling.tidy(math.inf)
        if not is_forgiving:
            merge(labelling, self.families, is_final=True)
            labelling.tidy(math.inf)
