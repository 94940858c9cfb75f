"""Exported files, as trimesh and ezdxf read them back."""

import sys

import numpy as np
import pytest
import trimesh
from ezdxf import recover
from makers import MAKERS, make, on_map
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import KDTree

import shapefit as sf
from shapefit import exporting

SURFACES = ["plane", "cylinder", "cone", "sphere", "torus"]
CURVES = [name for name in MAKERS if name not in (*SURFACES, "ellipsoid", "box")]


def fitted(name, partial=True, seed=0):
    points = on_map(make(name, seed, 2000, partial=partial)).points
    return sf.fit(name, points), points


def entities(path):
    drawing, auditor = recover.readfile(path)
    assert not auditor.has_errors
    assert not auditor.has_fixes
    return list(drawing.modelspace())


@pytest.fixture(scope="module")
def surfaces():
    fits, groups = zip(*map(fitted, SURFACES), strict=True)
    return (
        list(fits),
        list(groups),
        [sf.extent(*pair).mesh() for pair in zip(fits, groups, strict=True)],
    )


def test_a_ply_keeps_every_bit_and_colours_each_shape(tmp_path, surfaces):
    sf.export(tmp_path / "a.PLY", *surfaces[:2])
    read = trimesh.load(tmp_path / "a.PLY", process=False)
    assert_array_equal(read.triangles, np.vstack([v[t] for v, t in surfaces[2]]))
    assert len(np.unique(read.visual.vertex_colors, axis=0)) == len(SURFACES)
    numbers = read.metadata["_ply_raw"]["vertex"]["data"]["scalar_shape"]
    assert np.bincount(numbers)[1:].tolist() == [len(mesh.vertices) for mesh in surfaces[2]]


def test_an_obj_keeps_every_bit_and_names_each_shape(tmp_path, surfaces):
    sf.export(tmp_path / "a.obj", *surfaces[:2])
    options = {"split_objects": True, "group_material": False, "process": False}
    read = trimesh.load(tmp_path / "a.obj", **options).geometry
    for i, (vertices, triangles) in enumerate(surfaces[2]):
        assert_array_equal(read[f"{i + 1}_{SURFACES[i]}"].triangles, vertices[triangles])


def test_a_dxf_has_a_layer_and_a_mesh_for_each_surface(tmp_path, surfaces):
    sf.export(tmp_path / "a.dxf", *surfaces[:2])
    outline, *meshes = entities(tmp_path / "a.dxf")
    assert (outline.dxftype(), outline.is_closed) == ("LWPOLYLINE", True)
    corners = [vertex.xyz for vertex in outline.vertices_in_wcs()]
    assert KDTree(surfaces[2][0].vertices).query(corners)[0].max() < 1e-8
    for i, (mesh, (vertices, triangles)) in enumerate(zip(meshes, surfaces[2], strict=True)):
        assert mesh.dxf.layer == f"{i + 1}_{SURFACES[i]}"
        assert_array_equal(
            np.array(mesh.vertices.values)[np.array([*mesh.faces])], vertices[triangles]
        )


