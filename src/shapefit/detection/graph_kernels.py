"""Walks over a graph in which each point links to its nearest neighbours, one row a point."""

from typing import Any

from ..jit.compiler import entry, inlined
from ..jit.memory import data_of
from ..jit.scalars import larger, smaller
from ..jit.types import INT, INTEGER_ARRAY, VOID, array_of

_LINKS, _MARKS = array_of("int32", 2), array_of("int8")


@inlined
def _has_quorum(links: Any, k: int, marks: Any, row: int, passable: int, quorum: int) -> bool:
    votes = 0
    for j in range(row * k, (row + 1) * k if quorum > 0 else 0):
        votes += marks[links[j]] >= passable
    return votes >= quorum


@entry(INT(_LINKS, _MARKS, INTEGER_ARRAY, INT, INT, INTEGER_ARRAY))
def walk(graph: Any, marked: Any, sources: Any, passable: int, quorum: int, out: Any) -> int:
    """List, breadth first, the points marked `passable`, and raise their marks by one.

    The walk starts and goes on only from points with `quorum` passable neighbours. It ends when
    `out` is full, and returns how many points it listed.
    """
    links, k, marks, queue = data_of(graph), graph.shape[1], data_of(marked), data_of(out)
    count, done = 0, 0
    for i in range(smaller(sources.size, out.size)):
        row = data_of(sources)[i]
        if marks[row] == passable and _has_quorum(links, k, marks, row, passable, quorum):
            marks[row], queue[count] = passable + 1, row
            count += 1
    while done < count < out.size:
        row = queue[done]
        done += 1
        if _has_quorum(links, k, marks, row, passable, quorum):
            for j in range(row * k, (row + 1) * k):
                if marks[links[j]] == passable and count < out.size:
                    marks[links[j]], queue[count] = passable + 1, links[j]
                    count += 1
    return count


@inlined
def _root(parents: Any, row: int) -> int:
    while parents[row] != row:
        parents[row] = parents[parents[row]]
        row = parents[row]
    return row


@entry(VOID(_LINKS, INTEGER_ARRAY, array_of("int32"), INTEGER_ARRAY))
def label_pieces(graph: Any, members: Any, room: Any, out: Any) -> None:
    """Give the members of each connected piece one number, by union and find.

    `room` holds -1 for every point, before and after.
    """
    links, k, rows, parents = data_of(graph), graph.shape[1], data_of(members), data_of(room)
    for i in range(members.size):
        parents[rows[i]] = rows[i]
    for i in range(members.size):
        for j in range(rows[i] * k, (rows[i] + 1) * k):
            if parents[links[j]] >= 0:
                first, second = _root(parents, rows[i]), _root(parents, links[j])
                parents[larger(first, second)] = smaller(first, second)
    for i in range(members.size):
        data_of(out)[i] = _root(parents, rows[i])
    for i in range(members.size):
        parents[rows[i]] = -1
