"""Splits a long LLVM function into several, since LLVM's time is quadratic in a function's size."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from typing import TypeVar

from raddle._compiler import ir
from raddle._compiler.cpu import context
from raddle._compiler.cpu.llvm_writer import Writer

T = TypeVar("T")

# A kernel stays in one function up to this size, in the units of `_SIZES`.
LONG_KERNEL = 3000
# A run of statements is outlined as one part once it has this many lines of LLVM.
PART_LINES = 1000
# A run with fewer lines than this is not worth a call.
FEWEST_LINES = 100

# The relative size of the code for each kind of statement. Any other kind has size 30.
_SIZES: dict[type[ir.Statement], int] = {ir.Let: 1, ir.For: 120}
_NAME = re.compile(r"%[\w.]+")
_JUMP = re.compile(r"label %([\w.]+)")


def is_long(kernel: ir.Kernel) -> bool:
    return _size(kernel) > LONG_KERNEL


def may_duplicate(kernel: ir.Kernel) -> bool:
    """Whether the kernel is short enough to compile in several versions."""
    return _size(kernel) <= LONG_KERNEL // 2


def _size(kernel: ir.Kernel) -> int:
    return sum(_SIZES.get(type(s), 30) for s in ir.walk(kernel.top.body))


class Outliner:
    """Chooses ranges of lines while they are written, and later moves each into a function."""

    def __init__(self, out: Writer, is_enabled: bool) -> None:
        self._out, self._is_enabled = out, is_enabled
        self._parts: list[range] = []
        self._boundary_count = 0

    def mark_boundary(self) -> None:
        """Keeps the statement that is being written out of any part."""
        self._boundary_count += 1

    def write_all(self, body: list[T], write: Callable[[T], None]) -> None:
        """Writes each statement, and chooses parts among them. No part contains another part."""
        lines, runs = self._out.lines, []
        start = run_start = len(lines)
        for statement in body:
            before, boundary_count = len(lines), self._boundary_count
            write(statement)
            if self._boundary_count > boundary_count:
                runs.append(range(run_start, before))
                run_start = len(lines)
            elif len(lines) - run_start >= PART_LINES:
                runs.append(range(run_start, len(lines)))
                run_start = len(lines)
        if self._is_enabled and len(lines) - start >= PART_LINES:
            for run in [*runs, range(run_start, len(lines))]:
                if len(run) >= FEWEST_LINES:
                    self._parts.append(run)
                    self.mark_boundary()

    def outline(self) -> list[str]:
        """Replaces each part with a call, and returns the lines of the called functions.

        Values leave a part only through stack slots. A part returns 0 if it reaches its end, a
        positive code for each outside label that it jumps to, or the whole function's negative
        return code.
        """
        if not self._parts:
            return []
        out = self._out
        bodies = [out.lines[part.start : part.stop] for part in self._parts]
        for part in self._parts:
            out.lines[part.start : part.stop] = [""] * len(part)
        names = [dict.fromkeys(_NAME.findall("\n".join(lines))) for lines in [*bodies, out.lines]]
        users = Counter(name for used in names for name in used)
        slots = {line.split()[0]: line for line in out.allocas}

        functions = []
        for nth, (part, body, used) in enumerate(zip(self._parts, bodies, names, strict=False)):
            own_slots = [slots.pop(name) for name in used if name in slots and users[name] == 1]
            defined = {line.split()[0] for line in body}
            parameters = ", ".join(
                [
                    f"ptr noalias {context.CONTEXT.name}",
                    *(f"ptr noalias {name}" for name in used if name in slots),
                    *(f"{out.types[x]} {x}" for x in used if x in out.types and x not in defined),
                ]
            )
            jumps = dict.fromkeys(_JUMP.findall("\n".join(body)))
            exits = list(enumerate((label for label in jumps if f"{label}:" not in defined), 1))
            functions += [
                f"define internal i32 @part{nth}({parameters}) noinline #0 {{",
                *own_slots,
                *body,
                "  ret i32 0",
                *(f"{label}:\n  ret i32 {code}" for code, label in exits),
                "}",
            ]
            targets = [(0, f"after{nth}"), *exits]
            cases = " ".join(f"i32 {code}, label %{label}" for code, label in targets)
            out.lines[part.start] = (
                f"  %code{nth} = call i32 @part{nth}({parameters})\n"
                f"  switch i32 %code{nth}, label %failed{nth} [{cases}]\n"
                f"failed{nth}:\n  ret i32 %code{nth}\nafter{nth}:"
            )
        out.allocas, out.lines = list(slots.values()), list(filter(None, out.lines))
        return functions
