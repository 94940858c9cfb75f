"""Look around the best shape: for a wider one of which it is a piece, a sharper one within it,
another minimum beside it, and a fuller one elsewhere."""

import math

import numpy as np

from ...errors import FitError
from ..kernels.refitting import OUTGROWN
from .candidate import AS_FULL, CONTAINED, LEAST_SHARE, MANY, PLENTY, Candidate
from .choice import SHARPER
from .clearing import concentrated, refit_where_clear
from .findings import FIRST_TRIALS, LEAST_SCORE, SPARSE, WIDER, Findings

_FAR_WIDER = np.array([11.0, 32.0])  # bands, from which a tiny piece grows over the rest
_MAY_RUN_ON = 0.05  # of its inliers; so many in its flanks may be its own, though like clutter
_BEYOND = 1.5  # times the nearest outlier's residual, so that the refit does not lose it at once
_LUCKY = 3.0  # a lucky choice among few points can be so much sharper than they all are
_TRIMS, _TRIMMED = 2, 3.0  # refits, each without the points beyond so many median residuals
_JOINED_BANDS = 1.3, 3.0, 7.0  # the same; the first that does not drown is the least cluttered
_CROWDED = 0.02  # of its inliers; so many points in its flanks may have bent a shape
_MINIMA = 6  # runs; each finds the best of a stem's minima about half the time
_FEW_INLIERS = 50  # with fewer, chance leaves gaps in their residuals
_CORE_SCORE = 0.12  # an inlier; the core of normal noise scores half that, and a sheet over twice
_INNER_TRIALS = 64  # draw three points of one sheet of two 99.98% of the time
_THOROUGH_INNER_TRIALS = 768  # and of one sheet of five 99.8%


