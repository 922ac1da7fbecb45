"""The iterators of ``itertools``, whose lengths may be known only at run time."""

from __future__ import annotations

import itertools
from typing import Any

from raddle._compiler.arrays.frontend.library.combinations import combinations
from raddle._compiler.arrays.frontend.library.operators import python_number
from raddle._compiler.arrays.frontend.library.python import counted, range_
from raddle._compiler.arrays.frontend.library.registry import implements
from raddle._compiler.arrays.frontend.library.shapes import size_of
from raddle._compiler.arrays.frontend.values import (
    MAX_UNROLLED,
    Counted,
    as_length,
    fixed,
    graph,
    number,
)
from raddle._compiler.ir import ops


@implements("itertools.combinations")
def combinations_of(iterable: Any, r: Any) -> Counted:
    items = counted(iterable)
    columns = combinations(as_length(items.length), r)
    count, listed = columns[0].shape[0], []
    if isinstance(count, int) and count <= MAX_UNROLLED:
        listed = [*itertools.combinations(range(fixed(items.length)), fixed(r))]

    def item(nth: Any) -> tuple[Any, ...]:
        if listed and isinstance(nth, int):
            return tuple(map(items.item, listed[nth]))
        return tuple(items.item(python_number(column[nth])) for column in columns)

    return Counted(count, item)


@implements("itertools.product")
def product(*iterables: Any, repeat: int = 1) -> Counted:
    parts = [*map(counted, iterables)] * fixed(repeat)

    def item(nth: Any) -> tuple[Any, ...]:
        found = []
        for part in reversed(parts):
            found.append(part.item(nth % number(part.length)))
            nth //= number(part.length)
        return tuple(reversed(found))

    return Counted(size_of(tuple(part.length for part in parts)), item)


@implements("ndindex")
def ndindex(*shape: Any) -> Counted:
    is_one_tuple = len(shape) == 1 and isinstance(shape[0], tuple)
    return product(*map(range_, shape[0] if is_one_tuple else shape))


@implements("itertools.pairwise")
def pairwise(iterable: Any) -> Counted:
    items, dim = counted(iterable), graph().dim
    count = dim(ops.MAXIMUM, dim(ops.SUBTRACT, items.length, 1), 0)
    return Counted(count, lambda nth: (items.item(nth), items.item(nth + 1)))
