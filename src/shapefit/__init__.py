"""Fit geometric shapes to points: `shapefit.fit(shapefit.Circle, points).shape.radius`.

The public names are listed in `__init__.pyi` and imported on first use, so that
`shapefit --help` does not wait for the compiler to load.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
