"""The verb `segment`."""

import bisect
import itertools
from collections.abc import Sequence
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from ...data.arrays import Array, as_points
from ...data.sampling import spread_rows
from ...errors import FitError
from ...fitters import fitter_for
from ...results.fit import Fit
from ...robust.options import Options
from ..found import labelled
from ..models import resolve_all
from .chains import NONE
from .fits import compiling_ahead, fit_pieces
from .frame import grid_step, scaled
from .kinds import NAMES, Kinds
from .members import claim
from .moments import LINE
from .ordered.averaging import split_contours
from .ordered.splitting import CLOSED, EITHER, OPEN
from .pieces import Chains, Rows

_FEWEST = 3  # points of a contour; two are always a line
_ENOUGH_FOR_ORDER, _JUMBLED = 64, 0.5  # points; a typical step, over the distance of any two
_IN_ROWS, _FAR_BACK = 0.6, 2.0  # rows a point, if most hold two; and a return, in their spacing
_MOSTLY = 0.85  # of the points; with fewer strays than the rest, no run of them is long
_AS_MANY = 0.95  # two searches differ by so much, in the tails of the noise and at the joins
_MOST_TRACED = 10**7  # pixels of one outline; more than this is a polygon in whole numbers


def _kinds_of(models: Any) -> Kinds:
    resolved = resolve_all(models)
    for model in resolved:
        if not (isinstance(model, type) and model.name in NAMES):  # type: ignore[attr-defined]
            raise FitError(
                f"segment splits a contour into lines, circles and ellipses, not {model.name}"
            )
    return Kinds([fitter_for(model, 2) for model in resolved], seeks_objects=False)


def _is_several(points: Any) -> bool:
    """Whether it is a list of contours."""
    return isinstance(points, list | tuple) and bool(points) and np.ndim(points[0]) >= 2


def _traced(contour: Any) -> tuple[NDArray[Any], Rows | None]:
    """The points of a contour. If OpenCV left out the pixels of its straight runs, as
    `CHAIN_APPROX_SIMPLE` does, they are put back, and the places of the given ones follow."""
    points = as_points(contour, 2, "segment")
    if getattr(contour, "ndim", 2) < 3 or points.dtype.kind != "i" or len(points) < 2:
        return points, None
    moves = np.diff(points, axis=0, append=points[:1])
    across, down = abs(moves).T
    lengths = np.maximum(across, down)
    if lengths.max() <= 1 or not lengths.all() or lengths.sum() > _MOST_TRACED:
        return points, None
    if not ((across == down) | (across == 0) | (down == 0)).all():
        return points, None
    steps = np.sign(moves).repeat(lengths, axis=0)
    return points[0] + steps.cumsum(0) - steps, lengths.cumsum() - lengths


def _is_row_by_row(points: Array, moves: Array) -> bool:
    """Whether these are a picture's pixels as `nonzero` lists them, given a sample of the moves.
    Along a row they look like a contour, but each row starts far behind the end of the last."""
    for axis in range(2):
        down, along = moves[:, axis], moves[:, 1 - axis]
        if down.min() == 0 and (along[down == 0] > 0).all():
            down, along = np.diff(points[:, axis]), np.diff(points[:, 1 - axis])
            returns = np.count_nonzero((down > 0) & (along < -_FAR_BACK * down))
            rows = np.count_nonzero(down)
            if down.min() == 0 and _FEWEST <= rows <= _IN_ROWS * len(down) and 2 * returns > rows:
                return True
    return False


