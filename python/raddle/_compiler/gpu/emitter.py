"""Writes a kernel's C function ``run``.

The GPU launch always has one dimension, from which the function computes the ids along each axis.
``prelude.h`` explains the macros for barriers.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from raddle._compiler import ir
from raddle._compiler.gpu.accesses import QUALIFIERS, AccessWriter
from raddle._compiler.gpu.expressions import (
    c_type,
    called_functions,
    expression,
    narrow_expression,
    operand,
    to_bits,
)
from raddle._compiler.gpu.staging import Staging, staged_lines
from raddle._compiler.gpu.stalls import may_stall
from raddle._compiler.ir import Access, Block, Const, DType, For, IdKind, Let, Space, Statement

_SMALL_STEP = 1 << 16
# The most shared memory that a CUDA kernel can declare. A launch can give it more.
_MOST_DECLARED_BYTES = 48 << 10


def emit_source(kernel: ir.Kernel) -> str:
    body = [*_compute_ids(kernel), *declare_variables(kernel)]
    return wrap_body(kernel, body + StatementWriter(kernel, AccessWriter()).kernel_body(), [])


def dynamic_shared_bytes(kernel: ir.Kernel) -> int:
    """The shared memory that each launch on CUDA must provide, since the source cannot."""
    size = kernel.space_bytes[Space.SHARED]
    return size if size > _MOST_DECLARED_BYTES else 0


def wrap_body(kernel: ir.Kernel, lines: list[str], preludes: list[str]) -> str:
    """Returns the source of a function that declares the kernel's arrays, and runs these lines."""
    pointers = "".join(f"GLOBAL char* {x.name}, " for x in kernel.arrays if x.space is Space.GLOBAL)
    body = [*_declare_arrays(kernel), *lines]
    return "\n".join(
        [
            *((Path(__file__).parent / name).read_text() for name in ["prelude.h", *preludes]),
            *called_functions(kernel),
            f"typedef struct {{ i64 at[{kernel.slot_count}]; }} Numbers;\n",
            f"KERNEL void BOUNDS run({pointers}GLOBAL i64* record, const Numbers numbers) {{",
            *indented(body),
            "}\n",
        ]
    )


def indented(lines: Iterable[str]) -> Iterator[str]:
    depth = 1
    for line in lines:
        depth -= line.startswith("}")
        yield "    " * depth + line
        depth += line.endswith("{")


