"""Times one program on the real pygpu, or with --raddle on `raddle.compat.pygpu`.

Run it with `python -P`. Otherwise benchmarks/math.py shadows the standard `math` module. Apart from
the library under test, it needs only NumPy.
"""

import argparse
import functools
import importlib
import statistics
import timeit
from collections.abc import Callable
from typing import Any

import numpy as np


def jobs(pygpu: Any, context: Any) -> dict[str, Callable[[], Any]]:
    rng = np.random.default_rng(0)
    host = rng.random((2000, 2000), np.float32)
    x, y, out = (pygpu.array(host, context=context, cls=pygpu.ndgpuarray) for _ in range(3))
    rows = pygpu.array(rng.integers(0, 2000, 2000), context=context)
    operands = [pygpu.elemwise.as_argument(x, name, name != "r", name == "r") for name in "rab"]
    fused = pygpu.elemwise.GpuElemwise(context, "r = a * b + a", operands)
    dot = pygpu.reduction.ReductionKernel(
        context, "float32", "0", "a + b", [False, True], "x[i] * y[i]", "float *x, float *y"
    )
    return {
        "upload": lambda: pygpu.array(host, context=context),
        "`x + y`": lambda: x + y,
        "`x.T.copy()`": lambda: x.T.copy(),
        '`astype("float64")`': lambda: x.astype("float64"),
        "`take1` of 2000 rows": lambda: x.take1(rows),
        "`sum()`": x.sum,
        "`sum(axis=0)`": lambda: x.sum(axis=0),
        "`GpuElemwise`, `r = a * b + a`": lambda: fused(out, x, y) or out,
        "`ReductionKernel`, dot products of rows": lambda: dot(x, y),
    }


def finish(job: Callable[[], Any]) -> None:
    job().sync()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("context", nargs="?", default="opencl0:0")
    parser.add_argument("--raddle", action="store_true")
    options = parser.parse_args()
    library = importlib.import_module("raddle.compat.pygpu" if options.raddle else "pygpu")
    for name, job in jobs(library, library.init(options.context)).items():
        times = timeit.repeat(functools.partial(finish, job), number=1, repeat=9)
        print(f"| {name} | {statistics.median(times[2:]) * 1e3:.1f} ms |", flush=True)
