"""Write a file whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from ..errors import FitError


@contextmanager
def whole_file(path: str) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is complete."""
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # A pipe cannot be replaced.
            with open(path, "wb") as file:
                yield file
            return
        target = Path(os.path.realpath(path))  # `resolve` raises a RuntimeError at a loop of links
        if target.exists() and not os.access(target, os.W_OK):  # Renaming would not ask.
            raise FitError(f"cannot write {path}: it is read-only")
        draft = target.with_name(f".shapefit-{os.urandom(6).hex()}.part")
        try:
            with draft.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                yield file
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise FitError(f"cannot write {path}: {error.strerror or error}") from None
