"""The search for the right basin, where a shape has false minima or no closed form.

Many cheap `guesses` are scored on a small `sample` of the points, and the best few refined. The
`contest` keeps the runner-up too: if it is another shape and fits as well, the points have not
chosen. `search` is the way in.
"""
