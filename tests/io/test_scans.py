"""E57 and PTX scans with their poses, and what a LAS file says of its points."""

import laspy
import numpy as np
import pye57
import pyproj
import pytest
from laspy.vlrs import known
from laspy.vlrs.vlrlist import VLRList
from pye57 import libe57
from scipy.spatial.transform import Rotation

import shapefit as sf
from shapefit.io.loading import load
from shapefit.io.table import Request

POSES = [
    (Rotation.from_rotvec([0.3, -0.2, 1.1]), np.array([500_000.125, 5_400_000.5, 30])),
    (Rotation.from_rotvec([0, 2.5, 0.4]), np.array([500_020.0, 5_400_007.25, 31])),
]


def scans(count):
    """Points in two scanners' frames, every third cell empty, and the rest in the common frame."""
    cells = np.random.default_rng(0).uniform(-9, 9, (2, count, 3)).round(4)
    cells[:, ::3] = 0
    moved = [turn.apply(c[c.any(axis=1)]) + at for c, (turn, at) in zip(cells, POSES, strict=True)]
    return cells, np.concatenate(moved)


def ptx(cells):
    lines = []
    for own, (turn, at), tail in zip(cells, POSES, (" 0.5", " 0.5 1 2 3"), strict=True):
        axes = turn.apply(np.eye(3))
        matrix = np.c_[np.r_[axes, [at]], [0, 0, 0, 1]]
        header = [[3], [len(own) // 3], at.tolist(), *axes.tolist(), *matrix.tolist()]
        lines += [" ".join(map(repr, row)) for row in header]
        lines += [" ".join(map(repr, row)) + tail for row in own.tolist()]
    return "\r\n".join(lines)


@pytest.mark.parametrize("count", [9, 12_000])
def test_ptx(save, refusal, count):
    cells, expected = scans(count)
    path = save(ptx(cells), "a.ptx")
    with pytest.warns(UserWarning, match=f"{2 * count // 3:,} cells with no return"):
        np.testing.assert_allclose(sf.read_points(path), expected, 0, 1e-8)
    assert load(path, Request(by="scan")).labels == [1, 2]
    assert "truncated" in refusal(save(ptx(cells).rpartition("\n")[0], "a.ptx"))
    spoiled = ptx(cells).rpartition("\n")[0] + "\n1 oops 3 0.5 1 2 3"
    assert f"line {2 * count + 20}, column 2" in refusal(save(spoiled, "a.ptx"))


def add_scan(file, fields, turn, at):
    """In doubles, which pye57's own writer would round, and with the pose's numbers reordered."""
    image = file.image_file

    def structure(members):
        node = libe57.StructureNode(image)
        for name, member in members.items():
            node.set(name, libe57.FloatNode(image, member) if np.isscalar(member) else member)
        return node

    rotation = structure(dict(zip("xyzw", turn.as_quat(), strict=True)))
    translation = structure(dict(zip("zyx", at[::-1], strict=True)))
    prototype, codecs = structure(dict.fromkeys(fields, 0.0)), libe57.VectorNode(image, True)
    points = libe57.CompressedVectorNode(image, prototype, codecs)
    pose = structure({"rotation": rotation, "translation": translation})
    file.data3d.append(structure({"pose": pose, "points": points}))
    arrays, buffers = np.array([*fields.values()], float), libe57.VectorSourceDestBuffer()
    for name, array in zip(fields, arrays, strict=True):
        buffers.append(libe57.SourceDestBuffer(image, name, array, len(array), True, True))
    writer = points.writer(buffers)
    writer.write(arrays.shape[1])
    writer.close()


def test_e57(tmp_path, refusal):
    path, (cells, expected) = tmp_path / "a.e57", scans(40_000)
    with pye57.E57(str(path), "w") as file:
        is_empty = ~cells[0].any(axis=1)
        fields = {f"cartesian{a}": v + is_empty for a, v in zip("XYZ", cells[0].T, strict=True)}
        add_scan(file, fields | {"cartesianInvalidState": 2 * is_empty}, *POSES[0])
        x, y, z = cells[1].T
        fields = {
            "sphericalRange": np.linalg.norm(cells[1], axis=1),
            "sphericalAzimuth": np.arctan2(y, x),
            "sphericalElevation": np.arctan2(z, np.hypot(x, y)),
        }
        add_scan(file, fields, *POSES[1])
    with pytest.warns(UserWarning, match="26,668 cells with no return"):
        np.testing.assert_allclose(sf.read_points(path), expected, 0, 1e-8)
    assert load(path, Request(by="scan")).labels == [1, 2]
    path.write_bytes(path.read_bytes()[:-5000])
    assert "truncated" in refusal(path)
    assert path.exists()


def write_las(path, points, record=None, *, extended=False, withheld=None):
    cloud = laspy.create(point_format=6 if extended else 3, file_version="1.4")
    cloud.header.scales = [1e-6] * 3
    cloud.x, cloud.y, cloud.z = points.T
    if withheld is not None:
        cloud.withheld = withheld
    if extended and record:
        cloud.evlrs = VLRList([record])
    elif record:
        cloud.vlrs.append(record)
    cloud.write(path)
    return path


def wkt(system):
    return known.WktCoordinateSystemVlr(pyproj.CRS(system).to_wkt("WKT1_GDAL"))


def geo_keys(keys):
    record = known.GeoKeyDirectoryVlr()
    record.geo_keys = [known.GeoKeyEntryStruct(key, 0, 1, value) for key, value in keys.items()]
    record.geo_keys_header.number_of_keys = len(keys)
    return record


POINTS = np.random.default_rng(0).uniform(0, 50, (1500, 3)).round(3)


@pytest.mark.parametrize("extended", [False, True])
def test_withheld_points_are_left_out(tmp_path, extended):
    withheld = np.arange(1500) % 100 == 7
    path = write_las(tmp_path / "a.laz", POINTS, extended=extended, withheld=withheld)
    with pytest.warns(UserWarning, match="15 points .* withheld"):
        np.testing.assert_allclose(sf.read_points(path), POINTS[~withheld])


@pytest.mark.parametrize("extended", [False, True])
@pytest.mark.parametrize(
    ("record", "factor"),
    [
        (wkt("EPSG:32631+6360"), 1200 / 3937),
        (wkt("EPSG:2263+5703"), 3937 / 1200),
        (geo_keys({1024: 1, 3076: 9001, 4099: 9002}), 0.3048),
        (geo_keys({1024: 1, 3072: 2263, 4096: 5703}), 3937 / 1200),
    ],
)
def test_heights_get_the_unit_of_the_map(tmp_path, record, factor, extended):
    with pytest.warns(UserWarning, match="Converted z"):
        points = sf.read_points(write_las(tmp_path / "a.laz", POINTS, record, extended=extended))
    np.testing.assert_allclose(points, POINTS * [1, 1, factor])


@pytest.mark.parametrize("record", [wkt("EPSG:4326"), wkt("EPSG:4269+5703"), geo_keys({1024: 2})])
def test_degrees_are_refused_until_the_columns_are_listed(tmp_path, refusal, record):
    path = write_las(tmp_path / "a.las", POINTS, record)
    assert "degrees" in refusal(path)
    np.testing.assert_allclose(sf.read_points(path, columns="x,y,z"), POINTS)
