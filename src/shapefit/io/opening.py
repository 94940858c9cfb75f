"""Open a file, and hand it to the module for its format."""

import importlib
import io
import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import BinaryIO

from ..data.extras import install_advice
from ..errors import FitError
from . import compression
from .signatures import TEXT, format_of
from .table import HEAD_BYTES, Request, Table

_EXTRAS = {
    "laspy": "las",
    "lazrs": "las",
    "lzf": "pcd",
    "pye57": "e57",
    "pyproj": "las",
    "python_calamine": "xlsx",
    "trimesh": "mesh",
}
_LONGEST_REASON = 120  # a parser's message may quote the whole file


@contextmanager
def open_table(
    path: str | os.PathLike[str], request: Request
) -> Iterator[tuple[Table, Callable[[], float]]]:
    """The file's table, and a function that tells the fraction read."""
    name = "standard input" if path == "-" else os.fspath(path)
    with _errors_named(name), ExitStack() as stack:
        stored = file = _open_regular(path, stack)
        size = _size(stored)
        stem, suffix = os.path.splitext(name.lower())
        if suffix in compression.SUFFIXES:
            suffix = os.path.splitext(stem)[1]
        if codec := compression.codec_of(_head(file)):
            file = io.BufferedReader(compression.Unpacked(stored, codec), HEAD_BYTES)
            # Only a text table can be read straight through.
            if b"\0" in _head(file) or format_of(_head(file), None, suffix) != TEXT:
                stored = file = _copied(file, stack)
                size = _size(stored)
        if not _head(file):
            raise FitError("it is empty")
        found = format_of(_head(file), size if file is stored else None, suffix)
        table = importlib.import_module(f".{found.module}", __package__).open_table(file, request)
        yield table, lambda: 1.0 if stored.closed else stored.tell() / size


def _open_regular(path: str | os.PathLike[str], stack: ExitStack) -> io.BufferedReader:
    """The file, or a copy of it if it is a stream. Its buffer holds all of its head."""
    if path == "-":
        return _copied(sys.stdin.buffer, stack)
    file: io.BufferedReader = io.BufferedReader(io.FileIO(os.fspath(path)), HEAD_BYTES)
    stack.enter_context(file)
    return file if stat.S_ISREG(os.fstat(file.fileno()).st_mode) else _copied(file, stack)


def _copied(stream: BinaryIO, stack: ExitStack) -> io.BufferedReader:
    """A temporary copy. It has a name, since some libraries open a file for themselves."""
    path = os.path.join(stack.enter_context(tempfile.TemporaryDirectory()), "points")
    with open(path, "wb") as copy:
        shutil.copyfileobj(stream, copy)
    return _open_regular(path, stack)


def _head(file: io.BufferedReader) -> bytes:
    return file.peek(HEAD_BYTES)


def _size(file: BinaryIO) -> int:
    return os.fstat(file.fileno()).st_size


@contextmanager
def _errors_named(name: str) -> Iterator[None]:
    """Turn whatever goes wrong into a FitError of one line that names the file."""
    try:
        yield
    except FitError as error:
        raise FitError(f"{name}: {error}") from None
    except ModuleNotFoundError as error:
        extra = _EXTRAS.get(str(error.name).partition(".")[0])
        if extra is None:
            raise
        raise FitError(f"{name}: reading it needs an extra; {install_advice(extra)}") from None
    except MemoryError:
        raise FitError(f"{name}: there is not enough memory to read it") from None
    except BaseException as error:
        # Parsers raise errors of every kind on a damaged file, and a Rust panic is no Exception.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        reason = str(error).strip().partition("\n")[0][:_LONGEST_REASON] or type(error).__name__
        cause = getattr(error, "strerror", None) or f"it is damaged or truncated ({reason})"
        raise FitError(f"{name}: {cause}") from error
