"""Contexts, and pygpu's exceptions."""

from __future__ import annotations

import os
import re
from typing import Any, NoReturn, Self

import raddle as rd
from raddle._raddle import _profile
from raddle.compat._wrappers import reraised_as, unsupported_getattr

COVERAGE = (
    "contexts, arrays, C kernels, elemwise and reductions,"
    " but not BLAS, collectives, IPC or the C API"
)


class GpuArrayException(Exception):
    pass


class UnsupportedException(GpuArrayException):
    pass


class ShapeError(GpuArrayException, ValueError):
    """A bad reshape. pygpu raises ``GpuArrayException`` for it, and NumPy ``ValueError``."""


class Unpicklable:
    def __reduce__(self) -> NoReturn:
        raise RuntimeError(
            f"a {type(self).__name__} cannot be pickled; numpy.asarray gives an array that can"
        )


class GpuContext(Unpicklable):
    """A handle on the raddle ``device``. Contexts on one device share its memory and queue."""

    __getattr__ = unsupported_getattr("GpuContext", COVERAGE)

    def __init__(self, device: str) -> None:
        self.device, self.kind = rd.Device(device), device.partition(":")[0].encode()
        properties = self._properties()
        self.devname, self.bin_id = properties["name"], properties["toolchain"].encode()
        self.numprocs, self.lmemsize = properties["processors"], properties["shared_memory"]
        self.total_gmem, self.largest_memblock = properties["memory"], properties["largest_block"]
        self.maxlsize0 = self.maxlsize1 = properties["largest_group"]
        self.maxlsize2 = min(properties["largest_group"], 64)
        self.maxgsize0, self.maxgsize1, self.maxgsize2 = 2**31 - 1, 65535, 65535

    def _properties(self) -> dict[str, Any]:
        if self.device != "cpu":
            return _profile(self.device)
        sizes = dict.fromkeys(
            ["memory", "free_memory", "largest_block"],
            os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"),
        )
        return sizes | {
            "name": "cpu",
            "toolchain": rd.get_simd_level(),
            "processors": rd.get_num_threads(),
            "shared_memory": 0,
            "largest_group": 1,
        }

    @property
    def free_gmem(self) -> int:
        """The free memory in bytes. Only CUDA reports it, so other devices give their total."""
        return int(self._properties()["free_memory"])

    @property
    def unique_id(self) -> NoReturn:
        raise UnsupportedException(f"raddle does not know the bus address of {self.device}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        pass


def check_runs_c(context: GpuContext, operation: str, instead: str) -> None:
    if context.kind == b"cpu":
        raise UnsupportedException(
            f"{operation}: C runs on a cudaN or openclP:D context, not on cpu; {instead} there"
        )


def _platforms(kind: str) -> dict[int, list[str]]:
    if kind not in ("cuda", "opencl"):
        raise ValueError(f"the kind of device is {kind!r}, but must be 'cuda' or 'opencl'")
    found: dict[int, list[str]] = {}
    for name in map(str, rd.devices()):
        if name.startswith(kind):
            found.setdefault(_profile(name)["platform"] if kind == "opencl" else 0, []).append(name)
    return found


def count_platforms(kind: str) -> int:
    return max(_platforms(kind), default=-1) + 1


def count_devices(kind: str, platform: int) -> int:
    return len(_platforms(kind).get(platform, []))


def init(
    dev: str,
    sched: str = "default",
    single_stream: bool = False,
    kernel_cache_path: object = None,
    max_cache_size: int = 0,
    initial_cache_size: int = 0,
) -> GpuContext:
    """A context on ``"cudaN"``, ``"openclP:D"`` or ``"cpu"``. The other arguments are ignored."""
    name = dev
    if found := re.fullmatch(r"opencl(\d+):(\d+)", dev):
        names = _platforms("opencl").get(int(found[1]), [])
        if int(found[2]) >= len(names):
            raise ValueError(
                f"init: there is no {dev}, as that platform has {len(names)} devices;"
                " python -m raddle lists them"
            )
        name = names[int(found[2])]
    elif found := re.fullmatch(r"cuda(\d*)", dev):
        name = f"cuda:{found[1] or 0}"
    elif dev != "cpu":
        raise ValueError(f"init: {dev!r} is not of the form 'cudaN', 'openclP:D' or 'cpu'")
    with reraised_as(GpuArrayException, RuntimeError):
        return GpuContext(name)


_default: list[GpuContext | None] = [None]


def get_default_context() -> GpuContext | None:
    return _default[0]


def set_default_context(ctx: GpuContext | None) -> None:
    _default[0] = ctx and context_or_default(ctx)


def context_or_default(context: GpuContext | None) -> GpuContext:
    context = context or get_default_context()
    if not isinstance(context, GpuContext):
        raise TypeError(
            "No context specified." if context is None else f"{context!r} is not a GpuContext"
        )
    return context
