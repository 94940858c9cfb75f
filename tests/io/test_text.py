import subprocess
import sys
import threading

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import shapefit as sf
from shapefit.io.loading import load
from shapefit.io.table import Request
from shapefit.io.text import blocks, plain_blocks

POINTS = [[1.5, -2.25, 3.0], [1004.5, 5.125, 6.5], [-7.75, 8.5, 0.25]]
ROWS = "1.5,-2.25,3.0\n1004.5,5.125,6.5\n-7.75,8.5,0.25\n"
SPACED = ROWS.replace(",", "  ")
GERMAN = ROWS.replace(",", ";").replace(".", ",")


def each_row(template, rows=ROWS):
    return "".join(template.format(row, i=i) + "\n" for i, row in enumerate(rows.splitlines(), 1))


SAME_TABLE = {
    "no header": ROWS,
    "no final line end": ROWS.strip(),
    "old Mac line ends": ROWS.replace("\n", "\r"),
    "decimal commas": GERMAN,
    "decimal commas and spaces": GERMAN.replace(";", " "),
    "decimal commas in quotes": each_row('"{}"', GERMAN).replace(";", '","'),
    "thousands points": GERMAN.replace("1004", "1.004"),
    "thousands spaces": GERMAN.replace("1004", "1 004").replace(";", "\t"),
    "thousands commas": ROWS.replace("1004.5", '"1,004.5"'),
    "typographic minus": ROWS.replace("-", "−"),
    "one typographic minus": ROWS.replace("-7", "−7"),
    "code fence": "```csv\n" + ROWS + "```\n",
    "rule under the header": "x y z\n--- --- ---\n" + SPACED,
    "Fortran exponent": SPACED.replace("1004.5", "1.0045D+03"),
    "spaces after commas": ROWS.replace(",", ", "),
    "tabs that align": ROWS.replace(",", "\t").replace("1.5\t", "1.5\t\t"),
    "Excel's separator line": "sep=;\nx;y;z\n" + GERMAN,
    "title": "Bore 12 of 2024\n\nx,y,z\n" + ROWS,
    "title of three words": "My first scan\n" + SPACED,
    "details": "Date,2024\nOrigin,0,0\nx,y,z\n" + ROWS,
    "year above the header": "2024\nx,y,z\n" + ROWS,
    "comment about axes": "# x and y are in mm, z points up\n" + SPACED,
    "comment between rows": ROWS.replace("\n", "\n# 9,9,9\n", 1),
    "units row": "x,y,z\nmm,mm,mm\n" + ROWS,
    "units split by spaces": "Point ID  X [mm]  Y [mm]  Z [mm]\n" + each_row("{i} {}", SPACED),
    "units on a second line of the cell": '"X\n[mm]","Y\n[mm]","Z\n[mm]"\n' + ROWS,
    "count line": "//X Y Z\n3\n" + SPACED,
    "two scans in one file": "1\n" + SPACED.replace("\n", "\n2\n", 1),
    "two files joined": "x,y,z\n" + ROWS.replace("\n", "\nx,y,z\n", 1),
    "empty rows": "x,y,z\n,,\n" + ROWS + "  \n,,\n",
    "trailing separator": "x,y,z,\n" + each_row("{},"),
    "point numbers": each_row("{i},{}"),
    "point names": each_row("P{i},{}"),
    "pandas index": ",0,1,2\n" + each_row("{i},{}"),
    "survey names": "Pt,Easting,Northing,Elevation,Code\n" + each_row("{i}07,{},TREE"),
    "prefixed names": "t,mag_x,mag_y,mag_z\n" + each_row("0.{i},{}"),
    "normals": "PosX,PosY,PosZ,normal_x,normal_y\n" + each_row("{},0.6,0.8"),
    "unknown names": "No.,a,b,c\n" + each_row("{i}0,{}"),
    "notes with spaces": "x y z note\n" + each_row("{} old fence post", SPACED),
    "notes on some rows": "x,y,z,note\n" + ROWS.replace("3.0", '3.0,6" pipe, bent'),
    "notes over two lines": "x,y,z,note\n" + each_row('{},"a\nb"'),
    "a mode named average": "x,y,z,mode\n" + each_row("{},average"),
    "a code named max": "x,y,z,code\n" + each_row("{},a").replace("a", "MAX", 1),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("content", SAME_TABLE.values(), ids=SAME_TABLE)
def test_a_table_as_people_save_it(save, content):
    assert sf.read_points(save(content)).tolist() == POINTS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "FILE: it is empty"),
        ("\n \n", "it is empty"),
        ("x,y,z\n", "holds no points"),
        ("x,y,z\n" + ROWS + "1,oops,3\n", "line 5, column 2 ('y'): 'oops' is not a finite number"),
        ("x,y,z\n" + ROWS + "1,,3\n", "line 5, column 2 ('y'): the cell is empty"),
        ("1.5,oops,3\n" + ROWS, "line 1, column 2: 'oops'"),
        ("1.5,oops,oops\n" + ROWS, "line 1, column 2: 'oops'"),
        ("1mm,2mm,3mm\n" + ROWS, "line 1, column 1: '1mm'"),
        ("x,y,z\n?,?,3\n" + ROWS, "line 2, column 1 ('x'): '?'"),
        ("nan,nan,nan\n" + ROWS, "line 1, column 1: 'nan'"),
        (ROWS + "#N/A,#N/A,#N/A\n", "line 4, column 1: '#N/A'"),
        (ROWS + "1e999,2,3\n", "line 4, column 1: '1e999'"),
        (ROWS + "1_0,2,3\n", "line 4, column 1: '1_0'"),
        (SPACED + "1.5 2.5\n", "line 4 has 2 cells"),
        (ROWS.replace("1004", "1,004"), "line 2 has 4 cells"),
        (each_row("{},").replace("1004", "1,004"), "line 2 has 5 cells"),
        ("x,y,z\n" + ROWS.replace(".", ","), "names 3 columns but the rows have 6"),
        ('x,y,z,note\n1,2,3,"open\n' + each_row("{},a"), "line 2 opens a quote"),
        ("1,234\t2,345\n3,456\t4,567\n", 'decimal="comma"'),
        (GERMAN + "1.234;2;3\n", "'1.234' is ambiguous"),
        (GERMAN + "1.5;2;3\n", "decimal mark"),
        ("9\n" + SPACED, "declares 9 points but holds only 3"),
        ("0,1,2\n" + ROWS, "as pandas does"),
        (ROWS + "1,1,1\n999.25,12.375,10.75\n", "totals row"),
        (b"\x1e\x8b\x08\x00\x00\x81\x90", "neither text"),
        ("1,2\n" + "3" * 2_000_000, "longer than"),
        ("1," * 20_000, "limit is 16,384"),
    ],
    ids=lambda value: repr(value[:30]),
)
def test_a_bad_table_is_refused_with_its_cause(save, refusal, content, message):
    assert message in refusal(save(content))


