"""Products of vectors and matrices. Each is a sum of a broadcast product, which is never stored."""

from __future__ import annotations

from typing import Any

from raddle._compiler.arrays.frontend.library.conversions import (
    array,
    common_dtype,
    converted,
    same_length,
    stacked,
)
from raddle._compiler.arrays.frontend.library.elementwise import apply
from raddle._compiler.arrays.frontend.library.reductions import fold
from raddle._compiler.arrays.frontend.library.registry import implements
from raddle._compiler.arrays.frontend.library.shapes import moveaxis, ravel, swapaxes
from raddle._compiler.arrays.frontend.values import Tensor, graph, held_as
from raddle._compiler.ir import ops


@implements("vecdot", "linalg.vecdot")
def vecdot(a: Any, b: Any, *, axis: int = -1) -> Tensor:
    a, b = moveaxis(a, axis, -1), moveaxis(b, axis, -1)
    same_length(a.shape[-1], b.shape[-1], "a product's operands have the inner lengths {} and {}")
    dtype = common_dtype(a, b)
    terms = apply("multiply", converted(a, held_as(dtype)), converted(b, held_as(dtype)))
    return converted(fold("add", terms, -1, held_as(dtype).value), dtype)


@implements("matmul", "linalg.matmul")
def matmul(a: Any, b: Any) -> Tensor:
    a, b = array(a), array(b)
    if not a.ndim or not b.ndim:
        raise ValueError("matmul takes arrays with at least one axis; multiply numbers with *")
    if b.ndim == 1:
        return vecdot(a, b)
    columns = swapaxes(b, -1, -2)
    return vecdot(a, columns) if a.ndim == 1 else vecdot(a[..., None, :], columns[..., None, :, :])


@implements("inner")
def inner(a: Any, b: Any) -> Tensor:
    a, b = array(a), array(b)
    if not a.ndim or not b.ndim:
        return apply("multiply", a, b)
    return vecdot(a[(..., *[None] * (b.ndim - 1), slice(None))], b)


@implements("dot", ".dot")
def dot(a: Any, b: Any) -> Tensor:
    return inner(a, swapaxes(b, -1, -2) if array(a).ndim and array(b).ndim > 1 else b)


implements("vdot")(lambda a, b: vecdot(ravel(a), ravel(b)))


@implements("outer", "linalg.outer")
def outer(a: Any, b: Any) -> Tensor:
    return apply("multiply", ravel(a)[:, None], ravel(b))


@implements("ufunc.outer")
def _ufunc_outer(name: str, a: Any, b: Any) -> Tensor:
    return apply(name, array(a)[(..., *[None] * array(b).ndim)], array(b))


@implements("cross", "linalg.cross")
def cross(a: Any, b: Any, *, axis: int = -1) -> Tensor:
    a, b = moveaxis(a, axis, -1), moveaxis(b, axis, -1)
    for x in (a, b):
        same_length(x.shape[-1], 3, "cross: a vector has {} components, but needs {}")
    parts = [a[..., i] * b[..., j] - a[..., j] * b[..., i] for i, j in [(1, 2), (2, 0), (0, 1)]]
    return moveaxis(stacked(parts, parts[0].ndim), -1, axis)


@implements("trace", ".trace")
def trace_(x: Any) -> Any:
    return fold("add", diagonal(x), -1)


@implements("diagonal", ".diagonal")
def diagonal(x: Any) -> Tensor:
    matrix = array(x)
    if matrix.ndim != 2:
        raise ValueError(f"a diagonal needs a matrix here, not {matrix!r}")
    length = graph().dim(ops.MINIMUM, *matrix.shape)
    return matrix.possible_view(graph().arrange(matrix.node, (length,), [0, 0]), "a diagonal")
