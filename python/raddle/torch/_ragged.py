"""``Ragged``: a tensor whose rows are grouped into sequences."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch.utils import _pytree

import raddle as rd
from raddle.torch._groups import plan_of
from raddle.torch._memory import copy_to_tensor
from raddle.torch._pooling import groups_of
from raddle.torch._registration import operator, without_derivative


@without_derivative
@operator(lambda offsets, ids: ids.new_empty(ids.shape, dtype=torch.int64))
def sorted_order(offsets: Tensor, ids: Tensor) -> Tensor:
    """Returns the rows in the order of their groups."""
    rows = rd.arange(len(ids), device=str(ids.device))
    return copy_to_tensor(rd.Ragged(rows, plan_of(offsets, ids)).values)


class Ragged:
    """A batch of sequences, whose rows lie one after another in the tensor ``values``.

    ``segments`` is a ``Segments``, or a tensor of ids for ``count`` groups. If the ids are not
    sorted, ``values`` is a differentiable copy in sorted order.
    """

    def __init__(
        self, values: Tensor, segments: rd.Segments | Tensor, *, count: int | None = None
    ) -> None:
        if not isinstance(values, Tensor) or values.dim() == 0:
            raise TypeError("Ragged: values must be a tensor with an axis of rows")
        offsets, ids = groups_of(segments, count)
        if ids is not None:
            if ids.shape[0] != values.shape[0]:
                raise ValueError(
                    f"Ragged: the segments cover {ids.shape[0]} rows, but values has shape"
                    f" {tuple(values.shape)}"
                )
            values = values.index_select(0, sorted_order(offsets, ids).to(values.device))
        self.values, self._offsets = values, offsets

    def with_values(self, values: Tensor) -> Ragged:
        """Returns a batch with the same lengths and new rows."""
        return from_offsets(values, self._offsets)

    @property
    def offsets(self) -> Tensor:
        return self._offsets.clone()

    @property
    def lengths(self) -> Tensor:
        return self._offsets.diff()

    @property
    def segments(self) -> rd.Segments:
        no_columns = rd.empty((len(self.values), 0), device=str(self.values.device))
        return rd.Ragged(no_columns, plan_of(self._offsets, None)).segments

    def __len__(self) -> int:
        return int(self._offsets.shape[0] - 1)

    def __getitem__(self, nth: int) -> Tensor:
        nth = range(len(self))[nth]
        return self.values[int(self._offsets[nth]) : int(self._offsets[nth + 1])]

    def __repr__(self) -> str:
        return f"raddle.torch.Ragged({self.values!r}, lengths={self.lengths!r})"


def from_offsets(values: Tensor, offsets: Tensor) -> Ragged:
    """Shares ``offsets``, which users must never see, since its plan is cached."""
    made = object.__new__(Ragged)
    made.values, made._offsets = values, offsets
    return made


def _flattened(x: Ragged) -> tuple[list[Tensor], Any]:
    return [x.values], _Identity(x._offsets)


class _Identity:
    """Compares a tensor by identity, as the structure of a pytree must be comparable."""

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other.tensor is self.tensor

    def __hash__(self) -> int:
        return id(self.tensor)


# `torch.func` then differentiates the values, and leaves the offsets alone.
_pytree.register_pytree_node(
    Ragged, _flattened, lambda values, offsets: from_offsets(next(iter(values)), offsets.tensor)
)
