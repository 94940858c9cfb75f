"""Each mesh format, written here by its specification, holds the same solid."""

import struct

import numpy as np
import pytest

import shapefit as sf
from shapefit.io.formats.polygons import Polygons, triangulated
from shapefit.io.loading import load
from shapefit.io.table import Request

# An L-shaped floor of area 3, from a corner whose fan would spill, and a wall of area 4 beside it.
VERTICES = np.array(
    [[2, 1, 0], [1, 1, 0], [1, 2, 0], [0, 2, 0], [0, 0, 0], [2, 0, 0], [2, 0, 2], [0, 0, 2]], float
)
FACES = [[0, 1, 2, 3, 4, 5], [4, 5, 6], [4, 6, 7]]
TRIANGLES = [[1, 2, 3], [1, 3, 4], [1, 4, 5], [1, 5, 0], *FACES[1:]]


def rows(table, template="{}"):
    return "".join(template.format(" ".join(map(str, row))) + "\n" for row in table)


def counted(faces):
    return [[len(face), *face] for face in faces]


def ply(encoding, faces, vertices=VERTICES):
    axes = rows("xyz", "property double {}")
    head = f"ply\nformat {encoding} 1.0\nelement vertex {len(vertices)}\n{axes}"
    head += f"element face {len(faces)}\nproperty uchar red\n"
    head += "property list uchar int vertex_indices\nend_header\n"
    if encoding == "ascii":
        return head + rows(vertices) + rows(counted(faces), "255 {}")
    items = (struct.pack(f">BB{len(face)}i", 255, len(face), *face) for face in faces)
    return head.encode() + vertices.astype(">f8").tobytes() + b"".join(items)


def binary_stl(title=b"solid, but binary"):
    facets = (struct.pack("<12x9f2x", *VERTICES[triangle].flat) for triangle in TRIANGLES)
    return title.ljust(80) + struct.pack("<I", len(TRIANGLES)) + b"".join(facets)


def solid(triangles):
    facet = "facet normal -1.#IND 0 1\nouter loop\n{}endloop\nendfacet\n"
    facets = "".join(facet.format(rows(VERTICES[t], "vertex {}")) for t in triangles)
    return f"solid part\n{facets}endsolid part\n"


OBJ_FACES = rows([[f"{i + 1}/1/1" for i in face] for face in FACES], "usemtl a\nf {}")
OBJ = "# Größe\nmtllib a.mtl\n" + rows(VERTICES, "v {}\nvn 0 0 1") + "vt 0 0\n" + OBJ_FACES
MESHES = {
    "a.obj": OBJ,
    "windows.obj": "\ufeff" + (rows(VERTICES, " v\t{} 1 0 0") + OBJ_FACES).replace("\n", "\r\n"),
    "commas.obj": "# From C:\\scans\\\n" + rows(VERTICES, "v {}").replace(".", ",") + OBJ_FACES,
    "relative.obj": rows(VERTICES[:6], "v {}")
    + "f -6 -5 -4 -3 \\\n -2 -1\n"
    + rows(VERTICES[6:], "v {}")
    + "f -4 -3 -2\nf -4 -2 -1\n",
    "a.off": "OFF\n# OFF\n8 3 0\n\n" + rows(VERTICES) + rows(counted(FACES), "{} 0.5 0.5 0.5"),
    "normals.off": "NOFF 8 3 0\n" + rows(VERTICES, "{} 0 0 1") + rows(counted(FACES)),
    "ascii.ply": ply("ascii", FACES),
    "mixed.ply": ply("binary_big_endian", FACES),
    "soup.ply": ply(
        "binary_big_endian", np.arange(18).reshape(6, 3), VERTICES[np.ravel(TRIANGLES)]
    ),
    "ascii.stl": solid(TRIANGLES[:2]) + solid(TRIANGLES[2:]).upper(),
    "commas.stl": solid(TRIANGLES).replace(".", ","),
    "binary.stl": binary_stl(),
}