def test_a_stated_decimal_mark_settles_the_doubt(save):
    path = save("1,234\t2,345\n3,456\t4,567\n")
    assert sf.read_points(path, decimal="comma").tolist() == [[1.234, 2.345], [3.456, 4.567]]
    assert sf.read_points(path, decimal="point").tolist() == [[1234, 2345], [3456, 4567]]


def test_invalid_rows_are_dropped_and_counted(save):
    with pytest.warns(UserWarning, match="Skipped 3 invalid rows"):
        points = sf.read_points(save("1,x,3\n" + ROWS + "inf,1,2\n4.5,5\n"), skip_invalid=True)
    assert points.tolist() == POINTS


def test_summary_rows_are_not_points(save):
    path = save("id,x,y,z\n" + each_row("{i},{}") + "Total,998.25,11.375,9.75\nMax:,1004.5,8.5,6.5")
    with pytest.warns(UserWarning, match="2 rows of totals, statistics or results, from line 5"):
        assert sf.read_points(path).tolist() == POINTS


@pytest.fixture
def small_blocks(monkeypatch):
    """Send all but the first rows of a small file down the fast path."""
    monkeypatch.setattr(blocks, "FIRST_BLOCK", 400)
    monkeypatch.setattr(blocks, "BLOCK", 200)


