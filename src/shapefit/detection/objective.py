"""The description length that detection lowers, in nats (Leclerc, 1989; Rissanen, 1978).

    length = Σ points   −log p(distance | the point's region, or clutter)
           + Σ links    CUT, if the two ends have different labels
           + Σ regions  ENTRY + parameters · log(2 + √points · reach / noise)

*Reach* is the distance from a point to the last neighbour that it links to. Clutter may lie
anywhere within that, and a region's points are normal about its shape.

Real surfaces have form error, so neighbouring residuals agree. Once that is measured, a region
counts as fewer points when shapes are compared, and a share of its width is forgiven.
"""

import dataclasses
import math
from collections.abc import Iterable, Sequence

import numpy as np

from ..data.arrays import Array
from .families import Family, Hypothesis
from .found import Rows
from .graph import Graph
from .kernels.points import SAMPLE
from .points import evenness

CUT = 0.25  # nats a link, so that a lone point among another label's pays about three
FINEST = 3e-5  # reaches: the noise of exact points, so that their faces tie at the edges
CREASE = 20.0  # nats: two flat faces meet in a crease far more often than they form a curve
USUAL_FORM = 0.02  # of the half width: a wall or a stem is no straighter

_ENTRY = 20.0  # nats a region, for having been picked from so many tries
_WIDEST = 1.5  # reaches; were sparse clutter any dearer, a sheet through stray points would pay
_ACROSS_BALL = 1.5  # reaches, not two: points that fill a ball crowd about any sheet through it
MOST_WHITE = 2 * SAMPLE  # points that a region is worth at most, since only a sample is fitted
_MOST_WAVY = 45  # the same, where its residuals are all form error
_SHARPEST = 0.5  # of the cloud's noise: what is sharper still, as one scan line is, gains no more
_SLIGHT = 0.005  # of a region's half width,
_SLIGHT_NOISES = 10  # unless that is this far above the noise, as on an exact model
_LUCKIEST = 0.7  # of the cloud's noise: no fit is expected to leave less
_FINAL_EFFORT = 8  # times the usual number of starts, where no later move can mend a poor fit
_HOPELESS, _HOPELESS_REACHES = 6.0, 0.05  # of the misfit that is hoped for, and reaches
_FOR_FLOOR = 8  # rows
_TWO_SHEETS = 0.93  # an evenness that a few dozen normal residuals hardly ever have
_TRIMS, _STRAY = 2, 5.0  # rounds; medians of the distance, which is 3.4 deviations


@dataclasses.dataclass(frozen=True, slots=True)
class Form:
    """How far the scene's surfaces depart from their shapes."""

    waviness: float = 0.0  # from 0 for independent residuals to 1
    measured: float = 0.0  # the departure that the scene shows, over a region's half width
    usual: float = 0.0  # and that which any built or grown thing may have

    @property
    def slope(self) -> float:
        return max(self.measured, self.usual)

    @property
    def is_wavy(self) -> bool:
        return self.slope >= USUAL_FORM


