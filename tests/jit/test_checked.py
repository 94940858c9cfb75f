"""The checked mode, in a process of its own, as it is chosen at import."""

import json
import os
import subprocess
import sys

import pytest

KERNELS = """
import json
import numpy as np
from shapefit.jit.calls import caller
from shapefit.jit.compiler import address_of, entry
from shapefit.jit.memory import *
from shapefit.jit.records import RecordType, record_dtype, span_of, viewer_of
from shapefit.jit.types import ARRAY, FLOAT, FLOATS, INT
from shapefit.jit.vectors import load, store

class Holder:
    values: Floats

holder_at, READ = viewer_of(RecordType(Holder)), FLOAT(FLOATS, INT)
call_read = caller(READ)

floats_at = reader_of(np.float64)

def read(values, i):
    return values[i]

@entry(FLOAT(INT, ARRAY, INT, INT, INT))
def touch(way, array, holder, routine, i):
    values, room = data_of(array), scratch(4)
    clear(room, 4)
    if way == 0: return values[i]
    if way == 1: room[i] = 1.0
    if way == 2: return as_matrix(values, 1, 4)[0, i]
    if way == 3: return as_matrix(values, 4, 1)[i, 0]
    if way == 4: return load(values, i, 1)[0]
    if way == 5: store(room, i, load(values, 0, 1))
    if way == 6: copy(values, after(room, i), 1)
    if way == 7: clear(after(room, i), 1)
    if way == 8: return holder_at(holder).values[i]
    if way == 9: return call_read(routine, values, i)
    if way == 10: return part_of(after(scratch(9), 2), 0, 4)[i]
    if way == 11: return row_of(scratch_matrix(3, 4), 1)[i]
    if way == 12: return floats_at(location_of(values), 4)[i]
    return 0.0

array, holder = np.arange(4.0), np.zeros(1, record_dtype(Holder))
holder["values"] = span_of(array)

def outcome(way, i):
    try:
        touch.run(way, array, holder.ctypes.data, address_of(read, READ), i)
    except IndexError as error:
        return str(error)

print(json.dumps([[outcome(way, i) for i in (-1, 0, 3, 4)] for way in range(13)]))
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checked")
    (folder / "kernels.py").write_text(KERNELS)
    environment = os.environ | {"SHAPEFIT_CHECKED": "1", "NUMBA_CACHE_DIR": str(folder)}
    printed = subprocess.check_output([sys.executable, folder / "kernels.py"], env=environment)
    return folder, json.loads(printed)


@pytest.mark.parametrize("way", range(13))
def test_every_access_is_checked_and_names_its_line(run, way):
    before, first, last, beyond = run[1][way]
    text = "    return values[i]" if way == 9 else f"    if way == {way}:"
    line = next(k for k, code in enumerate(KERNELS.split("\n"), 1) if code.startswith(text))
    assert first is last is None
    assert before.endswith(f"kernels.py:{line}")
    assert beyond.endswith(f"kernels.py:{line}")


def test_it_has_a_cache_of_its_own(run):
    assert {path.parent.name for path in run[0].rglob("*.nbc")} == {"shapefit-checked"}
