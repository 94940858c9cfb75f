"""The methods that the outermost points decide, and their shapes. `zones` has their fitters."""

_ROUND = ("circle", "circle3d", "sphere", "cylinder")
ZONE_METHODS = {
    "minimum-zone": ("line", "plane", *_ROUND, "cone", "torus"),
    "inscribed": _ROUND,
    "circumscribed": _ROUND,
}
