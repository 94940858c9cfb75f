"""The verb `ransac`.

| File | Job |
|---|---|
| `ransac.py`, `options.py`, `limits.py` | The call and its checks |
| `fast_path.py` | With a threshold, most calls end here, in one compiled run |
| `robust_fit.py` | The steps of any other: search a subsample, then finish on all the points |
| `search/` | Which runs of trials to make, and which of their shapes wins |
| `kernels/`, `workspace.py` | One run of trials, and the memory that it works in |
| `normals.py` | For the shapes whose samples need them |
| `final_fit.py`, `borderline.py` | The fit of the winner's inliers, and a short cut to it |
| `uneven_noise.py` | Which points are inliers, where the noise differs by point or by direction |
| `messages.py` | The errors and the notes |
"""
