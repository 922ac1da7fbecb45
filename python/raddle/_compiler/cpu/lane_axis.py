"""Makes the SIMD lanes run along another axis of the launch than axis 0.

CUDA programs often index rows with their fastest axis, as in ``i, j = cuda.grid(2)`` followed by
``out[i, j]``. The other axis then makes the accesses consecutive.
"""

from __future__ import annotations

from dataclasses import fields
from typing import Any

from raddle._compiler import ir
from raddle._compiler.ir import GROUP_COUNTS, GROUP_SIZES, Argument, Id, IdKind

# The axis must be at least this long, or as long as axis 0.
LEAST_LENGTH = 8


def move_to_front(kernel: ir.Kernel, axis: int) -> None:
    """Swaps an axis with axis 0, and adds the assumption that the axis is long enough."""
    pairs: list[tuple[ir.Operand, ir.Operand]] = [(Id(k, 0), Id(k, axis)) for k in IdKind]
    pairs += [(slots[0], slots[axis]) for slots in (GROUP_COUNTS, GROUP_SIZES)]
    swapped = dict(pairs) | {b: a for a, b in pairs}

    def renamed(x: Any) -> Any:
        if isinstance(x, Id | Argument):
            return swapped.get(x, x)
        return tuple(map(renamed, x)) if type(x) is tuple else x

    for statement in ir.walk(kernel.top.body):
        for field in fields(statement):
            setattr(statement, field.name, renamed(getattr(statement, field.name)))

    def length(own: int) -> list[int]:
        """A batch stays within a group only if the kernel uses groups."""
        return [GROUP_SIZES[own].slot] + [GROUP_COUNTS[own].slot] * (not kernel.uses_groups)

    rivals = (-LEAST_LENGTH, list[int]()), (-1, length(0))
    kernel.assumptions.inequalities.append([[(1, length(axis)), rival] for rival in rivals])
