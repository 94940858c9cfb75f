import json
import struct
import sys
import tracemalloc
from decimal import Decimal
from pathlib import Path

import laspy
import lzf
import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import shapefit as sf
from shapefit.io.loading import load
from shapefit.io.table import Request

SHARED = Path(__file__).parents[3] / "shared" / "data"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared/data is absent")

# Map coordinates, which float32 would spoil, with a duplicate.
POINTS = np.random.default_rng(0).integers(0, 2**16, (1500, 3)) / 8 + [500_000, 5_400_000, 100]
POINTS[7] = POINTS[3]
ASCII = "".join(f"{x!r} {y!r} {z!r}\n" for x, y, z in POINTS.tolist()).encode()


def ply(encoding, body, kind="double", count=1500, before="", after=""):
    properties = "".join(f"property {kind} {axis}\n" for axis in "xyz")
    elements = f"{before}element vertex {count}\n{properties}{after}"
    return f"ply\nformat {encoding} 1.0\n{elements}end_header\n".encode() + body


def pcd(encoding, body, count=1500):
    fields = "FIELDS x y z\nSIZE 8 8 8\nTYPE F F F\nCOUNT 1 1 1"
    return f"# .PCD\nVERSION .7\n{fields}\nPOINTS {count}\nDATA {encoding}\n".encode() + body


def compressed(points):
    packed = lzf.compress(points.T.tobytes(), 2 * points.nbytes)
    return struct.pack("<II", len(packed), points.nbytes) + packed


def write_las(path):
    cloud = laspy.create(point_format=3)
    cloud.header.offsets, cloud.header.scales = [500_000, 5_400_000, 0], [0.125] * 3
    cloud.x, cloud.y, cloud.z = POINTS.T
    cloud.write(path)


def write_workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


FACES = "element loop 2\nproperty list uchar int vertex_indices\n"
TRIANGLE_AND_QUAD = struct.pack(">B3iB4i", 3, 0, 1, 2, 4, 0, 1, 2, 3)
VIEWS = "property list ushort uchar views\nproperty float quality\n"
WITH_VIEWS = [struct.pack(f"<3dH{i % 5}xf", *point, i % 5, 0.5) for i, point in enumerate(POINTS)]
CONTENTS = {
    "ascii.ply": ply("ascii", ASCII + b"3 0 1 2\n3 1 2 3\n", "float", after=FACES),
    "little.ply": ply("binary_little_endian", POINTS.astype("<f8").tobytes()),
    "big.ply": ply(
        "binary_big_endian", TRIANGLE_AND_QUAD + POINTS.astype(">f8").tobytes(), before=FACES
    ),
    "views.ply": ply("binary_little_endian", b"".join(WITH_VIEWS), after=VIEWS),
    "ascii_views.ply": ply("ascii", ASCII.replace(b"\n", b" 2 7 8 0.5\n"), after=VIEWS),
    "ascii.pcd": pcd("ascii", ASCII),
    "binary.pcd": pcd("binary", POINTS.tobytes()),
    "compressed.pcd": pcd("binary_compressed", compressed(POINTS)),
}
WRITERS = {
    **dict.fromkeys(CONTENTS, lambda path: path.write_bytes(CONTENTS[path.name])),
    "a.las": write_las,
    "a.laz": write_las,
    "rows.npy": lambda path: np.save(path, POINTS),
    "fortran.npy": lambda path: np.save(path, np.asfortranarray(POINTS, ">f8")),
    "records.npy": lambda path: np.save(path, np.rec.fromarrays(POINTS.T[::-1], names="z,y,x")),
    "a.parquet": lambda path: pq.write_table(pa.table(list(POINTS.T[::-1]), names=[*"ZYX"]), path),
    "a.xlsx": lambda path: write_workbook(path, data=[["Site 4"], [], [*"xyz"], *POINTS.tolist()]),
}


@pytest.fixture(params=WRITERS)
def sample(request, tmp_path):
    WRITERS[request.param](tmp_path / request.param)
    return tmp_path / request.param


