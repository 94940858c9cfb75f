import pytest

import shapefit as sf
from shapefit.io.loading import load
from shapefit.io.table import Request

XYZ = "5.5,2.5,9.5\n1.5,7.5,3.5\n4.5,0.5,6.5\n2.5,8.5,1.5\n"
FLAT, SOLID, ANY, TIMED = {"dimension": 2}, {"dimension": 3}, {}, {"timed": True}


def before(*cells, rows=XYZ):
    return "".join(f"{cell},{row}\n" for cell, row in zip(cells, rows.split(), strict=True))


XY = "".join(row[:7] + "\n" for row in XYZ.split())


@pytest.mark.parametrize(
    ("content", "wanted", "first_point"),
    [
        ("Z,y,X\n" + XYZ, SOLID, [9.5, 2.5, 5.5]),
        ("N,E,H\n" + XYZ, ANY, [2.5, 5.5, 9.5]),
        ("n,x,y\n" + XYZ, ANY, [2.5, 9.5]),
        ("x,y,z\n" + XY.replace("\n", ",\n"), FLAT, [5.5, 2.5]),
        ("time,u,v\n" + XYZ, FLAT, [2.5, 9.5]),
        ("z,x\n" + XY, FLAT, [2.5, 5.5]),
        ("x,y,width,height\n" + before(9, 3, 4, 1), FLAT, [9, 5.5]),
        ("y,x,z\n" + before(7, 7, 7, 7, rows=XY), FLAT, [5.5, 2.5]),
        (before(0.5, 0.5, 0.5, 0.5, rows=XY), FLAT, [5.5, 2.5]),
        (before(1, 2, 3, 4, rows=XY), FLAT, [5.5, 2.5]),
        (before(1, 2, 3, 4), SOLID, [5.5, 2.5, 9.5]),
        ("1 1 1\n2 2 2\n3 3 3\n4 4 4\n5 5 5\n", ANY, [1, 1, 1]),
        ("1,2.5\n2,3.5\n3,4.75\n", ANY, [1, 2.5]),
        ("time [s],x,y\n" + XYZ, TIMED, [2.5, 9.5, 5.5]),
        ("t,position\n" + XY, TIMED, [2.5, 5.5]),
        ("5.5,2.5,0.1\n1.5,7.5,0.2\n4.5,0.5,0.3\n", TIMED, [5.5, 2.5, 0.1]),
        ("a,w,b\n" + XYZ, {"weights": "W"}, [5.5, 9.5]),
        ("X [mm],Y [mm],Z [mm]\n" + XYZ, {"columns": "z, x"}, [9.5, 5.5]),
        (before(*["01.02.2024,10:00:00.25"] * 4), SOLID, [5.5, 2.5, 9.5]),
        (XYZ.replace("\n", ",21.5°C,3.3V\n"), SOLID, [5.5, 2.5, 9.5]),
        ("fid,a,b\n" + XYZ, ANY, [2.5, 9.5]),
        ("row,col\n" + XY, ANY, [2.5, 5.5]),
        ("row,a,b\n" + XYZ, ANY, [2.5, 9.5]),
        ("U [V],I [mA],dI [mA]\n" + XYZ, ANY, [5.5, 2.5]),
        ("f,f_err,gain\n" + XYZ, ANY, [5.5, 9.5]),
        ("step,error\n" + XY, ANY, [5.5, 2.5]),
        (XYZ, {"columns": "3,1"}, [9.5, 5.5]),
        (XYZ, {"columns": [-1, 0]}, [9.5, 5.5]),
    ],
)
def test_the_coordinates_are_found(save, content, wanted, first_point):
    assert load(save(content), Request(**wanted)).points[0].tolist() == first_point


@pytest.mark.parametrize(
    ("content", "wanted", "message"),
    [
        (XYZ, FLAT, "--columns 1,2 .*circle3d"),
        ("X [mm],Y [mm],Z [mm]\n" + XYZ, FLAT, "--columns x,y .*circle3d"),
        ("col,row,contour\n" + XYZ, FLAT, "--columns col,row "),
        (XY, SOLID, "needs 3 coordinates"),
        ("x,y,intensity\n" + XYZ, SOLID, "--columns 1,2,Z"),
        ("id,a,b\n" + XYZ, SOLID, "needs 3 coordinates"),
        (before(1, 2, 3, 4, rows=XY), SOLID, "point numbers"),
        (before(1, 2, 3, 4, rows=XY), ANY, "point numbers.*--columns 2,3 "),
        (before(101, 105, 230, 231), SOLID, "point numbers.*--columns 2,3,4"),
        (before(17, 3, 40, 8), SOLID, "point numbers"),
        (before(0.1, 0.2, 0.3, 0.4), SOLID, "or times"),
        ("a,b,c,d\n" + before(0.7, 0.2, 0.9, 0.4), SOLID, "cannot tell which"),
        ("x nom,y nom,x act,y act\n" + before(9, 3, 4, 1), FLAT, "--columns 1,2 .* --columns 3,4"),
        ("x,y,x,y\n" + before(9, 3, 4, 1), FLAT, "more than one set"),
        ("x [m],y [m],z [mm]\n" + XYZ, SOLID, "different units"),
        ("angle,distance,quality\n" + XYZ, ANY, "polar"),
        ("Pt,Hz,V,SD\n" + before(1, 2, 3, 4), SOLID, "polar.*--columns 2,3,4"),
        (
            before(*["47°22'13.5\"N,8°32'1\"E"] * 4, rows=XY),
            FLAT,
            "degrees or units.*--columns 3,4",
        ),
        (before(*["47:22:13.5,8:32:01.0"] * 4, rows=XY), FLAT, "degrees or units"),
        (before(*["47.37N,8.53E"] * 4, rows=XY), FLAT, "degrees or units"),
        (before(*["1.5 m,2.25 m"] * 4), SOLID, "degrees or units"),
        ("lat,lon\n" + XY, FLAT, "angles, not lengths"),
        ("x,y,z\n" + XYZ, TIMED, "no column is named as the time"),
        (XYZ, TIMED, "which column is the time"),
        ("Easting,Northing\n" + XY, {"columns": "estng,2"}, "did you mean 'Easting'"),
        (XY, {"columns": "1,3"}, "numbered 1 to 2"),
        (XY, {"columns": [0, 2]}, "index 2"),
        (XY, {"columns": "1,1"}, "twice"),
        (XYZ, {"columns": "1,2", **SOLID}, "needs 3 coordinates, not the 2"),
    ],
)
def test_a_doubt_is_named_with_its_remedy(save, content, wanted, message):
    with pytest.raises(sf.FitError, match=message):
        load(save(content), Request(**wanted))


def test_each_group_may_lie_at_its_own_height(save):
    path = save("x,y,z,ring\n1,2,5,a\n3,4,6,b\n5,7,5,a\n9,8,6,b\n")
    assert load(path, Request(dimension=2, by="ring")).columns == ["x", "y"]


def test_the_library_names_keywords_rather_than_flags(save, refusal):
    path = save(before(101, 105, 230, 231))
    assert 'columns="2,3,4"' in refusal(path)
    assert sf.read_points(path, columns="2,3,4")[0].tolist() == [5.5, 2.5, 9.5]


def test_a_group_may_be_named_like_a_summary(save):
    loaded = load(save("set,x,y\n" + before("a", "a", "a", "mean", rows=XY)), Request(by="set"))
    assert loaded.labels == ["a", "mean"]
