"""Time calls side by side, and print a row of ratios."""

import time
import timeit


def _timer(call):
    """A function that times the call, in a loop long enough for the clock."""
    call()  # compiles, and fills caches
    once = timeit.timeit(call, number=1)
    number = max(1, int(0.005 / once))
    return lambda: timeit.timeit(call, number=number) / number


def best_times(calls, budget=1.0):
    """The best time of each call. They take turns, so a slow spell of the machine hits all."""
    timers = [_timer(call) for call in calls]
    best, rounds, end = [float("inf")] * len(timers), 0, time.perf_counter() + budget
    while rounds < 3 or time.perf_counter() < end:
        best = [min(old, timer(), timer()) for old, timer in zip(best, timers, strict=True)]
        rounds += 1
    return best


def read(fit):
    """Read a field, as any user does, since results are lazy. A batch is read as its table."""
    if hasattr(fit, "labels"):
        return fit.to_dict()
    shape = fit.shape
    getattr(shape, next(iter(shape.field_kinds)))
    return shape


def reading(verb, *arguments, **options):
    """The call to time: the verb, and `read` of its result."""
    return lambda: read(verb(*arguments, **options))


def duration(seconds):
    unit, name = next(
        (pair for pair in ((1, "s"), (1e-3, "ms")) if seconds >= pair[0]), (1e-6, "µs")
    )
    return f"{seconds / unit:.3g} {name}"


def header():
    print("| Call | Input | shapefit | Fastest peer | Its time | Ratio | Target |")
    print("|---|---|---|---|---|---|---|")


def report(call, size, ours, peer, theirs, target):
    ratio = theirs / ours
    goal = "" if target is None else f"{target:g}×" + (" **missed**" if ratio < target else "")
    shown = f"{ratio:.0f}" if ratio >= 20 else f"{ratio:.2g}" if ratio < 1 else f"{ratio:.3g}"
    print(
        f"| {call} | {size} | {duration(ours)} | {peer} | {duration(theirs)} | {shown}× | {goal} |",
        flush=True,
    )


def race(call, size, ours, peers, check, target, runs=1):
    """`check(answer)` must hold for ours. A peer is `(call, check)`; a wrong one is marked."""
    assert check(ours()), f"{call}: wrong result"
    own, *times = best_times([ours, *(peer for peer, _ in peers.values())])
    theirs, name = min(zip(times, peers, strict=True))
    peer, is_right = peers[name]
    report(
        call,
        size,
        own / runs,
        name + ("" if is_right(peer()) else " (wrong)"),
        theirs / runs,
        target,
    )
