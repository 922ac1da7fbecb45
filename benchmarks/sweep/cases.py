"""The factors that the sweep varies, and the input data for each combination of them."""

import dataclasses
import random
from collections.abc import Iterator
from typing import Any

import numpy as np
import numpy.typing as npt

NDArray = npt.NDArray[Any]
Factors = dict[str, list[Any]]
"""The levels to try for some of the fields of a `Case`."""

LAYOUTS: Factors = {
    "width": [1, 2, 3, 10, 100, 1000],
    "view": ["contiguous", "transposed", "stepped", "reversed"],
}
SIZES: Factors = {"size": [10**2, 10**3, 10**4, 10**5, 10**6, 4 * 10**6, 10**7, 10**8]}
ARRAYS: Factors = {"dtype": ["uint8", "int16", "float32", "float64", "complex128"]}
ARRAYS |= SIZES | LAYOUTS
# Operations that NumPy does slowly use smaller sizes.
REALS: Factors = {
    "dtype": ["bool", "uint8", "int16", "int32", "int64", "float16", "float32", "float64"],
    "size": [10**2, 10**4, 10**6, 10**7],
}
REALS |= LAYOUTS
MASKS: Factors = {"density": [0.001, 0.01, 0.1, 0.5, 0.9, 0.999], "run": [1, 1000]}
INDICES: Factors = {"order": ["random", "sorted", "repeated"], "index": ["int32", "int64"]}
GROUPS: Factors = {"length": [2, 8, 100, 10**4, 10**6]}
KEYS: Factors = {"keys": ["random", "sorted", "reversed", "runs", "few", "constant"]}
MIXED_CASES = 14


@dataclasses.dataclass(frozen=True)
class Case:
    """One combination of factors: an array of `size` elements, in rows of `width`.

    The case's mask selects the fraction `density` of the rows, in runs of `run` consecutive rows.
    Its groups have `length` rows on average.
    """

    dtype: str = "float32"
    size: int = 4 * 10**6
    width: int = 1
    view: str = "contiguous"
    density: float = 0.5
    run: int = 1
    order: str = "random"
    index: str = "int64"
    length: int = 8
    keys: str = "random"

    def describe(self, base: "Case") -> str:
        """Lists the factors in which this case differs from `base`."""
        changed = [(name, own) for name, own in vars(self).items() if own != vars(base)[name]]
        return ", ".join(f"{name} {level}" for name, level in changed) or "the base case"

    @property
    def rows(self) -> int:
        return self.size // self.width

    def values(self, rows: int) -> NDArray:
        """Returns `rows` rows of -1, 0 and 1, whose sums are exact in any order."""
        some = np.random.default_rng(0).integers(-1, 2, 100_003).astype(self.dtype)
        return np.resize(some, (rows, self.width) if self.width > 1 else rows)

    def array(self) -> NDArray:
        return self.laid_out(self.values(self.rows))

    def laid_out(self, values: NDArray) -> NDArray:
        """Returns the same values, in this case's kind of view."""
        if self.view == "stepped":
            return values.repeat(2, 0)[::2]
        if self.view == "transposed":
            return np.asfortranarray(values)
        return values[::-1].copy()[::-1] if self.view == "reversed" else values

    def spread_values(self, seed: int = 4) -> NDArray:
        """Returns random values that span much of the dtype, but never reach its limits."""
        rng, dtype = np.random.default_rng(seed), np.dtype(self.dtype)
        shape = (self.rows, self.width) if self.width > 1 else (self.rows,)
        if dtype.kind in "iu":
            return rng.integers(np.iinfo(dtype).min + 1, np.iinfo(dtype).max, shape, dtype)
        draws = rng.random(shape, np.float32)
        return draws < self.density if dtype.kind == "b" else (draws - 0.5).astype(dtype)

    def sort_keys(self) -> NDArray:
        """Returns values whose order along the last axis is the one that `keys` names."""
        values = self.spread_values()
        if self.keys in ("few", "constant"):
            choices = values.ravel()[: 10 if self.keys == "few" else 1]
            values = np.random.default_rng(5).choice(choices, values.shape)
        elif self.keys != "random":
            for run in np.array_split(values, 5 if self.keys == "runs" else 1, axis=-1):
                run.sort()
        return self.laid_out(values[..., ::-1].copy() if self.keys == "reversed" else values)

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

    def offsets(self) -> NDArray:
        """Returns the offsets of groups of random length, of which none is empty."""
        lengths = np.random.default_rng(3).geometric(1 / self.length, self.rows // self.length)
        ends = lengths.cumsum()
        return np.concatenate([[0], ends[ends < self.rows], [self.rows]])


def cases(base: Case, factors: Factors, seed: str, largest: int) -> Iterator[Case]:
    """Yields cases that change one factor of `base` at a time, then seeded random combinations.

    The combinations leave out the largest size. Sizes above `largest` are reduced to it.
    """
    rng = random.Random(seed)
    choices = [{name: level} for name, levels in factors.items() for level in levels]
    mixed = factors | {"size": factors["size"][:-1]}
    choices += [{name: rng.choice(mixed[name]) for name in mixed} for _ in range(MIXED_CASES)]
    if "length" in factors:
        # Long groups behave unlike short ones, so try them with every dtype and in Fortran order.
        choices += [{"length": 10**4, "dtype": dtype} for dtype in factors["dtype"]]
    if "length" in factors and "transposed" in factors["view"]:
        choices += [{"length": 100, "view": "transposed", "dtype": own} for own in factors["dtype"]]
    for choice in choices:
        choice["size"] = min(choice.get("size", base.size), largest)
        if choice.get("view") == "transposed" and choice.get("width", 1) == 1:
            choice["width"] = 100
    distinct = dict.fromkeys(dataclasses.replace(base, **own) for own in choices)
    yield from (case for case in distinct if case.rows)
