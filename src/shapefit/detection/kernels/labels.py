"""Compiled walks and moves on labelled points that are linked to their neighbours."""

from typing import Any

from ...jit.compiler import entry, inlined
from ...jit.memory import Floats, Integers, after, copy, data_of, scratch
from ...jit.records import RecordType, viewer_of
from ...jit.types import ARRAY, FLOAT, INT, INTEGER_ARRAY, TABLE, VOID, array_of
from .points import OUT_OF_BAND, points_at, write_costs

CLUTTER, NOBODY = -1, -2  # as labels

_OUTSIDE, _INSIDE, _TAKEN, _MARKS = range(4)  # of a point in a flood, added to the stamp
_SUPPORT = 0.33  # the share of links in the band for a flood to pass on: a trail has fewer
_RETREATS = 3  # sweeps in which points may back out of a flood
_SWEEPS = 16  # of relabelling; a border that must move further is a merge


class Labels:
    points: int  # the address of the `Points`
    first: Integers  # point i links to `links[first[i] : first[i + 1]]`
    links: Integers
    label: Integers
    cost: Floats  # of each point under its label
    clutter: Floats  # of each point as clutter
    cut: float  # the cost of a link between two labels
    degree: int  # the links that a point has at least
    # Workspace. A mark counts only if it is at least the stamp, so none is ever cleared.
    stamp: int
    marks: Integers
    queue: Integers
    fresh: Integers
    fresh_costs: Floats
    offered: Floats
    saved: float  # by the last flood


LABELS = RecordType(Labels)
_labels_at = viewer_of(LABELS)


@entry(VOID(array_of("int64", 2), ARRAY, ARRAY, INTEGER_ARRAY, INTEGER_ARRAY, INTEGER_ARRAY))
def link_both_ways(
    nearest: Any, reaches: Any, least: Any, starts: Any, room: Any, out: Any
) -> None:
    """Link each point to its nearest, and link those back whose reach is its `least` or more.

    A row of `nearest` begins with the point itself. `starts` comes in as zeros.
    """
    near, first, ends, links = data_of(nearest), data_of(starts), data_of(room), data_of(out)
    count, k = nearest.shape
    for is_writing in range(2):  # the first pass counts
        for i in range(count):
            for rank in range(1, k):
                j = near[i * k + rank]
                is_one_way = data_of(reaches)[j] >= data_of(least)[i]
                for back in range(j * k + 1, j * k + k):
                    is_one_way &= near[back] != i
                if not is_writing:
                    first[j + 1] += is_one_way
                    continue
                links[first[i] + rank - 1] = j
                if is_one_way:
                    links[ends[j]] = i
                    ends[j] += 1
        for i in range(0 if is_writing else count):
            ends[i] = first[i] + k - 1
            first[i + 1] += ends[i]


@entry(INT(INT, INT, INT))
def walk(address: int, seed: int, most: int) -> int:
    """Queue up to `most` points of the seed's label, the fewest links away first; count them."""
    labels = _labels_at(address)
    labels.stamp += _MARKS
    queue, marks, label, seen = labels.queue, labels.marks, labels.label, labels.stamp
    queue[0], marks[seed], count, done = seed, seen, 1, 0
    while done < count < most:
        for link in range(labels.first[queue[done]], labels.first[queue[done] + 1]):
            j = labels.links[link]
            if marks[j] != seen and label[j] == label[seed] and count < most:
                queue[count], marks[j] = j, seen
                count += 1
        done += 1
    return count


@inlined
def _offer(labels: Labels, hypothesis: Floats, count: int) -> None:
    """Mark the fresh points as inside the band if, with all their links, they could gain."""
    write_costs(points_at(labels.points), hypothesis, labels.fresh, count, labels.fresh_costs)
    for k in range(count):
        i, cost = labels.fresh[k], labels.fresh_costs[k]
        could_gain = cost < labels.cost[i] + labels.cut * labels.degree
        labels.offered[i], labels.marks[i] = cost, labels.stamp + could_gain * _INSIDE


@inlined
def _pass_on(labels: Labels, start: int, stop: int) -> int:
    """Queue the neighbours inside the band of the well-supported points; return the new end."""
    marks, links, inside, count = labels.marks, labels.links, labels.stamp + _INSIDE, stop
    for k in range(start, stop):
        low, high = labels.first[labels.queue[k]], labels.first[labels.queue[k] + 1]
        support, waiting = 0, 0
        for link in range(low, high):
            support += marks[links[link]] >= inside
            waiting += marks[links[link]] == inside
        for link in range(low, high if waiting and support >= _SUPPORT * (high - low) else low):
            if marks[links[link]] == inside:
                labels.queue[count], marks[links[link]] = links[link], labels.stamp + _TAKEN
                count += 1
    return count


