"""Machine code on disk: one file a routine, named by its fingerprint and headed by a checksum.

Nothing depends on a path or a time stamp, so a cache may be copied, or read-only.
"""

import contextlib
import functools
import hashlib
import os
import pickle
from pathlib import Path
from typing import Any

from numba.core import config, serialize
from numba.core.compiler import CompileResult
from numba.core.registry import cpu_target
from numba.misc.appdirs import AppDirs

from .checked import IS_CHECKED

_CHECKSUM_SIZE = hashlib.sha256().digest_size


@functools.cache
def _folders() -> list[Path]:
    """In the order of preference. A folder that the user names is the only one, if it will do."""
    named = [Path(config.CACHE_DIR)] if config.CACHE_DIR else []
    usual = [
        Path(__file__).parents[1] / "__pycache__",
        Path(AppDirs("numba", False).user_cache_dir),
    ]
    name = "shapefit-checked" if IS_CHECKED else "shapefit"
    if named and _is_writable(named[0] / name):
        usual = []
    return [folder / name for folder in (*named, *usual)]


def _is_writable(folder: Path) -> bool:
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        return os.access(folder, os.W_OK)
    return False


def can_save() -> bool:
    return any(map(_is_writable, _folders()))


def load(name: str) -> Any:
    """Numba's result, or None if there is no sound entry."""
    for folder in _folders():
        # Loading an entry imports the classes in its signature, which may have moved.
        with contextlib.suppress(OSError, ImportError, AttributeError):
            entry = (folder / f"{name}.nbc").read_bytes()
            checksum, content = entry[:_CHECKSUM_SIZE], entry[_CHECKSUM_SIZE:]
            if hashlib.sha256(name.encode() + content).digest() == checksum:
                return CompileResult._rebuild(cpu_target.target_context, *pickle.loads(content))
    return None


def save(name: str, result: Any) -> None:
    """The entry appears whole or not at all. A full disk costs time, not the answer."""
    if result.library.has_dynamic_globals:  # it holds an address of this process
        return
    content = serialize.dumps(result._reduce())
    for folder in filter(_is_writable, _folders()):
        partial = folder / f"{name}.{os.urandom(4).hex()}.part"
        try:
            partial.write_bytes(hashlib.sha256(name.encode() + content).digest() + content)
            partial.replace(folder / f"{name}.nbc")
            return
        except OSError:
            with contextlib.suppress(OSError):
                partial.unlink()
