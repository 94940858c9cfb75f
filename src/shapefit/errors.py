"""The one exception that users catch."""


class FitError(ValueError):
    """The data give no answer. The message says why, and what to try.

    >>> import shapefit as sf
    >>> try:
    ...     sf.fit(sf.Circle, [(0, 0), (1, 1), (2, 2)])
    ... except sf.FitError as error:
    ...     print(error)
    the points are collinear, so they fix no unique circle; fit a line
    """
