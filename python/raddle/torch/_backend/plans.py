"""Sorts a graph's edges by the row that a scatter sends them to."""

from __future__ import annotations

import functools

import torch
from torch import Tensor

import raddle as rd
from raddle.torch._groups import offsets_of
from raddle.torch._memory import as_array, move_to_tensor
from raddle.torch._streams import check_can_wait


def _check_index(index: Tensor, least: int, length: int) -> None:
    check_can_wait("index", index.is_cuda)
    for number in map(int, index.aminmax() if index.numel() else ()):
        if not least <= number < length:
            raise IndexError(f"index {number} is out of bounds for dimension 0 with size {length}")


class Plan:
    """Each part is computed when it is first needed, because small graphs run unfused."""

    is_pure = True

    def __init__(self, index: Tensor, count: int, wraps: bool) -> None:
        self.index, self.count, self._wraps = index, count, wraps

    @functools.cached_property
    def _sorted(self) -> rd.Ragged:
        index = self.index.flatten()
        _check_index(index, -self.count if self._wraps else 0, self.count)
        ids = as_array(torch.where(index < 0, index + self.count, index) if self._wraps else index)
        dtype = rd.int32 if len(index) < 2**31 else rd.int64
        edges = rd.arange(len(index), dtype=dtype, device=ids.device)
        return rd.Ragged(edges, rd.Segments.from_ids(ids, self.count))

    @functools.cached_property
    def order(self) -> Tensor:
        """The edges, by group and then in their own order."""
        with torch.inference_mode(False):
            return move_to_tensor(self._sorted.values)

    @functools.cached_property
    def offsets(self) -> Tensor:
        with torch.inference_mode(False):
            return offsets_of(self._sorted.segments)

    def in_order(self, rows: Tensor) -> Tensor:
        if rows.shape[0] != self.index.shape[0]:
            raise RuntimeError(
                f"a tensor has {len(rows)} rows, but there are {len(self.index)} edges"
            )
        with torch.inference_mode(False):
            return move_to_tensor(rd.take(as_array(rows), self._sorted.values, axis=0))

    @property
    def nbytes(self) -> int:
        return int(4 * self.index.shape[0] + 16 * self.count)


class SortedRows:
    """An edge value that has no gradient, in the order of a plan."""

    is_pure = True

    def __init__(self, plan: Plan, rows: Tensor, table_length: int | None, wraps: bool) -> None:
        """If ``table_length`` is given, the rows are indices into a table of that length."""
        self._plan, self.unsorted = plan, rows
        self._table_length, self._wraps = table_length, wraps

    @functools.cached_property
    def rows(self) -> Tensor:
        rows, length = self.unsorted, self._table_length
        if length is not None:
            _check_index(rows, -length if self._wraps else 0, length)
            rows = (rows.int() if length < 2**31 else rows).flatten()
        return self._plan.in_order(rows)

    @property
    def nbytes(self) -> int:
        return int(self.unsorted.nbytes)
