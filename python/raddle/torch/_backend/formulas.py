"""PyTorch's operations on the symbolic arrays of ``per_segment``, with PyTorch's derivatives.

Each function has the signature of PyTorch's. An array keeps its first axis, so that axes are
numbered as in PyTorch: it runs over the edges of one group, or has length 1 for the group itself.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

from raddle._compiler.arrays.frontend.library import reductions, shapes
from raddle._compiler.arrays.frontend.library.conversions import broadcast, converted, tensor
from raddle._compiler.arrays.frontend.library.elementwise import apply, select
from raddle._compiler.arrays.frontend.values import Tensor, graph
from raddle._compiler.arrays.ir import markers

Formula = Callable[..., Any]


def _with_derivative_of(model: Any, value: Any) -> Tensor:
    operands = broadcast([converted(model, value.dtype).node, value.node])
    return Tensor(graph().map(markers.WITH_DERIVATIVE_OF, *operands))


def _scaled(x: Any, alpha: Any) -> Any:
    return x if isinstance(alpha, int) and alpha == 1 else x * alpha


def _sigmoid(input: Any) -> Any:
    # The exponential never overflows, which would make the derivative NaN.
    small: Any = apply("exp", select(input < 0, input, 0 - input))
    return select(input < 0, small, 1) / (1 + small)


def _atan2(input: Any, other: Any) -> Any:
    angle = apply("atan2", input, other)
    return select(input * input + other * other == 0, _with_derivative_of(0, angle), angle)


def _gelu(input: Any, approximate: str = "none") -> Any:
    if approximate == "tanh":
        inner = math.sqrt(2 / math.pi) * (input + 0.044715 * input * input * input)
        return 0.5 * input * (1 + apply("tanh", inner))
    return 0.5 * input * (1 + apply("erf", input * math.sqrt(0.5)))


def _softplus(input: Any, beta: Any = 1, threshold: Any = 20) -> Any:
    smooth = apply("log1p", apply("exp", input * beta)) / beta
    return select(input * beta > threshold, input, smooth)


def _clamp_passes_ties() -> bool:
    """Whether ``clamp`` has slope 1 exactly at its bound. PyTorch's releases differ in this."""
    with torch.inference_mode(False), torch.enable_grad():
        x = torch.zeros((), device="cpu", requires_grad=True)
        return bool(torch.autograd.grad(x.clamp(min=0), x)[0])


_IS_INSIDE = "less_equal" if _clamp_passes_ties() else "less"


def _clamp(input: Any, min: Any = None, max: Any = None) -> Any:
    value = input
    is_inside: Any = True
    if min is not None:
        value, is_inside = apply("maximum", value, min), apply(_IS_INSIDE, min, input)
    if max is not None:
        value, is_inside = apply("minimum", value, max), apply(_IS_INSIDE, input, max) & is_inside
    return select(is_inside, input, _with_derivative_of(0, value))


def _unary(name: str) -> Formula:
    return lambda input: apply(name, input)


def _binary(name: str) -> Formula:
    return lambda input, other: apply(name, input, other)


_UNARY = "exp expm1 log log1p log2 sqrt abs sin cos tanh erf square reciprocal"
COMPARISONS = {"lt": "less", "le": "less_equal", "gt": "greater", "ge": "greater_equal"}
COMPARISONS |= {"eq": "equal", "ne": "not_equal"}
# Only the first operand of these matters. The caller converts it to the result's dtype.
CONVERSIONS = {"to", "float", "double", "type_as", "contiguous", "clone", "expand", "expand_as"}

ELEMENTWISE: dict[str, Formula] = {
    **{name: _unary(name) for name in _UNARY.split()},
    **{name: _binary(own) for name, own in COMPARISONS.items()},
    **{name: _binary(name) for name in ("maximum", "minimum", "bitwise_and", "bitwise_or")},
    **dict.fromkeys(CONVERSIONS, lambda input: input),
    "add": lambda input, other, *, alpha=1: input + _scaled(other, alpha),
    "sub": lambda input, other, *, alpha=1: input - _scaled(other, alpha),
    "mul": _binary("multiply"),
    "div": _binary("divide"),
    "pow": lambda input, exponent: apply("pow", input, exponent),
    "neg": _unary("negative"),
    "bitwise_not": lambda input: ~input,
    "rsqrt": lambda input: 1 / apply("sqrt", input),
    "detach": lambda input: _with_derivative_of(0, input),
    "where": lambda condition, input, other: select(condition, input, other),
    "masked_fill": lambda input, mask, value: select(mask, value, input),
    "clamp": _clamp,
    "clamp_min": lambda input, min: _clamp(input, min),
    "clamp_max": lambda input, max: _clamp(input, None, max),
    "atan2": _atan2,
    "sigmoid": _sigmoid,
    "gelu": _gelu,
    "softplus": _softplus,
    "relu": lambda input, inplace=False: select(input <= 0, 0, input),
    "silu": lambda input, inplace=False: input * _sigmoid(input),
    "leaky_relu": lambda input, negative_slope=0.01, inplace=False: select(
        input > 0, input, input * negative_slope
    ),
    "elu": lambda input, alpha=1.0, inplace=False: select(
        input > 0, input, alpha * apply("expm1", input)
    ),
}


