"""How long the command and the library take to start, with an empty cache and a warm one."""

import compileall
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import shapefit

from .scenes import clutter, scene, with_noise

FIRST_CALL = """
import time, numpy as np, shapefit as sf
from benchmarks import rooms, scenes
rng = np.random.default_rng(0)
points = {setup}
start = time.perf_counter()
{call}
print(time.perf_counter() - start)
"""
FIRST_CALLS = {
    "`fit`, an ellipse": (
        "scenes.scene('ellipse', rng, 400)[1]",
        "sf.fit('ellipse', points).shape",
    ),
    "`ransac`, a torus of 10⁶ points": (
        "scenes.with_noise('torus', rng, scenes.scene('torus', rng, 10**6)[1], 0.01)",
        "sf.ransac('torus', points).shape",
    ),
    "`fit`, an ellipse with its errors": (
        "scenes.scene('ellipse', rng, 400)[1] + rng.normal(0, 0.01, (400, 2))",
        "sf.fit('ellipse', points).stderr",
    ),
    "`fit`, a cylinder's minimum zone": (
        "scenes.scene('cylinder', rng, 400)[1] + rng.normal(0, 0.01, (400, 3))",
        "sf.fit('cylinder', points, method='minimum-zone').zone",
    ),
    "`fit`, a formula": (
        "np.c_[(x := rng.uniform(0, 3, 400)), np.exp(-x)] + rng.normal(0, 0.01, (400, 2))",
        "sf.fit(sf.Model.explicit(lambda x, *, b=2.0: np.exp(-b * x)), points).shape",
    ),
    "`segment`": (
        "np.c_[(x := np.linspace(-1, 1, 400)), abs(x)] + rng.normal(0, 0.001, (400, 2))",
        "sf.segment(['line', 'circle'], points)",
    ),
    "`detect`, five shapes": (
        "rooms.room(1000, 20_000).points",
        "sf.detect(['plane', 'sphere', 'cylinder', 'cone', 'torus'], points)",
    ),
}


def _run(arguments, cache):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=environment, check=True, capture_output=True).stdout


def _seconds(arguments, cache):
    start = time.perf_counter()
    _run(["-m", "shapefit", *arguments], cache)
    return time.perf_counter() - start


def startup():
    compileall.compile_dir(Path(shapefit.__file__).parent, quiet=2)  # as an installation does
    print("\n| Command | Empty cache | Warm cache |\n|---|---|---|")
    rng = np.random.default_rng(0)
    for words in (
        "--help",
        "fit line",
        "fit ellipse",
        "fit torus",
        "fit ellipse --ransac",
        "fit torus --ransac",
    ):
        with tempfile.TemporaryDirectory() as folder:
            arguments = words.split()
            if len(arguments) > 1:
                points = with_noise(arguments[1], rng, scene(arguments[1], rng, 400)[1], 0.01)
                outliers = clutter(rng, points, 100 if "--ransac" in words else 0)
                np.savetxt(Path(folder, "points.csv"), np.r_[points, outliers], delimiter=",")
                arguments.append(str(Path(folder, "points.csv")))
            cold, *warm = (_seconds(arguments, Path(folder, "cache")) for _ in range(4))
        print(f"| `shapefit {words}` | {cold:.1f} s | {min(warm):.2f} s |", flush=True)
    print("\n| First call in a program | Empty cache | Warm cache |\n|---|---|---|")
    for label, (setup, call) in FIRST_CALLS.items():
        program = FIRST_CALL.format(setup=setup, call=call)
        with tempfile.TemporaryDirectory() as folder:
            cold, warm = (float(_run(["-c", program], folder)) for _ in range(2))
        print(f"| {label} | {cold:.1f} s | {warm:.2f} s |", flush=True)
