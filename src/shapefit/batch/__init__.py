"""Many fits in one call: the parts of `fit_many`."""
