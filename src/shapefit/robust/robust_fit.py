"""The steps of a robust fit: search a subsample, set flat things aside, finish on all points."""

import dataclasses
import functools
import math
from typing import Any

import numpy as np

from ..data.arrays import Array
from ..data.sampling import sample_of
from ..data.sources import ArraySource, Source
from ..errors import FitError
from ..fitters.base import Fitter
from ..fitters.diagnosis import failure
from ..noise.rounding import step_vectors
from ..results.extents.sides import with_settled_sides
from ..results.fit import Fit
from ..solvers import status
from .final_fit import approach, checked_up_to, refit_inliers
from .kernels.refitting import three_sigma
from .limits import is_within
from .normals import take_normals
from .options import Options
from .search.appearance import is_marginal
from .search.choice import CONTAINED
from .search.exploration import Exploration
from .search.findings import SLAB, Findings
from .search.flats import FlatRival, flat_rival
from .search.floors import Floor, hints_at_levels, step_across, steps_along_axes
from .verdicts import LEAST_SPARE, doubts, refusal
from .workbench import SUBSAMPLE, Candidate, Rows, Search
from .yardsticks import REFITS, SigmaYardstick, Yardstick, band_of, ribbon_of

_LARGEST_SUBSAMPLE = 2**17  # one chunk
_LEAST_INLIERS = 100  # the subsample grows to hold so many of the rarest shape that is asked for
_SAMPLING_ERROR = 0.8  # a shape's share of a subsample may be this much of its share of the whole
_MOST_FLATS = 8  # a room has six
_TRIALS_BESIDE_FLAT = 30_000  # there is an answer already, and there may be nothing else to find
_TRIALS_OFF_GRID = 300  # find any shape that holds most of the points
_MOST_OF = 0.6  # of the points
_NO_BETTER = 1.25  # times a shape's rms; a line or plane that does so well leaves its size open
_FEW_SPARE = 12  # with fewer, no residual can be three deviations of their own scatter
_OVERSTATED = 2.0  # where sigma exceeds the scatter by more, it only gives relative weights
_CHECKED_INLIERS = 256  # are enough to show a rival shape


