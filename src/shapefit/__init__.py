"""Fit geometric shapes to points: `shapefit.fit(shapefit.Circle, points).shape.radius`.

The public names are listed in `__init__.pyi` and imported on first use, so that
`shapefit --help` does not wait for the compiler to load.
"""

import contextlib

import lazy_loader

# SciPy needs this, and it cannot be imported once the main thread has ended. A first fit in a
# thread that outlives the main one would be too late.
with contextlib.suppress(RuntimeError):
    import concurrent.futures.thread  # noqa: F401

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
