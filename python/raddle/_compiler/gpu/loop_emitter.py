"""Writes the loop IR as the C function ``run``, in which each work-item takes whole groups.

After the program's own arguments, a launch passes the status array and the heap of
``loop_prelude.h``, and then the number of groups.
"""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from raddle._compiler import ir
from raddle._compiler.gpu.emitter import indented
from raddle._compiler.gpu.expressions import c_type, called_functions, expression, operand
from raddle._compiler.ir import DType, Statement, vectors
from raddle._compiler.ir.vectors import Address, MemoryKind


def emit_source(loops: vectors.Loops) -> str:
    kernel, folder = loops.kernel, Path(__file__).parent
    arguments = [own for own in loops.memories if own.kind is MemoryKind.ARGUMENT]
    pointers = "".join(f"GLOBAL char* {own.name}, " for own in arguments)
    # Each of the two vectors takes three numbers: its start, its length and its stride.
    status, heap, count = (kernel.slot_count + nth for nth in (0, 3, 6))
    labels: dict[ir.Block, str] = {}
    lines = [
        "if (global_id(0) >= numbers.at[0]) return;",
        f"GLOBAL i64* const status = (GLOBAL i64*)(status_block + numbers.at[{status}]);",
        f"heap += numbers.at[{heap}];",
        f"const i64 heap_bytes = numbers.at[{heap + 1}];",
        *_declarations(loops),
        *_lines([s for s in kernel.top.body if s is not loops.body], labels),
        f"for (i64 group = global_id(0); group < numbers.at[{count}]; group += numbers.at[0]) {{",
        *_lines([loops.body], labels),
        "}",
    ]
    extras = "GLOBAL char* status_block, GLOBAL char* heap, GLOBAL i64* unused"
    return "\n".join(
        [
            (folder / "prelude.h").read_text(),
            (folder / "loop_prelude.h").read_text(),
            *called_functions(kernel),
            f"typedef struct {{ i64 at[{count + 1}]; }} Numbers;\n",
            f"KERNEL void BOUNDS run({pointers}{extras}, const Numbers numbers) {{",
            *indented(lines),
            "}\n",
        ]
    )


def _declarations(loops: vectors.Loops) -> Iterator[str]:
    for name, kind, number in loops.memories:
        if kind is MemoryKind.ARGUMENT:
            yield f"{name} += numbers.at[{number}];"
        elif kind is MemoryKind.STACK:
            yield f"u64 {name}[{number // 8 + 1}];"
        else:
            yield f"i64 {name} = 0, {name}_capacity = 0;"
    # All variables are declared at the top, since a `goto` may not jump past a declaration.
    variables = (
        s.counter if isinstance(s, ir.For) else s.target
        for s in ir.walk(loops.kernel.top.body)
        if isinstance(s, ir.Let | vectors.Load | ir.For)
    )
    yield from (f"{c_type(x.dtype)} {x.name} = 0;" for x in dict.fromkeys(variables))


def _pointer(address: Address, dtype: DType) -> str:
    (name, kind, _), element = address.memory, "u8" if dtype is DType.BOOL else c_type(dtype)
    if kind is MemoryKind.STACK:
        # NVRTC 12.9 drops the stores to a private array that a binary search then reads, unless
        # the accesses with a variable offset are volatile.
        qualifier = "" if isinstance(address.offset, ir.Const) else "volatile "
        return f"({qualifier}PRIVATE {element}*)((PRIVATE char*){name} + {operand(address.offset)})"
    start = f"heap + {name}" if kind is MemoryKind.SCRATCH else name
    return f"(GLOBAL {element}*)({start} + {operand(address.offset)})"


def _lines(body: list[Statement], labels: dict[ir.Block, str]) -> Iterator[str]:
    for statement in body:
        match statement:
            case ir.Let(target):
                yield f"{target.name} = {expression(statement)};"
            case vectors.Load(target, address):
                yield f"{target.name} = *{_pointer(address, target.dtype)};"
            case vectors.Store(address, value) | vectors.Compress(address, value):
                yield f"*{_pointer(address, value.dtype)} = {operand(value)};"
            case vectors.Reserve(memory, size):
                yield from _reserve(memory.name, operand(size))
            case vectors.Sort(keys, order, length, _, end):
                arguments = (
                    _pointer(keys, DType.UINT64),
                    operand(length),
                    _pointer(order, DType.INT64),
                )
                yield f"argsort({', '.join(arguments)}, {operand(end)});"
            case vectors.Fail(check):
                yield f"record_fault(status, {check}, {', '.join(map(operand, statement.reads))});"
                yield "return;"
            case ir.If(condition, then, otherwise):
                yield f"if ({operand(condition)}) {{"
                yield from _lines(then, labels)
                if otherwise:
                    yield "} else {"
                    yield from _lines(otherwise, labels)
                yield "}"
            case ir.Block(inner):
                labels[statement] = f"end{len(labels)}"
                yield from _lines(inner, labels)
                yield f"{labels[statement]}:;"
            case ir.Exit(block):
                yield f"goto {labels[block]};"
            case ir.For(counter, start, stop, step, inner):
                at, first, limit, stride = map(operand, (counter, start, stop, step))
                yield f"for ({at} = {first}; {at} < {limit}; {at} += {stride}) {{"
                yield from _lines(inner, labels)
                yield "}"
            case vectors.Poll():
                pass
            case _:
                raise AssertionError(f"a GPU has no {type(statement).__name__}")


def _reserve(name: str, size: str) -> Iterator[str]:
    """The heap is never freed, so a buffer at least doubles, which bounds the waste."""
    capacity = f"{name}_capacity"
    yield f"if ({size} > {capacity}) {{"
    yield f"{capacity} = {size} > 2 * {capacity} ? {size} : 2 * {capacity};"
    yield f"{name} = allocate(status, heap_bytes, {capacity});"
    yield f"if ({name} < 0) return;"
    yield "}"
