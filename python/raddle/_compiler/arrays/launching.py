"""What the executables of the CPU and of a GPU have in common."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn, Protocol, TypeVar

from raddle._compiler import ir
from raddle._compiler.interrupts import interruptibly

T = TypeVar("T")

# Compiling a source of more characters than this may take long enough to need Ctrl-C.
_LONG_SOURCE = 200_000


class Executable(Protocol):
    """One program of the array IR, compiled for a device."""

    @property
    def source(self) -> str: ...

    def explain(self) -> Iterator[str]:
        """Describes the loops. This works only before ``load``, which may free them."""

    def load(self, has_rows: bool, is_heavy: bool = False) -> None:
        """``has_rows`` says whether the lengths of the mapped sequences predict a group's work.

        If the program ``is_heavy``, each item of a launch is worth a task of its own.
        """

    def run(self, count: int, arguments: list[Any]) -> None:
        """Runs ``count`` groups, and raises the error of the lowest one whose check fails."""


def wait_for_compiler(source: str, work: Callable[[], T]) -> T:
    return interruptibly(work) if len(source) > _LONG_SOURCE else work()


def report(name: str, checks: Sequence[ir.Check], fault: Sequence[int]) -> NoReturn:
    """A fault has the number of a check, the group, and two numbers for the message."""
    check, segment, first, second = fault
    position, error, message, dtype, _ = checks[check]
    shown = first % 2**64 if dtype is ir.DType.UINT64 else first
    raise error(position.describe(f"{name}: in segment {segment}, {message.format(shown, second)}"))
