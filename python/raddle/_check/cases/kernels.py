"""Kernels in Python and in C."""

from typing import Any

import numpy as np

import raddle as rd
from raddle._check.case import Case, Inputs, Results, error_of

# The least group size that raddle asks of a device.
_GROUP = 64


@rd.kernel
def _histogram(bins: Any, ids: Any) -> None:
    bins[ids[rd.global_id(0)]] += 1


@rd.kernel
def _group_sums(sums: Any, x: Any) -> None:
    tile, own = rd.shared(_GROUP, x.dtype), rd.local_id(0)
    tile[own] = x[rd.global_id(0)]
    step = _GROUP // 2
    while step > 0:
        rd.barrier()
        if own < step:
            tile[own] = tile[own] + tile[own + step]
        step //= 2
    if own == 0:
        sums[rd.group_id(0)] = tile[0]


_DOUBLE = """
KERNEL void twice(GLOBAL f32* x, i64 n) {
    if (global_id(0) < n) x[global_id(0)] *= 2;
}"""


def atomics(inputs: Inputs) -> Results:
    bins, ids = rd.zeros(100, "int32", device=inputs.device), inputs.skewed_ids(100, inputs.size)
    _histogram.forall(inputs.size)(bins, ids)
    few, ids[5] = rd.zeros_like(bins), 100
    error = error_of(IndexError, lambda: _histogram.forall(inputs.size)(few, ids))
    return {"bins": bins, "a bad index": error}


def barriers(inputs: Inputs) -> Results:
    groups = inputs.size // _GROUP
    x, sums = inputs.floats(groups * _GROUP), rd.empty(groups, "float32", device=inputs.device)
    _group_sums[groups, _GROUP](sums, x)
    return {"sums": sums}


def in_c(inputs: Inputs) -> Results:
    x = inputs.floats(inputs.size)
    if inputs.device == "cpu":
        # The CPU runs no C kernels.
        return {"x": 2 * x}
    rd.RawKernel(_DOUBLE, "twice")[-(-x.size // _GROUP), _GROUP](x, np.int64(x.size))
    return {"x": x}


CASES = [Case(atomics), Case(barriers), Case(in_c)]
