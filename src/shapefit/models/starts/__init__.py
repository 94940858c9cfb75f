"""Other starts for a model whose defaults lead to no minimum, or to a false one.

| File | Job |
|---|---|
| `noise_floor.py`, `doubts.py` | Whether the first descent may have missed something |
| `roles.py`, `probing.py` | Which parameters are places, widths, frequencies and amplitudes |
| `clues.py` | The bumps and tones that a graph's points show |
| `scout.py` | Those as values of the parameters, and a sample that shows them |
| `guide.py` | Their way from Python to the search |
| `restarts.py` | The search |
| `taming.py` | A first candidate among outliers |
| `mending.py` | A second look at the few points of a feature, after a robust search |
"""
