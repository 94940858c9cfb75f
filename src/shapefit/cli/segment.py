"""`shapefit segment`."""

from argparse import Namespace

import shapefit as sf

from ..detection.contours.kinds import NAMES
from .arguments import UsageError
from .detect import models_named, present
from .inputs import read
from .outputs import check_outputs


def run(args: Namespace) -> None:
    models = models_named(args.shapes)
    if others := [model.name for model in models if model.name not in NAMES]:
        raise UsageError(f"--shapes takes {', '.join(NAMES)} here, not {others[0]}")
    check_outputs(args)
    loaded = read(args, 2)
    fits = sf.segment(models, loaded.as_stored(), closed=args.closed, threshold=args.threshold)
    present(args, fits, loaded, "piece")