def _declare_arrays(kernel: ir.Kernel) -> Iterator[str]:
    shared_words, local_words = (kernel.space_bytes[x] // 8 for x in (Space.SHARED, Space.LOCAL))
    if dynamic_shared_bytes(kernel):
        yield f"LARGE_SHARED_MEMORY({shared_words});"
    elif shared_words:
        yield f"SHARED u64 shared_memory[{shared_words}];"
    if local_words:
        yield f"u64 local_memory[{local_words}];"
    for array in kernel.arrays:
        if array.space is Space.GLOBAL:
            yield f"GLOBAL char* const {array.name}_block = {array.name};"
            yield f"{array.name} += numbers.at[{array.start}];"
        else:
            pointer, memory = f"{QUALIFIERS[array.space]} char*", f"{array.space.value}_memory"
            yield f"{pointer} const {array.name} = ({pointer}){memory} + {array.start};"


def _compute_ids(kernel: ir.Kernel) -> Iterator[str]:
    groups, sizes = ([*map(operand, x[: kernel.ndim])] for x in (ir.GROUP_COUNTS, ir.GROUP_SIZES))
    if kernel.uses_groups:
        yield from _unravel(IdKind.GROUP, "group_id(0)", groups)
        yield from _unravel(IdKind.LOCAL, "local_id(0)", sizes)
        for axis, size in enumerate(sizes):
            yield f"const i64 global{axis} = group{axis} * {size} + local{axis};"
        return
    yield f"if (global_id(0) >= {' * '.join(groups + sizes)}) return;"
    lengths = [f"({count} * {size})" for count, size in zip(groups, sizes, strict=True)]
    yield from _unravel(IdKind.GLOBAL, "global_id(0)", lengths)
    for axis, size in enumerate(sizes):
        yield f"const i64 group{axis} = global{axis} / {size}, local{axis} = global{axis} % {size};"


def _unravel(kind: IdKind, flat_id: str, lengths: list[str]) -> Iterator[str]:
    """Splits a flat id into an id for each axis."""
    for axis, length in enumerate(lengths):
        quotient = " / ".join([flat_id, *lengths[:axis]])
        coordinate = quotient if axis + 1 == len(lengths) else f"{quotient} % {length}"
        yield f"const i64 {kind.value}{axis} = {coordinate};"


def declare_variables(kernel: ir.Kernel) -> Iterator[str]:
    """Declares all variables at the top, since a ``goto`` may not jump past a declaration."""
    variables = (
        s.counter if isinstance(s, For) else s.target
        for s in ir.walk(kernel.top.body)
        if isinstance(s, Let | Access | For)
    )
    return (f"{c_type(x.dtype)} {x.name} = 0;" for x in dict.fromkeys(variables) if x)


def _has_barrier(body: list[Statement]) -> bool:
    return any(isinstance(statement, ir.Barrier) for statement in ir.walk(body))


def _may_be_unrolled(loop: For) -> bool:
    """See ``STAY_ROLLED``. With a small step, a range of 2**63 could end only by an exit."""
    if not isinstance(loop.step, Const) or abs(loop.step.value) > _SMALL_STEP:
        return False
    is_short = all(isinstance(x, Const) and abs(x.value) < 2**62 for x in loop.reads)
    return is_short or not any(isinstance(s, ir.Exit) for s in ir.walk(loop.body))


class StatementWriter:
    def __init__(
        self, kernel: ir.Kernel, accesses: AccessWriter, stagings: Mapping[For, Staging] = {}
    ) -> None:
        self._accesses, self._stagings = accesses, stagings
        self._top, self._has_barrier = kernel.top, _has_barrier(kernel.top.body)
        self._return = "RETURN;" if self._has_barrier else "return;"
        self._stops_after_failure = self._has_barrier and may_stall(kernel)
        # Numbers the labels, and the points at which a work-item can resume.
        self._numbers = itertools.count(1)
        self._end_labels: dict[Block, str] = {}

    def kernel_body(self) -> list[str]:
        lines = self._statements(self._top.body)
        return ["BEGIN_ROUNDS", *lines, "END_ROUNDS"] if self._has_barrier else lines

    def _statements(self, body: list[Statement]) -> list[str]:
        lines = []
        for statement in body:
            lines += self._statement(statement)
        return lines

    def _statement(self, statement: Statement) -> list[str]:
        match statement:
            case Let(target) if target.dtype is DType.INT64 and self._accesses.is_narrow(target):
                return [f"{target.name} = {narrow_expression(statement)};"]
            case Let(target):
                return [f"{target.name} = {expression(statement)};"]
            case Access():
                return ["{", *self._accesses.lines(statement, self._return), "}"]
            case ir.Require(condition, check, shown):
                bits = to_bits(shown.dtype, operand(shown)) if shown.dtype.is_float else None
                report = f"report(record, {check}, (i64){bits or operand(shown)}, 0);"
                return [f"if (!{operand(condition)}) {{ {report} {self._return} }}"]
            case ir.If(condition, then, otherwise):
                lines = [f"if ({operand(condition)}) {{", *self._statements(then)]
                if otherwise:
                    lines += ["} else {", *self._statements(otherwise)]
                return [*lines, "}"]
            case Block(body):
                end = self._end_labels[statement] = f"end{next(self._numbers)}"
                return [*self._statements(body), f"{end}:;"]
            case ir.Exit(block):
                return [self._return if block is self._top else f"goto {self._end_labels[block]};"]
            case ir.Loop(body):
                return self._endless_loop(body, [])
            case For() if staging := self._stagings.get(statement):
                tiles = staged_lines(staging, self._statements)
                return ["{", *tiles, *self._counted_loop(statement, "resumed"), "}"]
            case For(start=start):
                return self._counted_loop(statement, operand(start))
            case ir.Barrier():
                stop = ["if (has_failed(record)) RETURN;"] * self._stops_after_failure
                return [f"BARRIER({next(self._numbers)});", *stop]
            case ir.InlineCode(c=text):
                return text.splitlines()
        raise AssertionError(f"the passes left a {type(statement).__name__}")

    def _endless_loop(self, body: list[Statement], last_lines: list[str]) -> list[str]:
        begin, end = "STAY_ROLLED for (;;) {", "}"
        if _has_barrier(body):
            nth = next(self._numbers)
            begin, end = f"BEGIN_LOOP({nth})", f"END_LOOP({nth})"
        return [begin, *self._statements(body), *last_lines, end]

    def _counted_loop(self, loop: For, start: str) -> list[str]:
        counter, stop, step = map(operand, (loop.counter, loop.stop, loop.step))
        if isinstance(loop.step, Const) and not loop.may_overflow and not _has_barrier(loop.body):
            test = f"{counter} {'<' if loop.step.value > 0 else '>'} {stop}"
            head = f"for ({counter} = {start}; {test}; {counter} += {step}) {{"
            head = head if _may_be_unrolled(loop) else f"STAY_ROLLED {head}"
            return [head, *self._statements(loop.body), "}"]
        # The counter is tested before it is incremented, so that it never overflows.
        end = f"end{next(self._numbers)}"
        last_lines = [
            f"if (!precedes({counter}, range_limit({stop}, {step}), {step})) goto {end};",
            f"{counter} += {step};",
        ]
        return [
            f"{counter} = {start};",
            f"if (!precedes({counter}, {stop}, {step})) goto {end};",
            *self._endless_loop(loop.body, last_lines),
            f"{end}:;",
        ]
