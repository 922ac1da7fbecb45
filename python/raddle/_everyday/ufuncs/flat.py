"""``x.flat``: an array's elements as one sequence, in C order."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from raddle._api.creation import arange
from raddle._everyday.ufuncs.operands import as_array
from raddle._raddle import Array, asarray, flatnonzero

if TYPE_CHECKING:
    from raddle._api.argument_types import ArrayLike, DTypeLike


class Flat:
    """Iterates over the elements of ``base`` in C order, and reads and writes them by position."""

    def __init__(self, base: Array) -> None:
        self.base = base
        self.index = 0

    @property
    def coords(self) -> tuple[int, ...]:
        """The coordinates of the next element."""
        return self._coordinates(self.index)

    def copy(self) -> Array:
        """The elements as a new vector."""
        return self.base.flatten()

    def __len__(self) -> int:
        return self.base.size

    def __iter__(self) -> Flat:
        return self

    def __next__(self) -> Array:
        if self.index >= self.base.size:
            raise StopIteration
        self.index += 1
        return self.base[self._coordinates(self.index - 1)]

    def __getitem__(self, key: Any) -> Array:
        if self.base.flags.c_contiguous:
            key = _single(key)
            picked = self.base.reshape(-1)[key]
            return picked.copy() if key is ... or isinstance(key, slice) else picked
        return self.base[self._coordinates(self._positions(key))]

    def __setitem__(self, key: Any, value: ArrayLike) -> None:
        """As in NumPy, the values are repeated or cut to the number of positions."""
        base, key = self.base, _single(key)
        values = asarray(value, base.dtype, None if isinstance(value, Array) else base.device)
        if values.size == 1 and base.flags.c_contiguous:
            base.reshape(-1)[key] = values.reshape(())
            return
        positions = self._positions(key)
        if isinstance(positions, int):
            if values.size != 1:
                raise ValueError(f"flat: one element cannot hold {values.size} values")
            base[self._coordinates(positions)] = values.reshape(())
        elif values.size:
            values = values.ravel()
            if values.size < positions.size:
                values = values[arange(positions.size, device=base.device) % values.size]
            values = values[: positions.size].reshape(positions.shape)
            if base.flags.c_contiguous:
                base.reshape(-1)[positions] = values
            else:
                base[self._coordinates(positions)] = values

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Any:
        return np.array(self.base.ravel().numpy(), dtype, copy=copy)

    def __eq__(self, other: object) -> Any:
        return self.base.ravel() == other

    def __ne__(self, other: object) -> Any:
        return self.base.ravel() != other

    def __lt__(self, other: ArrayLike) -> Array:
        return self.base.ravel() < other

    def __le__(self, other: ArrayLike) -> Array:
        return self.base.ravel() <= other

    def __gt__(self, other: ArrayLike) -> Array:
        return self.base.ravel() > other

    def __ge__(self, other: ArrayLike) -> Array:
        return self.base.ravel() >= other

    __hash__ = None  # type: ignore[assignment]

    def _positions(self, key: Any) -> int | Array:
        """The checked positions that a key selects, counted from the start."""
        key, size, device = _single(key), self.base.size, self.base.device
        if key is ... or isinstance(key, slice):
            return arange(*(slice(None) if key is ... else key).indices(size), device=device)
        # Indexing a vector that takes no memory raises the usual errors for a bad key.
        as_array(False, device).broadcast_to((size,))[key]
        if isinstance(key, int | np.integer):
            return operator.index(key) % size
        index = asarray(key, device=device)
        return flatnonzero(index) if index.dtype == bool else index.astype(np.int64) % max(size, 1)

    def _coordinates(self, positions: Any) -> tuple[Any, ...]:
        coordinates = []
        for length in self.base.shape[:0:-1]:
            positions, last = divmod(positions, max(length, 1))
            coordinates.append(last)
        return (positions, *reversed(coordinates))[: self.base.ndim]


def _single(key: Any) -> Any:
    if isinstance(key, tuple) and len(key) == 1:
        return key[0]
    if key is None or isinstance(key, tuple):
        raise IndexError(f"flat: the key must be one integer, slice or array, not {key!r}")
    return key