def _axes(dim: Any) -> tuple[int, ...]:
    return tuple(dim) if isinstance(dim, Sequence) else (dim,)


def _sum(input: Any, dim: Any, keepdim: bool = False) -> Any:
    return reductions.fold("add", input, _axes(dim), keepdims=keepdim)


def _norm(input: Any, p: Any = 2, dim: Any = None, keepdim: bool = False) -> Any:
    return reductions.vector_norm(input, axis=_axes(dim), keepdims=keepdim, ord=1 if p == 1 else 2)


def _softmax(input: Any, dim: int, _stacklevel: int = 3, dtype: Any = None) -> Any:
    greatest = reductions.fold("maximum", input, dim, keepdims=True)
    terms = apply("exp", input - _with_derivative_of(0, greatest))
    return terms / _sum(terms, dim, keepdim=True)


def _vector_norm(x: Any, ord: Any = 2, dim: Any = None, keepdim: bool = False) -> Any:
    return _norm(x, ord, dim, keepdim)


# The operations that work within each row. The argument `dim` of each must not be the first axis.
ALONG_AXES: dict[str, Formula] = {
    "sum": _sum,
    "mean": lambda input, dim, keepdim=False: reductions.mean(input, _axes(dim), keepdims=keepdim),
    "norm": lambda input, p=2, dim=None, keepdim=False, out=None, dtype=None: _norm(
        input, p, dim, keepdim
    ),
    "linalg_vector_norm": _vector_norm,
    "softmax": _softmax,
    "cat": lambda tensors, dim=0: shapes.concatenate(tensors, dim),
    "stack": lambda tensors, dim=0: shapes.stack(tensors, dim),
}
RESHAPES = {"view", "reshape", "unsqueeze", "squeeze", "flatten", "unflatten", "view_as"}


def product(rows: Any, matrix: Any) -> Any:
    """``rows @ matrix``. The terms run along the matrix's rows, which suits the vector lanes."""
    return _sum(rows[..., None] * matrix, -2)


def scattered(reduction: str, includes_start: bool, start: Any, rows: Any) -> Any:
    """Reduces a group's rows. An empty group keeps the value that it starts with."""
    start = converted(start, rows.dtype)
    count = converted(shapes.shape_of(rows)[0], rows.dtype)
    fold = functools.partial(reductions.fold, x=rows, axis=0, keepdims=True)
    if reduction in ("amax", "amin"):
        return _extreme(
            "maximum" if reduction == "amax" else "minimum", includes_start, start, rows
        )
    name = "multiply" if reduction == "prod" else "add"
    total: Any = apply(name, start, fold(name)) if includes_start else fold(name)
    if reduction == "mean":
        total = total / (count + 1 if includes_start else apply("maximum", count, 1))
    return total if includes_start else select(count == 0, start, total)


def _extreme(name: str, includes_start: bool, start: Any, rows: Any) -> Any:
    """PyTorch shares the gradient among ties, and counts an equal start even if it is left out."""
    is_empty = tensor(shapes.shape_of(rows)[0]) == 0
    least = -math.inf if name == "maximum" else math.inf
    found = reductions.fold(name, rows, 0, keepdims=True, initial=least)
    value: Any = apply(name, start, found) if includes_start else select(is_empty, start, found)
    is_tie, start_ties = rows == value, start == value
    ties = _sum(converted(is_tie, rows.dtype), 0, True) + converted(start_ties, rows.dtype)
    from_start = select(start_ties if includes_start else start_ties & is_empty, start, 0)
    total = _sum(select(is_tie, rows, 0), 0, True) + from_start
    return _with_derivative_of(total / ties, value)
