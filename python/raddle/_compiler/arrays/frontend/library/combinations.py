"""``rd.combinations``, as elementwise formulas that need no memory.

Combination number ``p`` of ``n``, mirrored by ``i -> n - 1 - i``, is the ``p``-th from the end in
colexicographic order. That order does not depend on ``n``, so one table serves every small ``n``.
"""

from __future__ import annotations

import array
import functools
import itertools
import math
from typing import Any

import numpy as np

from raddle._api.combinations import MAX_COUNT, MAX_SIZE
from raddle._compiler.arrays.frontend.library.conversions import converted, length_of, tensor
from raddle._compiler.arrays.frontend.library.elementwise import apply, clip
from raddle._compiler.arrays.frontend.library.registry import implements
from raddle._compiler.arrays.frontend.values import Tensor, fixed, graph, number
from raddle._compiler.arrays.ir import nodes
from raddle._compiler.ir import DType, ops

_TABLE_LENGTH = 8192
_INT32, _INT64 = DType.INT32, DType.INT64


@functools.cache
def _greatest_n(k: int, most: int) -> int:
    """The greatest ``n`` that has at most ``most`` combinations of ``k``."""
    low, high = k, most + k
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if math.comb(middle, k) <= most else (low, middle - 1)
    return low


@functools.cache
def _table(k: int) -> np.ndarray[Any, Any]:
    """Row ``j`` holds item ``j`` of the mirrored combinations. A smaller ``n`` uses its end."""
    n = _greatest_n(k, _TABLE_LENGTH)
    columns = zip(*itertools.combinations(range(n - 1, -1, -1), k), strict=True)
    # AVX2 has no masked load of narrower integers.
    items = array.array("i", itertools.chain.from_iterable(columns))
    return np.frombuffer(items.tobytes(), np.int32).reshape(k, -1)


def _binomial(n: Any, k: int) -> Any:
    result: Any = 1
    for nth in range(k):
        result = apply("floor_divide", result * (n - nth), nth + 1)
    return result


def _unranked(rank: Any, k: int, n: Any) -> list[Any]:
    """The items, from the greatest, of the combination with this colexicographic rank."""
    items = []
    for size in range(k, 1, -1):
        scaled = converted(rank, DType.FLOAT64) * math.factorial(size)
        root = apply("sqrt", scaled) if size == 2 else scaled ** (1 / size)
        # The estimate is at most 1 too high, and at most `size // 2` too low.
        item = apply("maximum", converted(root + (size - 1) / 2, _INT64) - 1, size - 1)
        for _ in range(2 if size < 5 else 3):
            item = item + (_binomial(item + 1, size) <= rank)
        items.append(item)
        rank = rank - _binomial(item, size)
    return [clip(item, 0, n - 1) for item in [*items, rank]]


@implements("combinations")
def combinations(n: Any, k: Any) -> tuple[Tensor, ...]:
    count, size, emit = length_of(n, "n"), fixed(k, "the size of a combination"), graph().map
    if not 1 <= size <= MAX_SIZE:
        raise ValueError(f"combinations: k is {size}, but must be 1 to {MAX_SIZE}")
    limit = _greatest_n(size, MAX_COUNT)
    fits = emit(ops.AND, emit(ops.LESS_EQUAL, 0, count), emit(ops.LESS_EQUAL, count, limit))
    message = f"combinations: n is {{}}, but must be 0 to {limit}"
    graph().require(fits, ValueError, message, count)
    if size == 1:
        return (Tensor(graph().iota(count)),)
    n = number(count)
    total = length_of(_binomial(n, size))
    table = tensor(_table(size)).node
    rank = number(total) - 1 - Tensor(graph().iota(total))
    is_small = emit(ops.LESS_EQUAL, total, _table(size).shape[1])
    start = graph().dim(ops.SUBTRACT, _table(size).shape[1], total)
    results = []
    for nth, computed in enumerate(_unranked(rank, size, n)):
        coordinates = [graph().along(None, 1, nth), graph().along(0, 1, start)]
        # The limit on `n` keeps every item within an int32.
        choices = graph().index(table, (total,), coordinates), graph().cast(computed.node, _INT32)
        mirrored = graph().add(nodes.Choose(_INT32, (total,), (is_small, *choices)))
        last = graph().cast(emit(ops.SUBTRACT, count, 1), _INT32)
        indices = graph().cast(emit(ops.SUBTRACT, last, mirrored), _INT64)
        indices.bound = count
        results.append(Tensor(indices))
    return tuple(results)
