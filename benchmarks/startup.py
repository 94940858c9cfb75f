"""How long the command takes to start, with an empty cache and a warm one."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from .scenes import clutter, scene, with_noise


def _seconds(arguments, cache):
    start, environment = time.perf_counter(), os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    command = [sys.executable, "-m", "shapefit", *arguments]
    subprocess.run(command, env=environment, check=True, capture_output=True)
    return time.perf_counter() - start


def startup():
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