class Objective:
    """For one graph. `families` run from the cheapest to the dearest."""

    def __init__(
        self, graph: Graph, families: Sequence[Family], reach: float, noise: float, is_exact: bool
    ) -> None:
        self.graph, self.families, self.reach = graph, families, reach
        self.form, self.allowance = Form(), 0.0
        widths = np.where(graph.is_rough, _ACROSS_BALL, 2)
        reaches = np.minimum(graph.reaches, _WIDEST * reach)
        self.clutter_costs: Array = graph.codimension * np.log(widths * reaches)
        self.set_noise(noise, is_exact)

    def set_noise(self, noise: float, is_exact: bool) -> None:
        self.is_exact = is_exact
        self.floor = max(noise if is_exact else _SHARPEST * noise, FINEST * self.reach)
        """No region's noise counts as less."""
        self.noise = max(noise, self.floor)
        """Of the cloud. It caps a growing region's, or a fat shape would cover many sharp ones."""
        self._floors = np.maximum(self.graph.rounding, self.floor)
        self._is_rounded = bool(self._floors.max() > self.floor)

    def family(self, name: str) -> Family:
        return next(family for family in self.families if family.fitter.name == name)

    def floor_of(self, rows: Rows) -> float:
        """The least noise that these rows can have, rounded as they are."""
        if not self._is_rounded:
            return self.floor
        floors: list[float] = self._floors[rows[:: len(rows) // _FOR_FLOOR + 1]].tolist()
        return sum(floors) / len(floors)

    def is_sharp(self, hypothesis: Hypothesis) -> bool:
        """Whether it fits about as well as the cloud allows: in an exact one, exactly."""
        return hypothesis.misfit <= 2 * self.noise

    def hopeless(self, expected: float) -> float:
        """The misfit beyond which a fit is not worth finishing."""
        return max(_HOPELESS * expected, _HOPELESS_REACHES * self.reach)

    def worth(self, count: int) -> float:
        """How many independent points so many are worth."""
        return count / (1 + count * (1 / MOST_WHITE + self.form.waviness / _MOST_WAVY))

    def price(self, family: Family, noise: float, count: int) -> float:
        """Of a region: each parameter is stated to the precision that its points give it."""
        precision = self.reach / noise * math.sqrt(self.worth(count))
        return _ENTRY + family.charged * math.log(2 + precision)

    def misfit_cost(self, count: int, misfit: float, forgiven: float) -> float:
        """Of so many points, up to a constant, where their noise is whatever the shape leaves."""
        return self.worth(count) * self.graph.codimension * math.log(math.hypot(misfit, forgiven))

    def forgiven(self, rows: Rows, slope: float) -> float:
        """The form error that a region of this width is allowed."""
        return max(slope and slope * self.graph.half_width(rows), self.allowance)

    def slight(self, rows: Rows, noise: float) -> float:
        """A departure from a shape that nobody would mention, in any scene."""
        return min(_SLIGHT * self.graph.half_width(rows), _SLIGHT_NOISES * noise)

    def reluctance(self) -> float:
        """What a shape that is not wanted must save over a simpler one that is. Form error
        imitates curvature, and then the user's word counts."""
        return _ENTRY * self.form.waviness

    def _length(self, family: Family, count: int, misfit: float, forgiven: float) -> float:
        price = self.price(family, math.hypot(misfit, forgiven), count)
        return self.misfit_cost(count, misfit, forgiven) + price

    def choose(
        self,
        rows: Rows,
        earlier: Iterable[Hypothesis] = (),
        families: Sequence[Family] | None = None,
        *,
        hopeless: float = math.inf,
        forgiven: float | None = None,
        is_final: bool = False,
    ) -> Hypothesis | None:
        """The shape that describes the rows most briefly. Fits start from the `earlier` ones."""
        families = families or self.families
        if len(rows) < families[0].fewest:
            return None
        if forgiven is None:
            forgiven = self.forgiven(rows, self.form.slope) if len(families) > 1 else 0.0
        starts = {hypothesis.family: hypothesis.values for hypothesis in earlier}
        count, floor = min(len(rows), SAMPLE), self.floor_of(rows)
        best, least = None, math.inf
        for family in families:
            luckiest = max(floor, _LUCKIEST * self.noise)
            if best and self._length(family, count, luckiest, forgiven) >= least:
                break
            if count < family.fewest:
                continue
            effort = _FINAL_EFFORT if is_final else 1
            values, misfit = family.fit(self.graph, rows, starts.get(family), hopeless, effort)
            length = self._length(family, count, max(misfit, floor), forgiven)
            if length < least:
                rival = Hypothesis(family, values, misfit, floor)
                if self._may_replace(rival, best, rows, least - length):
                    best, least, hopeless = rival, length, min(hopeless, 2 * rival.misfit)
        if best and len(families) > 1:
            best.chosen_at = len(rows)
        return best

    def choose_trimmed(
        self,
        rows: Rows,
        hopeless: float = math.inf,
        stray: float = _STRAY,
        families: Sequence[Family] | None = None,
    ) -> Hypothesis | None:
        """The same, without a second sheet, or the points beyond `stray` median distances."""
        fit = self.choose(rows, (), families, hopeless=hopeless)
        for _ in range(_TRIMS):
            if fit is None or not fit.floor < fit.misfit < hopeless:
                break
            residuals = self.graph.distances(fit.values, rows)
            is_near = abs(residuals) <= stray * np.sort(abs(residuals))[len(rows) // 2]
            is_sheet = fit.family.is_flat and self.graph.codimension == 1
            if is_sheet and evenness(residuals) > _TWO_SHEETS:
                is_near = (residuals > 0) == (np.median(residuals) > 0)
            if is_near.all():
                break
            rows = rows[is_near]
            fit = self.choose(rows, (), families)
        return fit

    def _may_replace(
        self, rival: Hypothesis, best: Hypothesis | None, rows: Rows, saved: float
    ) -> bool:
        if best and saved < self.reluctance() and is_wanted(best) and not is_wanted(rival):
            return False
        return not rival.family.is_folded(self.graph, rows, rival)


def is_wanted(hypothesis: Hypothesis) -> bool:
    """Whether it is of a kind that was asked for, and within the limits."""
    return hypothesis.family.is_wanted(hypothesis.values)
