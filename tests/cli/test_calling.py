import json
import os
import subprocess
import sys

import pytest

from shapefit.cli import terminal

COMMAND = [sys.executable, "-m", "shapefit"]


def modules_after(*arguments):
    code = "import sys, atexit; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"
    code += "; from shapefit.cli import main; sys.exit(main())"
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, check=True)
    return set(done.stderr.decode().split())


@pytest.mark.parametrize("command", ["", "fit", "detect", "explore"])
def test_help_has_examples(shapefit, command):
    status, out, _ = shapefit(f"{command} --help")
    assert status == 0
    assert f"  shapefit {command}" in out.partition("examples:")[2]


def test_version(shapefit):
    status, out, _ = shapefit("--version")
    assert (status, out.split()[0]) == (0, "shapefit")


def test_start_up_imports_only_what_it_needs(table, ring):
    assert not modules_after("fit", "--help") & {"numpy", "numba", "scipy", "pyarrow"}
    heavy = {"pandas", "pyarrow", "matplotlib", "tqdm", "laspy", "openpyxl"}
    assert not modules_after("fit", "circle", table(ring)) & heavy


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("", 2, "COMMAND"),
        ("fit circle", 2, "FILE"),
        ("fit cirle points.csv", 2, "circle"),
        ("fit circle points.csv --method best", 2, "geometric"),
        ("fit circle points.csv --threshold -1", 2, "positive"),
        ("fit circle points.csv --threshold nan", 2, "positive"),
        ("fit circle points.csv --fix size=3", 2, "center, radius"),
        ("fit circle points.csv --fix radius", 2, "radius=11.5"),
        ("fit circle points.csv --fix radius=1 --fix radius=2", 2, "twice"),
        ("fit circle points.csv --fix radius=1 --fix diameter=2", 2, "twice"),
        ("fit circle points.csv --limit radius=5", 2, "radius=4:6"),
        ("fit circle points.csv --limit radius=:", 2, "radius=4:6"),
        ("fit circle points.csv --limit radius=6:4", 2, "low end"),
        ("fit plane points.csv --limit normal=0,0,1:10", 2, "10deg"),
        ("fit plane points.csv --limit normal=0,0,1:1", 2, "1deg or 1rad"),
        ("fit plane points.csv --limit normal=0,0,1:1", 2, "needs its unit"),
        ("fit plane points.csv --tolerance normal=0,0,1:0.5", 2, "needs its unit"),
        ("fit circle points.csv --tolerance center=5,5:0,9", 2, "low end"),
        ("fit circle points.csv --tolerance diameter=7,05:7,15", 2, "decimals with a point"),
        ("fit circle points.csv --tolerance position=1,2:0,2", 2, "decimals with a point"),
        ("fit circle points.csv --tolerance position=1,2", 2, "place and diameter"),
        ("fit circle points.csv --fix radius=3,5", 2, "decimals with a point"),
        ("fit circle points.csv --fix center=1", 2, "needs 2 numbers, not 1"),
        ("fit circle points.csv --threshold 0,1", 2, "decimal point"),
        ("fit circle points.csv --sigma 0,0", 2, "no coordinate an error"),
        ("fit circle points.csv --ransack", 2, "shapefit fit --help"),
        ("fit cylinder absent.csv --method taubin", 2, "choose from geometric, minimum-zone"),
        ("fit sphere absent.stl --samples 99999999999", 1, "at most 50,000,000"),
        ("fit circle points.csv --residuals .", 2, "is a folder"),
        ("fit circle points.csv --min-inliers 0", 2, "positive"),
        ("fit circle points.csv --sigma 0,02", 2, "decimal point"),
        ("fit circle points.csv --sigma 0", 2, "positive"),
        ("fit circle points.csv --sigma 1,2,3", 2, "3 errors for 2 coordinates"),
        ("fit circle points.csv --sigma noise", 1, "no column 'noise'"),
        ("fit ellipse points.csv --fix angle=30", 2, "30deg"),
        ("fit circle points.csv --residuals ./points.csv", 2, "overwrite the input"),
        ("fit circle points.csv --residuals link.csv", 2, "overwrite the input"),
        ("fit circle points.csv --residuals absent/out.csv", 2, "no folder"),
        ("fit circle points.csv --plot out.doc", 2, ".png"),
        ("detect points.csv --shapes circle,plane", 2, "mixes 2D and 3D"),
        ("detect points.csv --labels out.las", 2, ".ply"),
        ("fit circle absent.csv", 1, "absent.csv: No such file"),
        ("explore absent.csv", 1, "absent.csv: No such file"),
        ("fit circle points.csv --columns x,why", 1, "no column 'why'"),
        ("fit sphere points.csv", 1, "needs 3 coordinates"),
        ("fit circle points.csv --fix radius=-1", 1, "radius"),
    ],
)
def test_a_mistake_gets_one_line(shapefit, table, ring, arguments, status, message):
    path = table(ring)
    os.link(path, "link.csv")
    before = path.read_bytes()
    outcome = shapefit(arguments)
    assert (outcome.status, outcome.out, outcome.err.count("\n")) == (status, "", 1)
    assert message in outcome.err
    assert path.read_bytes() == before


