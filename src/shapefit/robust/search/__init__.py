"""The search of one subsample, in Python. Begin with `exploration.py`.

It and `surroundings` ask for runs of trials, and `findings` makes them and keeps their candidates.
`choice` picks the winner, partly by its `appearance`. `floors` keeps bands wider than the rounding,
and `flats` sees through a line or plane in disguise. `sides` completes a rectangle or box.
"""
