"""Link unordered points into chains.

Each point has a few neighbours. The shortest links among them that close no loop form a forest
(Kruskal, 1956), which follows curves at any spacing (Zahn, Graph-theoretical methods for detecting
and describing gestalt clusters, 1971). Its longest paths are the chains.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...data.arrays import Array, slices
from ...data.neighbours import tree_of
from ...data.threads import run_tasks
from ...jit.compiler import entry, inlined
from ...jit.memory import Integers, after, data_of
from ...jit.scalars import larger, smaller
from ...jit.types import INT, INTEGER_ARRAY, VOID, array_of
from .pieces import NOBODY, Chains, Rows

NEIGHBOURS = 8  # of each point: those of a pixel, and enough to bridge the gaps of a random sample
NONE = -1  # in place of a neighbour
NEIGHBOUR_TABLE = array_of(np.int32, 2)

_SHORTEST_CHAIN = 6  # points; fewer cannot pay for a line
_AIMED = _SHORTEST_CHAIN - 1  # the last steps of a chain, which give its direction
_FACING = math.cos(math.radians(37))  # between that and the way to the next chain
WIDEST_GAP = 20  # point spacings, that a curve may go on across without showing where
_TOUCHING = 16  # neighbours, which reach across the chance gaps of a random sample
_BLOCK = 2**12  # points whose neighbours are sought at once
_ROUGHLY = 1.0  # a point up to twice as far as the nearest has much the same neighbours
_LINK_COSINE = math.cos(math.radians(50))  # between the normals of linked points


class Graph(NamedTuple):
    neighbours: NDArray[np.int32]  # a row for each point
    reaches: Array  # the radius within which its neighbours lie
    links: NDArray[np.int32]  # pairs of points, the shortest first
    is_of_pixels: bool


def _nearest(points: Array) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    """Each point's neighbours and their distances, the nearest first."""
    tree, count = tree_of(points), min(NEIGHBOURS, len(points) - 1)
    neighbours = np.full((len(points), NEIGHBOURS), NONE, np.int32)
    lengths, blocks = np.zeros(neighbours.shape, np.float32), slices(len(points), _BLOCK)

    def query(k: int) -> None:
        rows = tree.indices[blocks[k]]  # in the tree's order, which keeps to the cache
        distances, nearest = tree.query(points.take(rows, 0), count + 1)
        neighbours[rows, :count], lengths[rows, :count] = nearest[:, 1:], distances[:, 1:]

    run_tasks(query, len(blocks))
    return neighbours, lengths


def nearest_graph(points: Array) -> Graph:
    """For distinct points. Two are linked if each is a neighbour of the other."""
    neighbours, lengths = _nearest(points)
    reaches = lengths[:, min(NEIGHBOURS, len(points) - 1) - 1].astype(np.float64)
    is_link = neighbours > np.arange(len(points), dtype=np.int32)[:, None]
    for block in slices(len(points), _BLOCK):
        is_link[block] &= lengths[block] <= reaches.take(neighbours[block])
    slots = np.flatnonzero(is_link)
    # The leading half of a float32 orders lengths to within 1%, and sorts in linear time.
    slots = slots[
        (lengths.take(slots).view(np.uint32) >> 15).astype(np.uint16).argsort(kind="stable")
    ]
    links = np.empty((len(slots), 2), np.int32)
    links[:, 0], links[:, 1] = slots // NEIGHBOURS, neighbours.take(slots)
    return Graph(neighbours, reaches, links, False)


def graph_through(sample: Graph, rows: Rows, points: Array) -> Graph:
    """From the graph of these rows. Each point gets the nearest of them, and its neighbours."""
    tree, blocks = tree_of(points[rows]), slices(len(points), _BLOCK)
    found = run_tasks(lambda k: tree.query(points[blocks[k]], eps=_ROUGHLY)[1], len(blocks))
    nearest, own = np.concatenate(found), np.c_[rows, rows[sample.neighbours[:, :-1]]]
    return Graph(
        own.astype(np.int32).take(nearest, 0), sample.reaches[nearest], sample.links, False
    )


@inlined
def _root(parents: Integers, row: int) -> int:
    while parents[row] != row:
        parents[row] = parents[parents[row]]
        row = int(parents[row])
    return row


@entry(VOID(NEIGHBOUR_TABLE, INTEGER_ARRAY, INTEGER_ARRAY))
def _unite(near: Any, labels: Any, groups: Any) -> None:
    neighbours, owners, parents = data_of(near), data_of(labels), data_of(groups)
    for row in range(labels.size):
        for slot in range(row * near.shape[1], (row + 1) * near.shape[1] * (owners[row] != NOBODY)):
            if neighbours[slot] != NONE and owners[neighbours[slot]] != NOBODY:
                a, b = _root(parents, owners[row]), _root(parents, owners[neighbours[slot]])
                parents[larger(a, b)] = smaller(a, b)
    found = 0
    for k in range(groups.size):  # a parent comes before its child, and already has its number
        is_root = parents[k] == k
        parents[k], found = found if is_root else parents[parents[k]], found + is_root


def linked_groups(neighbours: NDArray[np.int32], owners: Rows, count: int) -> Rows:
    """For each of `count` owners a number, which it shares with those of its points' neighbours."""
    _unite.run(neighbours, owners, groups := np.arange(count))
    return groups


