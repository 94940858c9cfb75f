"""Files and rows that hold numbers but no points, and sound files that look damaged."""

import bz2
import gzip
import io
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
import xlsxwriter

import shapefit as sf
from shapefit.io.loading import load
from shapefit.io.table import Request

POINTS = np.random.default_rng(0).uniform(1, 2, (12, 3)).round(3)
SPACED = "".join(f"{x} {y} {z}\n" for x, y, z in POINTS)
ROWS = SPACED.replace(" ", ",")


def numbered(prefix="", repeats=1):
    return "".join(f"{prefix}{i},{row}\n" for i, row in enumerate(ROWS.split() * repeats, 1))


def archive(name):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as file:
        file.writestr(name, ROWS)
    return content.getvalue()


NO_TABLES = {
    "VTK": "# vtk DataFile Version 3.0\nout\nASCII\nDATASET POLYDATA\nPOINTS 12 float\n" + SPACED,
    "ESRI": "ncols 3\nnrows 12\nxllcorner 0\nyllcorner 0\ncellsize 1\n" + SPACED,
    "Surfer": "DSAA\n3 12\n0 2\n0 11\n1 2\n" + SPACED,
    "Gmsh": "$MeshFormat\n2.2 0 8\n$EndMeshFormat\n$Nodes\n12\n" + SPACED,
    "Abaqus": "** Job\n*Heading\n*Node\n" + numbered(),
    "Nastran": numbered("GRID,") + "CTRIA3,1,1,1,2,3\n",
    "faces of a mesh": "ZONE F=FEPOINT\n" + SPACED + "1 2 3\n4 5 6\n7 8 9\n10 11 12\n",
    "in brackets": "".join(f"[ {row}]\n" for row in SPACED.splitlines()),
    "NPZ": archive("points.npy"),
    "ZIP archive": archive("points.csv"),
    "grid of heights": (",".join(["1.5"] * 64) + "\n") * 48,
    "results of an inspection": "Feature,Nominal,Actual,Dev\n" + numbered("C"),
    "results or statistics": "X,100.2,100,0.2\nY,50.1,50,0.1\nD,40.3,40,0.3\n",
    "heads another table": "No,X,Y,Z\n" + numbered() + ",CIRCLE,C1,MM\n" + numbered(),
    "line 14 ('No Y X Z')": "No,X,Y,Z\n" + numbered() + "No,Y,X,Z\n" + numbered(),
}


@pytest.mark.parametrize("skip_invalid", [False, True])
@pytest.mark.parametrize("name", NO_TABLES)
def test_what_is_no_table_of_points_is_refused_by_name(save, refusal, name, skip_invalid):
    message = refusal(save(NO_TABLES[name], "data"), skip_invalid=skip_invalid)
    assert name in message
    assert "skip_invalid" not in message


@pytest.mark.parametrize("repeats", [1, 1000])
@pytest.mark.parametrize("prefix", ["", "R"])
def test_a_reports_results_are_left_out(save, prefix, repeats):
    results = "Center,1.5,1.5,1.5\nD,40.0031,40,0.0031\nRoundness:,0.01,0,0.01\n"
    part = "PtNo,X,Y,Z\n" + numbered(prefix, repeats) + results
    with pytest.warns(UserWarning, match="6 rows of totals, statistics or results"):
        assert np.array_equal(sf.read_points(save(2 * part)), np.tile(POINTS, (2 * repeats, 1)))


@pytest.mark.parametrize("repeats", [1, 1000])
def test_a_feature_among_points_is_a_result(save, repeats):
    content = "Name,X,Y,Z\n" + numbered("P", repeats) + "Circle1,1.5,1.5,1.5\n"
    with pytest.warns(UserWarning, match="1 row of totals, statistics or results"):
        assert np.array_equal(sf.read_points(save(content)), np.tile(POINTS, (repeats, 1)))
    assert np.array_equal(sf.read_points(save("Name,X,Y,Z\n" + numbered("Circle"))), POINTS)


def test_whole_numbers_at_the_end_may_be_points(save):
    assert len(sf.read_points(save(SPACED + "0 0 0\n1 0 0\n0 1 0\n0 0 1\n"))) == len(POINTS) + 4


def test_lettered_points_are_not_results(save):
    content = "".join(f"{a},{row}\n" for a, row in zip("ABCDEFGHRXYZ", ROWS.split(), strict=True))
    assert np.array_equal(sf.read_points(save("name,x,y,z\n" + content)), POINTS)


@pytest.mark.parametrize(
    ("content", "helps"),
    [
        (ROWS + "1,oops,3\n", True),
        ("x,y,z\n" + ROWS + "nan,nan,nan\n" * 40, True),
        ("x,y,z\n" + ROWS + "Measured by,Jo,on Monday\n", True),
        ("x,y,z\n" + ROWS.replace("\n", "mm\n"), False),
        (ROWS + "1,2,(3.5)\n", False),
        (ROWS.replace(",", ";") + "1,5;2;3\n", False),
    ],
)
def test_skipping_is_advised_only_where_it_helps(save, refusal, content, helps):
    assert ("skip_invalid" in refusal(save(content))) == helps
    if helps:
        assert np.array_equal(load(save(content), Request(skip_invalid=True)).points, POINTS)


