"""Numba's devices and contexts. There is one of each, for raddle's default device."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import raddle as rd
from raddle._raddle import _default_device, _profile
from raddle.compat._wrappers import unsupported_getattr


class MemoryInfo(NamedTuple):
    free: int
    total: int


def _properties() -> dict[str, Any]:
    if _default_device() != "cpu":
        return _profile(_default_device())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return {
        "name": f"cpu ({rd.get_simd_level()})",
        "processors": rd.get_num_threads(),
        "largest_group": 1024,
        "shared_memory": 48 * 1024,
        "memory": memory,
        "free_memory": memory,
    }


class Device:
    """The limits that programs read to size their launches. The CPU reports a typical GPU's."""

    __getattr__ = unsupported_getattr("Device", "the name, and the limits of a launch")

    id = 0
    WARP_SIZE = 32
    MAX_GRID_DIM_X, MAX_GRID_DIM_Y, MAX_GRID_DIM_Z = 2**31 - 1, 65535, 65535
    # Programs test this before they use a feature. 5.0 promises the least that Numba supports.
    compute_capability = COMPUTE_CAPABILITY = (5, 0)

    def __init__(self) -> None:
        properties = _properties()
        self.name: bytes = properties["name"].encode()
        self.MULTIPROCESSOR_COUNT: int = properties["processors"]
        self.MAX_SHARED_MEMORY_PER_BLOCK: int = properties["shared_memory"]
        self.MAX_THREADS_PER_BLOCK = min(properties["largest_group"], 1024)
        self.MAX_BLOCK_DIM_X = self.MAX_BLOCK_DIM_Y = self.MAX_THREADS_PER_BLOCK
        self.MAX_BLOCK_DIM_Z = min(self.MAX_THREADS_PER_BLOCK, 64)

    def reset(self) -> None:
        close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        pass

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Device)

    def __hash__(self) -> int:
        return self.id

    def __repr__(self) -> str:
        return f"<raddle device {_default_device()} {self.name.decode()!r}>"


class _Devices:
    """The list ``cuda.gpus``. It reads the device only when asked, so importing loads no driver."""

    def __len__(self) -> int:
        return 1

    def __iter__(self) -> Iterator[Device]:
        yield Device()

    def __getitem__(self, device_id: int | slice) -> Any:
        if isinstance(device_id, slice):
            return [*self][device_id]
        if device_id not in (0, -1):
            raise IndexError(
                f"there is no device {device_id}: the only one is raddle's default device,"
                f" {_default_device()}; set RADDLE_DEVICE to choose another"
            )
        return Device()

    @property
    def current(self) -> Device:
        return Device()

    def __repr__(self) -> str:
        return repr(self.current)


gpus = _Devices()


class Context:
    __getattr__ = unsupported_getattr("Context", "device, get_memory_info, synchronize and reset")

    def __init__(self, devnum: int | None = None) -> None:
        self.device = gpus[devnum or 0]

    def get_memory_info(self) -> MemoryInfo:
        """Only CUDA reports its free memory, so the other devices give their total twice."""
        properties = _properties()
        return MemoryInfo(properties["free_memory"], properties["memory"])

    def synchronize(self) -> None:
        rd.synchronize()

    def reset(self) -> None:
        close()


def is_available() -> bool:
    return True


def detect() -> bool:
    """Prints the device that kernels run on."""
    print(f"Found 1 device\nid 0    {Device().name.decode()}    [raddle's {_default_device()}]")
    return True


def get_current_device() -> Device:
    return gpus.current


def select_device(device_id: int) -> Device:
    device: Device = gpus[device_id]
    return device


def list_devices() -> _Devices:
    return gpus


def close() -> None:
    """Frees the cached memory. Device arrays stay valid."""
    rd.synchronize()
    rd.empty_cache()


@contextlib.contextmanager
def defer_cleanup() -> Iterator[None]:
    """Does nothing, because raddle keeps freed memory for reuse anyway."""
    yield