@pytest.mark.parametrize("suffix", [True, False])
@pytest.mark.parametrize("name", MESHES)
def test_a_mesh_gives_its_distinct_vertices(save, caplog, name, suffix):
    points = sf.read_points(save(MESHES[name], name if suffix else "mesh"))
    assert points.dtype == np.float64
    assert not caplog.text
    assert sorted(points.tolist()) == sorted(VERTICES.tolist())


@pytest.mark.parametrize("name", MESHES)
def test_samples_cover_the_faces_evenly(save, name):
    x, y, z = sf.read_points(save(MESHES[name], name), samples=7000).T
    assert ((y == 0) | (z == 0)).all()
    floor, wall = (np.histogram2d(x[v > 0], v[v > 0], 2, [[0, 2]] * 2)[0] for v in (y, z))
    # Random points would miss a thousand by 30.
    np.testing.assert_allclose(floor, [[1000, 1000], [1000, 0]], 0.01)
    np.testing.assert_allclose(wall, 1000, 0.01)


@pytest.mark.parametrize("name", MESHES)
def test_a_truncated_mesh_is_not_sampled(save, refusal, name):
    content = MESHES[name]
    cut = content.rstrip() + " 99\n" if name.endswith("obj") else content[:-17]
    assert "truncated" in refusal(save(cut, name), samples=9)


@pytest.mark.parametrize("name", ["a.obj", "a.off", "ascii.stl"])
@pytest.mark.parametrize("cell", ["oops", "-1.#IND"])
def test_a_bad_vertex_is_named(save, refusal, name, cell):
    content = MESHES[name].replace("1.0 2.0 0.0", f"1.0 2.0 {cell}")
    assert f"('1.0 2.0 {cell}')".lower() in refusal(save(content, name)).lower()


def test_padding_is_ignored_but_triangles_beyond_the_count_are_not(save, refusal):
    assert len(sf.read_points(save(binary_stl() + bytes(500), "a.stl"))) == len(VERTICES)
    assert "longer than its count" in refusal(save(binary_stl() + binary_stl()[-50:], "a.stl"))


@pytest.mark.parametrize("seed", range(20))
def test_triangles_have_the_area_of_their_polygon(seed):
    rng = np.random.default_rng(seed)
    count = int(rng.integers(4, 40))
    z = rng.uniform(0.2, 1, count) * np.exp(2j * np.pi * np.arange(count) / count)
    if seed % 2:  # out to a hole, round it the other way, and back
        hole = 0.1 * np.exp(-2j * np.pi * np.arange(5) / 5)
        z = np.r_[z, z[0], hole, hole[0]]
    vertices = np.c_[z.real, z.imag] @ np.linalg.qr(rng.normal(size=(3, 3)))[0][:2]
    a, b, c = z[triangulated(vertices, Polygons(np.array([len(z)]), np.arange(len(z))))].T
    shoelace = (z.conj() * np.roll(z, -1)).imag.sum()
    assert abs(((b - a).conj() * (c - a)).imag).sum() == pytest.approx(shoelace)


def test_a_cloud_keeps_its_duplicates_and_has_no_faces(save, refusal):
    twice = np.r_[VERTICES, VERTICES]
    for path in (save(rows(twice, "v {}"), "a.obj"), save("OFF\n16 0 0\n" + rows(twice), "a.off")):
        assert np.array_equal(sf.read_points(path), twice)
        assert "no faces" in refusal(path, samples=10)
        assert len(load(path, Request(mesh_samples=100)).points) == 16
    assert len(load(save(OBJ, "a.obj"), Request(mesh_samples=100)).points) == 100


@pytest.mark.parametrize("samples", [0, -1, 2.5, "9"])
def test_samples_are_a_count(save, refusal, samples):
    assert "positive whole number" in refusal(save(OBJ, "a.obj"), samples=samples)
