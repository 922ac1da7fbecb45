"""What a case is, and the seeded inputs that it draws."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

import raddle as rd

NDArray = npt.NDArray[Any]
# Maps a name for each result to an array, or to the text of an expected error.
Results = dict[str, Any]


class Inputs:
    """Makes the same arrays on every device, and describes them for the report.

    ``size`` is about the number of elements that a case should work on.
    """

    def __init__(self, device: str, size: int) -> None:
        self.device, self.size = device, size
        self.rng = np.random.default_rng(0)
        self.descriptions: list[str] = []

    def place(self, values: NDArray, description: str) -> rd.Array:
        self.descriptions.append(f"{values.dtype}{list(values.shape)} {description}")
        return rd.array(values, device=self.device)

    def floats(self, *shape: int, dtype: str = "float32") -> rd.Array:
        return self.place(self.rng.uniform(-1, 1, shape).astype(dtype), "in [-1, 1]")

    def integers(self, low: int, high: int, *shape: int, dtype: str = "int64") -> rd.Array:
        values = self.rng.integers(low, high, shape).astype(dtype)
        return self.place(values, f"in [{low}, {high})")

    def mask(self, density: float, *shape: int) -> rd.Array:
        return self.place(self.rng.random(shape) < density, f"with {density:.0%} set")

    def skewed_ids(self, limit: int, count: int) -> rd.Array:
        ids = np.where(self.rng.random(count) < 0.5, limit // 3, self.rng.integers(0, limit, count))
        return self.place(ids, f"below {limit}, half of them equal")

    def segments(self, rows: int, mean: int, *, is_skewed: bool = False) -> rd.Segments:
        """Segments that cover ``rows`` rows. Some are empty, and a skewed one has half the rows."""
        spread = rows // 2 if is_skewed else rows
        cuts = np.sort(self.rng.integers(0, spread, max(spread // mean, 2)))
        cuts[len(cuts) // 2 :] += rows - spread
        lengths = np.diff(cuts, prepend=0, append=rows)
        description = f"lengths of segments, from {lengths.min()} to {lengths.max()}"
        return rd.Segments.from_lengths(self.place(lengths, description))


@dataclass(frozen=True)
class Case:
    """A computation whose results on a device must equal the CPU's, and repeat bit for bit."""

    compute: Callable[[Inputs], Results]
    # The error that is allowed, both absolute and relative. Zero asks for the CPU's bits.
    tolerance: float = 0
    needs_float64: bool = False

    @property
    def name(self) -> str:
        return f"{self.compute.__module__.rpartition('.')[2]}/{self.compute.__name__}"


def error_of(kind: type[Exception], call: Callable[[], object]) -> str:
    """Returns the message of the error that ``call`` must raise."""
    try:
        call()
    except kind as error:
        return f"{kind.__name__}: {error}"
    raise AssertionError(f"a call with a bad argument raised no {kind.__name__}")