def test_standard_input(table, ring):
    text = table(ring).read_text().encode("utf-16")
    arguments = ["fit", "circle", "-", "--format", "json"]
    done = subprocess.run([*COMMAND, *arguments], input=text, capture_output=True, check=True)
    assert json.loads(done.stdout)["parameters"]["radius"] == pytest.approx(5)


def test_a_file_on_standard_input_is_not_overwritten(table, ring):
    path = table(ring)
    with path.open() as file:
        arguments = ["fit", "circle", "-", "--residuals", path]
        done = subprocess.run([*COMMAND, *arguments], stdin=file, capture_output=True, check=False)
    assert done.returncode == 2
    assert b"overwrite the input" in done.stderr


def test_a_reader_that_stops_early_causes_no_complaint(table, ring):
    reading, writing = os.pipe()
    os.close(reading)
    command = [*COMMAND, "fit", "circle", table(ring)]
    done = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, check=False)
    os.close(writing)
    assert (done.returncode, done.stderr) == (1, b"")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_is_named_and_notes_do_not_cost_the_result(table, ring):
    command = [*COMMAND, "fit", "circle", table(ring), "--format", "json"]
    with open("/dev/full", "w") as full:
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=full, check=True)
        assert json.loads(done.stdout)["n_points"] == 100
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, check=False)
    assert done.returncode == 1
    assert done.stderr.endswith(b"cannot write to standard output: No space left on device\n")


def test_a_report_that_is_cut_short_is_no_success(table, ring, tmp_path):
    """Unbuffered, Python takes a write that the system did in part for a whole one."""
    resource = pytest.importorskip("resource")
    command = [*COMMAND, "fit", "circle", table(ring), "--format", "json"]
    subprocess.run(command, capture_output=True, check=True)  # so that the cache is written
    with (tmp_path / "out.json").open("w") as out:
        done = subprocess.run(
            command,
            stdout=out,
            stderr=subprocess.PIPE,
            env=os.environ | {"PYTHONUNBUFFERED": "1"},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
        )
    assert (done.returncode, b"cannot write to standard output" in done.stderr) == (1, True)


def test_closed_streams_and_a_legacy_code_page(table, ring):
    path = table([[*point, "孔"] for point in ring], "x,y,hole")
    command = [*COMMAND, "fit", "circle", path, "--by", "hole", "--format", "csv"]
    legacy = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run(command, capture_output=True, env=legacy, preexec_fn=lambda: os.close(2))
    assert done.stdout.decode().splitlines()[1].startswith("孔,ok,circle")
    done = subprocess.run(command, stderr=subprocess.PIPE, preexec_fn=lambda: os.close(1))
    assert (done.returncode, done.stderr) == (0, b"1 circle fit from 100 points (x, y)\n")


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_shows_only_on_a_terminal(capsys, monkeypatch, is_terminal):
    monkeypatch.setattr(terminal, "PATIENCE", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    with terminal.progress_bar("Reading") as advance:
        advance(0.25)
        advance(1.0)
    assert ("Reading  25%" in capsys.readouterr().err) == is_terminal
