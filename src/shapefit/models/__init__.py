"""Models that users write as formulas, with their kernels.

| File | Job |
|---|---|
| `model.py`, `implicit.py`, `implicit_shape.py`, `user_model.py` | The public classes |
| `formula.py`, `watch.py` | The user's function as a graph, and whether it has changed |
| `loci.py`, `feet.py`, `variants.py`, `passes.py` | From that graph to each point's residuals |
| `compiled_formula.py` | The routines that the solvers call |
| `optimize.py`, `descent.py`, `verdicts.py` | The geometric fit, and the judging of its end |
| `exact_inputs.py` | Whether a graph's points call for ordinary regression |
| `twins.py` | The choice among parameters that give one curve |
| `starts/` | Other starts, and when they are needed |
| `equation.py` | The fit of an `ImplicitModel` |
| `diagnosis.py` | Why a fit failed |
"""