def touching_groups(points: Array, owners: Rows, count: int) -> Rows:
    """For each of `count` pieces a number, which it shares with those that it touches."""
    near = tree_of(points).query(points, min(_TOUCHING, len(points)))[1]
    return linked_groups(near.reshape(len(points), -1).astype(np.int32), owners, count)


@inlined
def _span(
    links: Integers, count: int, parents: Integers, degrees: Integers, others: Integers
) -> None:
    """The forest, as each point's number of links and the exclusive or of their other ends."""
    for k in range(count):
        a, b = int(links[2 * k]), int(links[2 * k + 1])
        first, second = _root(parents, a), _root(parents, b)
        if first != second:
            parents[larger(first, second)] = smaller(first, second)
            degrees[a], degrees[b] = degrees[a] + 1, degrees[b] + 1
            others[a], others[b] = others[a] ^ b, others[b] ^ a


@inlined
def _follow(heirs: Integers, row: int, rows: Integers, end: int) -> int:
    while row != NONE:
        rows[end], end, row = row, end + 1, int(heirs[row])
    return end


@entry(INT(NEIGHBOUR_TABLE, NEIGHBOUR_TABLE, INTEGER_ARRAY, INTEGER_ARRAY))
def _longest_paths(links: Any, room: Any, ordered: Any, spans: Any) -> int:
    """Peel the forest's leaves, layer by layer. The last branch that a point loses is its longest,
    and carries its path on; each other branch is a path of its own. Gives the number of paths."""
    count, rows, ends = room.shape[1], data_of(ordered), data_of(spans)
    queue, degrees = data_of(room), after(data_of(room), count)
    others, heirs = after(degrees, count), after(degrees, 2 * count)
    for i in range(count):
        queue[i], degrees[i], others[i], heirs[i] = i, 0, 0, NONE
    _span(data_of(links), links.shape[0], queue, degrees, others)
    waiting, done, found, end = 0, 0, 0, 0
    for i in range(count):
        queue[waiting] = i
        waiting += degrees[i] == 1
    while done < waiting:
        leaf, done = int(queue[done]), done + 1
        if degrees[leaf] == 0:  # the middle of a tree, whose path is already out
            continue
        stem, start = int(others[leaf]), end
        degrees[leaf], degrees[stem], others[stem] = 0, degrees[stem] - 1, others[stem] ^ leaf
        if degrees[stem] == 0:  # the two halves of the tree's longest path meet
            end = _follow(heirs, leaf, rows, end)
            for k in range((end - start) // 2):
                rows[start + k], rows[end - 1 - k] = rows[end - 1 - k], rows[start + k]
            end = _follow(heirs, stem, rows, end)
        else:
            end, heirs[stem] = _follow(heirs, int(heirs[stem]), rows, end), leaf
            if degrees[stem] == 1:
                queue[waiting], waiting = stem, waiting + 1
        if end - start >= _SHORTEST_CHAIN:
            ends[2 * found], ends[2 * found + 1], found = start, end, found + 1
        else:
            end = start
    return found


def _paths(links: NDArray[np.int32], count: int) -> Chains:
    rows, spans = np.empty(count, np.int64), np.empty(2 * (count // _SHORTEST_CHAIN), np.int64)
    found = _longest_paths.run(links, np.empty((4, count), np.int32), rows, spans)
    return rows[: spans[2 * found - 1] if found else 0], spans[: 2 * found]


def _across_gaps(points: Array, chains: Chains) -> NDArray[np.int32]:
    """Links between ends that are nearest to each other, and face each other. The part of a fillet
    on either side of a gap may be too short to be found alone."""
    rows, (firsts, stops) = chains[0], chains[1].reshape(-1, 2).T
    ends = rows[np.r_[firsts, stops - 1]]
    behind = rows[np.r_[firsts + _AIMED, stops - 1 - _AIMED]]
    ways = points[ends] - points[behind]
    others = tree_of(points[ends]).query(points[ends], 2)[1][:, 1]
    gaps = points[ends[others]] - points[ends]
    sizes, widths = np.hypot(*ways.T), np.hypot(*gaps.T)
    is_near = widths < WIDEST_GAP * sizes / _AIMED
    faces = is_near & (np.vecdot(ways, gaps) > _FACING * sizes * widths)
    own = np.arange(len(ends))
    is_link = faces & faces[others] & (others[others] == own) & (own < others)
    return np.stack([ends[is_link], ends[others[is_link]]], 1).astype(np.int32)


def chains_of(graph: Graph, points: Array, normals: Array | None) -> Chains:
    count, links = len(graph.neighbours), graph.links
    if normals is not None:
        first, second = normals.take(links[:, 0], 0), normals.take(links[:, 1], 0)
        links = links[~(abs(np.einsum("ij,ij->i", first, second)) < _LINK_COSINE)]
    chains = _paths(links, count)
    if graph.is_of_pixels or len(chains[1]) <= 2:  # the graph of pixels has its own bridges
        return chains
    bridges = _across_gaps(points, chains)
    return _paths(np.concatenate([links, bridges]), count) if len(bridges) else chains
