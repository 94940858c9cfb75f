"""Models of the user's own: any equation that is linear in its coefficients."""

from .model import ImplicitModel
from .shape import ImplicitShape

__all__ = ["ImplicitModel", "ImplicitShape"]
