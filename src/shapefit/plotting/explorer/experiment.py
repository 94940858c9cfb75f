"""What the explorer shows, apart from any window: points, settings and the fits they give."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...data.arrays import Array, as_points
from ...errors import FitError
from ...fitting.fit import fit as plain_fit
from ...results.fit import Fit
from ...robust.ransac import ransac
from ...shapes.aligned_ellipse import AlignedEllipse
from ...shapes.circle import Circle
from ...shapes.ellipse import Ellipse
from ...shapes.line import Line

SHAPES = ("line", "circle", "ellipse", "aligned-ellipse")
METHODS = ("geometric", "direct", "taubin", "hyper")
HALF_SIDE = 10.0  # of the square that generated points fill
_COUNT = 300  # generated points: enough to see a shape among mostly outliers


@dataclass(frozen=True)
class Outcome:
    """A fit, or the reason why there is none."""

    fit: Fit[Any] | None
    failure: str = ""
    error: float | None = None
    """The root mean square distance from the true curve, if it is known."""


class Experiment:
    """With `given` points there is no true shape, and nothing is generated."""

    def __init__(self, given: ArrayLike | None = None) -> None:
        self.given = None if given is None else as_points(given, 2, "the explorer").astype(float)
        self.shape, self.method, self.robust = "circle", METHODS[0], True
        self.noise, self.share, self.seed = 0.15, 0.5, 0
        self.truth: Any = None
        self.true_curve = np.empty((0, 2))
        self.generate()

    def generate(self) -> None:
        """Make the points afresh. Under one seed, the sliders change the same data smoothly."""
        if self.given is not None:
            self.points = self.given
            return
        rng = np.random.default_rng(self.seed)
        self.truth, self.true_curve = _random_shape(self.shape, rng)
        good = rng.permutation(self.true_curve) + self.noise * rng.normal(size=(_COUNT, 2))
        clutter = rng.uniform(-HALF_SIDE, HALF_SIDE, (_COUNT, 2))
        self.points = np.where(np.arange(_COUNT)[:, None] < self.share * _COUNT, good, clutter)

    def outcomes(self) -> dict[str, Outcome]:
        found = {"plain fit": self._attempt(plain_fit)}
        if self.robust:
            found["RANSAC"] = self._attempt(ransac)
        return found

    def _attempt(self, verb: Any) -> Outcome:
        try:
            fit = verb(self.shape, self.points, method=self.method)
        except FitError as error:
            return Outcome(None, str(error))
        if self.truth is None:
            return Outcome(fit)
        return Outcome(fit, error=float(np.sqrt(np.mean(fit.shape.distance(self.true_curve) ** 2))))


def _random_shape(name: str, rng: np.random.Generator) -> tuple[Any, Array]:
    """A shape that lies off the middle of the square, and points all along it."""
    center = rng.uniform(1.5, 3.5, 2) * rng.choice([-1, 1], 2)
    major, minor, angle = rng.uniform((4.5, 2, 0), (6, 3.5, np.pi))
    t = np.linspace(-np.pi, np.pi, _COUNT)
    along, across = np.array([(np.cos(angle), np.sin(angle)), (-np.sin(angle), np.cos(angle))])
    if name == "line":
        return Line(center, along), center + np.outer(2 * t, along)
    shape, spokes = {
        "circle": (Circle(center, major), np.diag([major, major])),
        "ellipse": (Ellipse(center, (major, minor), angle), [major * along, minor * across]),
        "aligned-ellipse": (AlignedEllipse(center, (major, minor)), np.diag([major, minor])),
    }[name]
    return shape, center + np.c_[np.cos(t), np.sin(t)] @ spokes
