"""`shapefit explore`."""

from argparse import Namespace

from .inputs import read


def run(args: Namespace) -> None:
    points = None if args.file is None else read(args, 2).points
    from ..plotting.explorer import explore

    explore(points)
