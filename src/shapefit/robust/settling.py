"""What `detection` still imports under its old name."""

from .final_fit import refit_inliers as settle

__all__ = ["settle"]
