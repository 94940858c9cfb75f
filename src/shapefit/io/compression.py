"""Files that were compressed whole, unpacked by Arrow as they are read."""

import io
import re
from typing import Any, BinaryIO

from ..errors import FitError

SUFFIXES = (".gz", ".bz2", ".zst", ".zstd")
_SIGNATURES = {
    "gzip": rb"\x1f\x8b\x08",
    "bz2": rb"BZh\d(1AY&SY|\x17rE8P)",
    "zstd": rb"\x28\xb5/\xfd",
}

# Measurements pack to between a half and a tenth, and even grids to about a hundredth. Far more is
# a small file made to fill the memory. A small result is harmless at any ratio.
MOST_EXPANSION = 200
HARMLESS_BYTES = 16 << 20


def codec_of(head: bytes) -> str | None:
    return next((codec for codec, mark in _SIGNATURES.items() if re.match(mark, head)), None)


def check_expansion(packed: int, unpacked: int, remedy: str) -> None:
    if unpacked > max(HARMLESS_BYTES, MOST_EXPANSION * packed):
        raise FitError(f"it expands more than {MOST_EXPANSION} times, which is the limit; {remedy}")


class Unpacked(io.RawIOBase):
    """The content of a compressed file."""

    def __init__(self, file: BinaryIO, codec: str) -> None:
        import pyarrow as pa

        self._file, self._position = file, 0
        self._stream = pa.CompressedInputStream(file, codec)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count: int = self._stream.readinto(buffer)
        self._position += count
        check_expansion(self._file.tell(), self._position, "if you trust it, unpack it first")
        return count
