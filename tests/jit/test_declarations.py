"""A shape outside the package, as its author gets it right and wrong."""

import numpy as np
import pytest

import shapefit as sf
from shapefit.jit.mistakes import KernelError

LEVEL = """
from shapefit.jit.compiler import inlined
from shapefit.jit.vectors import join, load, store
from shapefit.shapes._fields import Position
from shapefit.shapes._shape import Shape
from shapefit.solvers import status
from shapefit.solvers.geometry import Geometry

RAISED = 0.0

@inlined
def pose(fields):
    return fields[2] + RAISED

@inlined
def measure(p, height):
    return p[-1] - height, join(0, 0, 1)

@inlined
def row(p, height, k):
    return join(-1, p[-1] - height)

def retract(fields, delta, out):
    store(out, 0, load(fields, 0, 3) + join(0, 0, delta[0]))

def guess(sample, direction, variant, out):
    store(out, 0, load(sample.points, 0, 3))

def canonicalize(fields, result, out):
    store(out, 0, load(fields, 0, 3))
    return status.OK

class Level(Shape):
    name, dimension = "level", 3
    point = Position(slides=2)

    @staticmethod
    def _geometry(columns):
        return Geometry(
            pose=pose, measure=measure, row=row, retract=retract, canonicalize=canonicalize,
            guess=guess, finalists=1, sample_size=1, span=0,
        )
"""
FLOOR = np.random.default_rng(0).normal((0, 0, 2), (1, 1, 0.01), (100, 3))


def height(old="", new=""):
    assert old in LEVEL
    scope = {}
    exec(compile(LEVEL.replace(old, new), "level.py", "exec"), scope)
    return sf.fit(scope["Level"], FLOOR).shape.point[2]


def test_shapes_whose_names_are_all_the_same_run_their_own_code():
    mean = FLOOR[:, 2].mean()
    assert height() == pytest.approx(mean)
    assert height("RAISED = 0.0", "RAISED = 0.5") == pytest.approx(mean - 0.5)
    assert height("+ RAISED", "- 0.25") == pytest.approx(mean + 0.25)


def test_a_failed_assertion_comes_out():
    with pytest.raises(AssertionError, match="too high"):
        height("    return status.OK", "    assert fields[2] < -9, 'too high'\n    return 0")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("@inlined\ndef measure", "def measure", "mark measure as @inlined"),
        ("(p, height, k)", "(p, height)", r"row must take \(p, pose, k\)"),
        ("join(-1,", "join(-1, 0,", "each degree of freedom.*a Vec2, not a Vec3"),
        ("fields[2] +", "feilds[2] +", "level.py:13, in pose: .*'feilds' is not defined"),
        ("    return status.OK", "", "in canonicalize: it returns none, not int64"),
        ("(0, 0, delta[0])", "(0, delta[0])", r"level.py:24, in retract: .* add\(Vec3, Vec2\)"),
        ("retract=retract,", "", "needs a retract"),
        ("guess=guess,", "", "needs a start"),
        ('name, dimension = "level", 3', "", "needs a name and a dimension"),
    ],
)
def test_a_mistake_gets_one_line(old, new, message):
    with pytest.raises(KernelError, match=message) as caught:
        height(old, new)
    assert "\n" not in str(caught.value)
