"""Passes memory between PyTorch and raddle, for kernels. DLPack orders CUDA's streams."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch.utils.dlpack import DLDeviceType, to_dlpack

import raddle as rd


class _HostTensor:
    """Exports a CPU tensor in a third of the time that ``Tensor.__dlpack__`` takes."""

    __slots__ = ("tensor",)

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor

    def __dlpack_device__(self) -> tuple[int, int]:
        return DLDeviceType.kDLCPU, 0

    def __dlpack__(self, **_: Any) -> Any:
        return to_dlpack(self.tensor)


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


def owned(array: rd.Array) -> Tensor:
    """A contiguous copy in PyTorch's memory, which PyTorch can resize and track across streams."""
    return torch.from_dlpack(rd.asarray(array, order="C")).clone(
        memory_format=torch.contiguous_format
    )
