"""Stands in for the package ``numba`` when Numba is not installed."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from raddle.compat._wrappers import unsupported_getattr
from raddle.compat.numba import errors, types

__path__: list[str] = []
# The release of Numba whose interface this follows.
__version__ = "0.61.0"

globals().update(types.SCALARS)
prange, from_dtype = range, types.from_dtype
# Programs assign to Numba's settings, mostly to silence warnings. None has an effect here.
config = SimpleNamespace()


class _HostFunction:
    """A function that kernels compile. On the host it runs as plain Python, and warns once."""

    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function)
        self.py_func, self._has_warned = function, False

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        if not self._has_warned:
            self._has_warned = True
            message = f"{self.py_func.__name__} runs as plain Python; install Numba to compile it"
            warnings.warn(message, errors.NumbaPerformanceWarning, stacklevel=2)
        return self.py_func(*args, **keywords)


def jit(signature_or_function: Any = None, **options: Any) -> Any:
    is_bare = hasattr(signature_or_function, "__code__")
    return _HostFunction(signature_or_function) if is_bare else _HostFunction


def literal_unroll(container: Any) -> Any:
    """A kernel needs no hint to loop over a tuple of several types."""
    return container


njit = jit
__all__ = ["from_dtype", "jit", "literal_unroll", "njit", "prange", "types", *types.SCALARS]  # noqa: PLE0604
__getattr__ = unsupported_getattr("numba", "types, jit and GPU targets; install Numba for the rest")
