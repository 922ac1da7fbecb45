"""Axes along which several arrays are visited in step."""

from collections.abc import Sequence

# A length, and each array's stride along it.
Axis = tuple[int, list[int]]


def merged(axes: Sequence[Axis]) -> list[Axis]:
    """As few axes as reach the same elements in the same order."""
    kept: list[Axis] = []
    for length, strides in axes:
        if kept and kept[-1][1] == [length * stride for stride in strides]:
            kept[-1] = (kept[-1][0] * length, strides)
        elif length != 1:
            kept.append((length, strides))
    return kept
