"""Decode a file, and cut it into blocks of whole lines."""

import io
from collections.abc import Iterator
from typing import BinaryIO

from ...errors import FitError
from ..table import HEAD_BYTES, MAX_LINE, SAMPLE_ROWS

FIRST_BLOCK = HEAD_BYTES
BLOCK = 1 << 20  # enough to hide the cost of a call to Arrow, and small enough for the cache

# In order of preference: numbers are too little language to rank them by. The last takes any byte.
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "cp932", "cp850"]
_ANY_MESS = 10  # the library would take a page of digits and signs for garbled text
_DOS_END_OF_FILE = "\x1a"


def encoding_of(file: io.BufferedReader) -> str:
    from charset_normalizer import from_bytes

    head = file.peek(HEAD_BYTES)
    # Cut at a line end and an even length, so that no character is split.
    end = head.rfind(b"\n") if len(head) >= HEAD_BYTES else -1
    whole = head[: end + end % 2] if end > 0 else head
    matches = from_bytes(whole, cp_isolation=_ENCODINGS, threshold=_ANY_MESS)
    return min((match.encoding for match in matches), key=_ENCODINGS.index, default="utf_8")


def read_blocks(file: BinaryIO, encoding: str) -> Iterator[str]:
    """The rest of the file, cut between lines and outside quotes, with "\\n" for any line end."""
    with io.TextIOWrapper(file, encoding, errors="backslashreplace") as text:
        size = FIRST_BLOCK
        while block := text.read(size):
            parts = [block, _rest_of_line(text)]
            quotes = sum(part.count('"') for part in parts if '"' in part)
            while quotes % 2 and len(parts) < SAMPLE_ROWS:
                parts.append(_rest_of_line(text))
                quotes += parts[-1].count('"')
            block = "".join(parts)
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