@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("name", ["a.csv", "a.xlsx", "a.parquet"])
@pytest.mark.parametrize("columns", [None, ["u", "v"]])
def test_what_pandas_adds_is_not_data(tmp_path, name, index, columns):
    frame = pd.DataFrame((500 + 100 * POINTS[:, :2]).astype(int), columns=columns)
    frame = frame.sample(frac=1, random_state=0)
    write = {"a.csv": frame.to_csv, "a.xlsx": frame.to_excel, "a.parquet": frame.to_parquet}[name]
    write(tmp_path / name, index=index)
    assert np.array_equal(sf.read_points(tmp_path / name), frame)


def test_the_point_0_1_is_read_or_queried_but_never_lost(save, refusal):
    assert len(sf.read_points(save("0,1\n1,3\n2,5\n3,7.1\n"))) == 4
    assert len(sf.read_points(save("x,y\n0,1\n0.6,0.8\n0.8,0.6\n"))) == 3
    assert "as pandas does" in refusal(save("0,1\n1,0\n0,-1\n-1,0\n"))


def test_formulas_need_their_values(tmp_path, refusal):
    book, path = openpyxl.Workbook(), tmp_path / "a.xlsx"
    for row in [[*"xyz", "check"], *([*point, "=1+1"] for point in POINTS.tolist())]:
        book.active.append(row)
    book.save(path)
    assert np.array_equal(sf.read_points(path), POINTS)
    book.active.append(["=A2", "=B2", "=C2"])
    book.save(path)
    assert "A14 has never been calculated" in refusal(path, skip_invalid=True)


@pytest.mark.parametrize("is_calculated", [False, True])
def test_a_formulas_stand_in_zero_is_no_value(tmp_path, refusal, is_calculated):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        for i, (x, y, _) in enumerate(POINTS):
            sheet.write_row(i, 0, [x, y])
            sheet.write_formula(i, 2, f"=A{i + 1}*{i}", None, x * i if is_calculated else 0)
    if is_calculated:
        np.testing.assert_allclose(sf.read_points(path)[:, 2], POINTS[:, 0] * np.arange(12))
    else:
        assert "C1 has never been calculated" in refusal(path)


def test_hidden_rows_are_counted_and_a_stray_cell_allocates_nothing(tmp_path, refusal):
    book, path = openpyxl.Workbook(), tmp_path / "a.xlsx"
    for row in POINTS.tolist():
        book.active.append(row)
    for row in (3, 4, 99):
        book.active.row_dimensions[row].hidden = True
    book.save(path)
    with pytest.warns(UserWarning, match="2 hidden rows"):
        assert np.array_equal(sf.read_points(path), POINTS)
    book.active["XFD1048576"] = 1
    book.save(path)
    assert "XFD1048576" in refusal(path)


PLY = "ply\nformat ascii 1.0\nelement vertex 12\n{}end_header\n".format(
    "".join(f"property float {axis}\n" for axis in "xyz")
)
PCD = "VERSION 0.7\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nWIDTH 12\nPOINTS 12\nDATA ascii\n"
SOUND = {
    "blank_lines.ply": PLY + "\n" + SPACED.replace("\n", "\n \n"),
    "old_mac.ply": (PLY + SPACED).replace("\n", "\r"),
    "marked.ply": "\ufeff" + (PLY + SPACED).replace("\n", "\r\n"),
    "comments.pcd": "\n" + PCD.replace("FIELDS", "# note\n\nFIELDS") + SPACED,
    "first_version.pcd": "COLUMNS x y z\nPOINTS 12\nDATA ascii\n" + SPACED,
    "no_count.pcd": PCD.replace("WIDTH 12\nPOINTS 12", "WIDTH 4\nHEIGHT 3") + SPACED,
    "dos.csv": ROWS.replace("\n", "\r\n") + "\x1a",
    "shift_jis.csv": ("測定結果　円筒\nx,y,z\n" + ROWS).encode("shift_jis"),
    "code_page.csv": ("Prüfung für Ø 20\nx,y,z\n" + ROWS).encode("cp850"),
    "gbk.csv": ("亐測量結果\nx,y,z\n" + ROWS).encode("gbk"),
    "a.csv.gz": gzip.compress(ROWS[:50].encode()) + gzip.compress(ROWS[50:].encode()),
    "utf16.gz": gzip.compress(ROWS.encode("utf-16")),
    "a.xyz.bz2": bz2.compress(SPACED.encode()),
    "a.txt.zst": pa.compress(SPACED.encode(), "zstd", asbytes=True),
    "a.ply.gz": gzip.compress((PLY + SPACED).encode()),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", SOUND)
def test_a_sound_file_is_read(save, name):
    assert np.array_equal(sf.read_points(save(SOUND[name], name)), POINTS)


@pytest.mark.parametrize("codec", ["gzip", "bz2", "zstd"])
def test_compressed_text_streams_and_has_a_limit(save, refusal, codec):
    points = np.random.default_rng(0).integers(10**6, size=(20_000, 3))
    text = "x,y,z\n" + "".join(f"{x},{y},{z}\n" for x, y, z in points.tolist())

    def packed(text):
        with pa.CompressedOutputStream(sink := pa.BufferOutputStream(), codec) as stream:
            stream.write(text.encode())
        return sink.getvalue().to_pybytes()

    assert np.array_equal(sf.read_points(save(packed(text), "a")), points)
    assert "truncated" in refusal(save(packed(text)[:-20], "a"))
    if codec != "bz2":  # which takes seconds to pack this
        assert "200 times" in refusal(save(packed("1.00000000001,2.00000000001\n" * 10**6), "a"))
