"""One compiled run of trials. Begin with `trials.py`.

It draws samples from the `subsample`, has the `estimator` propose a shape through each, gives that
a cheap score (`scoring`), refits the leaders to their own bands (`refitting`), and tests the best
against chance (`significance`). `state` holds what they share.
"""
