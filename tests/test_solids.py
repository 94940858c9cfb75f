"""With no start, solids reach the global optimum on what people measure."""

import numpy as np
import oracles
import pytest
from makers import Case, moved, revolved, rotation

import shapefit as sf

ORIGIN, UP = np.zeros(3), np.eye(3)[2]
COUNT = 48


def turns(rng, degrees=360):
    return rng.uniform(0, np.radians(degrees), COUNT)


def probed(rings):
    """Evenly spaced turns, and the number of each one's ring."""
    ring, step = np.divmod(np.arange(COUNT), COUNT // rings)
    return step * (2 * np.pi * rings / COUNT), ring


def cylinder(turn, height):
    fields = {"point": ORIGIN, "direction": UP, "radius": 1.0}
    return Case("cylinder", fields, revolved(turn, 1, height))


def cone(degrees, turn, along):
    """From the ring of unit radius, along the slant."""
    angle = np.radians(degrees)
    slant = 1 / np.sin(angle) + along
    fields = {"apex": ORIGIN, "direction": UP, "half_angle": angle}
    return Case("cone", fields, revolved(turn, slant * np.sin(angle), slant * np.cos(angle)))


def elbow(major, turn, tube):
    fields = {"center": ORIGIN, "normal": UP, "major_radius": major, "minor_radius": 1.0}
    return Case("torus", fields, revolved(turn, major + np.cos(tube), np.sin(tube)))


JOBS = {
    "two rings": lambda rng: cylinder(*probed(2)),
    "three rings": lambda rng: cylinder(*probed(3)),
    "shallow bore": lambda rng: cylinder(turns(rng), rng.uniform(0, 0.1, COUNT)),
    "thin pole": lambda rng: cylinder(turns(rng), rng.uniform(0, 200, COUNT)),
    "side of a pipe": lambda rng: cylinder(turns(rng, 90), rng.uniform(0, 10, COUNT)),
    "two rings of a cone": lambda rng: cone(20, *probed(2)),
    "1° taper": lambda rng: cone(1, turns(rng), rng.uniform(0, 3, COUNT)),
    "85° countersink": lambda rng: cone(85, turns(rng), rng.uniform(0, 1, COUNT)),
    "elbow": lambda rng: elbow(3.0, turns(rng, 90), turns(rng)),
    "gentle bend": lambda rng: elbow(40.0, turns(rng, 10), turns(rng)),
    "O-ring": lambda rng: elbow(15.0, turns(rng), turns(rng)),
}


@pytest.mark.parametrize("job", JOBS)
def test_no_fit_is_worse_than_the_true_shape(job):
    rng = np.random.default_rng(0)
    for run in range(50):
        case = moved(JOBS[job](rng), rotation(rng, 3), rng.uniform(-9, 9, 3))
        points = case.points + rng.normal(0, 1e-3, case.points.shape)
        found = oracles.fields_of(sf.fit(case.name, points).shape)
        costs = [np.sum(oracles.distance(case.name, f, points) ** 2) for f in (found, case.fields)]
        assert costs[0] <= costs[1], f"run {run}"
