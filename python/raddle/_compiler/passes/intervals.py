"""Interval analysis: bounds each integer of a kernel, and removes the checks that cannot fail."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

from raddle._compiler import ir
from raddle._compiler.ir import Argument, Const, For, Id, IdKind, Let, Operand, Require, ops

# The least and the greatest value. A bool is 0 or 1.
Interval = tuple[int, int]
MAX_WORK_ITEMS, MAX_GROUP_SIZE = 2**62, 1024
_GLOBAL_SIZE_FACTORS = list(zip(ir.GROUP_COUNTS, ir.GROUP_SIZES, strict=True))


def remove_redundant_checks(kernel: ir.Kernel) -> None:
    """Removes each ``Require`` whose condition is always true."""
    if any(isinstance(statement, Require) for statement in ir.walk(kernel.top.body)):
        intervals = Intervals(kernel)
        ir.rewrite(
            kernel.top.body,
            lambda s: [] if isinstance(s, Require) and intervals.of(s.condition) == (1, 1) else [s],
        )


class Intervals:
    """The interval of each integer variable.

    An interval holds wherever a work-item reads the variable. An idle SIMD lane may hold any value.
    """

    def __init__(self, kernel: ir.Kernel, given: Mapping[Operand, Interval] = {}) -> None:
        """``given`` has narrower intervals for some ids, arguments and counters."""
        self._known: dict[Operand, Interval] = {}
        self._known |= dict.fromkeys(ir.GROUP_COUNTS, (1, MAX_WORK_ITEMS))
        self._known |= dict.fromkeys(ir.GROUP_SIZES, (1, MAX_GROUP_SIZE))
        for array in kernel.arrays:
            self._known |= {x: (0, 2**63 - 1) for x in array.shape if isinstance(x, Argument)}
        self._known |= given

        # A variable's interval is known only after its last assignment has been seen.
        statements = ir.walk(kernel.top.body)
        unseen = Counter(s.target for s in statements if isinstance(s, Let))
        so_far: dict[Operand, Interval] = {}
        for statement in statements:
            if isinstance(statement, For):
                self._known.setdefault(statement.counter, self._of_counter(statement))
            elif isinstance(statement, Let) and not statement.target.dtype.is_float:
                target = statement.target
                least, most = target.dtype.bounds
                low, high = self._exact_result(statement) or (least, most)
                if not least <= low <= high <= most:
                    low, high = least, most
                earlier = so_far.get(target, (low, high))
                so_far[target] = min(low, earlier[0]), max(high, earlier[1])
                unseen[target] -= 1
                if not unseen[target]:
                    self._known[target] = so_far[target]

    def of(self, x: Operand) -> Interval:
        if isinstance(x, Const):
            return int(x.value), int(x.value)
        if isinstance(x, Id) and x not in self._known:
            return 0, (MAX_GROUP_SIZE if x.kind is IdKind.LOCAL else MAX_WORK_ITEMS) - 1
        return self._known.get(x) or x.dtype.bounds

    def _of_counter(self, loop: For) -> Interval:
        start, stop, step = map(self.of, loop.reads)
        return (
            start[0] if step[0] >= 0 else min(start[0], stop[0] + 1),
            start[1] if step[1] <= 0 else max(start[1], stop[1] - 1),
        )

    def _exact_result(self, let: Let) -> Interval | None:
        """Returns the interval of the result before it wraps around, or None if it is unknown."""
        if any(x.dtype.is_float for x in let.operands):
            return None
        match let.op, let.operands:
            case ops.MULTIPLY, factors if factors in _GLOBAL_SIZE_FACTORS:
                return 1, MAX_WORK_ITEMS
            case ops.COPY | ops.CAST, [source]:
                return self.of(source)
            case ops.SELECT, [condition, yes, no]:
                is_always_true, may_be_true = self.of(condition)
                sides = [self.of(yes)] * may_be_true + [self.of(no)] * (1 - is_always_true)
                return min(low for low, _ in sides), max(high for _, high in sides)
            case op, [a, b]:
                return _binary(op, self.of(a), self.of(b))
        return None


def _binary(op: ir.Op, a: Interval, b: Interval) -> Interval | None:
    are_disjoint, are_equal = a[1] < b[0] or b[1] < a[0], a[0] == a[1] == b[0] == b[1]
    match op:
        case ops.ADD:
            return a[0] + b[0], a[1] + b[1]
        case ops.SUBTRACT:
            return a[0] - b[1], a[1] - b[0]
        case ops.MULTIPLY:
            return min(x * y for x in a for y in b), max(x * y for x in a for y in b)
        case ops.AND if a == b == (1, 1):
            return a
        case ops.AND if a[0] >= 0 or b[0] >= 0:
            return 0, min(high for low, high in (a, b) if low >= 0)
        case ops.OR | ops.XOR if a[0] >= 0 and b[0] >= 0:
            return 0, (1 << max(a[1], b[1]).bit_length()) - 1
        case ops.RIGHT_SHIFT if b[0] == b[1] >= 0:
            return a[0] >> b[0], a[1] >> b[0]
        case ops.REMAINDER if b[0] >= 0:
            return 0, max(b[1] - 1, 0)
        case ops.FLOOR_DIVIDE if a[0] >= 0 and b[0] >= 0:
            return 0, a[1] // max(b[0], 1)
        case ops.LESS:
            return int(a[1] < b[0]), int(a[0] < b[1])
        case ops.LESS_EQUAL:
            return int(a[1] <= b[0]), int(a[0] <= b[1])
        case ops.EQUAL:
            return int(are_equal), int(not are_disjoint)
        case ops.NOT_EQUAL:
            return int(are_disjoint), int(not are_equal)
    return None
