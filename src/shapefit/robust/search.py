"""What `fit_many` still imports from here."""

from .ransac import robust_fit

__all__ = ["robust_fit"]
