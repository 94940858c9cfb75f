"""A window that shows what RANSAC buys: `shapefit explore`."""

from numpy.typing import ArrayLike

from ...errors import FitError
from .. import require_matplotlib
from .experiment import Experiment

_NO_WINDOW = (
    "the explorer cannot open a window: it needs a display (over SSH, use ssh -X) and Tk or Qt "
    "(pip install PySide6-Essentials); for a picture instead, run: "
    "shapefit fit circle FILE --ransac --plot out.png"
)


def explore(points: ArrayLike | None = None) -> None:
    """Open the explorer on these 2D points, or on generated ones, and wait until it is closed."""
    require_matplotlib()
    from matplotlib import pyplot

    from .window import Window

    experiment = Experiment(points)
    try:
        figure = pyplot.figure("shapefit explore", figsize=(10.4, 6.8))
    except ImportError as error:  # a backend was asked for that cannot run here
        raise FitError(_NO_WINDOW) from error
    if figure.canvas.required_interactive_framework is None:
        pyplot.close(figure)
        raise FitError(_NO_WINDOW)
    window = Window(figure, experiment)
    pyplot.show(block=False)
    window.refresh()
    pyplot.show(block=True)
