"""Find the narrow faces of a turned part in its profile.

A chamfer that is two points wide holds no seed. But turned about the axis of the faces beside it,
all its points fall on one short line.
"""

from collections.abc import Iterator

import numpy as np

from ...data.arrays import Array
from ..families import Hypothesis
from ..found import Rows
from ..kernels.labels import CLUTTER
from ..kernels.points import FIELDS
from ..labelling import Labelling
from .merging import merge
from .profiles import FREEDOMS, KINDS, NARROWEST, chains, components, pieces
from .recutting import PLACING, Face, is_gone, present_distances, recut, saving, shares

_COAXIAL = 5  # noises, by which the axis of a face may miss that of the part
_STRIP = 2 / 3  # a face with this share of its points from one region that stays is part of that
_TO_DEVIATION = 1.48  # from the median of normal distances


def _axis(labelling: Labelling, hosts: list[int]) -> tuple[Array, Array]:
    """A point and a direction: of the largest host, and of all that are coaxial with it."""
    hosts, feet = sorted(hosts, key=labelling.sizes().item, reverse=True), []
    lines = [labelling.hypotheses[host].values[FIELDS:][:6].reshape(2, 3) for host in hosts]
    for host, (point, way) in zip(hosts, lines, strict=True):
        own = point + np.outer((labelling.graph.places[labelling.label == host] - point) @ way, way)
        misses = np.cross(own - lines[0][0], lines[0][1])
        if abs(misses).max() < _COAXIAL * labelling.objective.noise:
            feet.append(own)
    points = np.concatenate(feet)
    return points.mean(0), np.linalg.eigh(np.cov(points.T))[1][:, 2]


def _faces(labelling: Labelling, pool: Rows, point: Array, axis: Array) -> Iterator[list[Face]]:
    """For each curve in the profile of the pool."""
    objective, graph = labelling.objective, labelling.graph
    offsets, present = graph.places[pool] - point, abs(present_distances(labelling, pool))
    noise = max(min(_TO_DEVIATION * np.median(present), objective.noise), objective.floor_of(pool))
    profile = np.c_[np.linalg.norm(np.cross(offsets, axis), axis=1), offsets @ axis]
    kept = np.minimum(present / noise, graph.band) ** 2 / 2 + shares(labelling, pool)
    for chain, along in chains(profile / objective.reach):
        faces = []
        for kind, span, center in pieces(profile[chain] / noise, along, kept[chain]):
            family, own, spine = objective.family(KINDS[kind]), chain[span], noise * center
            if KINDS[kind] == "torus":  # which its own starts often miss
                tube = np.linalg.norm(profile[own] - spine, axis=1).mean()
                start = family.values_of(point + spine[1] * axis, axis, abs(spine[0]), tube)
                fit = objective.choose(pool[own], [Hypothesis(family, start, noise, 0)], [family])
            else:
                fit = objective.choose(pool[own], (), [family], is_final=True)
            if fit and objective.is_sharp(fit):
                faces.append(Face(fit, pool[own], int(FREEDOMS[kind])))
        stays = ~is_gone(labelling, faces)
        yield [f for f in faces if (labelling.sizes(f.rows) * stays).max() < _STRIP * len(f.rows)]


def _pools(labelling: Labelling) -> list[Rows]:
    """The connected sets of rows within two links of where a curved region meets another."""
    label, nearest = labelling.label, labelling.graph.nearest
    is_curved = np.array([not shape.family.is_flat for shape in labelling.hypotheses] + [False])
    is_in = np.zeros(len(label), bool)
    rows = np.flatnonzero(is_curved[label])
    around = label[nearest[rows]]
    rows = rows[((around != label[rows, None]) & (around != CLUTTER)).any(1)]
    for _ in range(2):
        is_in[nearest[rows]] = True
        rows = np.flatnonzero(is_in)
    links = (is_in.cumsum() - 1)[np.where(is_in[nearest[rows]], nearest[rows], rows[:, None])]
    return [rows[part] for part in components(links, np.ones(links.shape))[1]]


def split_rings(labelling: Labelling) -> None:
    objective, shapes, count = labelling.objective, labelling.hypotheses, len(labelling.hypotheses)
    if NARROWEST * objective.noise > objective.reach / 2:  # no face is too narrow for a seed
        return
    for pool in _pools(labelling):
        labels = np.flatnonzero(labelling.sizes(pool)).tolist()
        hosts = [label for label in labels if shapes[label].family.fitter.name in KINDS[1:]]
        for faces in _faces(labelling, pool, *_axis(labelling, hosts)) if hosts else ():
            if faces and saving(labelling, faces) > PLACING * (len(faces) + 1):
                recut(labelling, faces)
    if len(shapes) > count:
        merge(labelling, objective.families)