@pytest.mark.parametrize("name", CURVES)
@pytest.mark.parametrize("partial", [True, False])
@pytest.mark.parametrize("seed", [0, 3])
def test_a_dxf_has_true_curves_that_run_through_the_points(tmp_path, name, partial, seed):
    from ezdxf.path import make_path

    fit, points = fitted(name, partial, seed)
    sf.export(tmp_path / "a.dxf", fit, points)
    found = entities(tmp_path / "a.dxf")
    kinds = {"line": "LINE", "track": "LINE", "conic": "LWPOLYLINE", "rectangle": "LINE"}
    kind = "ELLIPSE" if "ellipse" in name else kinds.get(name, "ARC" if partial else "CIRCLE")
    assert {entity.dxftype() for entity in found} == {kind}
    paths = [np.array([*make_path(entity).flattening(1e-3)]) for entity in found]
    shares = np.linspace(0, 1, 1 + 2000 // len(paths[0]))[:, None, None]
    drawn = np.vstack([(p[:-1] + shares * np.diff(p, axis=0)).reshape(-1, 3) for p in paths])
    points = np.c_[points, 0 * points][:, :3]
    assert KDTree(drawn).query(points)[0].max() < 0.02
    assert KDTree(points).query(drawn)[0].max() < 0.05


def test_curves_are_polylines_in_ply_and_obj(tmp_path):
    fits, groups = zip(fitted("plane"), fitted("circle3d"), fitted("line"), strict=True)
    length = sum(sf.extent(fits[i], groups[i]).length for i in (1, 2))
    sf.export(tmp_path / "a.ply", fits, groups)
    with open(tmp_path / "a.ply", "rb") as file:
        raw = trimesh.exchange.ply.load_ply(file)
    edges = raw["metadata"]["_ply_raw"]["edge"]["data"]
    steps = raw["vertices"][edges["vertex1"]] - raw["vertices"][edges["vertex2"]]
    assert np.linalg.norm(steps, axis=1).sum() == pytest.approx(length, rel=1e-4)

    sf.export(tmp_path / "a.obj", fits, groups)
    rows = [line.split() for line in (tmp_path / "a.obj").read_text().splitlines()]
    vertices, lines = (np.array([r[1:] for r in rows if r[0] == key], float) for key in "vl")
    assert_allclose(-np.diff(vertices[lines.astype(int) - 1], axis=1)[:, 0], steps)


def test_groups_keep_their_labels_and_labels_stay_text(tmp_path):
    labels = ["Süd 1", "a\nv 0 0 0", "A/b", "a:b", "0"]
    points = np.vstack([make("circle", i).points for i in range(5)])
    by = np.repeat(labels, 60)
    fits = sf.fit_many("circle", points, by=by)
    for suffix in (".obj", ".dxf", ".ply"):
        sf.export(tmp_path / f"a{suffix}", fits, points, by=by)
    names = ["0_1", "A_b", "Süd_1", "a_v_0_0_0", "a_b_5"]
    assert [entity.dxf.layer for entity in entities(tmp_path / "a.dxf")] == names
    lines = (tmp_path / "a.obj").read_text("utf-8").splitlines()
    assert [line[2:] for line in lines if line[0] == "o"] == names
    assert b"comment shape 3=S\\xfcd_1\n" in (tmp_path / "a.ply").read_bytes()


def test_a_name_cannot_end_a_ply_header(tmp_path):
    points = [(0, 0, 0), (2, 0, 0), (2, 1, 0), (0, 1, 0)]
    sf.export(tmp_path / "a.ply", {"end_header": sf.fit(sf.Plane, points)}, points)
    assert trimesh.load_mesh(tmp_path / "a.ply").area == pytest.approx(2)


def test_nothing_found_gives_an_empty_file(tmp_path):
    sf.export(tmp_path / "a.dxf", [], np.ones((9, 3)))
    sf.export(tmp_path / "a.ply", [], np.ones((9, 3)))
    assert entities(tmp_path / "a.dxf") == []
    assert trimesh.load(tmp_path / "a.ply").is_empty


def test_a_failure_leaves_the_old_file(tmp_path, monkeypatch):
    def fail(file, items):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setitem(exporting._WRITERS, ".obj", fail)
    (tmp_path / "a.obj").write_text("old")
    with pytest.raises(sf.FitError, match=r"cannot write .*a\.obj: No space left"):
        sf.export(tmp_path / "a.obj", *fitted("plane"))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_what_cannot_be_exported_says_why(tmp_path, monkeypatch):
    fit, points = fitted("plane")
    wide = make("line", dimension=5).points
    for name, arguments, message in [
        ("a.step", (fit, points), r"must end in \.ply, \.obj, \.dxf"),
        ("no/a.ply", (fit, points), "cannot write"),
        ("a.ply", (fit, None), "pass those that were fitted"),
        ("a.ply", (sf.Fit((1, 2), 0, 2000), points), "tuple: it is not a shape"),
        ("a.ply", (sf.fit("line", wide), wide), "not a line in 5D"),
    ]:
        with pytest.raises(sf.FitError, match=message):
            sf.export(tmp_path / name, *arguments)
    monkeypatch.setitem(sys.modules, "ezdxf", None)
    with pytest.raises(ImportError, match=r"\[dxf\]"):
        sf.export(tmp_path / "a.dxf", fit, points)
    assert not list(tmp_path.iterdir())
