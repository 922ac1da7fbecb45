"""One program with its data, and helpers that make the data."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, cast

import numba
import numpy as np
import numpy.typing as npt
import raddle as rd

NDArray = npt.NDArray[Any]
Rng = np.random.Generator
Loop = Callable[..., Any]

# A loop that needs scratch arrays allocates them once for each of this many runs of groups.
CHUNKS = 64


@dataclass
class Case:
    """``function(*args, **shared)`` and ``loop(*arrays)`` compute the same from the same data."""

    function: rd.PerSegment
    args: list[Any]
    loop: Loop
    arrays: list[Any]
    shared: dict[str, Any] = field(default_factory=dict)
    tolerance: float = 1e-4
    may_differ: float = 0.0
    """The share of results that may differ, because rounding decides a comparison."""

    def run(self) -> Any:
        result = self.function(*self.args, **self.shared)
        return result.values if isinstance(result, rd.Ragged) else result

    def run_loop(self) -> Any:
        return self.loop(*self.arrays)


# A program makes its case from a generator and a scale, which multiplies the number of groups.
Program = Callable[[Rng, float], Case]


def parallel_loop(function: Loop) -> Loop:
    compile_loop = numba.njit(parallel=True, fastmath=True, error_model="numpy", cache=True)
    return cast(Loop, compile_loop(function))


def scaled(count: int, scale: float) -> int:
    return max(round(count * scale), 2)


def offsets_of(lengths: NDArray) -> NDArray:
    return np.cumulative_sum(lengths, include_initial=True)


def ragged(offsets: NDArray, *columns: NDArray) -> list[rd.Ragged]:
    segments = rd.Segments.from_offsets(offsets)
    return [rd.Ragged(column, segments) for column in columns]


def over_columns(
    function: rd.PerSegment, loop: Loop, offsets: NDArray, *columns: NDArray, **options: Any
) -> Case:
    """The case of a program whose only arguments are columns that share their segments."""
    return Case(function, ragged(offsets, *columns), loop, [offsets, *columns], **options)


def uniform32(rng: Rng, low: float, high: float, *shape: int) -> NDArray:
    return rng.uniform(low, high, shape).astype(np.float32)


def normal32(rng: Rng, *shape: int) -> NDArray:
    return rng.standard_normal(shape, np.float32)
