"""What `detection` still imports from here."""

from .limits import respects_limits

__all__ = ["respects_limits"]
