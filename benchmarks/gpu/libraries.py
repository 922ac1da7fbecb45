"""The peers, behind one interface, so that a job's formula is written once for all of them.

Each runs on a CUDA device or on the CPU, where NumPy takes CuPy's place.
"""

import importlib
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.gpu.job import CUPY, INDUCTOR, JAX, NUMBA, TORCH, NDArray, Spelling
from benchmarks.harness import Call


class Library:
    """A peer with NumPy's interface. A constructor raises if the peer cannot reach the device."""

    name: str
    version: str
    xp: Any

    def upload(self, array: NDArray) -> Any:
        raise NotImplementedError

    def download(self, array: Any) -> NDArray:
        return np.array(array)

    def wait(self, result: Any) -> None:
        """Returns once the device has finished ``result``, and all the calls before it."""

    def release(self) -> None:
        """Gives cached memory back to the device."""

    def bind(self, spelling: Spelling) -> Call:
        arrays = [*map(self.upload, spelling.arrays)]
        return lambda: spelling.function(self, *arrays)

    def take(self, x: Any, ids: Any) -> Any:
        return x[ids]

    def segment_sum(self, x: Any, ids: Any, count: int, is_sorted: bool = True) -> Any:
        out = self.xp.zeros((count, *x.shape[1:]), x.dtype)
        self.xp.add.at(out, ids, x)
        return out

    def segment_max(self, x: Any, ids: Any, count: int, is_sorted: bool = True) -> Any:
        """An empty segment gives minus infinity. No gradient flows through the result."""
        out = self.xp.full((count, *x.shape[1:]), -np.inf, x.dtype)
        self.xp.maximum.at(out, ids, x)
        return out

    def top_positions(self, x: Any, count: int) -> Any:
        """The positions of the ``count`` greatest values in each row, from the greatest down."""
        return self.xp.argsort(-x, axis=1)[:, :count]

    def scipy(self, name: str) -> Any:
        return importlib.import_module(f"scipy.{name}")


class NumPy(Library):
    name, xp, version = "NumPy", np, np.__version__

    def upload(self, array: NDArray) -> Any:
        return array.copy()


class CuPy(Library):
    name = CUPY

    def __init__(self, number: int) -> None:
        import cupy

        self.xp, self.version, self._device = cupy, cupy.__version__, cupy.cuda.Device(number)
        self._device.use()

    def upload(self, array: NDArray) -> Any:
        return self.xp.array(array)

    def download(self, array: Any) -> NDArray:
        return np.asarray(array.get())

    def wait(self, result: Any) -> None:
        self._device.synchronize()

    def release(self) -> None:
        self.xp.get_default_memory_pool().free_all_blocks()

    def scipy(self, name: str) -> Any:
        return importlib.import_module(f"cupyx.scipy.{name}")


