"""Split a small region that hides creases, as a cone does on a sparse hip roof.

Growth cannot: a seed is as large as such a face, and no one plane pays until all are there. Faces
that pass for a curve are convex, so their height is the greatest of some linear functions. Those
are found by fitting and assigning in turn (Magnani and Boyd, 2009).
"""

import math
from collections.abc import Iterator

import numpy as np

from ...data.arrays import Array
from ..found import Rows
from ..kernels.labels import CLUTTER
from ..labelling import Labelling
from ..points import sampled
from ..waviness import correlation
from .recutting import COMMONER, FEWEST, PLACING, Face, recut, saving

_SAMPLE = 512  # points that place the creases; more would also show them in their residuals
_SIGNIFICANT = 1.5  # a correlation times √points; white residuals give 0 ± 0.5
_SHALLOW = 30  # misfits: the most that a few planes stand out from one, and still pass for a curve
_WIDE = 15  # misfits: the half width of a rough roof; a few planes fit any smaller thing
_MOST_FACES, _STARTS, _ROUNDS = 6, 8, 8  # the starts are for each count of faces
_POOLED = 4  # times its points, which a region may have together with the other faces of its roof
_RIDGE = 1e-9  # so that a face with no points has a solution


def _bowl(places: Array) -> tuple[Array, Array]:
    """Rows of (x, y, 1) in the plane of the places, and heights that rise towards the edge."""
    places = places - places.mean(0)
    local = places @ np.linalg.eigh(places.T @ places)[1] / places.std()
    heights, across = local[:, 0], local[:, 1:]
    return np.c_[across, np.ones(len(places))], heights * np.sign(heights @ (across**2).sum(1))


def _convex_partitions(places: Array, rng: np.random.Generator) -> Rows:
    """For each count of faces from two, a row that gives each place its face."""
    all_terms, heights = _bowl(places)
    rows = sampled(np.arange(len(places)), _SAMPLE)
    terms, heights = all_terms[rows], heights[rows]
    counts = np.repeat(np.arange(2, _MOST_FACES + 1), _STARTS)
    products = (terms[:, :, None] * np.c_[terms, heights][:, None]).reshape(len(terms), -1)
    # The tangent planes of a paraboloid part the places by their nearest centre.
    planes = terms[rng.integers(len(terms), size=(len(counts), _MOST_FACES))]
    planes[..., 2] = -(planes[..., :2] ** 2).sum(2) / 2
    is_used = np.arange(_MOST_FACES) < counts[:, None]
    for _ in range(_ROUNDS):
        faces = np.where(is_used[..., None], planes @ terms.T, -np.inf).argmax(1)
        is_member = faces[:, None] == np.arange(_MOST_FACES)[:, None]
        sums = (is_member @ products).reshape(*is_used.shape, 3, 4)
        planes = np.linalg.solve(sums[..., :3] + _RIDGE * np.eye(3), sums[..., 3:])[..., 0]
        is_used = is_member.sum(2) > 3
    squares = ((planes @ terms.T - heights) ** 2 * is_member).sum((1, 2)).reshape(-1, _STARTS)
    best = np.arange(len(squares)) * _STARTS + squares.argmin(1)
    levels = np.where(is_used[best, :, None], planes[best] @ all_terms.T, -np.inf)
    return np.asarray(levels.argmax(1))


def _offers(labelling: Labelling, rows: Rows, rng: np.random.Generator) -> Iterator[list[Face]]:
    """Sets of planes that hold the rows."""
    objective = labelling.objective
    for partition in _convex_partitions(labelling.graph.places[rows], rng):
        parts = [rows[partition == face] for face in np.unique(partition)]
        planes = [objective.choose(part, (), objective.families[:1]) for part in parts]
        faces = [
            Face(plane, part, plane.family.freedom)
            for plane, part in zip(planes, parts, strict=True)
            if plane and objective.is_sharp(plane)
        ]
        if len(faces) == len(parts) <= len(rows) / FEWEST:
            yield faces


def _may_hide_creases(labelling: Labelling, label: int, rows: Rows) -> bool:
    """A shallow shape may, if its residuals agree, or if it is curved and too small to tell."""
    own, (_, width, depth) = labelling.hypotheses[label], labelling.graph.half_sides(rows)
    if own.is_anchored or (width < _WIDE * own.misfit and labelling.graph.is_tufted(rows)):
        return False
    if depth >= _SHALLOW * own.misfit and not own.family.is_flat:
        return False
    is_small = len(rows) <= _SAMPLE and not own.family.is_flat
    least = _SIGNIFICANT / math.sqrt(min(len(rows), 2 * _SAMPLE))
    return is_small or correlation(labelling, label, rows) > least


def _pools(labelling: Labelling, rows: Rows) -> Iterator[tuple[Rows, int]]:
    """A region with the clutter at its edge, then with its neighbours; and the count of regions."""
    graph, label = labelling.graph, labelling.label
    beside = np.unique(graph.nearest[rows])
    is_free = label[beside] == CLUTTER
    yield (alone := np.union1d(rows, beside[is_free & ~graph.is_rough[beside]])), 1
    labels = np.unique(label[beside[~is_free]])
    if len(labels) > 1 and labelling.sizes()[labels].sum() <= max(_SAMPLE, _POOLED * len(rows)):
        yield np.union1d(alone, np.flatnonzero(np.isin(label, labels))), len(labels)


def split_creased(labelling: Labelling, rng: np.random.Generator) -> None:
    """Put planes in place of the regions that they describe better."""
    for label, rows in labelling.regions().items():
        if not (labelling.holds(label, rows) and _may_hide_creases(labelling, label, rows)):
            continue
        offers = [
            (saving(labelling, faces), PLACING * (len(faces) - count), faces)
            for pool, count in _pools(labelling, rows)
            for faces in _offers(labelling, pool, rng)
        ]
        saved, placing, faces = max(offers, key=lambda o: o[0] - o[1], default=(0, 0, []))
        head_start = 0 if labelling.hypotheses[label].family.is_flat else COMMONER
        if saved > max(placing - head_start, PLACING):
            recut(labelling, faces)
