import numpy as np
import pytest

import shapefit as sf

TWO_SIDED = [
    sf.Circle((1, 2), 3),
    sf.Line((1, 2), (3, -1)),
    sf.Sphere((1, 2, 3), 3),
    sf.Plane((1, 2, 3), (1, -2, 0.5)),
    sf.Cylinder((1, 2, 3), (1, -2, 0.5), 3),
    sf.Cone((-20, 40, -10), (1, -2, 0.5), 0.3),
    sf.Torus((1, 2, 3), (1, -2, 0.5), 9, 3),
]


@pytest.mark.parametrize("distance", [0.7, -0.7])
@pytest.mark.parametrize("shape", TWO_SIDED, ids=lambda shape: shape.name)
def test_every_distance_changes_by_the_offset(shape, distance):
    points = np.random.default_rng(0).normal(0, 5, (50, shape.dimension or 2))
    parallel = shape.offset(distance)
    assert type(parallel) is type(shape)
    assert np.allclose(parallel.distance(points), shape.distance(points) - distance, atol=1e-12)


def test_a_circle_in_space_grows_in_its_plane():
    assert sf.Circle3D((1, 2, 3), (0, 0, 1), 3).offset(1) == sf.Circle3D((1, 2, 3), (0, 0, 1), 4)


@pytest.mark.parametrize(
    ("shape", "distance", "reason"),
    [
        (sf.Circle((0, 0), 3), -3, "leaves nothing of a radius of 3"),
        (sf.Circle((0, 0), 3), np.nan, "one finite number"),
        (sf.Circle((0, 0), 3), (1, 2), "one finite number"),
        (sf.Ellipse((0, 0), (2, 1), 0), 1, "is no ellipse"),
        (sf.Line((0, 0, 0), (1, 0, 0)), 1, "only a line in 2D"),
    ],
)
def test_what_has_no_offset(shape, distance, reason):
    with pytest.raises(sf.FitError, match=reason):
        shape.offset(distance)
