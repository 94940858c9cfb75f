"""What the names of columns mean."""

import re
from collections import defaultdict
from collections.abc import Sequence

from .table import as_seen

_UNITS = r"[nuµμmcdk]?m|(?:milli|centi|kilo)?met(?:er|re)s?|in|inch(?:es)?|ft|feet|px|pixels?"
_UNITS += r"|[nuµμm]?s|sec|seconds?|deg|rad"
_UNIT_SUFFIX = re.compile(rf"[\[(]([^\[\]()]*)[\])]$|(?<=\w)[ _/]+(?:in )?({_UNITS})$")
_UNIT_CELL = re.compile(rf"\[.*\]|\(.*\)|{_UNITS}|units?|[-°%#]|")
_WORD = re.compile(r"[A-Z]?[a-z]+|[^\W\d_a-z]+(?![a-z])|\d+")
_POINT_NUMBER = re.compile(
    r"(point|pt|pnt|punkt|row|sample)? ?(id|no|nr|num|number|index|idx|name|label)?"
    r"|unnamed 0|fid|objectid"
)
_ERROR_WORD = re.compile(r"\b(err(or)?|sig(ma)?|σ|std(err|dev)?|unc(ertainty)?|fehler)\b")

# Each pair is (x, y); the first that a header has wins.
_PLANE_NAMES = [
    ("x", "y"),
    ("easting", "northing"),
    ("eastings", "northings"),
    ("east", "north"),
    ("e", "n"),
    ("rechtswert", "hochwert"),
    ("ost", "nord"),
    ("points 0", "points 1"),
]
_HEIGHT_NAMES = ["z", "elevation", "elev", "height", "altitude", "alt", "level", "rl", "up", "h"]
_HEIGHT_NAMES += ["höhe", "hoehe", "points 2"]
_ANGLE_NAMES = {"angle", "theta", "θ", "phi", "φ", "azimuth", "bearing", "hz", "winkel"}
_RANGE_NAMES = {"r", "radius", "rho", "ρ", "range", "distance", "dist", "sd"}
_TIME_NAMES = ["t", "time", "timestamp", "time stamp", "gps time", "gpstime", "seconds", "zeit"]


def key(name: str) -> str:
    """The name without its unit, case and punctuation: "//PosX [mm]" gives "pos x"."""
    name = as_seen(name).strip()
    suffix = _UNIT_SUFFIX.search(name.lower())
    bare = name[: suffix.start()] if suffix and suffix.start() else name
    words = _WORD.findall(bare) if bare.isascii() else re.findall(r"[^\W_]+", bare)
    return " ".join(words).lower()


def unit(name: str) -> str:
    """The unit of length or time that the name ends with, if any."""
    suffix = _UNIT_SUFFIX.search(name.strip().lower())
    found = (suffix[1] or suffix[2] or "") if suffix else ""
    return found if re.fullmatch(_UNITS, found) else ""


def is_units_row(cells: Sequence[str]) -> bool:
    return all(_UNIT_CELL.fullmatch(cell.lower()) for cell in cells)


def is_point_number(name: str) -> bool:
    return bool(name and _POINT_NUMBER.fullmatch(key(name)))


def pixel_columns(names: Sequence[str]) -> list[int]:
    """Those of a picture's column and row, if both are named."""
    keys = [key(name).replace("column", "col") for name in names]
    return [keys.index("col"), keys.index("row")] if {"col", "row"} <= set(keys) else []


def is_geographic(name: str) -> bool:
    return key(name) in ("lat", "latitude", "lon", "long", "lng", "longitude")


def are_polar(names: Sequence[str]) -> bool:
    """As a lidar, a total station or a roundness tester gives its readings."""
    keys = {key(name) for name in names}
    return bool(keys & _ANGLE_NAMES and keys & _RANGE_NAMES)


def is_inspection_result(name: str) -> bool:
    return bool(re.fullmatch(r"nom(inal)?|soll(wert)?|(\w+ )?tol(erance|eranz)?|outtol", key(name)))


def error_columns(names: Sequence[str]) -> list[int]:
    """Those named as uncertainties: "I err", or "dI" and "σI" beside "I"."""
    keys = [key(name) for name in names]
    prefixed = {sign + gap + name for name in keys if name for sign in "dsδσ" for gap in ("", " ")}
    return [i for i, name in enumerate(keys) if name in prefixed or _ERROR_WORD.search(name)]


def time_column(names: Sequence[str]) -> int | None:
    keys = [key(name) for name in names]
    return next((keys.index(name) for name in _TIME_NAMES if name in keys), None)


def axis_sets(names: Sequence[str]) -> list[list[int]]:
    """Each set of columns that is named as x, y and perhaps z. More than one is ambiguous."""
    places = defaultdict(list)
    for column, name in enumerate(names):
        places[key(name)].append(column)
    # Beside a width, a height is the size of a box.
    sizes = ("height", "h") if "width" in places or "w" in places else ()
    heights = next((places[h] for h in _HEIGHT_NAMES if h in places and h not in sizes), [])
    for x, y in _PLANE_NAMES:
        if x in places and y in places:
            pairs = enumerate(zip(places[x], places[y], strict=False))
            return [[*pair, *heights[i : i + 1]] for i, pair in pairs]

    # Names that differ only in the axis, as "mag_x" and "mag_y".
    sets = []
    for x in places:
        y, z = (re.sub(r"\bx\b", axis, x) for axis in "yz")
        if x != y and y in places and not re.search(r"\b(n|norm|normal)\b", x):
            sets.append([places[x][0], places[y][0], *places.get(z, heights)[:1]])
    return sets
