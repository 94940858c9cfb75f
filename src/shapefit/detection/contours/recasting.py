"""Find other kinds of curve in the plane, such as conics, among the pieces of contours.

Lines and arcs trace any curve, and tell it from clutter far better than a search for surfaces does.
"""

import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...data.arrays import as_doubles
from ...data.sampling import spread_rows
from ...data.sources import ArraySource
from ...errors import FitError
from ...fitters import fitter_for, resolve
from ...fitters.base import Fitter
from ...results.fit import Fit
from ...robust.final_fit import refit_inliers
from ..models import freedom_of
from .chains import touching_groups
from .kinds import NAMES, serves
from .pieces import Rows
from .search import detect_curves

Curve = tuple[Fit[Any], Rows]

_ELLIPTICAL = ("conic", "aligned-ellipse")  # one piece can be the whole of these
_SAMPLE = 128  # points of a piece, which show what it touches
_AS_CLOSE = 1.3  # times the rms of the pieces, which have soaked up some of the noise


def _strokes(pieces: Sequence[Curve], points: NDArray[Any]) -> list[list[Curve]]:
    """The pieces, in groups that touch."""
    samples = [rows[spread_rows(len(rows), _SAMPLE)] for _, rows in pieces]
    owners = np.arange(len(pieces)).repeat([*map(len, samples)])
    places = as_doubles(points[np.concatenate(samples)])
    groups = touching_groups(places, owners, len(pieces))
    strokes: list[list[Curve]] = [[] for _ in range(groups.max() + 1)]
    for piece, group in zip(pieces, groups.tolist(), strict=True):
        strokes[group].append(piece)
    return strokes


def _recast(fitters: Sequence[Fitter], pieces: list[Curve], points: NDArray[Any]) -> Curve | None:
    """As the first of the models that fits all these pieces as closely as they do."""
    if len(pieces) <= 2 and all(fit.shape.name == "line" for fit, _ in pieces):
        return None  # a conic, but no curve
    rows = np.sort(np.concatenate([rows for _, rows in pieces]))
    squares = sum(fit.rms**2 * fit.n_points for fit, _ in pieces)
    band, source = max(fit.threshold or 0.0 for fit, _ in pieces), ArraySource(points[rows])
    for fitter in fitters:
        with contextlib.suppress(FitError):
            fit = fitter.fit(source)
            if fit.rms**2 * len(rows) <= _AS_CLOSE**2 * squares:
                fit = refit_inliers(fitter, source, fit.shape, band)
                return fit, rows[fit.inliers]
    return None


def detect_recast(fitters: Sequence[Fitter], points: NDArray[Any], **options: Any) -> list[Curve]:
    """The curves that contours show plainly. The rest are left to the search for surfaces."""
    others = sorted((fitter for fitter in fitters if not serves([fitter])), key=freedom_of)
    asked = {fitter.name for fitter in fitters if serves([fitter])}
    elliptical = [fitter for fitter in others if fitter.name in _ELLIPTICAL]
    pieces = detect_curves([fitter_for(resolve(name), 2) for name in NAMES], points, **options)
    found: list[Curve | None] = []
    for stroke in _strokes(pieces, points) if pieces else ():
        is_plain = len(stroke) == 1 and stroke[0][0].shape.name in asked
        if not is_plain and (whole := _recast(others, stroke, points)):
            found.append(whole)
        elif is_plain or len(elliptical) == len(others):
            for piece in stroke:
                is_asked = piece[0].shape.name in asked
                found.append(piece if is_asked else _recast(elliptical, [piece], points))
    return [curve for curve in found if curve]
