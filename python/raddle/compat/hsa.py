"""The interface of ``numba.hsa`` and ``numba.roc``, on the default device.

Dimension 0 varies fastest here, the reverse of raddle's own kernels.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

import raddle as rd
from raddle.compat import _hsa_language as language

CLK_LOCAL_MEM_FENCE = 1
CLK_GLOBAL_MEM_FENCE = 2

Sizes = int | Sequence[int]


def is_available() -> bool:
    return True


def get_work_dim() -> int:
    ndim: int = language.launch_ndim()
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
    language.fence()


class shared:
    array = staticmethod(rd.shared)


atomic = rd.atomic


class DeviceNDArray:
    """An array on the default device. The attribute ``array`` is the underlying ``rd.Array``."""

    def __init__(self, array: rd.Array) -> None:
        self.array = array
        self.shape, self.strides, self.dtype = array.shape, array.strides, array.dtype
        self.size, self.ndim = array.size, array.ndim

    def copy_to_host(
        self, ary: npt.NDArray[Any] | None = None, stream: object = None
    ) -> npt.NDArray[Any]:
        if ary is None:
            return self.array.numpy().copy()
        ary[...] = self.array.numpy()
        return ary

    def copy_to_device(self, ary: Any, stream: object = None) -> None:
        self.array[...] = _unwrapped(ary)

    def __len__(self) -> int:
        return len(self.array)


def to_device(
    obj: Any, stream: object = None, copy: bool = True, to: DeviceNDArray | None = None
) -> DeviceNDArray:
    to = to or device_array_like(np.asarray(obj))
    if copy:
        to.copy_to_device(obj)
    return to


def device_array(
    shape: Sizes, dtype: Any = np.float64, strides: None = None, order: Any = "C"
) -> DeviceNDArray:
    if strides is not None:
        raise ValueError("device_array: strides must be None; choose the layout with order")
    return DeviceNDArray(rd.empty(shape, dtype, order))


def device_array_like(ary: Any) -> DeviceNDArray:
    return device_array(ary.shape, ary.dtype)


def _unwrapped(value: Any) -> Any:
    return value.array if isinstance(value, DeviceNDArray) else value


def _listed(sizes: Sizes, ndim: int = 0) -> list[int]:
    lengths = list(sizes) if isinstance(sizes, Sequence) else [sizes]
    return lengths + [1] * (ndim - len(lengths))


def _parse(signature: Any) -> list[tuple[np.dtype[Any], int]]:
    """Returns each argument's dtype and number of axes, from a string or from Numba's types."""
    if not isinstance(signature, str):
        return [*map(_parse_type, getattr(signature, "args", signature))]
    spellings = {"boolean": "bool", "float_": "float32", "int_": "int64"}
    found = re.findall(r"(\w+)\s*(?:\[([^\]]*)\])?", signature[signature.find("(") + 1 :])
    return [
        (np.dtype(spellings.get(name, name)), axes.count(",") + 1 if axes else 0)
        for name, axes in found
    ]


def _parse_type(declared: Any) -> tuple[np.dtype[Any], int]:
    name = getattr(declared, "__name__", None) or str(getattr(declared, "dtype", declared))
    return np.dtype(name), getattr(declared, "ndim", 0)


def _declared(function: Callable[..., Any], signature: Any) -> Callable[..., Any]:
    if isinstance(signature, str):
        written = signature[: max(signature.find("("), 0)].strip()
        results = _parse(written) if written not in ("void", "none") else []
    else:
        own = getattr(signature, "return_type", None)
        is_void = own is None or getattr(own, "name", "") in ("void", "none")
        results = [] if is_void else [_parse_type(own)]
    parameters, result = (
        [(dtype.name, ndim) for dtype, ndim in types] for types in (_parse(signature), results)
    )
    return language.with_signature(function, parameters, result[0] if result else None)


@functools.lru_cache(256)
def _with_partial_groups(function: Callable[..., Any]) -> rd.Kernel:
    """Wraps a kernel function, so that work-items beyond the requested size return at once."""

    def partial_groups(width: int, height: int, depth: int, *args: Any) -> None:
        if get_global_id(0) >= width or get_global_id(1) >= height or get_global_id(2) >= depth:
            return
        function(*args)

    return language.PartialGroupsKernel(partial_groups)


class HSAKernel:
    """A kernel and its launch configuration, which by default is a single work-item."""

    def __init__(
        self,
        kernel: rd.Kernel,
        types: list[tuple[np.dtype[Any], int]] | None,
        launch: Callable[..., None],
    ) -> None:
        self.py_func, self._kernel, self._types, self._launch = (
            kernel.py_func,
            kernel,
            types,
            launch,
        )

    def __getitem__(self, grid: tuple[Any, ...]) -> HSAKernel:
        """``fn[groups, group_size]``, with an optional stream, which is ignored."""
        ndim = max(len(_listed(sizes)) for sizes in grid[:2])
        groups, size = (_listed(sizes, ndim)[::-1] for sizes in grid[:2])
        return HSAKernel(self._kernel, self._types, self._kernel[groups, size])

    def configure(
        self, global_size: Sizes, local_size: Sizes | None = None, stream: object = None
    ) -> HSAKernel:
        """Sets the total number of work-items and the group size. The last group may be partial."""
        ndim = max(len(_listed(sizes)) for sizes in (global_size, local_size or 1))
        totals, size = _listed(global_size, ndim), _listed(local_size or 1, ndim)
        groups = [-(-total // own) for total, own in zip(totals, size, strict=True)]
        if not any(total % own for total, own in zip(totals, size, strict=True)):
            return self[groups, size]
        launch = _with_partial_groups(self.py_func)[groups[::-1], size[::-1]]
        return HSAKernel(self._kernel, self._types, functools.partial(launch, *_listed(totals, 3)))

    def forall(self, nelem: int, local_size: int = 64, stream: object = None) -> HSAKernel:
        return self.configure(nelem, min(nelem, local_size))

    def __call__(self, *args: Any) -> None:
        values = [*map(_unwrapped, args)]
        if self._types is not None:
            if len(values) != len(self._types):
                raise TypeError(
                    f"the signature has {len(self._types)} arguments, not {len(values)}"
                )
            for nth, (value, (dtype, ndim)) in enumerate(zip(values, self._types, strict=True)):
                if ndim == 0:
                    values[nth] = dtype.type(value)
                elif (getattr(value, "dtype", None), np.ndim(value)) != (dtype, ndim):
                    raise TypeError(
                        f"argument {nth} must be a {ndim}-d array of {dtype}, as the signature says"
                    )
        self._launch(*values)


def jit(signature: Any = None, device: bool = False) -> Any:
    """Makes a kernel, or with ``device=True`` a function that kernels call.

    A signature casts the scalars and the result, and checks the arrays.
    """
    is_bare = hasattr(signature, "__code__")
    is_typed = signature is not None and not is_bare

    def decorate(function: Callable[..., Any]) -> Any:
        if device:
            return _declared(function, signature) if is_typed else function
        kernel = language.NumbaKernel(function)
        return HSAKernel(kernel, _parse(signature) if is_typed else None, kernel[1, 1])

    return decorate(signature) if is_bare else decorate
