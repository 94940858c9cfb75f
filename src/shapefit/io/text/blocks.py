"""Decode a file, and cut it into blocks of whole lines."""

import io
import math
from collections.abc import Iterator
from typing import Any, BinaryIO

from ...errors import FitError
from ..table import HEAD_BYTES, MAX_LINE, SAMPLE_ROWS

FIRST_BLOCK = HEAD_BYTES
BLOCK = 1 << 20  # enough to hide the cost of a call to Arrow, and small enough for the cache

_ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]  # the last takes any byte
# Numbers are no language, so the library is to go by what decodes, and not by how it reads.
_BY_BYTES_ALONE: dict[str, Any] = {"steps": 1, "chunk_size": 1, "threshold": math.inf}
_BYTE_ORDER_MARK, _DOS_END_OF_FILE = "\ufeff", "\x1a"


def encoding_of(file: io.BufferedReader) -> str:
    from charset_normalizer import from_bytes

    head = file.peek(HEAD_BYTES)
    end = head.rfind(b"\n") if len(head) >= HEAD_BYTES else -1
    lines = head[: end + end % 2] if end > 0 else head  # so that no character is split
    return from_bytes(lines, cp_isolation=_ENCODINGS, **_BY_BYTES_ALONE)[0].encoding


def read_blocks(file: BinaryIO, encoding: str = "utf_8") -> Iterator[str]:
    """The rest of the file, cut between lines and outside quotes, with "\\n" for any line end."""
    with io.TextIOWrapper(file, encoding, errors="backslashreplace") as text:
        size = FIRST_BLOCK
        while block := text.read(size):
            parts = [block, _rest_of_line(text)]
            quotes = sum(part.count('"') for part in parts if '"' in part)
            while quotes % 2 and len(parts) < SAMPLE_ROWS:
                parts.append(_rest_of_line(text))
                quotes += parts[-1].count('"')
            block = "".join(parts).replace(_BYTE_ORDER_MARK, "")  # joined files have several
            yield block.rstrip(_DOS_END_OF_FILE + "\n") if _DOS_END_OF_FILE in block else block
            size = BLOCK


def lines_of(block: str) -> list[str]:
    lines = io.StringIO(block).readlines()
    _check_length(max(map(len, lines), default=0))
    return lines


def _rest_of_line(text: io.TextIOWrapper) -> str:
    rest = text.readline(MAX_LINE + 1)
    _check_length(len(rest))
    return rest


def _check_length(length: int) -> None:
    if length > MAX_LINE:
        raise FitError(f"a line is longer than {MAX_LINE:,} characters; put one point on each line")
