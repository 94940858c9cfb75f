"""The verbs `fit`, `fit_many`, `Accumulator` and `principal_axes`."""
