"""The memory in which the kernels search, laid out as `kernels/state.py` declares it."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Array
from ..data.sources import NO_WEIGHTS
from ..fitters.base import Fitter
from ..jit import second_core
from ..jit.compiler import address_of
from ..jit.records import span_of
from .kernels import scoring, trials
from .kernels.estimator import CHECK_LIMITS, PythonEstimator, Traits, compile_tasks, traits_of
from .kernels.state import RECORDS
from .kernels.subsample import OCTAVES
from .limits import check_limits, parse_limits
from .options import Options

Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]

SUBSAMPLE = 4096  # points; a shape with 3% of them has over a hundred
_LINE = 8  # floats in a cache line, on which vector loops like their arrays to begin


@functools.cache
def _addresses() -> tuple[int, ...]:
    return (
        address_of(trials.perform, trials.PERFORM),
        address_of(scoring.tally_routine, scoring.TALLY, vectorize=True),
        address_of(scoring.msac_routine, scoring.MSAC, vectorize=True),
        address_of(scoring.weigh_band_routine, scoring.WEIGH_BAND, vectorize=True),
    )


@functools.cache
def _check_limits_address() -> int:
    return address_of(check_limits, CHECK_LIMITS)


def _array_sizes(traits: Traits, count: int, result: int, is_scaled: bool) -> dict[str, int]:
    """Of the arrays of a `state.Workspace` for so many points."""
    d, table = traits.dimension, 4 * count
    return {
        "frame": 2 * d + 1,
        "fields": traits.size,
        "result": result,
        "points": count * d,
        "distances": count,
        "scales": count * is_scaled,
        "crowding": count * OCTAVES,
        "most_surprise": OCTAVES,
        "handicaps": count,
        "gathered": count * d,
        "weights": count * is_scaled,
        "probes": count * (d + 1),
        "cells": 2 * count + table,
        "order": count,
        "population": count,
        "rows": count + 1,
        "slots": table,
    }


class _Layout:
    """One block of memory: the records and the solver's settings, then the arrays."""

    def __init__(self, fitter: Any, capacity: int, precision: float, is_scaled: bool) -> None:
        tasks: list[Callable[[], object]] = [_addresses, *compile_tasks(fitter, is_scaled)]
        with second_core.sharing(tasks):
            for task in tasks:
                task()
        self.traits, settings, result = traits_of(fitter, is_scaled), NO_WEIGHTS, 0
        if fitter.spec:
            settings = fitter.options(precision)
            result = fitter.spec.compiled_model.layout["gram"].stop
        sizes = {"settings": len(settings)} | _array_sizes(self.traits, capacity, result, is_scaled)
        records, pointers = np.zeros((2, 1), RECORDS)
        self.places, self.size = dict[str, slice](), RECORDS.itemsize // 8
        for name, size in sizes.items():
            self.places[name] = slice(self.size, self.size + size)
            if size:
                records["work"][name], pointers["work"][name] = (8 * self.size, size), (1, 0)
            self.size = -(-(self.size + size) // _LINE) * _LINE
        records["estimator"], records["options"]["precision"] = self.traits.record, precision
        work = records["work"]
        self.routine, work["tally"], work["score"], work["weigh_band"] = _addresses()
        # What the block begins with, if it lay at address zero; and which words are addresses.
        self.head = np.concatenate([records.view(np.int64), settings.view(np.int64)])
        self.is_address = np.concatenate([pointers.view(np.int64), np.zeros(len(settings), int)])


_remembered_layout = functools.lru_cache(64)(_Layout)  # it takes as long as a small search


class Workspace:
    """The records and the memory with which the kernels search up to `capacity` points."""

    def __init__(
        self, fitter: Fitter, options: Options, capacity: int, precision: float, is_scaled: bool
    ) -> None:
        self.fitter, self.options, self.is_scaled = fitter, options, is_scaled
        self.python = None if fitter.spec else PythonEstimator(fitter)
        make = _remembered_layout if fitter.spec else _Layout
        layout = make(fitter, 1 << (capacity - 1).bit_length(), precision, is_scaled)
        self.traits, self.routine, self._places = layout.traits, layout.routine, layout.places
        block = np.empty(layout.size + _LINE)
        address = block.ctypes.data
        skipped = -address // 8 % _LINE
        self._memory, self.address = block[skipped:], address + 8 * skipped
        head = self._memory[: len(layout.head)].view(np.int64)
        np.add(layout.head, layout.is_address * self.address, out=head)
        self._records = np.frombuffer(head, RECORDS, 1)[0]
        self.run_options, self.state = self._records["options"], self._records["state"]
        self.run_options["threshold"] = options.threshold or 0
        self.run_options["confidence"] = options.confidence
        if options.stop_rms:
            self.run_options["stop_rms"] = options.stop_rms
        if options.limits and fitter.spec:
            self._limits = parse_limits(fitter.spec, options.limits)
            self._records["work"]["limits"] = span_of(self._limits)
            self._records["work"]["check_limits"] = _check_limits_address()

    def array(self, name: str, count: int | None = None) -> Array:
        return self._memory[self._places[name]][:count]

    def integers(self, name: str, count: int) -> Rows:
        return self._memory[self._places[name]][:count].view(np.int64)

    def set_normals(self, normals: Array) -> None:
        self.normals: Array | None = normals
        self._records["work"]["normals"] = span_of(normals)
