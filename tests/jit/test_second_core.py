"""The child that compiles from the other end of the list. It forks, so pytest does not host it."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2,
    reason="it needs Linux and two cores",
)

PROGRAM = """
import os, sys, time
from pathlib import Path
from shapefit.jit import second_core

folder, mode, parent = Path(sys.argv[1]), sys.argv[2], os.getpid()

def task(name):
    second_core.claim(name)
    if os.getpid() != parent:
        (folder / name).touch()
        if mode == "fails":
            raise RuntimeError("in the child")
        time.sleep(600)

if mode != "forbidden":
    second_core.allow()
tasks = [lambda name=name: task(name) for name in "abc"]
with second_core.sharing(tasks):
    tasks[0]()
    for _ in range(0 if mode == "forbidden" else 3000):
        if any(folder.iterdir()):
            break
        time.sleep(0.01)
try:
    os.wait()
except ChildProcessError:
    print("no child is left", *(path.name for path in folder.iterdir()))
"""


@pytest.mark.parametrize(("mode", "done"), [("slow", " c"), ("fails", " c"), ("forbidden", "")])
def test_the_child_starts_at_the_end_is_silent_and_never_outlives_the_work(tmp_path, mode, done):
    command = [sys.executable, "-c", PROGRAM, tmp_path, mode]
    process = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (process.stdout, process.stderr) == (f"no child is left{done}\n", "")


MEETING = """
import os, sys, time
from pathlib import Path
from shapefit.jit import second_core

folder, parent = Path(sys.argv[1]), os.getpid()

def wait_for(name):
    while not any(folder.glob(name)):
        time.sleep(0.01)

def task(name):
    second_core.claim(name)
    if not any(folder.glob(f"{name} by *")):
        (folder / f"began {name}").touch()
        if name == "a":  # until the child has passed this one, and is at the outer list
            wait_for("began later")
        time.sleep(0.5 * (name == "later"))
        (folder / f"{name} by {'parent' if os.getpid() == parent else 'child'}").touch()

second_core.allow()
with second_core.sharing([lambda: task("later")]):
    second_core.run_all([lambda name=name: task(name) for name in "ab"])
    task("later")
print(*sorted(path.name for path in folder.glob("* by *")), sep=", ")
"""


def test_nothing_is_compiled_twice_and_the_child_goes_on_to_what_is_needed_later(tmp_path):
    command = [sys.executable, "-c", MEETING, tmp_path]
    process = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (process.stdout, process.stderr) == ("a by parent, b by child, later by child\n", "")
