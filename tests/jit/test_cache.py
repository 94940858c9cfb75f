"""The cache of machine code, tried on a copy of the package in processes of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import shapefit

# A distance is the cheapest call that compiles both a kernel and a shape's formula.
MEASURE = """
from numba.core import event
import shapefit as sf

with event.install_recorder("numba:run_pass") as passes:
    print(sf.Plane((0, 0, 0), (0, 0, 1)).distance((0, 0, 3)), bool(passes.buffer))
"""


def start(folder, code=MEASURE):
    environment = {name: value for name, value in os.environ.items() if "NUMBA" not in name}
    environment |= {"PYTHONPATH": str(folder), "XDG_CACHE_HOME": str(folder / "home" / "cache")}
    return subprocess.Popen(
        [sys.executable, "-c", code],
        env=environment | {"HOME": str(folder / "home")},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def output(process):
    return process.communicate()[0].strip()


def cache_files(folder):
    return sorted(folder.rglob("*.nbc"))


def copy_package(folder):
    skipped = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(shapefit.__file__).parent, folder / "shapefit", ignore=skipped)
    return folder


@pytest.fixture(scope="module")
def raced(tmp_path_factory):
    """A copy on which three processes compiled at once, and what they printed."""
    folder = copy_package(tmp_path_factory.mktemp("raced"))
    processes = [start(folder) for _ in range(3)]
    return folder, [output(process) for process in processes]


@pytest.fixture
def warm(raced, tmp_path):
    return shutil.copytree(raced[0], tmp_path / "warm")


def test_importing_compiles_nothing(tmp_path):
    code = """
import sys, shapefit as sf
print("numba" in sys.modules)
from numba.core import event
with event.install_recorder("numba:run_pass") as passes:
    [getattr(sf, name) for name in sf.__all__]
print(bool(passes.buffer), {"dask", "matplotlib", "pyarrow"} & set(sys.modules))
"""
    assert output(start(copy_package(tmp_path), code)) == "False\nFalse set()"
    assert cache_files(tmp_path) == []


def test_processes_that_compile_at_once_leave_a_good_cache(raced, warm):
    assert "3.0 True" in raced[1]
    assert set(raced[1]) <= {"3.0 True", "3.0 False"}
    assert output(start(warm)) == "3.0 False"


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("shapes/plane.py", "return (p - point) @ normal,", "return (point - p) @ normal,"),
        ("solvers/frames.py", "return power if power > 0 else 1.0", "return power * math.nan"),
    ],
    ids=["a shape's formula", "a kernel's helper"],
)
def test_an_edit_over_an_old_cache_never_runs_stale_code(warm, file, old, new):
    path = warm / "shapefit" / file
    source = path.read_text(encoding="utf-8")
    assert old in source
    path.write_text(source.replace(old, new) + "import math\n", encoding="utf-8")
    assert output(start(warm)) == ("nan True" if "nan" in new else "-3.0 True")


def test_an_edit_to_what_a_routine_does_not_call_compiles_nothing(warm):
    path = warm / "shapefit" / "solvers" / "linalg.py"
    path.write_text(path.read_text("utf-8").replace("-math.inf", "-1e300"), "utf-8")
    assert output(start(warm)) == "3.0 False"


def test_a_cache_may_be_copied_to_another_installation(raced, tmp_path):
    """As into a container image: other paths, and new time stamps."""
    folder = "shapefit/__pycache__/shapefit"
    shutil.copytree(raced[0] / folder, copy_package(tmp_path) / folder, copy_function=shutil.copy)
    for path in tmp_path.rglob("*.py"):
        path.touch()
    assert output(start(tmp_path)) == "3.0 False"


@pytest.mark.parametrize(
    "damage",
    [lambda entry: entry[:50], lambda entry: entry[:400] + bytes(300) + entry[700:]],
    ids=["cut short", "zeros inside"],
)
def test_a_damaged_cache_is_compiled_again(warm, damage):
    for path in cache_files(warm):
        path.write_bytes(damage(path.read_bytes()))
    assert output(start(warm)) == "3.0 True"
    assert output(start(warm)) == "3.0 False"


def test_no_writable_folder(tmp_path):
    """A file in the place of each folder stops even root."""
    copy_package(tmp_path)
    for package in tmp_path.rglob("__init__.py"):
        (package.parent / "__pycache__").touch()
    (tmp_path / "home").touch()
    assert output(start(tmp_path)) == "3.0 True"
    assert cache_files(tmp_path) == []
