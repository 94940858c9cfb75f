"""`read_points` on each format, against the library that stands behind it."""

import tempfile
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pye57
import trimesh
import xlsxwriter
from python_calamine import CalamineWorkbook

import shapefit as sf

from .timing import best_times, header, report

TARGET = 0.77  # reading takes at most 1.3 times the library's own
PTX_HEADER = "{}\n1\n0 0 0\n1 0 0\n0 1 0\n0 0 1\n1 0 0 0\n0 1 0 0\n0 0 1 0\n5 6 7 1\n"


def cloud(count):
    return np.random.default_rng(0).uniform(1, 100, (count, 3)).round(4)


def write_table(sink, points, **options):
    table = pa.table(list(points.T), names=[*"xyzi"[: points.shape[1]]])
    pyarrow.csv.write_csv(table, sink, pyarrow.csv.WriteOptions(**options))


def arrow_points(path, *options):
    return np.column_stack(pyarrow.csv.read_csv(path, *options).columns[:3])


def e57(path, count):
    with pye57.E57(str(path), "w") as file:
        fields = {f"cartesian{axis}": x for axis, x in zip("XYZ", cloud(count).T, strict=True)}
        file.write_scan_raw(fields, rotation=np.array([0.6, 0, 0.8, 0]), translation=np.ones(3))

    def read():
        with pye57.E57(str(path)) as file:
            return np.column_stack([*file.read_scan(0, ignore_missing_fields=True).values()])

    return "pye57", read


def ptx(path, count):
    with path.open("wb") as file:
        file.write(PTX_HEADER.format(count).encode())
        write_table(
            file, np.c_[cloud(count), np.full(count, 0.5)], include_header=False, delimiter=" "
        )
    rows = pyarrow.csv.ReadOptions(skip_rows=10, autogenerate_column_names=True)

    def read():
        cells = arrow_points(path, rows, pyarrow.csv.ParseOptions(delimiter=" "))
        return cells[cells.any(axis=1)] @ np.eye(3) + np.array([5, 6, 7])

    return "Arrow and NumPy", read


def mesh(path, count):
    side = int(count**0.5)
    trimesh.creation.torus(30, 10, side, side).export(path)
    return "trimesh", lambda: trimesh.load_mesh(path).vertices


def text(path, count):
    with pa.output_stream(path) as stream:
        write_table(stream, cloud(count))
    return "Arrow", lambda: arrow_points(path)


def workbook(path, count):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        for row, cells in enumerate([[*"xyz"], *cloud(count).tolist()]):
            sheet.write_row(row, 0, cells)

    def read():
        sheet = CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False)
        return np.array(sheet.to_python()[1:])

    return "python-calamine", read


FILES = {
    "e57": (e57, 1_000_000),
    "ptx": (ptx, 1_000_000),
    "stl": (mesh, 90_000),
    "obj": (mesh, 40_000),
    "off": (mesh, 40_000),
    "ply": (mesh, 250_000),
    "csv": (text, 1_000_000),
    "csv.gz": (text, 1_000_000),
    "csv.bz2": (text, 200_000),
    "csv.zst": (text, 1_000_000),
    "xlsx": (workbook, 20_000),
}


def bytes_a_point(path):
    """At the peak, of what Python and NumPy allocate."""
    tracemalloc.start()
    count = len(sf.read_points(path))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / count


def formats():
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        for suffix, (write, count) in FILES.items():
            path = Path(folder) / f"points.{suffix}"
            peer, theirs = write(path, count)
            np.testing.assert_allclose(sf.read_points(path).mean(0), theirs().mean(0), 1e-9, 1e-6)
            times = best_times([lambda path=path: sf.read_points(path), theirs], budget=0)
            size = f"{count:,} points, {bytes_a_point(path):.0f} bytes each"
            target = None if suffix in ("csv", "xlsx") else TARGET
            report(f"`read_points`, {suffix}", size, times[0], peer, times[1], target)


if __name__ == "__main__":
    header()
    formats()