class PyTorch(Library):
    name = TORCH

    def __init__(self, number: int | None) -> None:
        import torch

        self.xp, self.version = torch, torch.__version__
        self.device = torch.device("cpu" if number is None else f"cuda:{number}")
        if number is not None:
            if not torch.cuda.is_available():
                raise RuntimeError("this PyTorch cannot use CUDA")
            torch.cuda.set_device(number)

    def upload(self, array: NDArray) -> Any:
        return self.xp.from_numpy(array).to(self.device, copy=True)

    def download(self, array: Any) -> NDArray:
        return np.array(array.detach().cpu().numpy())

    def wait(self, result: Any) -> None:
        if self.device.type == "cuda":
            self.xp.cuda.synchronize(self.device)

    def release(self) -> None:
        if self.device.type == "cuda":
            self.xp.cuda.empty_cache()

    def compiled(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return function

    def bind(self, spelling: Spelling) -> Call:
        function, arrays = self.compiled(spelling.function), [*map(self.upload, spelling.arrays)]
        if spelling.dy is None:
            return lambda: function(self, *arrays)
        leaves = [x.requires_grad_() for x in arrays if x.is_floating_point()]
        dy = self.upload(spelling.dy)

        def with_gradients() -> tuple[Any, ...]:
            y = function(self, *arrays)
            return y.detach(), *self.xp.autograd.grad(y, leaves, dy)

        return with_gradients

    def take(self, x: Any, ids: Any) -> Any:
        return x.index_select(0, ids)

    def segment_sum(self, x: Any, ids: Any, count: int, is_sorted: bool = True) -> Any:
        return x.new_zeros(count, *x.shape[1:]).index_add_(0, ids, x)

    def segment_max(self, x: Any, ids: Any, count: int, is_sorted: bool = True) -> Any:
        wide_ids = ids.view(-1, *[1] * (x.dim() - 1)).expand_as(x)
        out = x.new_full((count, *x.shape[1:]), -np.inf)
        return out.scatter_reduce_(0, wide_ids, x.detach(), "amax")

    def top_positions(self, x: Any, count: int) -> Any:
        return x.topk(count).indices


class Inductor(PyTorch):
    name = INDUCTOR

    def compiled(self, function: Callable[..., Any]) -> Callable[..., Any]:
        # A reset keeps earlier jobs from counting towards the limit on recompilations.
        self.xp.compiler.reset()
        compiled: Callable[..., Any] = self.xp.compile(function, fullgraph=True, dynamic=False)
        return compiled


class Jax(Library):
    name = JAX

    def __init__(self, number: int | None) -> None:
        # JAX never gives memory back, and would otherwise take three quarters of it at once.
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        os.environ.setdefault("XLA_PYTHON_CLIENT_MEM_FRACTION", "0.45")
        if number is None:
            os.environ["JAX_PLATFORMS"] = "cpu"
        import jax

        self.jax, self.xp, self.version = jax, jax.numpy, jax.__version__
        self._device = jax.devices("cpu" if number is None else "cuda")[number or 0]
        # The other contestants multiply matrices in float32, not in TF32.
        jax.config.update("jax_default_matmul_precision", "highest")

    def upload(self, array: NDArray) -> Any:
        # On the CPU, JAX may share the array's memory, which an update would then change.
        return self.jax.device_put(array, self._device).copy()

    def wait(self, result: Any) -> None:
        self.jax.block_until_ready(result)

    def bind(self, spelling: Spelling) -> Call:
        """Unless the values need 64 bits, JAX narrows indices to 32, which works in its favour."""
        self.jax.config.update("jax_enable_x64", any(map(_needs_64_bits, spelling.arrays)))
        arrays = [*map(self.upload, spelling.arrays)]
        if spelling.dy is not None:
            step, dy = self.jax.jit(self._with_gradients(spelling)), self.upload(spelling.dy)
            return lambda: step(dy, *arrays)
        function = self.jax.jit(
            lambda *own: spelling.function(self, *own), donate_argnums=[0] * spelling.updates
        )

        def update() -> Any:
            arrays[0] = function(*arrays)
            return arrays[0]

        return update if spelling.updates else lambda: function(*arrays)

    def _with_gradients(self, spelling: Spelling) -> Callable[..., Any]:
        """The arrays of floats must come last."""
        first = sum(x.dtype.kind != "f" for x in spelling.arrays)

        def step(dy: Any, *arrays: Any) -> tuple[Any, ...]:
            y, backward = self.jax.vjp(
                lambda *leaves: spelling.function(self, *arrays[:first], *leaves), *arrays[first:]
            )
            return y, *backward(dy)

        return step

    def segment_sum(self, x: Any, ids: Any, count: int, is_sorted: bool = True) -> Any:
        return self.jax.ops.segment_sum(x, ids, count, is_sorted)

    def segment_max(self, x: Any, ids: Any, count: int, is_sorted: bool = True) -> Any:
        return self.jax.ops.segment_max(self.jax.lax.stop_gradient(x), ids, count, is_sorted)

    def top_positions(self, x: Any, count: int) -> Any:
        return self.jax.lax.top_k(x, count)[1]

    def scipy(self, name: str) -> Any:
        return importlib.import_module(f"jax.scipy.{name}")


def _needs_64_bits(array: NDArray) -> bool:
    return bool(array.dtype == np.float64 or (array.dtype == np.int64 and array.max() >= 2**31))


class NumbaCuda(Library):
    name = NUMBA

    def __init__(self, number: int | None) -> None:
        import numba
        from numba import cuda

        if (number is None) != bool(numba.config.ENABLE_CUDASIM):
            raise RuntimeError("it runs on the CPU if, and only if, NUMBA_ENABLE_CUDASIM=1")
        if number is not None:
            cuda.select_device(number)
        self.xp, self.version = cuda, numba.__version__

    def upload(self, array: NDArray) -> Any:
        return self.xp.to_device(array.copy())

    def download(self, array: Any) -> NDArray:
        return np.asarray(array.copy_to_host())

    def wait(self, result: Any) -> None:
        self.xp.synchronize()

    def release(self) -> None:
        if pending := getattr(self.xp.current_context(), "deallocations", None):
            pending.clear()


# Each takes the number of a CUDA device, or None for the CPU.
CONSTRUCTORS: dict[str, Callable[[int | None], Library]] = {
    TORCH: PyTorch,
    INDUCTOR: Inductor,
    CUPY: lambda number: NumPy() if number is None else CuPy(number),
    JAX: Jax,
    NUMBA: NumbaCuda,
}
