"""`--tip-radius`: the points are the centres of a probe's tip, and run parallel to the surface."""

from argparse import Namespace
from typing import Any

import numpy as np

from ..data.arrays import Array
from ..results.fit import Fit, Joint
from ..shapes._shape import Shape
from ..solvers.fields import Kind
from .arguments import UsageError

_KEPT = ("chi2", "dof", "inliers", "threshold", "trials", "confidence", "zone", "contacts", "notes")
_DIFFERENCE_STEP = 1e-5  # in radians; an offset is linear in everything else


def offset_of(args: Namespace, model: Any) -> float:
    """From the tip's centres to the surface; zero without a probe."""
    if (args.tip_radius is None) != (args.probed is None):
        raise UsageError("--tip-radius and --probed inside|outside go together")
    if args.tip_radius is None:
        return 0.0
    if model._grows is None and model._offset_fields is Shape._offset_fields:
        raise UsageError(f"--tip-radius: a shape parallel to this {model.name} is no {model.name}")
    return float(args.tip_radius if args.probed == "inside" else -args.tip_radius)


def for_tip_centers(flag: str, values: dict[str, Any], model: Any, offset: float) -> dict[str, Any]:
    """Values or ranges of the surface's fields, as those of the tip's centres."""

    def moved(size: Any) -> Any:
        return size - offset if isinstance(size, float) else size

    values = dict(values)
    for name, value in values.items() if offset else ():
        if name == model._grows:
            values[name] = tuple(map(moved, value)) if isinstance(value, tuple) else moved(value)
        elif model._grows is None and model.field_kinds[name] == Kind.POSITION:
            raise UsageError(
                f"{flag}: with --tip-radius, the {name} of a {model.name} must be free"
            )
    return values


def _derivatives(shape: Any, offset: float) -> Array:
    """Of the parallel shape's numbers by the shape's own. Only turning it changes the shift."""
    spec, kinds = shape._spec, shape._spec.compiled_model.kinds
    derivatives, at_origin = np.eye(spec.size), np.where(kinds == Kind.POSITION, 0, shape._values)
    for i in np.flatnonzero((kinds == Kind.DIRECTION) | (kinds == Kind.ANGLE)):
        step = np.zeros(spec.size)
        step[i] = _DIFFERENCE_STEP * (at_origin[i] if kinds[i] == Kind.ANGLE else 1)
        ahead, behind = (
            spec.build(at_origin + way).offset(offset)._values for way in (step, -step)
        )
        derivatives[:, i] += (kinds == Kind.POSITION) * (ahead - behind) / (2 * step[i])
    return derivatives


def surface_fit(fit: Fit[Any], offset: float) -> Fit[Any]:
    """The fit of the surface that the tip touched."""
    shape, members = fit.shape.offset(offset), {name: getattr(fit, name) for name in _KEPT}
    if fit.covariance is not None:
        derivatives = _derivatives(fit.shape, offset)
        members["covariance"] = derivatives @ fit.covariance @ derivatives.T
        errors, places = np.sqrt(np.abs(np.diag(members["covariance"]))), shape._spec.places
        members["stderr"] = {n: f.unflatten(errors[places[n]]) for n, f in shape._fields.items()}
        members["joint"] = fit.joint and Joint(fit.joint.key, derivatives @ fit.joint.factor)
    return Fit(shape, fit.rms, fit.n_points, **members)