def test_every_format_keeps_precision_order_and_duplicates(sample):
    points = sf.read_points(sample)
    assert points.dtype == np.float64
    assert points.flags.writeable
    assert np.array_equal(points, POINTS)


def test_without_a_suffix_the_content_tells_the_format(sample):
    assert np.array_equal(sf.read_points(sample.rename(sample.with_suffix(""))), POINTS)


@pytest.mark.parametrize("kept", [0.001, 0.01, 0.5, 0.98])
def test_a_truncated_file_is_refused(sample, refusal, kept):
    content = sample.read_bytes()
    sample.write_bytes(content[: int(kept * len(content))])
    assert refusal(sample).startswith("FILE: ")


def test_a_mislabelled_file_is_refused(sample, refusal, save):
    assert "it is named .csv but starts like" in refusal(save(sample.read_bytes()))
    sample.write_bytes(ASCII)
    assert "not in that format" in refusal(sample)


def las_with(path, offset, value):
    write_las(path)
    content = bytearray(path.read_bytes())
    struct.pack_into("<I", content, offset, value)
    path.write_bytes(content)


def many_chunks(path):
    write_las(path)
    start = laspy.read(path).header.offset_to_point_data
    (table,) = struct.unpack_from("<q", path.read_bytes(), start)
    las_with(path, table + 4, 4 * 10**9)


def long_npy(path):
    with path.open("wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**12, 3)}
        np.lib.format.write_array_header_1_0(file, header)


BOASTS = {
    "ascii.ply": lambda path: path.write_bytes(ply("ascii", ASCII, count=10**12)),
    "binary.ply": lambda path: path.write_bytes(ply("binary_big_endian", ASCII, count=10**12)),
    "binary.pcd": lambda path: path.write_bytes(pcd("binary", ASCII, count=10**12)),
    "packed.pcd": lambda path: path.write_bytes(
        pcd("binary_compressed", struct.pack("<II4x", 4, 24 * 10**8), count=10**8)
    ),
    "points.las": lambda path: las_with(path, 107, 4 * 10**9),
    "points.laz": lambda path: las_with(path, 107, 4 * 10**9),
    "records.las": lambda path: las_with(path, 100, 4 * 10**9),
    "chunks.laz": many_chunks,
    "a.npy": long_npy,
}


@pytest.mark.parametrize("name", BOASTS)
def test_a_header_that_promises_too_much_allocates_little(tmp_path, refusal, name):
    BOASTS[name](tmp_path / name)
    tracemalloc.start()
    try:
        assert "truncated" in refusal(tmp_path / name)
        assert tracemalloc.get_traced_memory()[1] < 30e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array([[1, None]]), "pickled"),
        (np.ones((4, 2), complex), "not real numbers"),
        (np.ones(4), "shape (4,)"),
        (np.ones((0, 2)), "no points"),
        (np.array([[1, 2], [3, np.nan]]), "point 2, column 2"),
        (np.ones((3, 500)), "transposed"),
    ],
)
def test_an_npy_file_must_hold_points(tmp_path, refusal, array, message):
    np.save(tmp_path / "a.npy", array)
    assert message in refusal(tmp_path / "a.npy")


@pytest.mark.parametrize("encoding", ["ascii", "binary", "binary_compressed"])
def test_pcd_cells_with_no_return_are_dropped_and_counted(save, encoding):
    cells = np.array([[np.nan] * 3, [1, 2, 3], [np.nan] * 3, [4, 5, 7]])
    body = {
        "ascii": b"nan nan nan\n1 2 3\n1.#QNAN -nan(ind) nan\n4 5 7\n",
        "binary": cells.tobytes(),
        "binary_compressed": compressed(cells),
    }[encoding]
    with pytest.warns(UserWarning, match="2 cells with no return"):
        points = sf.read_points(save(pcd(encoding, body, count=4), "a.pcd"))
    assert points.tolist() == [[1, 2, 3], [4, 5, 7]]


