"""Uploads inputs to the GPU for each library, and times asynchronous calls."""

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
    """The device and scale of a run. With OpenCL, the peers run on the CPU, with NumPy for CuPy."""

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
        """Scales a CPU job's axis length by `scale**power`. If two axes grow, each takes 0.5."""
        return max(int(on_cpu * self.scale**power), 1)

    def floats(self, *shape: int) -> NDArray:
        return self.rng.random(shape, np.float32)

    def mask(self, density: float, *shape: int) -> NDArray:
        return self.floats(*shape) < density

    def upload(self, *arrays: NDArray) -> tuple[list[Any], list[Any], list[Any]]:
        """Returns three lists of copies of `arrays`: for raddle, for PyTorch and for CuPy."""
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
        """Returns the median time of `call`, waiting for the device after each run."""
        times: list[float] = []
        self.wait()
        while len(times) < 3 or (sum(times) < 0.3 and len(times) < 50):
            started = time.perf_counter()
            call()
            self.wait()
            times.append(time.perf_counter() - started)
        return statistics.median(times)

    def copy_seconds(self, moved_bytes: int) -> float:
        """Times a copy that moves `moved_bytes` in all, with the faster of raddle and PyTorch."""
        ours = rd.zeros((2, moved_bytes // 32 * 4), "f4", device=self.device)
        theirs = torch.zeros(ours.shape, device=self.torch_device)
        copies: list[Callable[[], Any]] = [lambda: ours.__setitem__(0, ours[1])]
        if self.is_cuda:
            copies.append(lambda: theirs[0].copy_(theirs[1]))
        return min(map(self.seconds, copies))


def sample(result: Any) -> NDArray:
    """Downloads up to about a million evenly spaced elements of any library's array."""
    flat = result.reshape(-1)
    flat = flat[:: (len(flat) >> 20) | 1]
    return np.asarray(flat.cpu() if torch.is_tensor(flat) else getattr(flat, "get", flat.copy)())
