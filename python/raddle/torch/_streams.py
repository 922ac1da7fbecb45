"""Runs the operators' CUDA kernels on PyTorch's current stream, in memory from PyTorch's allocator.

The kernels are then in order with PyTorch's own, and a CUDA graph can capture those that do not
wait for the GPU.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from raddle._raddle import _on_stream


def _allocate(device: torch.device, size: int) -> tuple[int, Tensor]:
    block = torch.empty(size, dtype=torch.uint8, device=device)
    return block.data_ptr(), block


def on_current_stream(kernel: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps a kernel that has a CUDA tensor among its arguments, or in a list among them."""

    def run(*args: Any) -> Any:
        operands = (x for arg in args for x in (arg if isinstance(arg, list) else [arg]))
        device = next(x.device for x in operands if isinstance(x, Tensor) and x.is_cuda)
        stream = torch._C._cuda_getCurrentRawStream(device.index)
        return _on_stream(device.index, stream, functools.partial(_allocate, device), kernel, *args)

    return run


def check_can_wait(name: str, on_cuda: bool) -> None:
    """Raises before a step that waits for the GPU outside raddle, which would end a capture."""
    if on_cuda and torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing():
        raise RuntimeError(
            f"{name}: a CUDA graph cannot capture this call, because it must wait for the GPU;"
            " make the call before the capture"
        )
