"""The `shapefit` command. A command's module is imported only when it runs, so help is quick."""

import atexit
import gc
import importlib
import io
import os
import sys
import warnings
from collections.abc import Sequence

from ..errors import FitError
from ..jit import second_core
from .arguments import OutOfTolerance, UsageError, parse
from .terminal import tell

_OBJECTS_BETWEEN_COLLECTIONS = 1_000_000  # more than loading Numba and compiling a fit make


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command. The exit status is 0, 1 for bad data or no fit, 2 for a wrong call, or 3
    for a result outside a tolerance."""
    if argv is None:
        # The process is ours. Loading Numba makes many objects that live as long as it does, and
        # searching them for garbage, again and again and at exit, would take longer than a fit.
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)
        second_core.allow()
    _replace_closed_streams()
    try:
        args = parse(argv)
        _encode_output(for_programs=getattr(args, "format", "text") != "text")
        with warnings.catch_warnings():  # a library's warning is a note, without its source line
            warnings.showwarning = lambda message, *_, **__: tell(message)
            importlib.import_module(f".{args.command}", __name__).run(args)
    except OutOfTolerance as error:
        tell(f"shapefit: {error}")
        return 3
    except UsageError as error:
        tell(f"shapefit: {error}")
        return 2
    except BrokenPipeError:  # the reader has seen enough
        return 1
    except (FitError, ImportError, OSError) as error:
        tell(f"shapefit: {error}")
        return 1
    except MemoryError:
        tell("shapefit: there is not enough memory for these points")
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _replace_closed_streams() -> None:
    """Python gives None for a stream that the caller closed; treat it as the null device."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115 (it lasts until exit)


def _encode_output(for_programs: bool) -> None:
    """CSV and JSON are UTF-8 everywhere; a report is in the terminal's encoding."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        encoding = "utf-8" if for_programs else None
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