def _check_order(points: Array) -> None:
    """Refuse points that are, as a rule, as far from the next as from any other."""
    if len(points) < _ENOUGH_FOR_ORDER:
        return
    pairs, rows = points.view(complex)[:, 0], spread_rows(len(points) - 1, _ENOUGH_FOR_ORDER)
    others = pairs.take([rows + 1, rows + len(points) // 3], mode="wrap")
    moves = others - pairs[rows]
    step, apart = np.sort(abs(moves))[:, len(rows) // 2]
    if step > _JUMBLED * apart > 0 or _is_row_by_row(points, moves[0, :, None].view(float)):
        raise FitError(
            "these points do not follow one another along a contour; use detect for points in no "
            "order"
        )


def _chains_of(points: Array, bounds: Rows) -> Chains:
    """One for each contour that is long enough, without the points that repeat the last."""
    pairs = points.view(complex)[:, 0]
    is_new = np.ones(len(points) + 1, np.bool_)
    is_new[1:-1] = pairs[1:] != pairs[:-1]
    is_new[bounds] = True
    rows = is_new[:-1].nonzero()[0]
    spans = rows.searchsorted(bounds).repeat(2)[1:-1].reshape(-1, 2)
    return rows, spans[spans[:, 1] - spans[:, 0] >= _FEWEST].ravel()


def _neighbours_of(bounds: Rows) -> NDArray[np.int32]:
    """The two points before each and the two after, within its contour. With one only, a piece
    could claim nothing beyond a stray."""
    count = bounds[-1]
    rows = np.arange(-2, count + 4, dtype=np.int32)  # two more take an empty last contour
    neighbours = np.stack([rows[1:-3], rows[3:-1], rows[:-4], rows[4:]], 1)
    neighbours[bounds, ::2] = neighbours[bounds - 1, 1::2] = NONE
    neighbours[bounds + 1, 2] = neighbours[bounds - 2, 3] = NONE
    return neighbours[:count]


def _pieces_of(
    kinds: Kinds, points: NDArray[Any], bounds: Rows, closure: int, threshold: float | None
) -> list[tuple[Fit[Any], Rows]]:
    """Of contours that lie end to end, in no order."""
    doubles, unit, usable = scaled(points)
    if usable is not None:
        points, bounds = points[usable], usable.searchsorted(bounds)
    if len(points) < _FEWEST:
        return []
    if len(bounds) == 2:  # of many contours, one speck of noise must not refuse the rest
        _check_order(doubles)
    step = grid_step(points, threshold, is_ordered=True) / unit
    rules = kinds.rules((threshold or 0) / unit, step)
    with compiling_ahead(kinds):
        table, owners = split_contours(kinds, rules, doubles, _chains_of(doubles, bounds), closure)
        claim(rules, table, doubles, owners, _neighbours_of(bounds))
    found = fit_pieces(kinds, table, points, owners, unit, threshold)
    return found if usable is None else [(fit, usable[rows]) for fit, rows in found]


def _among_strays(
    kinds: Kinds, points: NDArray[Any], pieces: list[tuple[Fit[Any], Rows]]
) -> list[tuple[Fit[Any], Rows]]:
    """Of one contour. Many strays break its order; so if its pieces leave out much of it, it is
    searched as unordered points too. Those pieces stand if they hold more points, or are fewer."""
    held = sum(len(rows) for _, rows in pieces)
    if len(points) < _ENOUGH_FOR_ORDER or held >= _MOSTLY * len(points):
        return pieces
    from .search import detect_curves

    fitters = list(kinds.fitters.values())
    others = detect_curves(
        fitters, points, threshold=None, normals=None, seed=0, progress=lambda done: None
    )
    own = sum(len(rows) for _, rows in others)
    spanned = sum(int(np.ptp(rows)) for _, rows in others)  # more than all, if they interleave
    is_simpler = (
        len(others) < len(pieces) and own > _AS_MANY * held and _AS_MANY * spanned < len(points)
    )
    return others if is_simpler or _MOSTLY * own > held else pieces


def _segment_all(
    kinds: Kinds, contours: Sequence[Any], closure: int, threshold: float | None
) -> list[list[Fit[Any]]]:
    parts, places = zip(*map(_traced, contours), strict=True)
    ends = [0, *itertools.accumulate(map(len, parts))]
    points = np.concatenate(parts) if len(parts) > 1 else parts[0]
    shares: list[list[tuple[Fit[Any], Rows]]] = [[] for _ in parts]
    pieces = _pieces_of(kinds, points, np.array(ends), closure, threshold)
    if len(parts) == 1 and not threshold and LINE in kinds.fitters:
        pieces = _among_strays(kinds, points, pieces)
    for fit, rows in sorted(pieces, key=lambda piece: piece[1][0]):
        k = bisect.bisect(ends, rows[0]) - 1
        own, given = rows - ends[k], places[k]
        shares[k].append((fit, own if given is None else np.isin(given, own).nonzero()[0]))
    found = [labelled(share, len(contour)) for share, contour in zip(shares, contours, strict=True)]
    for fit in itertools.chain.from_iterable(found):
        fit._is_piece = True
    return found


@overload
def segment(
    models: Any, points: NDArray[Any], *, closed: bool | None = ..., threshold: float | None = ...
) -> list[Fit[Any]]: ...
@overload
def segment(
    models: Any, points: Any, *, closed: bool | None = ..., threshold: float | None = ...
) -> list[Any]: ...
def segment(
    models: Any, points: Any, *, closed: bool | None = None, threshold: float | None = None
) -> list[Any]:
    """Split an ordered contour into the fewest lines, circles and ellipses that its noise allows.

    `models` is one of `Line`, `Circle` and `Ellipse`, or a list of them. The result is a `Fit` for
    each piece, in order, whose `inliers` mark its points. Stray points, and rows that are not
    finite, are in none. `closed` says whether the last point leads back to the first, and is told
    from the points if left out. `threshold` is the largest distance of an inlier; without it the
    noise is measured. A list of contours, as from `cv2.findContours`, gives a list for each.

    >>> import shapefit as sf
    >>> roof = [(x, 9 - abs(x) / 3) for x in np.linspace(-12, 8, 50)]
    >>> [(fit.shape.name, fit.n_points) for fit in sf.segment([sf.Line, sf.Circle], roof)]
    [('line', 30), ('line', 20)]
    """
    kinds, options = _kinds_of(models), Options(threshold)
    threshold = options.threshold and float(options.threshold)
    if not (closed is None or isinstance(closed, bool | np.bool_)):
        raise FitError(f"closed must be True, False or None, not {closed!r:.60}")
    closure = EITHER if closed is None else CLOSED if closed else OPEN
    if _is_several(points):
        return _segment_all(kinds, points, closure, threshold)
    return _segment_all(kinds, [points], closure, threshold)[0]
