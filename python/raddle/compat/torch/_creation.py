"""Functions that create tensors. All use raddle's default device, and ignore ``device=``."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import raddle as rd
from raddle.compat._wrappers import has_dtype, reraised_as
from raddle.compat.torch import _types
from raddle.compat.torch._tensor import Tensor, constructed, read, wrap
from raddle.compat.torch._types import BY_C_NAME, get_default_dtype, sizes

_random = [np.random.default_rng()]


def _dtype(
    default: _types.dtype | None = None,
    /,
    dtype: _types.dtype | None = None,
    device: object = None,
    requires_grad: bool = False,
    out: None = None,
) -> np.dtype[Any]:
    if out is not None:
        raise NotImplementedError("raddle's torch layer has no out=")
    if requires_grad:
        raise NotImplementedError(
            "raddle's torch layer has no autograd; raddle.torch works on real tensors"
        )
    return (dtype or default or get_default_dtype()).numpy


def tensor(data: Any, dtype: _types.dtype | None = None, **options: Any) -> Tensor:
    given = wrap(read(data))
    is_python_float = given.dtype.is_floating_point and not has_dtype(data)
    return wrap(
        given.array.astype(_dtype(None if is_python_float else given.dtype, dtype, **options), "C")
    )


def as_tensor(data: Any, dtype: _types.dtype | None = None, device: object = None) -> Tensor:
    return wrap(read(data)).to(dtype) if hasattr(data, "dtype") else tensor(data, dtype)


def from_numpy(ndarray: Any) -> Tensor:
    """The tensor shares the array's memory if the default device is the CPU."""
    return wrap(read(ndarray))


def _sized(
    make: Callable[..., rd.Array], *lengths: Any, size: Any = None, **options: Any
) -> Tensor:
    with reraised_as(RuntimeError, ValueError):
        return wrap(make(sizes(lengths) if size is None else size, _dtype(**options)))


def _like(
    make: Callable[..., Tensor], input: Tensor, *args: Any, dtype: Any = None, **options: Any
) -> Tensor:
    return make(input.shape, *args, dtype=dtype or input.dtype, **options)


def _uniform(shape: Any, dtype: np.dtype[Any]) -> rd.Array:
    # Draw multiples of the dtype's precision, so that the cast cannot round a value up to 1.
    steps = 2 ** (np.finfo(dtype).nmant + 1)
    return rd.asarray(rd.divide(_random[0].integers(steps, size=shape), steps), dtype)


empty, zeros, ones, rand = (
    functools.partial(_sized, make) for make in (rd.empty, rd.zeros, rd.ones, _uniform)
)
randn = functools.partial(
    _sized, lambda shape, dtype: rd.asarray(_random[0].standard_normal(shape), dtype)
)


def full(size: Sequence[int], fill_value: Any, **options: Any) -> Tensor:
    return wrap(rd.full(size, fill_value, _dtype(**options)))


empty_like, zeros_like, ones_like, full_like, rand_like, randn_like = (
    functools.partial(_like, make) for make in (empty, zeros, ones, full, rand, randn)
)


def arange(start: Any = None, end: Any = None, step: Any = 1, **options: Any) -> Tensor:
    numbers = rd.arange(*(x.item() if isinstance(x, Tensor) else x for x in (start, end, step)))
    return wrap(
        numbers.astype(
            _dtype(None if numbers.dtype.kind == "f" else BY_C_NAME["long"], **options), copy=False
        )
    )


def linspace(start: float, end: float, steps: int = 100, **options: Any) -> Tensor:
    return wrap(rd.linspace(start, end, steps, dtype=_dtype(**options)))


def eye(n: int, m: int | None = None, **options: Any) -> Tensor:
    return wrap(rd.eye(n, m, dtype=_dtype(**options)))


def manual_seed(seed: int) -> None:
    """Seeds the generator. It is NumPy's generator, so the numbers differ from PyTorch's."""
    _random[0] = np.random.default_rng(seed)


def randint(low: Any = None, high: Any = None, size: Any = None, **options: Any) -> Tensor:
    low, high, size = (0, *(x for x in (low, high, size) if x is not None))[-3:]
    return wrap(
        rd.asarray(_random[0].integers(low, high, size), _dtype(BY_C_NAME["long"], **options))
    )


def randperm(n: int, **options: Any) -> Tensor:
    return wrap(rd.asarray(_random[0].permutation(n), _dtype(BY_C_NAME["long"], **options)))


def cat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """As in PyTorch, a tensor of size ``(0,)`` is skipped, whatever the others' shape."""
    with reraised_as(RuntimeError, ValueError):
        return wrap(
            rd.concat([x.array for x in [x for x in tensors if x.shape != (0,)] or tensors], dim)
        )


def stack(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    with reraised_as(RuntimeError, ValueError):
        return wrap(rd.stack([x.array for x in tensors], dim))


def where(condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    with reraised_as(RuntimeError, ValueError):
        return wrap(rd.where(condition.array, x.array, y.array))


def is_tensor(obj: object) -> bool:
    return isinstance(obj, Tensor)


class TensorType(type):
    """The metaclass of ``LongTensor`` and similar classes.

    Calling such a class makes a tensor of its dtype, and ``isinstance`` only tests the dtype.
    """

    dtype: _types.dtype

    def __call__(cls, *args: Any) -> Tensor:
        return wrap(constructed(args, cls.dtype))

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, Tensor) and instance.dtype is cls.dtype


def _new(make: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda self, *args, dtype=None, **options: make(
        *args, dtype=dtype or self.dtype, **options
    )


for _name in ("tensor", "empty", "zeros", "ones", "full"):
    setattr(Tensor, f"new_{_name}", _new(globals()[_name]))

FUNCTIONS = ["arange", "as_tensor", "cat", "eye", "from_numpy", "is_tensor", "linspace"]
FUNCTIONS += ["manual_seed", "randint", "randperm", "stack", "tensor", "where"]
for _name in ("empty", "zeros", "ones", "full", "rand", "randn"):
    FUNCTIONS += [_name, f"{_name}_like"]
