"""Converts inputs for PyTorch and JAX, so that the conversion is not timed."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import numpy.typing as npt
import torch

from benchmarks.harness import Call

NDArray = npt.NDArray[Any]
Rng = np.random.Generator
M = 1 << 20


def tensors(*arrays: NDArray) -> list[Any]:
    return [torch.from_numpy(array) for array in arrays]


def jitted(function: Callable[..., Any], *arrays: NDArray) -> Call:
    """Compiles `function` with JAX, and returns a call that runs it on `arrays` and waits.

    Unless an input is float64, JAX narrows int64 indices to int32, which works in its favour.
    """
    is_wide = any(array.dtype == np.float64 for array in arrays)
    with jax.enable_x64(is_wide):
        inputs = jax.device_put(arrays)
        compiled = jax.jit(function).lower(*inputs).compile()

    def call() -> Any:
        with jax.enable_x64(is_wide):
            return jax.block_until_ready(compiled(*inputs))

    return call


def jitted_update(function: Callable[..., Any], target: NDArray, *arrays: NDArray) -> Call:
    """Like ``jitted``, but donates the target's buffer, so that JAX may update it in place."""
    compiled, inputs = jax.jit(function, donate_argnums=0), jax.device_put(arrays)
    state = [jax.numpy.array(target)]

    def call() -> Any:
        state[0] = compiled(state[0], *inputs).block_until_ready()
        return state[0]

    return call


def floats(rng: Rng, *shape: int) -> NDArray:
    return rng.random(shape, np.float32)
