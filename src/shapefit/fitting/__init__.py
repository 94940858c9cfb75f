"""The verbs `fit`, `fit_many`, `Accumulator` and `principal_axes`.

| File | Job |
|---|---|
| `fit.py`, `methods.py`, `repeats.py` | `fit`, its choice of fitter, and its fast path |
| `many.py`, `fits.py` | `fit_many`, and what it gives back |
| `groups.py`, `labels.py`, `ragged.py` | The forms in which groups arrive |
| `runs.py`, `robust_runs.py`, `zone_runs.py`, `joint/` | The four ways to fit them |
| `pairing.py` | Which points belong to which fit, for plots and exports |
| `streaming.py`, `principal.py` | `Accumulator` and `principal_axes` |
"""