@settings(
    max_examples=250,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    seed=st.integers(0, 2**32),
    count=st.integers(3, 40),
    scale=st.sampled_from([1e-9, 1.0, 1e7, 1e30]),
    marks=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", " .", " ,", "|."]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    quote=st.sampled_from(["", '"']),
    pad=st.sampled_from([0, 26]),
    title=st.sampled_from(["", "Prüfbericht Nr. 7", "# exported at 20 °C"]),
    names=st.sampled_from([None, "x y z", "X[µm] Y[µm] Z[µm]", "EASTING NORTHING Höhe"]),
    order=st.permutations(range(4)),
    gap=st.integers(0, 60),
)
def test_any_dialect_reads_back_exactly(
    save,
    small_blocks,
    seed,
    count,
    scale,
    marks,
    line_end,
    encoding,
    quote,
    pad,
    title,
    names,
    order,
    gap,
):
    separator, decimal = marks
    points = np.random.default_rng(seed).normal(size=(count, 3)) * scale
    rows = [[repr(value).replace(".", decimal) for value in point] for point in points.tolist()]
    if names:
        rows = [[*names.split(), "Güte"], *([*row, "gut"] for row in rows)]
        rows = [[row[i] for i in order] for row in rows]
    lines = [separator.join(f"{quote}{cell}{quote}".rjust(pad) for cell in row) for row in rows]
    lines.insert(gap, "")
    content = line_end.join([title, *lines]).encode(encoding)
    assert np.array_equal(sf.read_points(save(content)), points)


def long_table(separator=","):
    points = np.random.default_rng(0).normal(size=(200, 2))
    rows = [f"P{i % 3},{x!r},{y!r}\n" for i, (x, y) in enumerate(points.tolist())]
    return points, [row.replace(",", separator) for row in ["part,x,y\n", *rows]]


@pytest.mark.parametrize("separator", [",", ", ", "\t", " \t  "])
def test_ordinary_blocks_take_the_fast_path(save, small_blocks, monkeypatch, separator):
    results = []
    original = plain_blocks.read_plain_block

    def recorded(*arguments):
        results.append(original(*arguments))
        return results[-1]

    monkeypatch.setattr(plain_blocks, "read_plain_block", recorded)
    points, lines = long_table(separator)
    loaded = load(save("".join(lines)), Request(by="part"))
    assert len(results) > 10
    assert None not in results
    assert np.array_equal(loaded.points, points)
    assert [loaded.labels[i] for i in loaded.groups] == [f"P{i % 3}" for i in range(200)]


@pytest.mark.parametrize("row", ["#7,1,2\n", "Subtotal,1,2\n", "part,x,y\n", ",,\n", "\n"])
def test_the_fast_path_leaves_out_what_the_slow_path_does(save, small_blocks, row):
    points, lines = long_table()
    lines.insert(150, row)
    assert np.array_equal(load(save("".join(lines)), Request()).points, points)


@pytest.mark.parametrize("cell", ["nan", "inf", "", "oops"])
def test_a_late_bad_cell_has_its_line(save, refusal, small_blocks, cell):
    points, lines = long_table()
    lines.insert(60, "\n")
    lines.insert(150, f"P,1,{cell}\n")
    path = save("".join(lines))
    assert "line 151, column 3 ('y')" in refusal(path)
    assert np.array_equal(load(path, Request(skip_invalid=True)).points, points)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("label", ["é", "Ø 20", "Süd", "°", "µ±", "max", "ÄÖÜ", "€ ½"])
def test_labels_keep_their_letters(save, encoding, label):
    path = save(f"x,y,g\n1,2,{label}\n3,4,007\n5,6,7\n".encode(encoding))
    assert load(path, Request(by="g")).labels == [label, "007", "7"]


