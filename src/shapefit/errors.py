"""The one exception that users catch."""


class FitError(ValueError):
    """The data give no answer. The message says why, and what to try."""
