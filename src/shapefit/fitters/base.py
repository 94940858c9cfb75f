"""What every fitter offers the verbs."""

from collections.abc import Callable
from typing import Any

from ..data.arrays import Array
from ..data.sources import ArraySource, Source
from ..errors import FitError
from ..results.fit import Fit
from ..shapes._shape import MOST_COLUMNS, ShapeSpec
from ..solvers import status
from ..solvers.fields import Kind
from .bound_solver import BoundSolver
from .diagnosis import failure
from .scatter import Scatter
from .zone_methods import ZONE_METHODS

# From unchecked, contiguous float64 points, their weights, the error of weight one and any start,
# to a fit. It gives None where anything is wrong or in doubt.
Shortcut = Callable[..., Fit[Any] | None]
FitBy = Callable[["Fitter", Source], Fit[Any]]  # a verb's work, plain or robust


class Fitter:
    """A model, a number of columns and a method. It can be pickled if its model can."""

    name: str
    columns: int
    method: str
    min_points: int
    spec: ShapeSpec | None = None  # if its shapes have fields and compiled formulas
    codimension: int = 1
    is_graph: bool = False  # its shapes give the last column as a formula of the others
    has_solver: bool = False  # so that `solver_for` gives one
    takes_start: bool = False
    reads_once: bool = False  # and so quickly that copying the points would cost more
    has_closed_form: bool = True  # so that a `Scatter` is all it needs
    is_thread_safe: bool = False  # users' own code may not be
    groups_at_once: int = 1  # that one call should fit, and still end soon enough for Ctrl-C

    def fit(self, source: Source, start: Any = None) -> Fit[Any]:
        """The fit, or a `FitError`. Only a geometric fit can use a `start`."""
        scatter = self.scatter_of(source)
        if scatter is None:
            raise failure(status.TOO_FEW, self.name, 0, self.min_points)
        return self.fit_scatter(scatter, source.unit_error)

    def fit_as_suits(self, source: Source, fit_by: FitBy) -> Fit[Any]:
        """What a verb returns: its fit by this fitter, or by one that suits the noise better."""
        return fit_by(self, source)

    def check_start(self, start: Any) -> Any:
        """The user's `start` as `fit` takes it, or a `FitError`."""
        raise FitError(f"the {self.method} method needs no start; leave it out")

    def first_guess(self, start: Any) -> Any:
        """The user's `start` as a robust fit takes it, whatever the method; or a `FitError`."""
        if self.spec:
            refuse_other_shapes(start, self.spec)
        return start

    def for_search(self, source: Source, start: Any) -> "Fitter":
        """The fitter that a robust fit of these points should use."""
        return self

    def first_candidate(self, source: Source) -> Any:
        """A shape for a robust fit to try first, where random samples might miss it; or None."""
        return None

    def mended(
        self, shape: Any, start: Any, points: Array, bands: Array, allows: Callable[[Any], bool]
    ) -> Any:
        """If it `is_graph`: the shape that a search from this start found, or an allowed one that
        also fits a feature of few points. `bands` has each point's threshold."""
        raise NotImplementedError

    def public_fields(self) -> dict[str, tuple[Kind, int]]:
        """The kind and size of each field of the shapes that it gives."""
        return self.spec.public_fields() if self.spec else {}

    def fit_sample(self, points: Array, start: Any = None) -> Any:
        """The shape of a few finite points, quickly, where nothing else of the fit is wanted."""
        return self.fit(ArraySource(points)).shape

    def distance(self, shape: Any, points: Array) -> Array:
        distances: Array = shape.distance(points)
        return distances

    def deviations(self, shape: Any, points: Array, errors: Array) -> Array | None:
        """Each point's distance in units of its row of errors by axis, if it can tell that."""
        return None

    def solver_for(self, source: Source, start: Any = None) -> BoundSolver | None:
        """The compiled code that fits points like these in one call, if there is any."""
        return None

    def shortcut_for(self, source: Source) -> Shortcut | None:
        """The quickest way to fit more points of this kind, of up to one chunk, if there is one."""
        return None

    def shortcut_from(self, source: Source, start: Any) -> Shortcut | None:
        """As `shortcut_for`, for fits that each have a start of the user's."""
        return None

    def scatter_of(self, source: Source) -> Scatter | None:
        """None where no point has weight."""
        raise NotImplementedError

    def fit_scatter(self, scatter: Scatter, unit_error: float | None = None) -> Fit[Any]:
        """The closed-form fit."""
        raise NotImplementedError


def choose_method(name: str, method: str | None, methods: tuple[str, ...]) -> str:
    if method is not None and method not in methods:
        if isinstance(method, str) and method in ZONE_METHODS:
            raise FitError(
                f"the {method} method holds every point; it is neither robust nor for streams"
            )
        raise FitError(f"{name} has no method {method!r}; choose from {', '.join(methods)}")
    return method or methods[0]


def refuse_other_shapes(start: Any, spec: ShapeSpec) -> None:
    if getattr(start, "_spec", None) is not spec:
        raise FitError(
            f"start must be a {spec.kind.name} for {spec.columns} columns, not {start!r}"
        )


def refuse_axis_errors(name: str, source: Source) -> None:
    if source.by_axis:
        raise FitError(
            f"{name} takes one sigma a point; errors that differ by axis are for lines, planes, "
            f"tracks and models, of up to {MOST_COLUMNS} columns"
        )
