"""The description of one operation that the sweep times."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from benchmarks.sweep.cases import Case, Factors, NDArray

Implementation = Callable[..., Any]
SMALLER_BASE = Case(size=10**6)


@dataclass
class Primitive:
    """An operation to time. An implementation that returns `None` updates its first operand."""

    label: str
    factors: Factors
    operands: Callable[[Case], list[NDArray]]
    ours: Implementation
    numpy: list[Implementation]
    """The first gives the expected result. A later one may decline with `NotImplementedError`."""
    torch: list[Implementation] = field(default_factory=list)
    base: Case = field(default_factory=Case)
    prepare: Callable[..., list[Any]] | None = None
    """Turns raddle's operands into the arguments of `ours`, before the clock starts."""
    tolerance: float = 0.0
