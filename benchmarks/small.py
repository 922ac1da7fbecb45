"""Jobs on 64 elements, which measure the fixed overhead of a call."""

from collections.abc import Callable
from typing import Any

import raddle as rd

from benchmarks.harness import Call, Job
from benchmarks.peers import NDArray, Rng, floats, tensors


def _job(bind: Callable[[Any, Any], Call], x: NDArray, other: NDArray) -> Job:
    peers = {"NumPy": bind(x, other), "PyTorch": bind(*tensors(x, other))}
    return Job(bind(rd.asarray(x), rd.asarray(other)), peers, inner_loops=5000)


def small_view(rng: Rng) -> Job:
    """`x[1:5, ::2]`"""
    x = floats(rng, 8, 8)
    return _job(lambda a, _: lambda: a[1:5, ::2], x, x)


def small_gather(rng: Rng) -> Job:
    """`x[i]`"""
    return _job(lambda a, i: lambda: a[i], floats(rng, 64), rng.integers(0, 64, 64))


def small_mask(rng: Rng) -> Job:
    """`x[mask]`"""
    return _job(lambda a, mask: lambda: a[mask], floats(rng, 64), rng.random(64) < 0.5)


def small_add(rng: Rng) -> Job:
    """`x + x`"""
    x = floats(rng, 64)
    return _job(lambda a, _: lambda: a + a, x, x)


JOBS = [small_view, small_gather, small_mask, small_add]
