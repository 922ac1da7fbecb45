"""The factors that the sweep varies, and the input data for each combination of them."""

import dataclasses
import random
from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks.peers import NDArray

FACTORS: dict[str, list[Any]] = {
    "dtype": ["uint8", "int16", "float32", "float64", "complex128"],
    "size": [10**2, 10**3, 10**4, 10**5, 10**6, 4 * 10**6, 10**7, 10**8],
    "width": [1, 2, 3, 10, 100, 1000],
    "view": ["contiguous", "transposed", "stepped", "reversed"],
    "density": [0.001, 0.01, 0.1, 0.5, 0.9, 0.999],
    "run": [1, 1000],
    "order": ["random", "sorted", "repeated"],
    "index": ["int32", "int64"],
}
MIXED_CASES = 14


@dataclasses.dataclass(frozen=True)
class Case:
    """One combination of factors: an array of `size` elements, in rows of `width`.

    The case's mask selects the fraction `density` of the rows, in runs of `run` consecutive rows.
    """

    dtype: str = "float32"
    size: int = 4 * 10**6
    width: int = 1
    view: str = "contiguous"
    density: float = 0.5
    run: int = 1
    order: str = "random"
    index: str = "int64"

    def __str__(self) -> str:
        changed = [name for name in FACTORS if getattr(self, name) != getattr(Case(), name)]
        return ", ".join(f"{name} {getattr(self, name)}" for name in changed) or "the base case"

    @property
    def rows(self) -> int:
        return self.size // self.width

    def values(self, rows: int) -> NDArray:
        """Returns `rows` rows of -1, 0 and 1, whose sums are exact in any order."""
        some = np.random.default_rng(0).integers(-1, 2, 100_003).astype(self.dtype)
        return np.resize(some, (rows, self.width) if self.width > 1 else rows)

    def array(self) -> NDArray:
        if self.view == "stepped":
            return self.values(2 * self.rows)[::2]
        values = self.values(self.rows)
        if self.view == "transposed":
            return np.asfortranarray(values)
        return values[::-1] if self.view == "reversed" else values

    def mask(self) -> NDArray:
        draws = np.random.default_rng(1).random(-(-self.rows // self.run), np.float32)
        return np.repeat(draws < self.density, self.run)[: self.rows]

    def indices(self) -> NDArray:
        """Returns row indices in this case's order and dtype, half as many as there are rows."""
        rng, count = np.random.default_rng(2), max(self.rows // 2, 1)
        if self.order == "repeated":
            return rng.choice(rng.integers(0, self.rows, 100), count).astype(self.index)
        indices = rng.integers(0, self.rows, count).astype(self.index)
        return np.sort(indices) if self.order == "sorted" else indices


def cases(factors: list[str], seed: str) -> Iterator[Case]:
    """Yields cases that change one factor at a time, then seeded random combinations.

    The random combinations leave out the largest size.
    """
    rng = random.Random(seed)
    choices = [{name: level} for name in factors for level in FACTORS[name]]
    for _ in range(MIXED_CASES):
        levels = FACTORS | {"size": FACTORS["size"][:-1]}
        choices.append({name: rng.choice(levels[name]) for name in factors})
    for choice in choices:
        if choice.get("view") == "transposed" and choice.get("width", 1) == 1:
            choice["width"] = 100
    yield from (case for case in dict.fromkeys(Case(**own) for own in choices) if case.rows)
