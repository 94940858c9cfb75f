"""The verb `ransac`: explore a subsample, set flat things aside, and finish on all the points."""

import dataclasses
import functools
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike

from ..data.arrays import Array, is_dask
from ..data.checks import check_values
from ..data.inputs import source_of
from ..data.sampling import sample_of
from ..data.sources import ArraySource, Source
from ..errors import FitError
from ..fitters import fitter_for, resolve
from ..fitters.base import Fitter
from ..fitters.diagnosis import failure
from ..noise.rounding import step_vectors
from ..results.extents.sides import with_settled_sides
from ..results.fit import Fit
from ..shapes._shape import Shape
from ..solvers import status
from .choice import CONTAINED
from .exploration import Exploration
from .final_fit import Yardstick, approach, band_of, checked_up_to, refit_inliers
from .flats import FlatRival, flat_rival
from .floors import Floor, hints_at_levels, steps_along_axes
from .limits import is_within, parse_limits
from .normals import check_normals, take_normals
from .options import Options
from .plain_cases import fit_plain_case, is_suited
from .refitting import three_sigma
from .workbench import SUBSAMPLE, Candidate, Rows, Search

_LARGEST_SUBSAMPLE = 2**17  # one chunk
_LEAST_INLIERS = 100  # the subsample grows to hold so many of the rarest shape that is asked for
_SAMPLING_ERROR = 0.8  # a shape's share of a subsample may be this much of its share of the whole
_MOST_FLATS = 8  # a room has six
_TRIALS_BESIDE_FLAT = 30_000  # there is an answer already, and there may be nothing else to find
_TRIALS_OFF_GRID = 300  # find any shape that holds most of the points
_MOST_OF = 0.6  # of the points
_NO_BETTER = 1.25  # times a shape's rms; a line or plane that does so well leaves its size open
_LEAST_SPARE = 5  # residuals; with fewer, Student's band is over twice the normal one
_FEW_SPARE = 12  # with fewer, no residual can be three deviations of their own scatter
_OVERSTATED = 2.0  # where sigma exceeds the scatter by more, it only gives relative weights
_CHECKED_INLIERS = 256  # are enough to show a rival shape


if TYPE_CHECKING:  # they load the tracer
    from ..models.implicit import ImplicitModel
    from ..models.implicit_shape import ImplicitShape

Built = TypeVar("Built", bound=Shape)


@overload
def ransac(model: type[Built], points: ArrayLike, **options: Any) -> Fit[Built]: ...
@overload
def ransac(model: "ImplicitModel", points: ArrayLike, **options: Any) -> "Fit[ImplicitShape]": ...
@overload
def ransac(model: object, points: ArrayLike, **options: Any) -> Fit[Any]: ...
def ransac(  # type: ignore[misc]
    model: Any,
    points: ArrayLike,
    *,
    threshold: float | None = None,
    confidence: float = 0.999,
    max_trials: int | None = None,
    min_inliers: int | None = None,
    stop_rms: float | None = None,
    limits: Mapping[str, Any] | None = None,
    normals: ArrayLike | None = None,
    start: Any = None,
    rng: int | np.random.Generator | None = 0,
    method: str | None = None,
    weights: ArrayLike | None = None,
    sigma: ArrayLike | None = None,
    covariance: ArrayLike | None = None,
    fixed: Mapping[str, ArrayLike] | None = None,
) -> Fit[Any]:
    """Fit a shape through outliers. The result is the least-squares fit of its own `inliers`.

    `model` is as for `fit`, or any object with `min_points`, `fit(points)` and
    `distance(shape, points)`. `threshold` is the largest distance of an inlier; without it one is
    found, and pure clutter raises `FitError`. The search ends at `confidence`, at `max_trials`,
    or when enough inliers have an rms below `stop_rms`. `limits` bounds fields, as
    `{"radius": (low, high)}` or `{"normal": (axis, largest_angle)}`. `start` is a shape to try
    first, as from the previous frame.

    >>> import shapefit as sf
    >>> points = [(x, 2 * x) for x in range(20)] + [(3, 30), (15, 2)]
    >>> sf.ransac(sf.Line, points).n_points
    20
    """
    options = Options(threshold, confidence, max_trials, min_inliers, stop_rms, limits, rng)
    model = resolve(model, custom=True)
    source = source_of(points, model, weights, sigma, covariance)
    fitter = fitter_for(model, source.dimension, method, fixed)
    check_request(fitter, options, start, normals is not None)
    if normals is not None and (is_dask(points) or is_dask(normals)):
        from ..data.dask_order import refuse_shuffled

        refuse_shuffled("normals", points, normals)
    return robust_fit(fitter, source, options, normals, start)


def check_request(fitter: Fitter, options: Options, start: Any, has_normals: bool) -> None:
    """Refuse what this model cannot use, whatever the points."""
    spec = fitter.spec
    if options.limits:
        if spec is None:
            raise FitError(f"{fitter.name} has no fields that can be limited")
        parse_limits(spec, options.limits)
    if start is not None:
        fitter.first_guess(start)
    if has_normals and not (spec and spec.compiled_model.geometry.needs_normals):
        raise FitError(f"a sample of a {fitter.name} is points alone; leave normals out")


