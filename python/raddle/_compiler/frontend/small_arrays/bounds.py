"""Bounds the lengths that vary, so that a window such as ``x[i - 1 : i + 2]`` has room."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Mapping
from typing import Any

from raddle._compiler import ir
from raddle._compiler.arrays.ir import nodes
from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.values import Number
from raddle._compiler.ir import ops

_ANY = -math.inf, math.inf
# The operations whose extremes lie at the ends of their operands' ranges.
_MONOTONIC: dict[ir.Op, Any] = {
    ops.ADD: lambda a, b: a + b,
    ops.SUBTRACT: lambda a, b: a - b,
    ops.MULTIPLY: lambda a, b: a and b and a * b,
    ops.MINIMUM: min,
    ops.MAXIMUM: max,
}


def upper_bound(node: nodes.Node, known: Mapping[nodes.Node, Number]) -> int | None:
    """Bounds a scalar of the array IR, given the bounds of the lengths that it is made from."""

    def interval(x: nodes.Node, depth: int) -> tuple[float, float]:
        if isinstance(x, nodes.Constant):
            return x.value, x.value
        if x in known and (most := known[x].most) is not None:
            return 0, most
        if not isinstance(x, nodes.Map) or x.op not in _MONOTONIC or not depth:
            return _ANY
        corners = itertools.product(*(interval(own, depth - 1) for own in x.inputs))
        values = [_MONOTONIC[x.op](*corner) for corner in corners]
        return _ANY if any(map(math.isnan, values)) else (min(values), max(values))

    most = interval(node, 6)[1]
    return int(most) if 0 <= most < math.inf else None


def slice_bound(builder: Builder, key: slice) -> int | None:
    """Bounds the length of a slice that has just been lowered, if its ends differ by a constant."""
    if key.step is not None and (getattr(key.step, "constant", None) or 0) <= 0:
        return None
    recent = itertools.takewhile(lambda x: not x.bodies, reversed(builder.body[-64:]))
    # A temporary is assigned once, so it still has the value of its definition.
    definitions = {x.target: x for x in recent if isinstance(x, ir.Let) and x.op is not ops.COPY}

    def terms(x: ir.Operand, factor: int) -> Counter[ir.Operand | None]:
        if isinstance(x, ir.Const):
            return Counter({None: factor * int(x.value)})
        found: Counter[ir.Operand | None] = Counter()
        match definitions.get(x) if x.dtype.is_signed and x.dtype.size >= 4 else None:  # type: ignore[arg-type]
            case ir.Let(op=ops.ADD | ops.SUBTRACT as op, operands=(a, b)):
                found.update(terms(a, factor))
                found.update(terms(b, factor if op is ops.ADD else -factor))
            case ir.Let(op=ops.MULTIPLY, operands=(ir.Const(n), a) | (a, ir.Const(n))):
                found = terms(a, factor * int(n))
            case _:
                found[x] = factor
        return found

    ends = [
        ir.Const(0) if x is None else getattr(x, "operand", None) for x in (key.start, key.stop)
    ]
    if ends[0] is None or ends[1] is None or any(x.dtype.is_float for x in ends if x):
        return None
    # Without a stop, only a start that counts from the end limits the length.
    if key.stop is None and not isinstance(ends[0], ir.Const):
        return None
    difference = terms(ends[1], 1)
    difference.update(terms(ends[0], -1))
    span = difference.pop(None, 0)
    return span if span > 0 and not any(difference.values()) else None