class Surroundings:
    """Whatever it finds is added to the findings."""

    def __init__(self, findings: Findings) -> None:
        self._findings, self.subsample = findings, findings.subsample
        self._examined: set[Candidate] = set()

    def examine(self) -> None:
        """Go on until the best shape is one that has been examined."""
        findings = self._findings
        while not (findings.threshold or self.subsample.is_stopped):
            best = findings.best
            if best is None or best in self._examined or not best.is_settled:
                return
            self._examined.add(best)
            is_plain = best.is_plain and (best.is_stiff or best.flanks <= _CROWDED or best.is_white)
            if not is_plain or best.flanks > _MAY_RUN_ON:
                self._look_around(best, is_plain)
            if best.stands_out:
                self._look_beside(best)
            outer: Candidate | None = best
            while outer and findings.best is best:
                outer = self._look_inside(outer)

    def _look_around(self, piece: Candidate, is_plain: bool) -> None:
        """Refit from wider bands, which grow over the whole if this is only a piece."""
        findings = self._findings
        if piece.count == self.subsample.count:
            return
        nearest, is_few = piece.residuals[~piece.inliers].min(), piece.count < _FEW_INLIERS
        near = max(WIDER * piece.band, _BEYOND * nearest * is_few)
        for band in (near, *([] if is_few or is_plain else piece.band * _FAR_WIDER)):
            if nearest <= band < math.inf and findings.best is piece:
                wider = self.subsample.refit(piece.shape, band, findings.floor.everywhere)
                if wider and is_few and wider.band < _LUCKY * piece.band:
                    wider.stands_out = wider.stands_out or piece.stands_out
                findings.keep(wider)

    def join_pieces(self) -> None:
        """Among clutter, no piece of a surface with form error may grow over the rest. But the
        search has found pieces all over it, and together they place it."""
        findings, fitter, winner = self._findings, self.subsample.fitter, self._findings.winner
        if findings.threshold or self.subsample.traits.has_sides:  # whose fit needs a start
            return
        if winner and (winner.is_fat or winner.flanks < _CROWDED):
            return
        found = *findings.candidates, *findings.others
        pieces = [piece.inliers for piece in found if not (piece.is_settled and piece.is_fat)]
        points = self.subsample.points[np.any(pieces, axis=0) if pieces else slice(0)]
        if AS_FULL * len(points) < (winner.count if winner else MANY):
            return
        kept, shape = points, None
        for _ in range(1 + _TRIMS):
            try:
                shape = fitter.fit_sample(kept, shape)
            except FitError:
                return
            residuals = abs(fitter.distance(shape, points))
            median = float(np.median(residuals))
            kept = points[residuals <= _TRIMMED * median]
        for medians in _JOINED_BANDS:
            if findings.keep(
                self.subsample.refit(shape, medians * median, findings.floor.everywhere)
            ):
                break
        self.examine()

    def _look_beside(self, best: Candidate) -> None:
        """Among clutter, a fit has several minima close together."""
        findings, subsample = self._findings, self.subsample
        is_stiff = best.is_stiff and (best.is_plain or (best.looks_normal and best.is_thin))
        if best.flanks > _CROWDED and not is_stiff:
            self._as_one_face(best)
        if (2 * best.share >= 1 or is_stiff) and not findings.effort_for(best):
            return
        rows, far = np.flatnonzero(best.inliers), best.residuals > WIDER * best.band
        bands = findings.floor.everywhere, best.band / SHARPER
        findings.keep(subsample.refit(best.shape, best.rms, bands[0]))  # from its core
        for _ in range(_MINIMA):
            findings.run(_INNER_TRIALS // 2, rows, ignored=far, bands=bands)

    def _as_one_face(self, found: Candidate) -> Candidate | None:
        """Refit it where it is clear. If that is patchy too, only form error would be cut off."""
        face = refit_where_clear(self.subsample, found, self._findings.floor.under(found))
        return self._findings.keep(face) if face and not face.is_patchy else None

    def _look_inside(self, outer: Candidate) -> Candidate | None:
        """Search its inliers for a sharper shape, and return that if it stands out."""
        findings, subsample = self._findings, self.subsample
        bands = findings.floor.under(outer), outer.band / (SHARPER * OUTGROWN)
        if max(bands[0], subsample.state["roundoff"]) >= OUTGROWN * bands[1]:
            return None
        if outer.count < _FEW_INLIERS:  # whose normals are poor, but whose worst stand out
            findings.keep(subsample.refit(outer.shape, outer.rms, bands[0]))
        is_noise = outer.looks_normal and not (outer.is_slice or outer.has_spike)
        is_sure = is_noise and (outer.is_thin or outer.is_plain) and outer.count >= PLENTY
        # Samples with normals are too rough for a thin core, and large ones are seldom clean.
        is_hard = subsample.traits.needs_normals or not (is_sure or outer.is_stiff)
        is_hard = is_hard and (outer.is_thin or not outer.is_patchy)
        inner = findings.run(
            _INNER_TRIALS if is_noise else _THOROUGH_INNER_TRIALS,
            np.flatnonzero(outer.inliers),
            start=concentrated(subsample, outer) if is_hard else None,
            ignored=~outer.inliers,
            least_share=max(findings.least_share, LEAST_SHARE * outer.count / subsample.count),
            least_score=_CORE_SCORE * outer.count * is_sure,
            bands=bands,
        )
        if inner and inner.stands_out and inner.is_patchy and not inner.is_slice:
            inner = self._as_one_face(inner) or inner
        return inner if inner and inner.stands_out and inner.count < outer.count else None

    def finds_fuller_shape(self) -> bool:
        """The sharpest shape draws the eye of the search, but a fuller one may lie elsewhere."""
        findings = self._findings
        winner, count = findings.winner, self.subsample.count
        if winner is None:
            return False
        # One that looks odd may be made of parts of others, and so share points with them.
        is_odd = not winner.looks_normal or (not winner.is_plain and winner.is_patchy)
        others, least = count - winner.count, winner.count * (1 - CONTAINED * is_odd)
        if others <= least:
            return False
        own = min(winner.count, (others + least) / 2)
        trials = findings.trials_for(own, others)
        # A thick shape needs every band, and a second sheet must not fall back into a fat one.
        for bands in dict.fromkeys([(findings.floor.everywhere, math.inf), findings.bands()]):
            findings.run(
                min(trials, max(FIRST_TRIALS, self.subsample.trials // 2)),
                np.flatnonzero(~winner.inliers),
                ignored=winner.inliers,
                least_share=own / count,
                least_score=LEAST_SCORE * (count >= SPARSE),
                bands=bands,
            )
        return findings.winner is not winner and findings.winner not in self._examined