def test_a_workbook_with_several_tables_needs_a_sheet(tmp_path, refusal):
    path = write_workbook(tmp_path / "a.xlsx", old=[[1, 2], [3, 4]], new=[[5, 6.5], ["7,5", 8]])
    assert "'old', 'new'" in refusal(path)
    assert sf.read_points(path, sheet="New").tolist() == [[5, 6.5], [7.5, 8]]


def test_a_workbook_reports_its_own_rows_and_errors(tmp_path, refusal):
    rows = [[], [None, "x", "y"], [None, 1, 2], [None, 3, 5, None, "ok"], [None, "#N/A", "#N/A"]]
    assert "row 5, column 2 ('x'): '#N/A'" in refusal(write_workbook(tmp_path / "a.xlsx", a=rows))


def test_parquet_nulls_decimals_and_labels(tmp_path, refusal):
    path = tmp_path / "a.parquet"
    x = [Decimal("0.3"), Decimal("1.1"), Decimal("2.7"), Decimal("5")]
    pq.write_table(pa.table({"part": ["a", "b", "c", None], "x": x, "y": [1, None, 3, 4]}), path)
    assert "point 2, column 3 ('y')" in refusal(path)
    assert "does not hold real numbers" in refusal(path, columns=["part", "x"])
    loaded = load(path, Request(by="part", skip_invalid=True))
    assert (loaded.points.tolist(), loaded.labels) == ([[0.3, 1], [2.7, 3]], ["a", "c"])


@pytest.mark.parametrize(
    ("name", "library", "extra"),
    [
        ("a.laz", "laspy", "las"),
        ("a.laz", "lazrs", "las"),
        ("a.xlsx", "python_calamine", "xlsx"),
        ("compressed.pcd", "lzf", "pcd"),
    ],
)
def test_a_missing_extra_is_named(tmp_path, refusal, monkeypatch, name, library, extra):
    WRITERS[name](tmp_path / name)
    monkeypatch.setitem(sys.modules, library, None)
    monkeypatch.delitem(sys.modules, f"shapefit.io.formats.{extra}", raising=False)
    assert f'pip install ".[{extra}]"' in refusal(tmp_path / name)


def test_a_path_that_is_no_file(tmp_path, refusal):
    assert refusal(tmp_path / "absent.csv") == "FILE: No such file or directory"
    assert refusal(tmp_path).startswith("FILE: ")


@needs_shared
@pytest.mark.filterwarnings("ignore:The file declares 8 points")
def test_other_programs_files():
    expected = json.loads((SHARED / "formats" / "expected.json").read_text())
    assert expected
    for name, facts in expected.items():
        points = sf.read_points(SHARED / "formats" / name)
        assert len(points) == facts["count"], name
        # The means of ASCII PLY files were taken after rounding to float32.
        tolerance = 2**-24 if name.startswith("trimesh/points_ascii") else 1e-12
        np.testing.assert_allclose(points.mean(axis=0), facts["mean"], rtol=tolerance, err_msg=name)


@needs_shared
@pytest.mark.filterwarnings("ignore:Left out")
def test_other_programs_scans_and_meshes(refusal):
    folder = SHARED / "formats" / "more"
    expected = json.loads((folder / "expected.json").read_text())
    old = "pdal_simple-laszip-1.2r0.laz"
    assert "LASzip 1" in refusal(folder / old)
    for name in expected.keys() - {old}:
        points = sf.read_points(folder / name)
        assert len(points) == expected[name]["count"], name
        np.testing.assert_allclose(
            points.mean(axis=0), expected[name]["mean"], 1e-12, 1e-12, err_msg=name
        )


@needs_shared
def test_real_scans():
    scans = SHARED / "scans"
    for path in [*scans.glob("*.xyz"), scans / "mag_out.txt"]:
        assert np.array_equal(sf.read_points(path), np.loadtxt(path))
    assert np.array_equal(sf.read_points(scans / "pine.laz"), laspy.read(scans / "pine.laz").xyz)
    with pytest.warns(UserWarning, match="97,920 cells"):
        assert len(sf.read_points(scans / "table_scene_mug_stereo_textured.pcd")) == 209_280