class RobustFit:
    """The steps of one call, which share its trials and its random numbers."""

    def __init__(
        self, fitter: Fitter, source: Source, options: Options, normals: Any, seed: int
    ) -> None:
        self._fitter, self._source, self._options, self._normals = fitter, source, options, normals
        self._seed, self._least = seed, int(options.min_inliers or 0)
        self._trials, self._notes = 0, list[str]()
        self._steps: Array | None = np.empty((0, fitter.columns)) if options.threshold else None
        self._step_across = 0.0
        self._usual_sigma: float | None = None
        self._sigma_band: float | None = None
        self._rows: dict[Findings, Rows] = {}

    def run(self, start: Any) -> Fit[Any]:
        found = self._explore(self._source, start=start)
        if not (self._options.threshold or found.search.is_stopped):
            found = self._by_sigma(self._with_other_rounding(found, start))
        if found.winner and not found.search.is_stopped:
            found = self._beside_flats(found)
        best = found.winner or self._without_winner(found)
        fit = self._finish(found, best)
        if fit.n_points < self._least:
            raise FitError(
                f"no consensus: the best {self._fitter.name} in {self._trials} trials has "
                f"{fit.n_points} inliers, fewer than min_inliers, {self._least}"
            )
        if self._options.limits and not is_within(fit.shape, self._options.limits):
            raise FitError(f"the fit of the best consensus lies outside the limits: {fit.shape}")
        if start is None:
            self._refuse_as_fit_would(found, best)
        fit.trials, fit.confidence = self._trials, found.confidence_in(best)
        for note in (*self._notes, *doubts(found, best, fit)):
            fit._add_note(note)
        return fit

    # Searching

    def _explore(
        self,
        source: Source,
        most_trials: float = math.inf,
        start: Any = None,
        threshold: float | None = None,
    ) -> Findings:
        fitter, options, least = self._fitter, self._options, self._least
        wanted = _LEAST_INLIERS * source.count // least if least else 0
        sample, rows = sample_of(source, min(max(SUBSAMPLE, wanted), _LARGEST_SUBSAMPLE))
        if len(rows) < fitter.min_points:
            raise failure(status.TOO_FEW, fitter.name, len(rows), fitter.min_points)
        scales = None if options.threshold else self._scales(rows)
        if threshold:
            options = dataclasses.replace(options, threshold=threshold)
        search = Search(fitter, options, sample.points, source.precision, self._seed, scales)
        if self._steps is None:
            self._steps = steps_along_axes(search)
        if self._normals is not None and search.traits.needs_normals:
            search.set_normals(take_normals(self._normals, rows[search.order]))
        is_whole = len(rows) == source.count
        share = least / source.count * (1 if is_whole else _SAMPLING_ERROR)
        found = Findings(search, Floor(search, self._steps, self._step_across), share)
        if options.max_trials:
            found.most_trials = int(options.max_trials) - self._trials
        found.most_trials = int(min(found.most_trials, most_trials))
        Exploration(found).explore(start)
        self._trials, self._rows[found] = self._trials + search.trials, rows
        return found

    def _sigma_of(self, rows: Rows) -> Array | None:
        errors = self._source.errors
        return None if errors is None else np.asarray(errors[rows], np.float64)

    def _scales(self, rows: Rows) -> Array | None:
        """The usual sigma over each point's own, with its axes averaged; None if all are one."""
        sigma, source = self._sigma_of(rows), self._source
        if sigma is None:
            shared = source.shared_errors
            self._usual_sigma = source.unit_error if shared is None else float(shared.max())
            return None
        sigma = sigma[:, : source.dimension]  # without any correlations
        sizes = np.hypot.reduce(sigma, axis=1) / math.sqrt(sigma.shape[1])
        self._usual_sigma = self._usual_sigma or float(np.median(sizes))
        return np.asarray(self._usual_sigma / sizes)

    def _with_other_rounding(self, found: Findings, start: Any) -> Findings:
        """Search again if the steps of the axes prove too few, or too many."""
        steps = found.floor.steps
        if any(hints_at_levels(found.search, candidate) for candidate in found.candidates):
            turned = step_vectors(found.search.points)
            if len(turned) > len(steps):
                found = self._explore_with(turned, 0.0, start) or found
        if found.winner and (across := step_across(found.search, found.winner)):
            return self._explore_with(found.floor.steps, across, found.winner.shape) or found
        if not found.winner and len(steps):  # a handful of whole numbers may be exact
            self._steps = steps[:0]
            again = self._explore(self._source, _TRIALS_OFF_GRID)
            if again.winner and again.winner.count > _MOST_OF * again.search.count:
                return again
            self._steps = steps
        return found

    def _explore_with(self, steps: Array, across: float, start: Any) -> Findings | None:
        self._steps, self._step_across = steps, across
        found = self._explore(self._source, start=start)
        return found if found.winner else None

    def _by_sigma(self, found: Findings) -> Findings:
        """Few points cannot show their own noise, but a known sigma does."""
        search, rows = found.search, self._fitter.codimension
        if self._usual_sigma is None or self._source.by_axis:
            return found
        band = self._sigma_band = three_sigma(rows, math.inf) * self._usual_sigma
        is_wide = found.winner is None or found.winner.band > _OVERSTATED * band
        if is_wide and search.spare(search.count) < _FEW_SPARE:
            again = self._explore(self._source, threshold=_OVERSTATED * band)
            least = max(_MOST_OF * search.count, self._fitter.min_points)
            if again.winner and again.winner.count > least:
                return again
        return found

    def _beside_flats(self, first: Findings) -> Findings:
        """While the winner is a line or plane in disguise, set that aside and search again."""
        found, rest, rivals = first, self._source, list[FlatRival]()
        while found.winner and len(rivals) < _MOST_FLATS:
            is_whole = len(self._rows[found]) == rest.count
            rival = flat_rival(found.search, found.winner, found.floor.steps, is_whole)
            if rival is None:
                if rivals and self._is_other(found, first, rivals[0]):
                    self._source = (
                        rest
                        if found.search.traits.has_sides
                        else self._shared_out(found.winner, rivals)
                    )
                    return found
                break
            rivals.append(rival)
            rest = rest.select(functools.partial(FlatRival.misses, rival))[0]
            try:
                found = self._explore(rest, _TRIALS_BESIDE_FLAT)
            except FitError:  # too few are left
                break
        if rivals and rivals[0].rms_ratio < _NO_BETTER:
            self._notes.append(
                f"A {rivals[0].fitter.name} fits much of this {self._fitter.name} about as well, "
                "and no other stands out beside it."
            )
        return first

    def _shared_out(self, winner: Candidate, rivals: list[FlatRival]) -> Source:
        """The points that are left to the winner: where it meets a flat, the nearer takes each."""

        def is_left(points: Array, sigma: Any = None) -> Any:
            with np.errstate(all="ignore"):  # an absent point may hold anything
                own = abs(self._fitter.distance(winner.shape, points))
                return np.all([rival.misses(points, within=own) for rival in rivals], axis=0)

        return self._source.select(is_left)[0]

    def _is_other(self, found: Findings, first: Findings, flat: FlatRival) -> bool:
        """Whether the winner beside the flats is sound, and not just the ends of a shallow arc."""
        winner, old = found.winner, first.winner
        assert winner
        assert old
        if found.search.traits.has_sides:  # a box that took in the floor holds the true one too
            return not found.is_doubtful(winner)
        is_curved = flat.rms_ratio >= _NO_BETTER and old.flat_pairs < SLAB
        if is_curved and is_marginal(found.search, winner):  # as among a stem's branches
            return False
        distances = self._fitter.distance(old.shape, found.search.points[winner.inliers])
        is_same = np.mean(abs(distances) <= old.band) > CONTAINED
        return not (is_same or found.is_doubtful(winner))

    def _without_winner(self, found: Findings) -> Candidate:
        """The best that can be said where no shape stands out; or why nothing can."""
        search, fitter, options = found.search, self._fitter, self._options
        if options.threshold and found.best:
            return found.best
        if not (options.threshold or options.limits):
            is_few = search.spare(search.count) < LEAST_SPARE
            if is_few and (everything := found.fit_all_points()):
                return everything
        if found.best is None and not options.limits:
            fitter.fit(self._source)  # no sample gave a shape, and this may tell why
        raise FitError(refusal(found, options, self._trials))

    # Finishing

    def _finish(self, found: Findings, best: Candidate) -> Fit[Any]:
        fitter, source, search = self._fitter, self._source, found.search
        shape, threshold, mask = best.shape, best.band, None
        yardstick: Yardstick | None = None
        if self._sigma_band and not search.options.threshold:
            threshold = min(max(threshold, self._sigma_band), _OVERSTATED * threshold)
        if search.traits.has_sides:
            shape = with_settled_sides(shape, search.points, threshold)
        is_uneven = source.errors is not None or (source.by_axis and fitter.codimension > 1)
        if self._usual_sigma and is_uneven:
            yardstick = SigmaYardstick(self._usual_sigma, source.shared_errors)
            if source.by_axis:
                shape, threshold = self._by_axis(found, best, yardstick)
        elif not found.threshold and (ribbon := ribbon_of(search, best, found.floor)):
            shape, yardstick = ribbon
        elif search.traits.has_sides:
            pass  # a hidden side would leave the linear model of `approach` singular
        elif source.count > 4 * search.count and fitter.takes_start and not source.by_axis:
            for points in (ArraySource(search.points), source):
                shape, mask = approach(fitter, points, search.array("frame"), threshold, shape)
        elif search.count == source.count and isinstance(source, ArraySource):
            mask = np.empty(source.count, np.bool_)
            mask[search.order] = best.residuals <= threshold
        return refit_inliers(fitter, source, shape, threshold, yardstick, mask)

    def _by_axis(
        self, found: Findings, best: Candidate, yardstick: SigmaYardstick
    ) -> tuple[Any, float]:
        """The search took errors to be round. Find the shape and threshold for the true ones."""
        fitter, search = self._fitter, found.search
        points = search.points[best.inliers]
        sigma = self._sigma_of(self._rows[found][search.order[best.inliers]])
        inliers = ArraySource(points, None, sigma, yardstick.shared, self._source.unit_error)
        shape, kept = best.shape, np.arange(len(points))
        for _ in range(REFITS):
            shape = fitter.fit(inliers.rows(kept), shape).shape
            deviations = yardstick.deviations(fitter, shape, points, sigma)
            band = band_of(deviations, fitter.codimension, search.traits.freedom)
            band = min(max(band, three_sigma(fitter.codimension, math.inf)), _OVERSTATED * band)
            kept = np.flatnonzero(deviations <= band)
        return shape, max(band * yardstick.usual, float(search.state["roundoff"]))

    def _refuse_as_fit_would(self, found: Findings, best: Candidate) -> None:
        fitter = self._fitter
        if best.count <= checked_up_to(fitter, found.search.traits, self._options):
            rows = np.flatnonzero(best.inliers)[:_CHECKED_INLIERS]
            fitter.fit(ArraySource(found.search.points[rows[found.search.order[rows].argsort()]]))
