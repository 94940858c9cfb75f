"""The verb `ransac`.

| File | Job |
|---|---|
| `ransac.py`, `options.py`, `limits.py` | The call and its checks |
| `plain_cases.py` | With a threshold, most calls end here, in one compiled run |
| `robust_fit.py` | The steps of any other: search a subsample, then finish on all the points |
| `search/` | Which runs of trials to make, and which of their shapes wins |
| `workbench.py`, `normals.py` | The subsample, as the search hands it to the kernels |
| `kernels/` | One run of trials |
| `final_fit.py`, `yardsticks.py` | The fit of the winner's inliers, and how those are told |
| `verdicts.py` | The errors and the notes |
"""
