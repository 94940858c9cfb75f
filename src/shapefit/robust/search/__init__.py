"""The search for the best shape, in Python. Begin with `candidate.py`, for the words.

| File | Job |
|---|---|
| `searches.py`, `beside_flats.py` | The searches of one call, each on a `subsample.py` |
| `exploration.py`, `surroundings.py` | Where one search samples, and when it stops |
| `findings.py` | Makes the runs of trials, and files each `candidate.py` |
| `choice.py` | Picks the winner |
| `sheet.py`, `neighbours.py` | Show what the points around a shape look like |
| `clearing.py` | Refits a shape where nothing crosses or adjoins it |
| `rounding.py` | Keeps bands wider than the rounding |
| `flats.py` | Sees through a line or plane in disguise |
| `sides.py` | Completes a rectangle or box |
"""
