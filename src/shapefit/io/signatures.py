"""Tell a file's format from its first bytes and its name."""

import re
from codecs import BOM_UTF8
from typing import NamedTuple

from ..errors import FitError


class Format(NamedTuple):
    name: str
    module: str
    suffixes: tuple[str, ...]
    signature: bytes
    # A format with no fixed first bytes is also known by its suffix, and may be saved as .txt.
    is_unmarked: bool = False


TEXT = Format("text", "text.tables", (".csv", ".tsv", ".txt", ".xyz", ".pts", ".asc"), b"")

_COMMENTS = rb"(?:\s*+#[^\r\n]*+)*+\s*+"
_PCD_DETAILS = rb"(?:%b(?:VERSION|SIZE|TYPE|COUNT|WIDTH|HEIGHT) [^\r\n]*+)*+" % _COMMENTS
_OBJ_DETAILS = rb"(?:%b(?:mtllib|usemtl|[ogs]|v[nt])\b[^\r\n]*+)*+" % _COMMENTS
# A row of a table may start with "v" too, so the lines that follow must be OBJ's as well.
_OBJ_LINES = rb"(?:%b(?:v[ntp]?|[flpogs]|usemtl|mtllib)\b(?:\\\r?\n|[^\r\n])*+)*+" % _COMMENTS
_OBJ = rb"%b%bv(?:[ \t]++[-+.\d]\S*+){3}[^\r\n]*+%b%b\w*\Z"
_OFF_COUNTS = _COMMENTS + rb"\d++[ \t]++\d++[ \t\d]*+[\r\n#]"
_PTX_ROW = rb"(?:[ \t]*+[-+.\deE]++){%d}[ \t]*+[\r\n]++"
_PTX = rb"\s*+(?:%b){2}(?:%b){4}(?:%b){4}" % (_PTX_ROW % 1, _PTX_ROW % 3, _PTX_ROW % 4)

STL = Format("STL", "formats.stl", (".stl",), rb"(?i)\s*solid\b[^\r\n]*\s+facet\s", True)
FORMATS = [
    Format("PLY", "formats.ply", (".ply",), rb"(?i)\s*ply[ \t]*[\r\n]"),
    Format("PCD", "formats.pcd", (".pcd",), _PCD_DETAILS + _COMMENTS + rb"(FIELDS|COLUMNS)\s"),
    Format("LAS", "formats.las", (".las", ".laz"), rb"LASF"),
    Format("E57", "formats.e57", (".e57",), rb"ASTM-E57"),
    Format("NPY", "formats.npy", (".npy",), rb"\x93NUMPY"),
    Format("Parquet", "formats.parquet", (".parquet", ".pq"), rb"PAR1[\x00-\x1f]"),
    Format("XLSX", "formats.xlsx", (".xlsx", ".xlsm"), rb"PK\x03\x04"),
    Format("PTX", "formats.ptx", (".ptx",), _PTX, True),
    Format("OFF", "formats.off", (".off",), _COMMENTS + rb"(ST)?C?N?OFF" + _OFF_COUNTS, True),
    Format(
        "OBJ",
        "formats.obj",
        (".obj",),
        _OBJ % (_OBJ_DETAILS, _COMMENTS, _OBJ_LINES, _COMMENTS),
        True,
    ),
    STL,
]

# Most of these hold rows of numbers that are not points, and would otherwise pass for a table.
_NOT_READ = {
    "a VTK file": rb"#\s*vtk DataFile",
    "an ESRI ASCII grid": rb"(?i)\s*n(cols|rows)\s+\d+\s+n(cols|rows)\s",
    "a GRASS ASCII grid": rb"(?i)\s*north:\s*\S+\s+south:",
    "a Surfer grid": rb"DS(AA\s|BB|RB)",
    "a DXF drawing": rb"\s*(999\s++[^\r\n]*+\s++)*+0\s+SECTION\s|AutoCAD Binary DXF",
    "a STEP or IFC model": rb"\s*ISO-10303-21",
    "an IGES model": rb"[^\r\n]{72}S[ 0]{6}1[\r\n]",
    "a Gmsh mesh": rb"\$(MeshFormat|NOD)\s",
    "a Medit mesh": _COMMENTS + rb"MeshVersionFormatted",
    "an Abaqus or LS-DYNA model": rb"(?i)(\s*+(\*\*|\$)[^\r\n]*+)*+\s*\*(heading|node|keyword)\b",
    "a Nastran model": rb"(?s).*\nC(TRIA[36]|QUAD[48]|TETRA|HEXA)[ ,*]",
    "a VRML scene": rb"#(VRML|Inventor) V",
    "a Matrix Market file": rb"%%MatrixMarket",
    "a DMIS report": rb"\s*(\$\$[^\r\n]*+\s*+)*+(FILNAM|DMISMN)/",
    "an XML or HTML document": rb"(?i)\s*<(\?xml|!doctype|html|VTKFile|kml|gpx|svg|LandXML)",
    "a JSON document": rb'\s*(\{\s*"|\[\s*[\[{])',
    "an XLS workbook, or one with a password": rb"\xd0\xcf\x11\xe0",
    "an HDF5 or MATLAB file": rb"\x89HDF|MATLAB \d",
    "a glTF scene": rb"glTF",
    "a PDF document": rb"%PDF-",
    "an image": rb"\x89PNG|\xff\xd8\xff|II\*\x00|MM\x00\*|P[2356]\r?\n(#|\d+ \d+\r?\n)",
    "a Feather or Arrow file": rb"ARROW1\0",
    "a tar archive": rb"(?s).{256}\0ustar",
    "an xz, 7z or RAR archive": rb"\xfd7zXZ|7z\xbc\xaf|Rar!",
}

# A binary STL file has no signature, but its length follows from the count in its header.
_STL_COUNT, STL_TRIANGLE_BYTES = slice(80, 84), 50


def format_of(head: bytes, size: int | None, suffix: str) -> Format:
    """The format of a file that starts with `head`. A suffix that contradicts it is an error."""
    found = STL if size == binary_stl_size(head) else _by_signature(head.removeprefix(BOM_UTF8))
    claimed = next((known for known in (*FORMATS, TEXT) if suffix in known.suffixes), found)
    if found == claimed or (claimed == TEXT and found.is_unmarked and b"\0" not in head):
        return found
    if found != TEXT:
        raise FitError(
            f"it is named {suffix} but starts like {found.name}; rename it to {found.suffixes[0]}"
        )
    if claimed.is_unmarked:
        return claimed
    raise FitError(f"it is named {suffix} but is not in that format; if it is text, name it .txt")


def binary_stl_size(head: bytes) -> int:
    return _STL_COUNT.stop + STL_TRIANGLE_BYTES * int.from_bytes(head[_STL_COUNT], "little")


def not_read(what: str) -> FitError:
    return FitError(f"it is {what}, which shapefit does not read; save its points as CSV or PLY")


def _by_signature(head: bytes) -> Format:
    for known in FORMATS:
        if re.match(known.signature, head):
            return known
    for what, signature in _NOT_READ.items():
        if re.match(signature, head):
            raise not_read(what)
    return TEXT
