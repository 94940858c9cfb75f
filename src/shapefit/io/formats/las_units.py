"""The units of a LAS file's coordinates, from its coordinate reference system."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

# GeoTIFF's keys (OGC 19-008r4), which LAS used for its reference system before WKT.
_MODEL_KEY, _GEOGRAPHIC_MODEL = 1024, 2
_PROJECTION_KEY, _PLAN_UNIT_KEY = 3072, 3076
_HEIGHT_SYSTEM_KEY, _HEIGHT_UNIT_KEY = 4096, 4099


class Unit(NamedTuple):
    name: str
    metres: float


class Units(NamedTuple):
    """Those of x and y, and of z. What the file does not state is None."""

    is_angular: bool = False
    plan: Unit | None = None
    height: Unit | None = None


_BY_EPSG_CODE = {
    9001: Unit("metre", 1.0),
    9002: Unit("foot", 0.3048),
    9003: Unit("US survey foot", 1200 / 3937),
}


def units_of(records: Iterable[Any]) -> Units:
    """The units that laspy's variable-length `records` state. WKT overrules GeoTIFF keys."""
    by_type = {type(record).__name__: record for record in records}
    if wkt := by_type.get("WktCoordinateSystemVlr"):
        units = _of_system(wkt.string)
        if any(units):
            return units
    if directory := by_type.get("GeoKeyDirectoryVlr"):
        return _of_keys({key.id: key.value_offset for key in directory.geo_keys})
    return Units()


def _of_keys(keys: Mapping[int, int]) -> Units:
    if keys.get(_MODEL_KEY) == _GEOGRAPHIC_MODEL:
        return Units(is_angular=True)
    plan, height = (
        _BY_EPSG_CODE.get(keys.get(key, 0)) for key in (_PLAN_UNIT_KEY, _HEIGHT_UNIT_KEY)
    )
    return Units(
        plan=plan or _of_system(keys.get(_PROJECTION_KEY)).plan,
        height=height or _of_system(keys.get(_HEIGHT_SYSTEM_KEY)).height,
    )


def _of_system(wkt_or_epsg_code: str | int | None) -> Units:
    if not wkt_or_epsg_code:
        return Units()
    import pyproj

    try:
        system = pyproj.CRS(wkt_or_epsg_code)
    except pyproj.exceptions.CRSError:  # such as the code for "user-defined"
        return Units()
    units = {
        axis.direction in ("up", "down"): Unit(axis.unit_name, axis.unit_conversion_factor)
        for axis in system.axis_info
    }
    return Units(system.is_geographic, plan=units.get(False), height=units.get(True))
