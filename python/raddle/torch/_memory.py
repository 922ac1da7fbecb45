"""Converts between tensors and raddle's arrays inside the operators' kernels.

The conversions use DLPack, which also synchronizes the two libraries' CUDA streams.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils.dlpack import DLDeviceType

import raddle as rd
from raddle.torch._workers import limit_spawned_worker


class _HostTensor:
    """Exports a CPU tensor in a third of the time that ``Tensor.__dlpack__`` takes."""

    __slots__ = ("tensor",)

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor

    def __dlpack_device__(self) -> tuple[int, int]:
        return DLDeviceType.kDLCPU, 0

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
        return rd.from_dlpack(_HostTensor(tensor))
    # PyTorch only exports from its current GPU.
    with torch.cuda.device_of(tensor):
        return rd.from_dlpack(tensor.detach())


def beside(array: rd.Array, *others: rd.Array | None) -> list[Any]:
    """Returns ``others`` on the device of ``array``. Indices may come from another device."""
    return [x if x is None else x.to_device(array.device) for x in others]


def write_into(out: Tensor, write: Callable[..., Any], *args: Any) -> Any:
    """Fills the new tensor ``out`` by calling ``write(array, *args)``, and returns that result."""
    if out.is_cpu:
        return write(as_array(out), *args)
    # raddle writes to a temporary array. PyTorch then copies that array on the caller's stream, so
    # the caller's later work on that stream is ordered after the write.
    array = rd.empty(tuple(out.shape), dtype_name(out.dtype), device=str(out.device))
    returned = write(array, *args)
    with torch.cuda.device_of(out):
        out.copy_(torch.from_dlpack(array))
    return returned


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def copy_to_tensor(array: rd.Array) -> Tensor:
    """Returns a contiguous copy in memory that PyTorch owns, and so can resize and track across
    streams."""
    imported = torch.from_dlpack(rd.asarray(array, order="C"))
    return imported.clone(memory_format=torch.contiguous_format)
