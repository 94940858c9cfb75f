"""Fits that the worst points decide: the minimum zone, and inscribed and circumscribed shapes.

Each makes the largest *excess* of any point least: its distance from the shape to either side, or
to one. That least value is the *level*, and the points that reach it are the *contacts*.

- `exchange` solves the problem on a working set of points, looks among all the points for
  `violators`, which lie outside the level, adds them, and repeats.
- `descent` finds a local optimum of the working set, by steps in `local_parameters`. Each step is
  one `program`. `search` looks for a better optimum, unless there can be none, by
  `restarts`. For inscribed shapes, `empty_balls` gives the best position exactly.
- `ball` is the circumscribed circle or sphere, which is one such program and needs no start.
- `fitter` is the way in. It leaves points that are too many for one call to `large_sources`.
"""
