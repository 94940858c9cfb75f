"""`shapefit fit plane` on a large CSV, against pandas and NumPy, as whole processes."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

SCRIPT = """
import json, sys
import numpy as np, pandas as pd
points = pd.read_csv(sys.argv[1]).to_numpy()
center = points.mean(axis=0)
normal = np.linalg.svd(points - center, full_matrices=False)[2][-1]
parameters = {"point": center.tolist(), "normal": normal.tolist()}
print(json.dumps({"parameters": parameters, "n_points": len(points)}))
"""

# A child's peak memory starts at its parent's, so a small process stands in between.
METER = """
import json, resource, subprocess, sys, time
start = time.perf_counter()
output = subprocess.run(sys.argv[1:], stdout=subprocess.PIPE, check=True).stdout
seconds = time.perf_counter() - start
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(json.dumps([seconds, peak * (1 if sys.platform == "darwin" else 1024), json.loads(output)]))
"""


class Run(NamedTuple):
    seconds: float
    peak_bytes: int


def compare_reading(count: int = 20_000_000, repeats: int = 3) -> dict[str, Run]:
    """The fastest run of "shapefit" and of "pandas" on `count` points. Both must agree."""
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder) / "plane.csv")
        commands = {
            "shapefit": ["-m", "shapefit", "fit", "plane", path, "--format", "json"],
            "pandas": ["-c", SCRIPT, path],
        }
        write_plane(path, min(count, 1_000_000))
        for command in commands.values():  # Fills the compiler's cache and the disk's.
            measure(command)
        write_plane(path, count)
        runs: dict[str, list[Run]] = {name: [] for name in commands}
        for _ in range(repeats):
            answers = []
            for name, command in commands.items():
                run, answer = measure(command)
                runs[name].append(run)
                answers.append(answer)
            check_agreement(*answers, count)
    return {name: min(times) for name, times in runs.items()}


def write_plane(path: str, count: int) -> None:
    """A tilted 100 m square with 1 cm of noise, written to a tenth of a millimetre."""
    rng = np.random.default_rng(0)
    with open(path, "wb") as file:
        file.write(b"x,y,z\n")
        for start in range(0, count, 1_000_000):
            x, y = rng.uniform(0, 100, (2, min(1_000_000, count - start)))
            z = 0.2 * x - 0.1 * y + 30 + rng.normal(0, 0.01, len(x))
            table = pa.table([x.round(4), y.round(4), z.round(4)], names=["x", "y", "z"])
            pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(include_header=False))


def measure(arguments: list[str]) -> tuple[Run, dict]:
    command = [sys.executable, "-c", METER, sys.executable, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(done.stderr)
    seconds, peak_bytes, answer = json.loads(done.stdout)
    return Run(seconds, peak_bytes), answer


def check_agreement(ours: dict, theirs: dict, count: int) -> None:
    np.testing.assert_equal([ours["n_points"], theirs["n_points"]], [count, count])
    ours, theirs = ours["parameters"], theirs["parameters"]
    np.testing.assert_allclose(ours["point"], theirs["point"], rtol=1e-9)
    np.testing.assert_allclose(np.cross(ours["normal"], theirs["normal"]), 0, atol=1e-9)


if __name__ == "__main__":
    for name, run in compare_reading().items():
        print(f"{name:10}{run.seconds:6.2f} s{run.peak_bytes / 1e6:7.0f} MB")
