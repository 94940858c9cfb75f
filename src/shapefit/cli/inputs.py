"""Turn the arguments into what the library takes: shape classes, points and their errors."""

from argparse import Namespace
from typing import Any

import numpy as np

from ..catalog import shape_class
from ..errors import FitError
from ..io.loading import Loaded, load
from ..io.table import Request, counted
from .arguments import UsageError
from .terminal import progress_bar, tell


def model_named(name: str) -> Any:
    try:
        return shape_class(name.strip())
    except FitError as error:
        raise UsageError(str(error)) from None


def read(
    args: Namespace, dimension: int | None, *, timed: bool = False, mesh_samples: int | None = None
) -> Loaded:
    """Read the command's FILE, and tell the user what was left out of it.

    With `mesh_samples`, a mesh gives at least that many points over its faces, not its vertices.
    """
    request = Request(
        columns=args.columns,
        dimension=dimension,
        timed=timed,
        weights=getattr(args, "weights", None),
        sigma=[item for item in getattr(args, "sigma", ()) if isinstance(item, str)],
        by=getattr(args, "by", None),
        skip_invalid=args.skip_invalid,
        decimal=args.decimal,
        sheet=args.sheet,
        samples=args.samples,
        mesh_samples=mesh_samples,
    )
    with progress_bar("Reading") as advance:
        loaded = load(args.file, request, advance)
    tell(*loaded.notes)
    return loaded


def sigma_of(items: list[float | str], loaded: Loaded) -> Any:
    """The library's `sigma` for the numbers and column names of `--sigma`."""
    if not items:
        return None
    if len(items) not in (1, len(loaded.columns)):
        raise UsageError(
            f"--sigma lists {len(items)} errors for {counted(len(loaded.columns), 'coordinate')};"
            " give one, or one for each"
        )
    errors = [loaded.sigma[item] if isinstance(item, str) else item for item in items]
    return np.column_stack(np.broadcast_arrays(*errors))
