"""Messages and progress bars, on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from ..data.text import printable

# Work that ends sooner than this, in seconds, shows no bar.
PATIENCE = 0.5


def tell(*messages: str) -> None:
    for message in messages:
        print(printable(message), file=sys.stderr)


@contextmanager
def progress_bar(activity: str) -> Iterator[Callable[[float], None]]:
    """A function to call with the fraction done. It draws only on a terminal, and erases itself."""
    due = time.monotonic() + PATIENCE
    bar = None
    with ExitStack() as stack:

        def advance(fraction: float) -> None:
            nonlocal bar
            if bar is not None:
                bar.update(min(fraction, 1) - bar.n)
            elif fraction < 1 and time.monotonic() >= due and sys.stderr.isatty():
                from tqdm import tqdm

                layout = activity + " {percentage:3.0f}% |{bar}| {remaining} left"
                bar = stack.enter_context(
                    tqdm(total=1, initial=fraction, bar_format=layout, leave=False)
                )

        yield advance