def test_no_thread_outlives_a_failed_read(tmp_path):
    """Left to the garbage collector, the threads would be joined at any moment, under any lock."""
    path, rows = tmp_path / "late.csv", "1.5,2.5\n" * 1_000_000

    def interrupt(fraction):
        if threading.active_count() > len(before):
            raise KeyboardInterrupt

    before = set(threading.enumerate())
    for progress, error in ((None, sf.FitError), (interrupt, KeyboardInterrupt)):
        path.write_text(f"x,y\n{rows}{'' if progress else 'oops,1'}\n{rows}")
        with pytest.raises(error) as caught:
            load(path, Request(), progress)
        assert caught.traceback  # which keeps the readers' frames alive
        assert set(threading.enumerate()) <= before


def test_a_thread_may_outlive_the_main_one(tmp_path):
    code = """if True:
        import sys, threading, numpy as np, shapefit as sf

        def late():
            threading.main_thread().join()
            print(round(sf.fit("circle", sf.read_points(sys.argv[1])).shape.radius, 6))

        threading.Thread(target=late).start()
    """
    (tmp_path / "a.csv").write_text("3,4\n-5,0\n4,-3\n" * 100_000)
    done = subprocess.run([sys.executable, "-c", code, tmp_path / "a.csv"], capture_output=True)
    assert done.stdout == b"5.0\n", done.stderr


def test_a_label_whose_rows_are_all_skipped_makes_no_group(save, small_blocks):
    _, lines = long_table()
    lines.insert(150, "lost,nan,1\n")
    loaded = load(save("".join(lines).strip()), Request(by="part", skip_invalid=True))
    assert [loaded.labels[i] for i in loaded.groups] == [f"P{i % 3}" for i in range(200)]
    assert len(loaded.labels) == 3


@pytest.mark.parametrize("before", [0, 2, 20_000])  # the last is read in blocks, by Arrow
def test_a_name_that_starts_like_a_comment_is_not_lost_silently(save, before):
    text = "hole,x,y\n" + "A,1.5,2\n" * before + "#2,4,5.5\n# a remark\nB,3,2.5\n"
    with pytest.warns(UserWarning, match=f"1 point marked as a comment, from line {before + 2};"):
        assert len(sf.read_points(save(text))) == before + 1
    assert sf.read_points(save(text.replace("#2", '"#2"')))[before].tolist() == [4, 5.5]


def test_names_that_all_start_like_comments_are_named_as_the_cause(save, refusal):
    message = refusal(save("hole,x,y\n#1,1.5,2\n#2,4,5.5\n"))
    assert "in comments, as in line 2; if the mark is part of a name" in message


def test_files_that_were_joined_may_each_have_a_byte_order_mark(save):
    part = ("x,y,z\n" + each_row("{}")).encode("utf-8-sig")
    assert sf.read_points(save(part * 2)).tolist() == POINTS * 2


def test_a_few_points_are_found_below_many_remarks(save):
    remarks = "".join(f"Step {i}, as planned; done\n" for i in range(900))
    assert (
        sf.read_points(save(remarks + "x;y;z\n" + each_row("{}").replace(",", ";"))).tolist()
        == POINTS
    )


@pytest.mark.parametrize("row", ["P{i}: {0} {1} {2}\n", "X= {0} Y= {1} Z= {2}\n"])
def test_a_caption_that_every_row_has_marks_no_detail(save, refusal, row):
    rows = "".join(row.format(*point, i=i) for i, point in enumerate(POINTS))
    assert sf.read_points(save("Origin: 0 0 0\n" + rows)).tolist() == POINTS
    assert "follow a caption" in refusal(save("Origin: 0 0 0\nNormal: 0 0 1\n"))


def test_text_that_looks_the_same_is_the_same(save):
    rows = "E,N,Ho\u0308he,g\n1,2,3,Süd 1\n3,4,9,Su\u0308d 1\n5,7,1,Süd\xa01\n8,8,2,Sud 1\n"
    loaded = load(save(rows), Request(by="g"))
    assert (loaded.labels, loaded.groups.tolist()) == (["Süd 1", "Sud 1"], [0, 0, 0, 1])
    assert loaded.points[0].tolist() == [1, 2, 3]
