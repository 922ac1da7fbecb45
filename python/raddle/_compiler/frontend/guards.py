"""Records which numbers of a launch, such as an array's length, are compiled in.

A *guard* is the condition on one slot under which the launcher may use the code again.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from raddle._compiler import ir

# A slot, the greatest value that would be compiled in, and the value that was, if any.
Guard = tuple[int, int, int | None]


class LaunchNumbers:
    """The slots of the launch that is being compiled. All attempts to lower it share this."""

    def __init__(self, numbers: Sequence[int]) -> None:
        self._numbers = numbers
        self._guards: dict[int, Guard] = {}

    def operand(self, argument: ir.Argument) -> ir.Operand:
        """Returns a slot's constant if it has been compiled in, and otherwise the slot."""
        *_, value = self._guards.get(argument.slot, [None])
        return argument if value is None else ir.Const(value, argument.dtype)

    def compile_in(self, argument: ir.Argument, most: int) -> int | None:
        """Returns an integer slot's value if it is from 0 to ``most``, and guards the answer."""
        slot = argument.slot
        if slot >= len(self._numbers):
            return None
        # A slot holds a narrow integer without its sign, so a negative one exceeds this limit.
        most = min(most, np.iinfo(argument.dtype.value).max, 2**63 - 1)
        if 0 <= (value := self._numbers[slot]) <= most:
            self._guards[slot] = slot, value, value
            return value
        if slot not in self._guards or self._guards[slot][1] < most:
            self._guards[slot] = slot, most, None
        return None

    @property
    def guards(self) -> list[Guard]:
        return list(self._guards.values())
