"""The operations that are both methods of ``Tensor`` and functions of the module.

Each is written on raddle's arrays, and ``operation`` wraps it to take and return tensors.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

import raddle as rd
from raddle.compat._wrappers import (
    ARITHMETIC,
    COMPARISONS,
    apply_binary,
    define_operators,
    reraised_as,
)
from raddle.compat.torch import _indexing
from raddle.compat.torch._indexing import ALL, axis_of, checked_index, key_along
from raddle.compat.torch._tensor import Tensor, cast_like, operand, wrap
from raddle.compat.torch._types import BY_C_NAME, sizes

OPERATIONS: dict[str, Callable[..., Any]] = {}


def operation(function: Callable[..., Any], name: str = "") -> Callable[..., Any]:
    """Adds a tensor version of ``function`` to ``OPERATIONS``.

    A name that ends in an underscore marks an in-place operation. The in-place index, scatter and
    mask operations also get a copying version, without the underscore.
    """
    name = name or function.__name__.lstrip("_")

    def call(input: Tensor, *args: Any, **options: Any) -> Any:
        operands = [getattr(x, "array", x) for x in (input, *args)]
        with reraised_as(RuntimeError, ValueError, IndexError):
            result = function(
                *operands, **{key: getattr(x, "array", x) for key, x in options.items()}
            )
        if name.endswith("_"):
            return input
        if isinstance(result, tuple):
            return tuple(map(wrap, result))
        return wrap(result) if isinstance(result, rd.Array) else result

    def on_a_copy(input: Tensor, *args: Any, **options: Any) -> Any:
        return call(wrap(input.array.copy()), *args, **options)

    OPERATIONS[name] = call
    if name.startswith(("index_", "scatter", "masked_")) and name.endswith("_"):
        OPERATIONS[name[:-1]] = on_a_copy
    return function


@operation
def _view(x: rd.Array, *shape: Any) -> rd.Array:
    return x.reshape(sizes(shape), copy=False)


@operation
def _expand(x: rd.Array, *shape: Any) -> rd.Array:
    wanted = sizes(shape)
    own = [-1] * (len(wanted) - x.ndim) + list(x.shape)
    broadcast = x.broadcast_to(
        [kept if n == -1 else n for n, kept in zip(wanted, own, strict=False)]
    )
    # PyTorch's expanded tensors are writeable, whereas `broadcast_to` gives a read-only view.
    return x.as_strided(broadcast.shape, broadcast.strides)


@operation
def _squeeze(x: rd.Array, dim: int | None = None) -> rd.Array:
    return x.squeeze(dim) if dim is None or x.shape[axis_of(x, dim) :][:1] == (1,) else x


@operation
def _narrow(x: rd.Array, dim: int, start: int, length: int) -> rd.Array:
    view = x[(*[ALL] * axis_of(x, dim), slice(start, None))][
        (*[ALL] * axis_of(x, dim), slice(length))
    ]
    if view.shape[dim] != length:
        raise ValueError(
            f"narrow: start {start} and length {length} exceed the size {x.shape[dim]}"
        )
    return view


@operation
def _flatten(x: rd.Array, start_dim: int = 0, end_dim: int = -1) -> rd.Array:
    start, end = axis_of(x, start_dim), axis_of(x, end_dim) + 1
    return x.reshape(*x.shape[:start], math.prod(x.shape[start:end]), *x.shape[end:])


@operation
def _split(x: rd.Array, split_size: Any, dim: int = 0) -> tuple[rd.Array, ...]:
    length = x.shape[axis_of(x, dim)]
    ends = (
        [*range(split_size, length, split_size), length]
        if isinstance(split_size, int)
        else itertools.accumulate(split_size)
    )
    return tuple(
        _narrow(x, dim, start, end - start) for start, end in itertools.pairwise([0, *ends])
    )


@operation
def _sort(x: rd.Array, dim: int = -1, descending: bool = False) -> tuple[rd.Array, ...]:
    order = x.argsort(dim, descending=descending)
    return rd.take_along_axis(x, order, dim), order


@operation
def _repeat(x: rd.Array, *counts: Any) -> rd.Array:
    return rd.tile(x, sizes(counts))


@operation
def _gather(x: rd.Array, dim: int, index: rd.Array) -> rd.Array:
    view, key = key_along("gather", x, dim, index)
    return view[key].reshape(index.shape)


def _source(name: str, x: rd.Array, src: Any, index: rd.Array) -> rd.Array:
    """Returns the values to scatter. ``src`` may be larger than ``index``, and is cropped."""
    values = operand(name, x.dtype, src)
    if values.ndim and (
        values.ndim != index.ndim
        or any(a < b for a, b in zip(values.shape, index.shape, strict=True))
    ):
        raise ValueError(
            f"{name}: src has size {list(values.shape)}, but the index has {list(index.shape)}"
        )
    return values[tuple(map(slice, index.shape))] if values.ndim else values


@operation
def _scatter_(
    x: rd.Array, dim: int, index: rd.Array, src: Any = None, *, value: Any = None
) -> None:
    if index.size == 0:
        return
    view, key = key_along("scatter_", x, dim, index)
    view[key] = _source("scatter_", x, value if src is None else src, index)


@operation
def _scatter_add_(x: rd.Array, dim: int, index: rd.Array, src: rd.Array) -> None:
    rd.add.at(*key_along("scatter_add_", x, dim, index), _source("scatter_add_", x, src, index))


def _slices(
    name: str, x: rd.Array, dim: int, index: rd.Array, source: rd.Array | None = None
) -> tuple[Any, ...]:
    dim = axis_of(x, dim)
    if index.ndim > 1:
        raise ValueError(f"{name}: the index has {index.ndim} dimensions, but must be a vector")
    shape = (*x.shape[:dim], index.size, *x.shape[dim + 1 :])
    if source is not None and (source.shape or (1,)) != shape:
        raise ValueError(
            f"{name}: the source has size {list(source.shape)}, but needs {list(shape)}"
        )
    return (*[ALL] * dim, checked_index(name, index).reshape(-1))


@operation
def _index_select(x: rd.Array, dim: int, index: rd.Array) -> rd.Array:
    return x.reshape(x.shape or 1)[_slices("index_select", x, dim, index)]


@operation
def _index_add_(x: rd.Array, dim: int, index: rd.Array, source: rd.Array) -> None:
    key = _slices("index_add_", x, dim, index, source)
    rd.add.at(x, key, operand("index_add_", x.dtype, source))


@operation
def _index_copy_(x: rd.Array, dim: int, index: rd.Array, source: rd.Array) -> None:
    x[_slices("index_copy_", x, dim, index, source)] = operand("index_copy_", x.dtype, source)


@operation
def _index_fill_(x: rd.Array, dim: int, index: rd.Array, value: Any) -> None:
    x[_slices("index_fill_", x, dim, index)] = operand("index_fill_", x.dtype, value)


@operation
def _index_put_(x: rd.Array, indices: Any, values: Any, accumulate: bool = False) -> None:
    _indexing.put(x, tuple(indices), operand("index_put_", x.dtype, values), accumulate)


def _mask(mask: rd.Array) -> rd.Array:
    if mask.dtype != np.uint8:
        raise ValueError(f"a mask must be a byte tensor, not one of {mask.dtype}")
    return mask.view(np.bool)


@operation
def _masked_select(x: rd.Array, mask: rd.Array) -> rd.Array:
    values, kept = rd.broadcast_arrays(x, _mask(mask))
    return values[kept]


@operation
def _masked_fill_(x: rd.Array, mask: rd.Array, value: Any) -> None:
    x[_mask(mask).broadcast_to(x.shape)] = operand("masked_fill_", x.dtype, value)


@operation
def _nonzero(x: rd.Array) -> rd.Array:
    return rd.stack(x.reshape(x.shape or 1).nonzero(), 1)[:, : x.ndim]


@operation
def _sum(x: rd.Array, dim: Any = None, keepdim: bool = False, dtype: Any = None) -> Any:
    total = dtype.numpy if dtype else x.dtype if x.dtype.kind == "f" else np.int64
    return _reduction(functools.partial(rd.sum, dtype=total), x, dim, keepdim)


def _extreme(
    value: Any, position: Any, of_two: Any, x: rd.Array, dim: Any = None, keepdim: bool = False
) -> Any:
    if isinstance(dim, rd.Array):
        return of_two(x, dim)
    return (
        value(x)
        if dim is None
        else (value(x, dim, keepdims=keepdim), position(x, dim, keepdims=keepdim))
    )


def _reduction(reduce: Any, x: rd.Array, dim: Any = None, keepdim: bool = False) -> Any:
    result = reduce(x, dim, keepdims=keepdim)
    return rd.asarray(result, np.int64 if result.dtype == np.uint64 else None, order="C")


def _divide(a: rd.Array, b: rd.Array, out: rd.Array | None = None) -> rd.Array:
    """Divides as C does: a quotient of integers is truncated toward zero."""
    if rd.result_type(a, b).kind == "f":
        return rd.divide(a, b, out=out)
    return rd.floor_divide(a - rd.fmod(a, b), b, out=out)


def _apply(self: Tensor, function: Any, a: Any, b: Any, out: rd.Array | None = None) -> Any:
    """Applies a binary operator. Except in comparisons, both operands are cast to one dtype.

    That is the dtype of ``out``, if given. Otherwise prefer a tensor that is not 0-d, then a
    float, then the wider type.
    """
    if not all(isinstance(x, Tensor | int | float | np.generic | np.ndarray) for x in (a, b)):
        return NotImplemented
    if function in COMPARISONS.values():
        operands = [getattr(x, "array", x) for x in (a, b)]
    else:
        tensors = [x for x in (a, b) if isinstance(x, Tensor)] if out is None else [self]
        model = max(
            tensors, key=lambda x: (x.dim() > 0, x.dtype.is_floating_point, x.element_size())
        )
        operands = [
            cast_like(model, x)
            if isinstance(x, int | float | np.generic)
            else operand("arithmetic", model.array.dtype, x)
            for x in (a, b)
        ]
    with reraised_as(RuntimeError, ValueError):
        return wrap(apply_binary(function, operands[0], operands[1], out))


def _scaled(method: Callable[..., Any]) -> Callable[..., Any]:
    """Makes ``add`` or ``sub`` accept ``(other)``, ``(alpha, other)`` and ``(other, alpha=)``."""

    def call(self: Tensor, first: Any, other: Any = None, *, alpha: Any = None) -> Any:
        alpha, other = (alpha, first) if other is None else (first, other)
        return method(self, other if alpha is None else alpha * other)

    return call


_SIMPLE: dict[str, Callable[..., Any]] = {
    "clone": lambda x: x.copy(),
    "contiguous": lambda x: rd.asarray(x, order="C"),
    "reshape": lambda x, *lengths, shape=None: x.reshape(
        sizes(lengths) if shape is None else shape
    ),
    "view_as": lambda x, other: _view(x, other.shape),
    "expand_as": lambda x, other: _expand(x, other.shape),
    "chunk": lambda x, chunks, dim=0: _split(x, max(1, -(-x.shape[dim] // chunks)), dim),
    "unsqueeze": lambda x, dim: x.expand_dims(axis_of(x, dim, 1)),
    "transpose": lambda x, dim0, dim1: x.swapaxes(dim0, dim1),
    "t": lambda x: x.T,
    "permute": lambda x, *dims: x.transpose(sizes(dims)),
    "select": lambda x, dim, index: x[(*[ALL] * axis_of(x, dim), index, ...)],
    "unbind": lambda x, dim=0: rd.unstack(x, axis=dim),
    "take": lambda x, indices: rd.take(x, indices),
    "zero_": lambda x: x.fill(0),
    "fill_": lambda x, value: x.fill(operand("fill_", x.dtype, value)),
    "copy_": lambda x, src, non_blocking=False: x.__setitem__(..., src),
    "equal": rd.array_equal,
    "allclose": rd.allclose,
    "cumsum": lambda x, dim: x.cumsum(dim, x.dtype if x.dtype.kind == "f" else np.int64),
    "clamp": lambda x, min=None, max=None: x.clip(min, max).astype(x.dtype, copy=False),
    "max": functools.partial(_extreme, rd.max, rd.argmax, rd.maximum),
    "min": functools.partial(_extreme, rd.min, rd.argmin, rd.minimum),
    "neg": rd.negative,
    "std": lambda x, dim=None, unbiased=True, keepdim=False: x.std(
        dim, ddof=unbiased, keepdims=keepdim
    ),
    "norm": lambda x, p=2, dim=None, keepdim=False: rd.linalg.vector_norm(
        x, axis=dim, keepdims=keepdim, ord=p
    ),
    "mm": rd.matmul,
}
_SIMPLE |= {
    name: getattr(rd, name)
    for name in ("abs", "exp", "log", "sqrt", "sin", "cos", "tanh", "floor", "ceil", "matmul")
}
_SIMPLE |= {
    name: functools.partial(_reduction, getattr(rd, name))
    for name in ("mean", "prod", "all", "any", "argmax", "argmin")
}
for _name, _function in _SIMPLE.items():
    operation(_function, _name)

define_operators(Tensor, _apply, ARITHMETIC | COMPARISONS | {"truediv": _divide})
for _name in ("add", "sub", "mul", "div", "pow", *COMPARISONS):
    _word = _name.replace("div", "truediv")
    _scale = _scaled if _name in ("add", "sub") else lambda method: method
    OPERATIONS[_name] = _scale(getattr(Tensor, f"__{_word}__"))
    if _name not in COMPARISONS:
        OPERATIONS[f"{_name}_"] = _scale(getattr(Tensor, f"__i{_word}__"))

_METHODS = {word: functools.partialmethod(Tensor.to, dtype) for word, dtype in BY_C_NAME.items()}
_SYMBOLS = {f"__{name}__": OPERATIONS[name] for name in ("neg", "abs", "matmul")}
_SYMBOLS["__invert__"] = lambda self: wrap(~_mask(self.array))
for _name, _method in (OPERATIONS | _METHODS | _SYMBOLS).items():
    setattr(Tensor, _name, _method)