@inlined
def _list_fresh(labels: Labels, start: int, stop: int) -> int:
    """List the neighbours that have had no offer yet, and count them."""
    marks, links, stamp, count = labels.marks, labels.links, labels.stamp, 0
    for k in range(start, stop):
        for link in range(labels.first[labels.queue[k]], labels.first[labels.queue[k] + 1]):
            if marks[links[link]] < stamp:
                labels.fresh[count], marks[links[link]] = links[link], stamp + _OUTSIDE
                count += 1
    return count


@inlined
def _retreat(labels: Labels, count: int, is_whole: bool, may_leave: bool) -> int:
    """Let queued points that lose by the move back out; sum what the others save, and count them.

    Unless the flood `is_whole`, links to points that it has yet to reach are not cut.
    """
    marks, links, label, cut = labels.marks, labels.links, labels.label, labels.cut
    outside, taken, kept, saved = labels.stamp + _OUTSIDE, labels.stamp + _TAKEN, 0, 0.0
    for k in range(count):
        i, joined, healed, torn = labels.queue[k], 0, 0, 0
        for link in range(labels.first[i], labels.first[i + 1]):
            mark, was_alike = marks[links[link]], label[links[link]] == label[i]
            joined += mark == taken
            healed += (mark == taken) > was_alike
            torn += was_alike & (mark != taken) & (is_whole | (mark == outside))
        gain = labels.cost[i] - labels.offered[i] - cut * torn
        if may_leave and gain + cut * joined < 0:
            marks[i] = outside
        else:
            labels.queue[kept] = i
            kept, saved = kept + 1, saved + gain + cut * healed / 2
    labels.saved = saved
    return kept


@entry(INT(INT, ARRAY, INTEGER_ARRAY, INT))
def flood(address: int, hypothesis: Any, sources: Any, most: int) -> int:
    """Queue the points, free or not, that would do better under the hypothesis; count them.

    It spreads from the sources, a layer at a time, until it has about `most`. It changes no label.
    """
    labels = _labels_at(address)
    labels.stamp += _MARKS
    copy(data_of(sources), labels.fresh, sources.size)
    _offer(labels, data_of(hypothesis), sources.size)
    done, count = 0, 0
    for k in range(sources.size):
        if labels.marks[labels.fresh[k]] == labels.stamp + _INSIDE:
            labels.queue[count] = labels.fresh[k]
            labels.marks[labels.fresh[k]] = labels.stamp + _TAKEN
            count += 1
    while done < count < most:
        _offer(labels, data_of(hypothesis), _list_fresh(labels, done, count))
        done, count = count, _pass_on(labels, done, count)
    is_whole = done == count
    for sweep in range(_RETREATS + 1):
        before, count = count, _retreat(labels, count, is_whole, sweep < _RETREATS)
        if count == before:
            break
    return count


@inlined
def _votes(labels: Labels, i: int, label: int) -> int:
    votes = 0
    for link in range(labels.first[i], labels.first[i + 1]):
        votes += labels.label[labels.links[link]] == label
    return votes


@inlined
def _improve(labels: Labels, hypotheses: Any, row: Integers, banned: int) -> float:
    """Give a point the cheapest of its neighbours' labels, and return the change in length."""
    i, offer = row[0], scratch(1)
    own = tried = labels.label[i]
    low, high, alike = labels.first[i], labels.first[i + 1], _votes(labels, i, own)
    before = labels.cost[i] - labels.cut * alike
    least = OUT_OF_BAND if own == banned else before
    for link in range(low - 1, high if alike < high - low else low):
        label = labels.label[labels.links[link]] if link >= low else CLUTTER
        if label == own or label == banned or label == tried:
            continue
        tried, offer[0] = label, labels.clutter[i]
        if label != CLUTTER:
            hypothesis = after(data_of(hypotheses), label * hypotheses.shape[1])
            write_costs(points_at(labels.points), hypothesis, row, 1, offer)
        length = offer[0] - labels.cut * _votes(labels, i, label)
        if length < least:
            least, labels.label[i], labels.cost[i] = length, label, offer[0]
    return least - before


@entry(FLOAT(INT, TABLE, INTEGER_ARRAY, INT))
def relabel(address: int, hypotheses: Any, members: Any, banned: int) -> float:
    """Iterated conditional modes on these rows (Besag, 1986). Returns the change in length."""
    labels, rows, change = _labels_at(address), data_of(members), 0.0
    labels.stamp += _MARKS
    for _ in range(_SWEEPS):
        is_calm = True
        for k in range(members.size):
            i = rows[k]
            if labels.marks[i] == labels.stamp:
                continue
            own, labels.marks[i] = labels.label[i], labels.stamp
            change += _improve(labels, hypotheses, after(rows, k), banned)
            if labels.label[i] == own:
                continue
            for link in range(labels.first[i], labels.first[i + 1]):
                is_calm, labels.marks[labels.links[link]] = False, 0
        if is_calm:
            break
    return change