class _RobustFit:
    """The steps of one call, which share its trials and its random numbers."""

    def __init__(
        self, fitter: Fitter, source: Source, options: Options, normals: Any, seed: int
    ) -> None:
        self._fitter, self._source, self._options, self._normals = fitter, source, options, normals
        self._seed, self._least = seed, int(options.min_inliers or 0)
        self._trials, self._notes = 0, list[str]()
        self._steps: Array | None = np.empty((0, fitter.columns)) if options.threshold else None
        self._usual_sigma: float | None = None
        self._sigma_band: float | None = None
        self._rows: dict[Exploration, Rows] = {}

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
        for note in self._doubts(found, best, fit):
            fit._add_note(note)
        return fit

    # Searching

    def _explore(
        self,
        source: Source,
        most_trials: float = math.inf,
        start: Any = None,
        threshold: float | None = None,
    ) -> Exploration:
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
        found = Exploration(search, Floor(search, self._steps), share)
        if options.max_trials:
            found.most_trials = int(options.max_trials) - self._trials
        found.most_trials = int(min(found.most_trials, most_trials))
        found.explore(start)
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

    def _with_other_rounding(self, found: Exploration, start: Any) -> Exploration:
        """Search again if the steps of the axes prove too few, or too many."""
        winner, steps = found.winner, found.floor.steps
        if any(hints_at_levels(found.search, candidate) for candidate in found.candidates):
            self._steps = step_vectors(found.search.points)
            if len(self._steps) > len(steps):
                again = self._explore(self._source, start=start)
                return again if again.winner else found
        elif not winner and len(steps):  # a handful of whole numbers may be exact
            self._steps = steps[:0]
            again = self._explore(self._source, _TRIALS_OFF_GRID)
            if again.winner and again.winner.count > _MOST_OF * again.search.count:
                return again
        self._steps = steps
        return found

    def _by_sigma(self, found: Exploration) -> Exploration:
        """Few points cannot show their own noise, but a known sigma does."""
        search, rows = found.search, self._fitter.codimension
        if self._usual_sigma is None or self._source.by_axis:
            return found
        band = self._sigma_band = three_sigma(rows, math.inf) * self._usual_sigma
        is_wide = found.winner is None or found.winner.band > _OVERSTATED * band
        if is_wide and search.count * rows - search.traits.freedom < _FEW_SPARE:
            again = self._explore(self._source, threshold=_OVERSTATED * band)
            least = max(_MOST_OF * search.count, self._fitter.min_points)
            if again.winner and again.winner.count > least:
                return again
        return found

    def _beside_flats(self, first: Exploration) -> Exploration:
        """While the winner is a line or plane in disguise, set that aside and search again."""
        found, rest, rivals = first, self._source, list[FlatRival]()
        while found.winner and len(rivals) < _MOST_FLATS:
            is_whole = len(self._rows[found]) == rest.count
            rival = flat_rival(found.search, found.winner, found.floor.steps, is_whole)
            if rival is None:
                if rivals and self._is_other(found, first):
                    self._source = rest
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

    def _is_other(self, found: Exploration, first: Exploration) -> bool:
        """Whether the winner beside the flats is sound, and not just the ends of a shallow arc."""
        winner, old = found.winner, first.winner
        assert winner
        assert old
        if found.search.traits.has_sides:  # a box that took in the floor holds the true one too
            return not found.is_doubtful(winner)
        distances = self._fitter.distance(old.shape, found.search.points[winner.inliers])
        is_same = np.mean(abs(distances) <= old.band) > CONTAINED
        return not (is_same or found.is_doubtful(winner))

    def _without_winner(self, found: Exploration) -> Candidate:
        """The best that can be said where no shape stands out; or why nothing can."""
        search, fitter, options = found.search, self._fitter, self._options
        if options.threshold and found.best:
            return found.best
        if not (options.threshold or options.limits):
            is_few = search.count * fitter.codimension - search.traits.freedom < _LEAST_SPARE
            if is_few and (everything := found.fit_all_points()):
                return everything
        if found.best is None and not options.limits:
            fitter.fit(self._source)  # no sample gave a shape, and this may tell why
        raise FitError(self._refusal(found))

    def _refusal(self, found: Exploration) -> str:
        name, options, best = self._fitter.name, self._options, found.best
        cause, advice = f"no {name} stands out from the clutter", []
        if options.threshold:
            cause = f"no sample gave a {name}"
        if options.limits:
            cause += " within the limits"
            advice.append("widen the limits")
        if self._least:
            cause += f" with min_inliers, {self._least}"
            advice.append("lower min_inliers")
        if found.ran_out:
            advice.append("raise max_trials")
        if best and not options.threshold:
            advice.append("give a threshold")
        cause += f" after {self._trials} trials"
        if best is None and found.search.last_failure:
            cause += f" ({found.search.last_failure})"
        return f"no consensus: {cause}" + f"; if there is one, {' or '.join(advice)}" * bool(advice)

    # Finishing

    def _finish(self, found: Exploration, best: Candidate) -> Fit[Any]:
        fitter, source, search = self._fitter, self._source, found.search
        shape, threshold, yardstick = best.shape, best.band, None
        if self._sigma_band and not search.options.threshold:
            threshold = min(max(threshold, self._sigma_band), _OVERSTATED * threshold)
        if search.traits.has_sides:
            shape = with_settled_sides(shape, search.points, threshold)
        is_uneven = source.errors is not None or (source.by_axis and fitter.codimension > 1)
        if self._usual_sigma and is_uneven:
            yardstick = Yardstick(self._usual_sigma, source.shared_errors)
            if source.by_axis:
                shape, threshold = self._by_axis(found, best, yardstick)
        elif search.traits.has_sides:
            pass  # a hidden side would leave the linear model of `approach` singular
        elif source.count > 4 * search.count and fitter.takes_start and not source.by_axis:
            for points in (ArraySource(search.points), source):
                shape = approach(fitter, points, search.array("frame"), threshold, shape)
        return refit_inliers(fitter, source, shape, threshold, yardstick)

    def _by_axis(
        self, found: Exploration, best: Candidate, yardstick: Yardstick
    ) -> tuple[Any, float]:
        """The search took errors to be round. Find the shape and threshold for the true ones."""
        fitter, search = self._fitter, found.search
        points = search.points[best.inliers]
        sigma = self._sigma_of(self._rows[found][search.order[best.inliers]])
        inliers = ArraySource(points, None, sigma, yardstick.shared, self._source.unit_error)
        shape, kept = best.shape, np.arange(len(points))
        for _ in range(3):  # outliers along a precise axis spoil the first fit
            shape = fitter.fit(inliers.rows(kept), shape).shape
            deviations = yardstick.deviations(fitter, shape, points, sigma)
            band = band_of(deviations, fitter.codimension, search.traits.freedom)
            band = min(max(band, three_sigma(fitter.codimension, math.inf)), _OVERSTATED * band)
            kept = np.flatnonzero(deviations <= band)
        return shape, max(band * yardstick.usual, float(search.state["roundoff"]))

    def _refuse_as_fit_would(self, found: Exploration, best: Candidate) -> None:
        fitter = self._fitter
        if best.count <= checked_up_to(fitter, found.search.traits, self._options):
            rows = np.flatnonzero(best.inliers)[:_CHECKED_INLIERS]
            fitter.fit(ArraySource(found.search.points[rows[found.search.order[rows].argsort()]]))

    def _doubts(self, found: Exploration, best: Candidate, fit: Fit[Any]) -> list[str]:
        name, search, notes = self._fitter.name, found.search, self._notes
        spare = best.count * self._fitter.codimension - search.traits.freedom
        has_threshold = bool(search.options.threshold)
        if spare < (1 if has_threshold else _LEAST_SPARE) and best.count > search.count / 2:
            notes.append(
                "There are too few points to tell an outlier from the noise. Measure more"
                + ("." if has_threshold else ", or give a threshold.")
            )
        elif search.is_stopped:
            return notes
        elif not best.stands_out:
            notes.append(f"Clutter could hold a {name} with as many inliers by chance.")
        elif not best.is_settled:
            notes.append(
                f"The points of this {name} run on into others, so its threshold is a guess. "
                "Give one, if you know it."
            )
        elif found.is_doubtful(best):
            notes.append(
                f"This {name} is thick, and its points lie in patches: it may be several things "
                "in one band. If so, give a threshold."
            )
        if (
            fit.confidence is not None
            and fit.confidence < self._options.confidence
            and found.ran_out
        ):
            notes.append(
                f"The {fit.trials} trials ran out at a confidence of {fit.confidence:.3g}, short "
                f"of {self._options.confidence}: a better {name} may exist. Raise max_trials."
            )
        return notes


def robust_fit(
    fitter: Fitter,
    source: Source,
    options: Options,
    normals: Any = None,
    start: Any = None,
    seed: int | None = None,
) -> Fit[Any]:
    """As `ransac` documents it, once `check_request` has passed."""
    seed = options.seed() if seed is None else seed
    start = None if start is None else fitter.first_guess(start)
    fitter = fitter.for_search(source, start)
    if normals is None and is_suited(fitter, source, options):
        assert isinstance(source, ArraySource)
        if fit := fit_plain_case(fitter, source, options, seed, start):
            return fit
    check_values(source)
    if normals is not None:
        normals = check_normals(normals, source.count, source.dimension)
    if (options.min_inliers or 0) > source.count:
        raise FitError(
            f"min_inliers is {options.min_inliers}, but there are only {source.count} points"
        )
    return _RobustFit(fitter, source, options, normals, seed).run(start)
