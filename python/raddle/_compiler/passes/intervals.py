"""Bounds each integer of a kernel, to find the checks that cannot fail."""

from __future__ import annotations

from collections import Counter

from raddle._compiler.ir import nodes as ir
from raddle._compiler.ir.nodes import Argument, Const, Id, Let, Operand, is_float

# The least and the greatest value. A bool is 0 or 1.
Interval = tuple[int, int]
MOST_WORK_ITEMS, LARGEST_GROUP = 2**62, 1024


def _of_dtype(dtype: str) -> Interval:
    return (0, 1) if dtype == "bool" else ir.integer_range(dtype)


class Intervals:
    """An interval holds wherever a work-item reads the variable. An idle lane may lie outside."""

    def __init__(self, kernel: ir.Kernel) -> None:
        self._ranges, self._divisions = kernel.ranges, kernel.divisions
        self._known: dict[Operand, Interval] = {}
        for axis in range(3):
            self._known[Argument(axis)] = 1, MOST_WORK_ITEMS
            self._known[Argument(3 + axis)] = 1, LARGEST_GROUP
        for array in kernel.arrays:
            self._known |= {x: (0, 2**63 - 1) for x in array.shape if isinstance(x, Argument)}

        lets = [statement for statement in ir.walk(kernel.top.body) if isinstance(statement, Let)]
        unseen = Counter(let.target for let in lets)
        so_far: dict[Operand, Interval] = {}
        for let in lets:
            if not is_float(let.target.dtype):
                least, most = whole = _of_dtype(let.target.dtype)
                low, high = self._result(let) or whole
                low, high = (low, high) if least <= low <= high <= most else whole
                earlier = so_far.get(let.target, (low, high))
                so_far[let.target] = min(low, earlier[0]), max(high, earlier[1])
                unseen[let.target] -= 1
                if not unseen[let.target]:
                    self._known[let.target] = so_far[let.target]

    def of(self, x: Operand) -> Interval:
        if isinstance(x, Const):
            return int(x.value), int(x.value)
        if isinstance(x, Id):
            return 0, (LARGEST_GROUP if x.kind == "local" else MOST_WORK_ITEMS) - 1
        return self._known.get(x) or _of_dtype(x.dtype)

    def _result(self, let: Let) -> Interval | None:
        """The exact result's interval, which may lie beyond the dtype."""
        if any(is_float(x.dtype) for x in let.operands):
            return None
        if let.target in self._ranges:
            start, stop, step = map(self.of, self._ranges[let.target])
            return (
                start[0] if step[0] >= 0 else min(start[0], stop[0] + 1),
                start[1] if step[1] <= 0 else max(start[1], stop[1] - 1),
            )
        if let.target in self._divisions:
            op, dividend, divisor = self._divisions[let.target]
            return _binary(op, self.of(dividend), self.of(divisor))
        match let.op, let.operands:
            case "multiply", [Argument(groups), Argument(size)] if groups + 3 == size < 6:
                return 1, MOST_WORK_ITEMS
            case "copy" | "cast", [source]:
                return self.of(source)
            case "select", [condition, yes, no]:
                least, most = self.of(condition)
                sides = [self.of(yes)] * most + [self.of(no)] * (1 - least)
                return min(low for low, _ in sides), max(high for _, high in sides)
            case op, [a, b]:
                return _binary(op, self.of(a), self.of(b))
        return None


def _binary(op: str, a: Interval, b: Interval) -> Interval | None:
    are_apart, are_same = a[1] < b[0] or b[1] < a[0], a[0] == a[1] == b[0] == b[1]
    match op:
        case "add":
            return a[0] + b[0], a[1] + b[1]
        case "subtract":
            return a[0] - b[1], a[1] - b[0]
        case "multiply":
            return min(x * y for x in a for y in b), max(x * y for x in a for y in b)
        case "and" if a == b == (1, 1):
            return a
        case "and" if a[0] >= 0 or b[0] >= 0:
            return 0, min(high for low, high in (a, b) if low >= 0)
        case "or" | "xor" if a[0] >= 0 and b[0] >= 0:
            return 0, (1 << max(a[1], b[1]).bit_length()) - 1
        case "shift_right" if b[0] == b[1] >= 0:
            return a[0] >> b[0], a[1] >> b[0]
        case "remainder" if b[0] >= 0:
            return 0, max(b[1] - 1, 0)
        case "floor_divide" if a[0] >= 0 and b[0] >= 0:
            return 0, a[1] // max(b[0], 1)
        case "less":
            return int(a[1] < b[0]), int(a[0] < b[1])
        case "less_equal":
            return int(a[1] <= b[0]), int(a[0] <= b[1])
        case "equal":
            return int(are_same), int(not are_apart)
        case "not_equal":
            return int(are_apart), int(not are_same)
    return None


def settle_checks(kernel: ir.Kernel) -> None:
    """Makes a constant of the condition of each check that always passes."""
    checks = [own for own in ir.walk(kernel.top.body) if isinstance(own, ir.Require)]
    if checks:
        intervals = Intervals(kernel)
        for check in checks:
            if intervals.of(check.condition) == (1, 1):
                check.condition = Const(True, "bool")
