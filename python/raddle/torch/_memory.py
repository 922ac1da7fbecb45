"""Converts between tensors and raddle's arrays inside the operators' kernels."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch.utils.dlpack import DLDeviceType

import raddle as rd
from raddle._raddle import _is_on_stream
from raddle.torch._workers import limit_spawned_worker

_CPU = DLDeviceType.kDLCPU, 0


class _ReadyTensor:
    """Exports a tensor without synchronizing any streams, in a third of the time that
    ``Tensor.__dlpack__`` takes."""

    __slots__ = ("device", "tensor")

    def __init__(self, tensor: Tensor, device: tuple[int, int]) -> None:
        self.tensor, self.device = tensor, device

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.device

    def __dlpack__(self, **_: Any) -> Any:
        return torch._C._to_dlpack_versioned(self.tensor)

    def storage_offset(self) -> int:
        """``from_dlpack`` calls this method to recognize a view of freed storage."""
        return int(self.tensor.storage_offset())


def as_array(tensor: Tensor | None) -> Any:
    """Returns an array that shares the tensor's memory, or ``None`` for ``None``."""
    if tensor is None:
        return None
    limit_spawned_worker()
    if tensor.layout is not torch.strided:
        raise TypeError(f"raddle.torch takes dense tensors, not {tensor.layout}")
    # The dispatcher usually applies a tensor's lazy conjugation or negation before the kernel runs,
    # but a dispatch mode can turn that step off.
    if tensor.is_conj() or tensor.is_neg():
        tensor = tensor.resolve_conj().resolve_neg()
    if tensor.is_cpu:
        return rd.from_dlpack(_ReadyTensor(tensor, _CPU))
    if tensor.is_cuda and _is_on_stream(number := tensor.device.index):
        return rd.from_dlpack(_ReadyTensor(tensor, (DLDeviceType.kDLCUDA, number)))
    return rd.from_dlpack(tensor.detach())


def beside(array: rd.Array, *others: rd.Array | None) -> list[Any]:
    """Returns ``others`` on the device of ``array``. Indices may come from another device."""
    return [x if x is None else x.to_device(array.device) for x in others]


def rows_in_bounds(array: rd.Array, rows: rd.Array) -> rd.Array:
    """Returns ``array[rows]`` for rows that raddle has computed, with no wait for a GPU's check."""
    return array[rows] if array.device == "cpu" else rd.take(array, rows, 0, mode="clip")


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def copy_to_tensor(array: rd.Array) -> Tensor:
    """Returns a contiguous copy in memory that PyTorch owns, and so can resize and track across
    streams."""
    if array.device == "cpu":
        imported = torch.from_dlpack(rd.asarray(array, order="C"))
        return imported.clone(memory_format=torch.contiguous_format)
    dtype = getattr(torch, array.dtype.name)
    out = torch.empty(array.shape, dtype=dtype, device=str(array.device))
    as_array(out)[...] = array
    return out


def move_to_tensor(array: rd.Array) -> Tensor:
    """Works like ``copy_to_tensor``, but shares the memory of a CPU array that nobody else has."""
    return torch.from_dlpack(array) if array.device == "cpu" else copy_to_tensor(array)
