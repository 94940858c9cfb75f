"""Look around the best shape: for a wider one of which it is a piece, a sharper one within it,
another minimum beside it, and a fuller one elsewhere."""

import math

import numpy as np

from ..kernels.refitting import OUTGROWN
from ..workbench import Candidate
from .appearance import WITNESSES, has_bare_flanks, is_thin, looks_normal
from .choice import CONTAINED, LEAST_SHARE, SHARPER
from .findings import FIRST_TRIALS, LEAST_SCORE, SPARSE, WIDER, Findings

_FAR_WIDER = 32.0  # bands, from which a tiny piece of a surface grows over the rest
_BEYOND = 1.5  # times the nearest outlier's residual, so that the refit does not lose it at once
_LUCKY = 3.0  # a lucky choice among few points can be so much sharper than they all are
_SUPPLE = 5  # parameters; with fewer, a thin shape has one minimum
_MINIMA = 6  # runs; each finds the best of a stem's minima about half the time
_FEW_INLIERS = 50  # with fewer, chance leaves gaps in their residuals
_CORE_SCORE = 0.12  # an inlier; the core of normal noise scores half that, and a sheet over twice
_INNER_TRIALS = 64  # draw three points of one sheet of two 99.98% of the time
_THOROUGH_INNER_TRIALS = 768  # and of one sheet of five 99.8%


class Surroundings:
    """Whatever it finds is added to the findings."""

    def __init__(self, found: Findings) -> None:
        self._found, self.search = found, found.search
        self._examined: set[Candidate] = set()

    def examine(self) -> None:
        """Go on until the best shape is one that has been examined."""
        found = self._found
        while not (found.threshold or self.search.is_stopped):
            best = found.best
            if best is None or best in self._examined or not (best.is_settled or best.stands_out):
                return
            self._examined.add(best)
            is_normal = looks_normal(best, self.search.fitter.codimension)
            if not (is_normal and has_bare_flanks(best)):
                self._look_around(best)
            is_simple = is_normal and is_thin(best) and self.search.traits.freedom < _SUPPLE
            is_rare = 2 * best.count < self.search.count and not is_simple
            if best.stands_out and (is_rare or found.effort_for(best)):
                self._look_beside(best)
            outer: Candidate | None = best
            while outer and found.best is best:
                outer = self._look_inside(outer)

    def _look_around(self, piece: Candidate) -> None:
        found = self._found
        if piece.count == self.search.count:
            return
        nearest, is_few = piece.residuals[~piece.inliers].min(), piece.count < _FEW_INLIERS
        near = max(WIDER * piece.band, _BEYOND * nearest * is_few)
        for band in (near, _FAR_WIDER * piece.band)[: 1 if is_few else 2]:
            if nearest <= band < math.inf and found.best is piece:
                wider = self.search.refit(piece.shape, band, found.floor.everywhere)
                if wider and is_few and wider.band < _LUCKY * piece.band:
                    wider.stands_out = wider.stands_out or piece.stands_out
                found.keep(wider)

    def _look_beside(self, best: Candidate) -> None:
        """Among clutter, a fit has several minima close together."""
        rows, far = np.flatnonzero(best.inliers), best.residuals > WIDER * best.band
        self._found.keep(self.search.refit(best.shape, best.rms, self._found.floor.everywhere))
        for _ in range(_MINIMA):
            bands = self._found.floor.everywhere, best.band / SHARPER
            self._found.run(_INNER_TRIALS // 2, rows, ignored=far, bands=bands)

    def _look_inside(self, outer: Candidate) -> Candidate | None:
        found = self._found
        search, bands = self.search, (found.floor.under(outer), outer.band / (SHARPER * OUTGROWN))
        if max(bands[0], search.state["roundoff"]) >= OUTGROWN * bands[1]:
            return None
        if outer.count < _FEW_INLIERS:  # whose normals are poor, but whose worst stand out
            found.keep(search.refit(outer.shape, outer.rms, bands[0]))
        is_plain = looks_normal(outer, search.fitter.codimension)
        is_clear = is_plain and is_thin(outer) and outer.count >= WITNESSES
        inner = found.run(
            _INNER_TRIALS if is_plain else _THOROUGH_INNER_TRIALS,
            np.flatnonzero(outer.inliers),
            ignored=~outer.inliers,
            least_share=max(found.least_share, LEAST_SHARE * outer.count / search.count),
            least_score=_CORE_SCORE * outer.count * is_clear,
            bands=bands,
        )
        return inner if inner and inner.stands_out and inner.count < outer.count else None

    def finds_fuller_shape(self) -> bool:
        """The sharpest shape draws the eye of the search, but a fuller one may lie elsewhere."""
        found = self._found
        winner, count = found.winner, self.search.count
        if winner is None:
            return False
        # One that looks odd may be made of parts of others, and so share points with them.
        is_odd = not looks_normal(winner, self.search.fitter.codimension)
        others, least = count - winner.count, winner.count * (1 - CONTAINED * is_odd)
        if others <= least:
            return False
        own = min(winner.count, (others + least) / 2)
        trials = found.trials_for(own, others)
        # A thick shape needs every band, and a second sheet must not fall back into a fat one.
        for bands in dict.fromkeys([(found.floor.everywhere, math.inf), found.bands()]):
            found.run(
                min(trials, max(FIRST_TRIALS, self.search.trials // 2)),
                np.flatnonzero(~winner.inliers),
                ignored=winner.inliers,
                least_share=own / count,
                least_score=LEAST_SCORE * (count >= SPARSE),
                bands=bands,
            )
        return found.winner is not winner and found.winner not in self._examined
