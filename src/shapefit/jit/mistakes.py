"""Say in one line what is wrong with a kernel. Numba's own account runs to a hundred."""

import contextlib
import linecache
import re
from collections.abc import Iterator

from numba.core import errors

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_PREAMBLE = re.compile(r"Failed in \w+ mode pipeline.*\n")
_DETAILS = re.compile(r"\n\s*(There (are|is) |File |During: |Known signatures|Raised from)")
_PLAINER = (
    (r"No implementation of function .* found for signature: >>> (.*)", r"there is no \1"),
    (r"Untyped global name '(\w+)'.*'function'.*", r"mark \1 as @inlined or @compiled"),
    (r"No conversion from (\S+) to (\S+) for '\$\w*return.*", r"it returns \1, not \2"),
)


class KernelError(TypeError):
    """Code that the kernel language cannot compile, or a shape that is declared wrongly."""


def _reason(error: Exception) -> str:
    text = _PREAMBLE.sub("", _COLOUR.sub("", str(error)))
    reason = " ".join(_DETAILS.split(text)[0].split()) or type(error).__name__
    for pattern, plainer in _PLAINER:
        reason = re.sub(pattern, plainer, reason)
    return reason


@contextlib.contextmanager
def explained(name: str) -> Iterator[None]:
    """Around the compiling of the function of this name. The innermost mistake is reported."""
    try:
        yield
    except (KernelError, MemoryError):
        raise
    except Exception as error:
        place = getattr(error, "loc", None) or errors.loc_info.get("loc")
        file, line = (place.filename, place.line) if place else ("?", 0)
        source = linecache.getline(file, line).strip()
        message = f"{file}:{line}, in {name}: {_reason(error)}"
        raise KernelError(f"{message}, at `{source}`" if source else message) from None
