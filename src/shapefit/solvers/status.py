"""Why a fit ended. `fitters/diagnosis.py` puts each reason into words."""

OK = 0
NOT_FINITE = 1  # a sum is NaN or infinite, or a callback into Python failed
TOO_FEW = 2
IDENTICAL = 3  # this and the next two are IDENTICAL + the dimension that the points span
COLLINEAR = 4
COPLANAR = 5
NOT_UNIQUE = 6
AT_INFINITY = 7
OTHER_KIND = 8  # the best equation describes another kind of shape
NOT_CONVERGED = 9
SIMPLER_SHAPE = 10  # within their noise, the points lie on a shape with fewer parameters
FIXED_CONFLICT = 11
DOUBTFUL = 12  # a minimum was found, but so loose a one that a search may find a lower
AMBIGUOUS = 13  # a minimum was found, but a distinct shape fits as well, within the noise
BLURRED = 14  # a minimum was found, but the noise is as wide as a feature of the graph

# From AT_INFINITY on, another start or method may still succeed.
UNBOUNDED = (AT_INFINITY, NOT_CONVERGED, OTHER_KIND)  # the ways in which a growing shape ends
