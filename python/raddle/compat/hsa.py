"""The interface of ``numba.hsa`` and ``numba.roc``, on the default device.

Dimension 0 varies fastest here, the reverse of raddle's own kernels.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import raddle as rd
from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.extensions import Intrinsic
from raddle._compiler.frontend.functions.work_items import along_dimension
from raddle._compiler.frontend.values import Number, literal
from raddle.compat.numba import _signatures
from raddle.compat.numba._device_arrays import (  # noqa: F401
    DeviceNDArray,
    device_array,
    device_array_like,
    to_device,
    unwrapped,
)
from raddle.compat.numba._dialect import DialectKernel, WideIntegers, intrinsic, lower_fence
from raddle.compat.numba._grids import Sizes, listed, reversed_grid

CLK_LOCAL_MEM_FENCE = 1
CLK_GLOBAL_MEM_FENCE = 2

_launch_ndim = intrinsic("get_work_dim", lambda builder: literal(builder.kernel.ndim))
_fence = intrinsic("mem_fence", lower_fence)


def is_available() -> bool:
    return True


def get_work_dim() -> int:
    ndim: int = _launch_ndim()
    return ndim


def get_global_id(dim: int) -> int:
    return rd.global_id(get_work_dim() - 1 - dim)


def get_local_id(dim: int) -> int:
    return rd.local_id(get_work_dim() - 1 - dim)


def get_group_id(dim: int) -> int:
    return rd.group_id(get_work_dim() - 1 - dim)


def get_global_size(dim: int) -> int:
    return rd.global_size(get_work_dim() - 1 - dim)


def get_local_size(dim: int) -> int:
    return rd.local_size(get_work_dim() - 1 - dim)


def get_num_groups(dim: int) -> int:
    return rd.num_groups(get_work_dim() - 1 - dim)


def barrier(flags: int = CLK_GLOBAL_MEM_FENCE) -> None:
    """Waits for the group, and fences both local and global memory whatever the flags say."""
    rd.barrier()


def mem_fence(flags: int = CLK_GLOBAL_MEM_FENCE) -> None:
    _fence()


class shared:
    array = staticmethod(rd.shared)


atomic = rd.atomic


def _lower_requested_size(builder: Builder, d: Any = None, /) -> Number:
    return along_dimension(builder, d, lambda axis: builder.arguments[axis], 1)


class _PartialGroups(WideIntegers):
    """The language of a kernel whose launch is rounded up to whole groups.

    The first three arguments are the numbers of work-items that the user asked for, fastest axis
    first. ``global_size`` returns those numbers instead of the rounded ones.
    """

    def adapt_call(
        self, builder: Builder, function: Any, arguments: list[Any]
    ) -> tuple[Any, list[Any]]:
        if function is rd.global_size:
            return intrinsic("global_size", _lower_requested_size), arguments
        return super().adapt_call(builder, function, arguments)


@functools.lru_cache(256)
def _with_partial_groups(function: Callable[..., Any]) -> rd.Kernel:
    """Wraps a kernel function, so that work-items beyond the requested size return at once."""

    def partial_groups(width: int, height: int, depth: int, *args: Any) -> None:
        if get_global_id(0) >= width or get_global_id(1) >= height or get_global_id(2) >= depth:
            return
        function(*args)

    return DialectKernel(partial_groups, _PartialGroups())


class HSAKernel:
    """A kernel and its launch configuration, which by default is a single work-item."""

    def __init__(
        self,
        kernel: rd.Kernel,
        signatures: list[_signatures.Signature],
        launch: Callable[..., None],
    ) -> None:
        self.py_func = kernel.py_func
        self._kernel, self._signatures, self._launch = kernel, signatures, launch

    def __getitem__(self, grid: tuple[Any, ...]) -> HSAKernel:
        """``fn[groups, group_size]``, with an optional stream, which is ignored."""
        return HSAKernel(self._kernel, self._signatures, self._kernel[reversed_grid(*grid[:2])])

    def configure(
        self, global_size: Sizes, local_size: Sizes | None = None, stream: object = None
    ) -> HSAKernel:
        """Sets the total number of work-items and the group size. The last group may be partial."""
        ndim = max(len(listed(sizes)) for sizes in (global_size, local_size or 1))
        totals, size = listed(global_size, ndim), listed(local_size or 1, ndim)
        groups = [-(-total // own) for total, own in zip(totals, size, strict=True)]
        if not any(total % own for total, own in zip(totals, size, strict=True)):
            return self[groups, size]
        launch = _with_partial_groups(self.py_func)[groups[::-1], size[::-1]]
        return HSAKernel(
            self._kernel, self._signatures, functools.partial(launch, *listed(totals, 3))
        )

    def forall(self, nelem: int, local_size: int = 64, stream: object = None) -> HSAKernel:
        return self.configure(nelem, min(nelem, local_size))

    def __call__(self, *args: Any) -> None:
        self._launch(*_signatures.launch_arguments(self._signatures, [*map(unwrapped, args)]))


def jit(signature: Any = None, device: bool = False) -> Any:
    """Makes a kernel, or with ``device=True`` a function that kernels call.

    A signature casts the scalars and the result, and checks the arrays.
    """
    is_bare = hasattr(signature, "__code__")
    signatures = [] if is_bare else _signatures.parse_all(signature)

    def decorate(function: Callable[..., Any]) -> Any:
        if not device:
            kernel = DialectKernel(function, WideIntegers())
            return HSAKernel(kernel, signatures, kernel[1, 1])
        if not signatures:
            return function
        return Intrinsic(function, functools.partial(_signatures.inline, function, signatures))

    return decorate(signature) if is_bare else decorate
