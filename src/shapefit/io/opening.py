"""Open a file, and hand it to the module for its format."""

import importlib
import os
import re
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import BinaryIO, NamedTuple

from ..errors import FitError
from .table import Request, Table


class Format(NamedTuple):
    name: str
    module: str
    signature: bytes
    suffixes: tuple[str, ...]


FORMATS = [
    Format("PLY", "ply", rb"ply\s*?[\r\n]", (".ply",)),
    Format("PCD", "pcd", rb"(#[^\n]*\n)*(VERSION [^\n]*\n)?FIELDS ", (".pcd",)),
    Format("LAS", "las", rb"LASF", (".las", ".laz")),
    Format("NPY", "npy", rb"\x93NUMPY", (".npy",)),
    Format("Parquet", "parquet", rb"PAR1[\x00-\x1f]", (".parquet", ".pq")),
    Format("XLSX", "xlsx", rb"PK\x03\x04", (".xlsx", ".xlsm")),
]
_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".xyz", ".pts", ".asc")
_EXTRAS = {"laspy": "las", "lazrs": "las", "lzf": "pcd", "openpyxl": "xlsx"}


@contextmanager
def open_file(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """The file, seekable. Whatever goes wrong while it is open becomes a FitError that names it."""
    name = "standard input" if path == "-" else os.fspath(path)
    try:
        with ExitStack() as stack:
            file = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
            if path == "-" or not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                spool = stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(file, spool)
                spool.seek(0)
                file = spool
            yield file
    except FitError as error:
        raise FitError(f"{name}: {error}") from None
    except ModuleNotFoundError as error:
        if error.name not in _EXTRAS:
            raise
        extra = _EXTRAS[error.name]
        raise FitError(
            f"{name}: reading it needs an extra;"
            f' in the source folder of shapefit, run: pip install ".[{extra}]"'
        ) from None
    except MemoryError:
        raise FitError(f"{name}: there is not enough memory to read it") from None
    except Exception as error:
        # The parsers raise errors of every kind on a damaged file.
        reason = str(error).partition("\n")[0][:120] or type(error).__name__
        cause = getattr(error, "strerror", None) or f"it is damaged or truncated ({reason})"
        raise FitError(f"{name}: {cause}") from error


def open_table(file: BinaryIO, name: str, request: Request) -> Table:
    head = file.read(4096)
    file.seek(0)
    if not head:
        raise FitError("it is empty")
    suffix = os.path.splitext(name)[1].lower()
    found = next((known for known in FORMATS if re.match(known.signature, head)), None)
    claimed = next((known for known in FORMATS if suffix in known.suffixes), None)
    if found != claimed and (claimed or suffix in _TEXT_SUFFIXES):
        if found:
            raise FitError(
                f"it is named {suffix} but starts like {found.name};"
                f" rename it to {found.suffixes[0]}"
            )
        raise FitError(
            f"it is named {suffix} but is not in that format; if it is text, name it .txt"
        )
    module = importlib.import_module(f".{found.module if found else 'text'}", __package__)
    table: Table = module.open_table(file, request)
    return table
