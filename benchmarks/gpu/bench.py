"""Puts data on the device for each library, and times calls that only queue their work."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import numpy.typing as npt
import raddle as rd
import torch

from benchmarks.harness import Call

NDArray = npt.NDArray[Any]


class Bench:
    """On an OpenCL device the peers stay on the host, NumPy standing in for CuPy."""

    def __init__(self, device: str, scale: float) -> None:
        self.device, self.scale, self.rng = device, scale, np.random.default_rng(0)
        self.is_cuda = device.startswith("cuda")
        self.xp: Any = np
        self.xp_name, self.torch_device = "NumPy", "cpu"
        if self.is_cuda:
            import cupy

            self.xp, self.xp_name, self.torch_device = cupy, "CuPy", device
            cupy.cuda.Device(int(device.partition(":")[2] or 0)).use()

    def size(self, on_cpu: int, power: float = 1) -> int:
        """The length that stands for one of the CPU's, if `power` of the growth falls to it."""
        return max(int(on_cpu * self.scale**power), 1)

    def floats(self, *shape: int) -> NDArray:
        return self.rng.random(shape, np.float32)

    def mask(self, density: float, *shape: int) -> NDArray:
        return self.floats(*shape) < density

    def upload(self, *arrays: NDArray) -> tuple[list[Any], list[Any], list[Any]]:
        """Copies for raddle, PyTorch and CuPy."""
        return (
            [rd.array(array, device=self.device) for array in arrays],
            [torch.from_numpy(array).to(self.torch_device, copy=True) for array in arrays],
            [self.xp.array(array) for array in arrays],
        )

    def wait(self) -> None:
        rd.synchronize()
        if self.is_cuda:
            torch.cuda.synchronize(self.device)

    def release(self) -> None:
        rd.empty_cache()
        if self.is_cuda:
            torch.cuda.empty_cache()
            self.xp.get_default_memory_pool().free_all_blocks()

    def seconds(self, call: Call) -> float:
        """The median of calls that are each waited for."""
        times: list[float] = []
        self.wait()
        while len(times) < 3 or (sum(times) < 0.3 and len(times) < 50):
            started = time.perf_counter()
            call()
            self.wait()
            times.append(time.perf_counter() - started)
        return statistics.median(times)

    def copy_seconds(self, moved_bytes: int) -> float:
        """The faster of our copy and PyTorch's, reading and writing that many bytes in all."""
        ours = rd.zeros((2, moved_bytes // 32 * 4), "f4", device=self.device)
        theirs = torch.zeros(ours.shape, device=self.torch_device)
        copies: list[Callable[[], Any]] = [lambda: ours.__setitem__(0, ours[1])]
        if self.is_cuda:
            copies.append(lambda: theirs[0].copy_(theirs[1]))
        return min(map(self.seconds, copies))


def sample(result: Any) -> NDArray:
    """Up to about a million elements of any library's array, spread evenly, on the host."""
    flat = result.reshape(-1)
    flat = flat[:: (len(flat) >> 20) | 1]
    return np.asarray(flat.cpu() if torch.is_tensor(flat) else getattr(flat, "get", flat.copy)())
