"""Decides tests such as ``k < 0`` and ``k < n`` inside ``for k in range(n)``.

Indexing a slice makes such tests, since it counts a negative index from the slice's end.
"""

from __future__ import annotations

from raddle._compiler.ir import Const, DType, For, Let, Operand, ops


class CounterBounds:
    def __init__(self) -> None:
        # The operations whose operands never change.
        self._definitions: dict[Operand, Let] = {}
        # For each counter that is never negative, the operands that exceed it.
        self._limits: dict[Operand, set[Operand]] = {}

    def note_definition(self, let: Let) -> None:
        self._definitions[let.target] = let

    def note_loop(self, loop: For, bounds: list[Operand]) -> None:
        """``bounds`` has the loop's start, stop and step, after the propagation of copies."""
        match bounds:
            case [Const(start), stop, Const(step)] if start >= 0 and step > 0:
                self._limits[loop.counter] = self._at_least(stop)

    def simplified(self, let: Let) -> Operand | None:
        """Returns an operand that equals the operation's result, if one is known."""
        match let.op, let.operands:
            case ops.CAST, [x] if x.dtype is let.target.dtype:
                return x
            case ops.SELECT, [Const(condition), yes, no]:
                return yes if condition else no
            case ops.LESS, [x, Const(bound)] if x in self._limits and bound <= 0:
                return Const(False, DType.BOOL)
            case ops.LESS, [x, bound] if self._signed(bound) in self._limits.get(
                self._signed(x), ()
            ):
                return Const(True, DType.BOOL)
        return None

    def _at_least(self, x: Operand) -> set[Operand]:
        """Returns operands that are at least ``x``."""
        found, pending = set[Operand](), [x]
        while pending:
            if (x := pending.pop()) not in found:
                found.add(x)
                match self._definitions.get(x):
                    case Let(_, ops.MINIMUM, sides):
                        pending += sides
                    case Let(_, ops.SELECT, [condition, *sides]):
                        test = self._definitions.get(condition)
                        if test and test.op is ops.LESS and [*test.operands] == sides:
                            pending += sides
        return found

    def _signed(self, x: Operand) -> Operand:
        """Looks through a cast from int64 to uint64, which keeps the order of counts."""
        match self._definitions.get(x):
            case Let(target, ops.CAST, [source]) if (source.dtype, target.dtype) == (
                DType.INT64,
                DType.UINT64,
            ):
                return source
        return x
