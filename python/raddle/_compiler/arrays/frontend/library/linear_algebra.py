"""Solves small linear systems by Gauss-Jordan elimination with partial pivoting."""

from __future__ import annotations

from typing import Any

import numpy as np

from raddle._compiler.arrays.frontend.library.conversions import (
    array,
    common_dtype,
    concatenated,
    converted,
    same_length,
)
from raddle._compiler.arrays.frontend.library.creation import eye
from raddle._compiler.arrays.frontend.library.elementwise import select
from raddle._compiler.arrays.frontend.library.reductions import extreme_position, inexact
from raddle._compiler.arrays.frontend.library.registry import implements
from raddle._compiler.arrays.frontend.values import Tensor, as_length, graph
from raddle._compiler.arrays.ir.nodes import Node
from raddle._compiler.reading.errors import LoweringError


def _square(name: str, a: Any) -> Tensor:
    matrix = array(a)
    if matrix.ndim != 2:
        raise LoweringError(f"{name} takes one matrix here, not {matrix!r}; write a loop")
    message = "a square matrix is needed, but its lengths are {} and {}"
    same_length(matrix.shape[0], matrix.shape[1], message, np.linalg.LinAlgError)
    return matrix


def _step(rows: Tensor, product: Tensor, column: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Clears one column. Also returns the signed product of the pivots so far, and the pivot."""
    positions = Tensor(graph().iota(rows.shape[0]))
    best = extreme_position("argmax", select(positions >= column, abs(rows[:, column]), -1))
    pivot = rows[best, column]
    scaled = rows[best] / select(pivot == 0, 1, pivot)
    swapped = select((positions == best)[:, None], rows[column], rows)
    cleared = select(
        (positions == column)[:, None], scaled, swapped - swapped[:, column, None] * scaled
    )
    return cleared, product * select(best == column, pivot, 0 - pivot), pivot


def _eliminate(given: Tensor, must_be_regular: bool) -> tuple[Tensor, Tensor]:
    """Reduces the left square of a matrix to the identity. Also returns its determinant."""
    start = inexact(given)[0].node

    def step(column: Node, state: list[Node]) -> list[Node]:
        rows, product, pivot = _step(*map(Tensor, [*state, column]))
        if must_be_regular:
            graph().require((pivot != 0).node, np.linalg.LinAlgError, "Singular matrix")
        return [rows.node, product.node]

    rows, product = graph().loop(given.shape[0], [start, graph().constant(1, start.dtype)], step)
    return Tensor(rows), Tensor(product)


@implements("linalg.solve")
def solve(a: Any, b: Any) -> Tensor:
    matrix, sides = _square("solve", a), array(b)
    if sides.ndim not in (1, 2):
        raise LoweringError(f"solve takes a vector or one matrix here, not {sides!r}; write a loop")
    dtype = common_dtype(*(converted(0, inexact(x)[1]) for x in (matrix, sides)))
    columns = sides if sides.ndim == 2 else sides[:, None]
    rows, _ = _eliminate(concatenated([converted(x, dtype) for x in (matrix, columns)], 1), True)
    coordinates = [graph().along(0, 2), graph().along(1, 2, matrix.shape[1])]
    result = converted(Tensor(graph().index(rows.node, columns.shape, coordinates)), dtype)
    return result if sides.ndim == 2 else result[:, 0]


@implements("linalg.inv")
def inv(a: Any) -> Tensor:
    matrix = _square("inv", a)
    return solve(matrix, eye(as_length(matrix.shape[0]), dtype=matrix.dtype.value))


@implements("linalg.det")
def det(a: Any) -> Tensor:
    matrix = _square("det", a)
    return converted(_eliminate(matrix, must_be_regular=False)[1], inexact(matrix)[1])
