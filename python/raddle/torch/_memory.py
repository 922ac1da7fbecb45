"""Passes memory between PyTorch and raddle, for kernels. DLPack orders CUDA's streams."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils.dlpack import DLDeviceType

import raddle as rd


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
        """``from_dlpack`` asks for it, to recognize a view of freed storage."""
        return int(self.tensor.storage_offset())


def shared(tensor: Tensor | None) -> Any:
    """An array over the tensor's own memory."""
    if tensor is None:
        return None
    if tensor.layout is not torch.strided:
        raise TypeError(f"raddle.torch takes dense tensors, not {tensor.layout}")
    # The dispatcher resolves lazy bits, unless a mode that has turned that off calls the operator.
    if tensor.is_conj() or tensor.is_neg():
        tensor = tensor.resolve_conj().resolve_neg()
    if tensor.is_cpu:
        return rd.from_dlpack(_HostTensor(tensor))
    # PyTorch only exports from its current GPU.
    with torch.cuda.device_of(tensor):
        return rd.from_dlpack(tensor.detach())


def fill(out: Tensor, write: Callable[..., Any], *args: Any) -> Any:
    """Calls ``write(array, *args)``, where ``array`` stands for the new tensor ``out``."""
    if out.is_cpu:
        return write(shared(out), *args)
    # PyTorch copies the result on the caller's stream, so that its own later work is in order.
    array = rd.empty(tuple(out.shape), dtype_name(out.dtype), device=str(out.device))
    returned = write(array, *args)
    with torch.cuda.device_of(out):
        out.copy_(torch.from_dlpack(array))
    return returned


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def owned(array: rd.Array) -> Tensor:
    """A contiguous copy in PyTorch's memory, which PyTorch can resize and track across streams."""
    lent = torch.from_dlpack(rd.asarray(array, order="C"))
    return lent.clone(memory_format=torch.contiguous_format)
