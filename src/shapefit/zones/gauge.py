"""The shape against which form is measured. That is the shape itself, but for a circle in space:
its roundness is radial, as the distance from a cylinder across its plane is."""

from typing import Any

from ..shapes._shape import ShapeSpec, spec_of
from ..shapes.circle3d import Circle3D
from ..shapes.cylinder import Cylinder


def gauge_spec(spec: ShapeSpec) -> ShapeSpec:
    """Its fields are laid out as the shape's are."""
    return spec_of(Cylinder, spec.columns) if spec.kind is Circle3D else spec


def gauge_of(shape: Any) -> Any:
    return gauge_spec(shape._spec).build(shape._values) if type(shape) is Circle3D else shape
