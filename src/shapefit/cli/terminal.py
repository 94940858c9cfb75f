"""Results on standard output; messages and progress bars on standard error."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TextIO

from ..data.text import printable
from ..errors import FitError

# Work that ends sooner than this, in seconds, shows no bar.
PATIENCE = 0.5


def show(text: str) -> None:
    """Print results. Their last line end goes by itself, which tells if a write fell short."""
    try:
        print(text, flush=True)
    except OSError as error:
        _silence(sys.stdout)
        if isinstance(error, BrokenPipeError):
            raise
        raise FitError(f"cannot write to standard output: {error.strerror}") from None


def tell(*messages: object) -> None:
    """Print notes. One that cannot be written does not cost the user the result."""
    try:
        for message in messages:
            print(printable(str(message)), file=sys.stderr)
    except OSError:
        _silence(sys.stderr)


def _silence(stream: TextIO) -> None:
    """Python flushes the stream again on exit, and would complain a second time."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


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
