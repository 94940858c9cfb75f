"""Print the speed tables. Name sections to run only those: `python -m benchmarks lines robust`."""

import sys

from . import peers
from .contours import contours
from .detection import detection
from .errors import errors
from .formats import formats
from .formulas import formulas
from .reading import compare_reading
from .results import results
from .startup import startup
from .timing import header, report
from .zones import zones


def reading():
    runs = compare_reading()
    ours, theirs = runs["shapefit"], runs["pandas"]
    call = f"`shapefit fit plane`, {ours.peak_bytes / 1e6:.0f} MB"
    peer = f"pandas and NumPy, {theirs.peak_bytes / 1e6:.0f} MB"
    report(call, "a CSV of 20,000,000 points", ours.seconds, peer, theirs.seconds, 1.5)


SECTIONS = (
    peers.lines,
    peers.ellipses,
    peers.circles,
    peers.solids,
    peers.options,
    peers.robust,
    peers.batches,
    errors,
    formulas,
    peers.threads,
    detection,
    contours,
    results,
    zones,
    reading,
    formats,
    startup,
)

header()
for section in SECTIONS:
    if section.__name__ in sys.argv[1:] or not sys.argv[1:]:
        section()
