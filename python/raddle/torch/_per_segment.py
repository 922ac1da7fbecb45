"""``per_segment`` for tensors.

``torch.compile`` traces the calling code here. It evaluates ``_describe`` once, so that function
takes and returns only constants.
"""

from __future__ import annotations

import functools
import types
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

import raddle as rd
from raddle._compiler.arrays.frontend.values import to_numpy
from raddle._compiler.arrays.signature import Kind
from raddle._compiler.per_segment import differentiable_variant
from raddle.torch._computations import OWN_SOURCES, key_of, own_operands, run_computation
from raddle.torch._memory import dtype_name
from raddle.torch._ragged import Ragged, from_offsets

_HALVES = torch.float16, torch.bfloat16
_NUMBERS = int, float, torch.SymInt
_OTHER_ARRAYS = np.ndarray, np.generic, list, rd.Array, rd.Ragged
_OWN_SOURCES = tuple(source.value for source in OWN_SOURCES)
# The types of the containers in results. A class is not a constant, so a description has its name.
_CONTAINERS = types.ModuleType("containers")


class _UnknownSizeError(Exception):
    """The function's code depends on the size of the argument at this position."""


class _KnownSizes(dict[int, Any]):
    def __missing__(self, nth: int) -> Any:
        raise _UnknownSizeError(nth)


def _describe(function: Any, described: tuple[Any, ...], sizes: tuple[Any, ...]) -> Any:
    """Compiles the function, or returns the position of an argument whose size it needs first.

    The description has the function's key, the sources of its operands, the dtype and the segments
    of each output, and the structure of its result.
    """
    arguments = [
        (name, Kind(kind), _numpy_dtype(dtype), *rest) for name, kind, dtype, *rest in described
    ]
    try:
        variant = differentiable_variant(function, arguments, _KnownSizes(sizes))
    except _UnknownSizeError as unknown:
        return unknown.args[0]
    outputs = [
        (getattr(torch, to_numpy(dtype).name), segments and (segments[0].value, segments[1]))
        for dtype, _, segments in variant.traced.outputs
    ]
    structure = _encoded(variant.traced.assemble([*range(len(outputs))]))
    sources = tuple([(source.value, nth) for source, nth in variant.sources])
    return key_of(variant), sources, (*outputs,), structure


# `torch.compiler.assume_constant_result` does the same, but imports the compiler, which is slow.
_describe._dynamo_marked_constant = True  # type: ignore[attr-defined]


@functools.cache
def _numpy_dtype(dtype: Any) -> Any:
    return np.dtype(dtype_name(dtype)) if isinstance(dtype, torch.dtype) else dtype


def _encoded(structure: Any) -> Any:
    if isinstance(structure, int):
        return structure
    keys = (*structure,) if isinstance(structure, dict) else None
    items = structure.values() if isinstance(structure, dict) else structure
    kind = type(structure)
    setattr(_CONTAINERS, name := f"type{id(kind)}", kind)
    return name, keys, (*map(_encoded, items),)


def _decoded(structure: Any, outputs: list[Any]) -> Any:
    if isinstance(structure, int):
        return outputs[structure]
    name, keys, parts = structure
    kind, items = getattr(_CONTAINERS, name), [_decoded(part, outputs) for part in parts]
    if keys is not None:
        return dict(zip(keys, items, strict=True))
    return kind(items) if kind is tuple or kind is list else kind(*items)


def _constant(size: Any) -> Any:
    """Makes ``torch.compile`` treat a size as fixed, and compile again if it changes."""
    if torch.compiler.is_compiling():
        return torch.fx.experimental.symbolic_shapes.guard_scalar(size)
    return size if isinstance(size, float) else int(size)


def _argument(name: str, keyword: str | None, x: Any, given: list[Any]) -> tuple[Any, Any]:
    """Returns the fields of a ``signature.Argument``, with the kind as text, and its size."""
    detail: Any = None
    if isinstance(x, Ragged):
        tensor, size = x.values, x._offsets.shape[0] - 1
        kind = "whole ragged" if keyword else "sequences"
        if not keyword:
            shares = [isinstance(own, Ragged) and own._offsets is x._offsets for own in given]
            detail = shares.index(True)
    elif isinstance(x, Tensor):
        tensor, size = x, x.shape[0] if x.dim() else 0
        kind = "zero-dimensional" if not x.dim() else "whole" if keyword else "rows"
        detail = bool(keyword) and x.dim() > 0 and bool(size == 1)
    elif isinstance(x, _NUMBERS) and not isinstance(x, bool):
        return (keyword, "number", float if isinstance(x, float) else int, (), True, True), x
    elif isinstance(x, _OTHER_ARRAYS):
        raise TypeError(f"{name}: pass a tensor or a raddle.torch.Ragged, not {type(x).__name__}")
    else:
        return (keyword, "constant", repr(x) if isinstance(x, tuple) else None, (), True, x), None
    row_shape = tuple([_constant(length) for length in tensor.shape[1:]])
    return (keyword, kind, tensor.dtype, row_shape, True, detail), size


def _operand(source: str, x: Any) -> Tensor:
    if source != "argument":
        return x._offsets
    if isinstance(x, Ragged):
        x = x.values
    if not isinstance(x, Tensor):
        dtype = torch.float64 if isinstance(x, float) else torch.int64
        return torch.ones((), dtype=dtype, device="cpu") * x
    return x.float() if x.dtype in _HALVES else x


def _call(function: Any, args: tuple[Any, ...], shared: dict[str, Any]) -> Any:
    given, name = [*args, *shared.values()], function.__name__
    keywords = [None] * len(args) + [*shared]
    pairs = [_argument(name, keyword, x, given) for keyword, x in zip(keywords, given, strict=True)]
    described = tuple([fields for fields, _ in pairs])
    if not any(fields[1] in ("rows", "sequences") for fields in described):
        raise TypeError(f"{name}: pass at least one positional Ragged or tensor to map over")
    is_eager = not torch.compiler.is_compiling()
    sizes = [(nth, size) for nth, (_, size) in enumerate(pairs) if is_eager and type(size) is int]
    found = _describe(function, described, (*sizes,))
    while isinstance(found, int):
        sizes.append((found, _constant(pairs[found][1])))
        found = _describe(function, described, (*sizes,))
    key, sources, outputs, structure = found
    operands = {
        (source, nth): _operand(source, given[nth])
        for source, nth in sources
        if source not in _OWN_SOURCES
    }
    if len(operands) < len(sources):
        made = own_operands(key, [x.detach() for x in operands.values()])
        operands.update(zip([own for own in sources if own[0] in _OWN_SOURCES], made, strict=True))
    results = run_computation(key, [operands[source] for source in sources])
    return _decoded(
        structure,
        [
            from_offsets(x.to(dtype), operands[segments]) if segments else x.to(dtype)
            for x, (dtype, segments) in zip(results, outputs, strict=True)
        ],
    )


def per_segment(function: Callable[..., Any], /) -> Callable[..., Any]:
    """``raddle.per_segment`` for tensors and ``Ragged`` tensors, with derivatives of any order.

    ``function`` is NumPy code for one group, and may already be decorated.
    """
    plain = function.py_func if isinstance(function, rd.PerSegment) else function

    @functools.wraps(plain)
    def on_tensors(*args: Any, **shared: Any) -> Any:
        return _call(plain, args, shared)

    return on_tensors
