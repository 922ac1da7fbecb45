"""Prints the IR as text that resembles Python, for people to read."""

from __future__ import annotations

from raddle._compiler.ir.nodes import (
    GROUP_COUNTS,
    GROUP_SIZES,
    Access,
    AccessKind,
    Argument,
    Barrier,
    Block,
    Const,
    Exit,
    Fold,
    For,
    Id,
    If,
    InlineCode,
    Kernel,
    Let,
    Loop,
    Operand,
    Require,
    Statement,
    Update,
    Var,
    walk,
)

_LAUNCH_SIZES = {
    size: f"{name}.{axis}"
    for name, sizes in [("num_groups", GROUP_COUNTS), ("local_size", GROUP_SIZES)]
    for axis, size in enumerate(sizes)
}


def format_kernel(kernel: Kernel, marked: Statement | None = None) -> str:
    """Returns the kernel's arrays and statements. An arrow points at the statement ``marked``.

    A comment gives the source position wherever it differs from the previous statement's.
    """
    blocks = [s for s in walk(kernel.top.body) if isinstance(s, Block)]
    labels = {kernel.top: "kernel"} | {block: f"block{n}" for n, block in enumerate(blocks, 1)}
    lines = [
        f"{array.space.value} {array.name}: {array.dtype}[{_listed(array.shape)}],"
        f" strides [{_listed(array.strides)}]"
        for array in kernel.arrays
    ]
    last_position = None

    def add(statement: Statement, indent: str) -> None:
        nonlocal last_position
        line, position = indent + _heading(statement, labels), statement.position
        if position and position != last_position:
            line += f"  # {position.function}:{position.line}"
        last_position = position
        lines.append(line + "  <---" * (statement is marked))
        for nth, body in enumerate(statement.bodies):
            if nth and body:
                lines.append(indent + "else:")
            for inner in body:
                add(inner, indent + "    ")

    add(kernel.top, "")
    return "\n".join(lines)


def format_operand(x: Operand) -> str:
    match x:
        case Var(name):
            return name
        case Const(value, dtype):
            return f"{dtype}({value!r})"
        case Argument(slot):
            return _LAUNCH_SIZES.get(x, f"slot{slot}")
        case Id(kind, axis):
            return f"{kind.value}_id.{axis}"


def _listed(operands: tuple[Operand, ...]) -> str:
    return ", ".join(map(format_operand, operands))


def _heading(statement: Statement, labels: dict[Block, str]) -> str:
    """Returns the first line of a statement."""
    match statement:
        case Let(target, op, operands):
            return f"{target.name}: {target.dtype} = {op.name}({_listed(operands)})"
        case Access(kind, array, indices, values, target, first_check):
            text = f"{array.name}[{_listed(indices)}]"
            if kind.is_atomic:
                text = f"atomic_{kind.value}({text}, {_listed(values)})"
            elif kind is AccessKind.STORE:
                text += f" = {_listed(values)}"
            text += " unchecked" * (first_check is None and bool(indices))
            text += f" inside {sorted(statement.inside_axes)}" * bool(statement.inside_axes)
            return f"{target.name}: {target.dtype} = {text}" if target else text
        case Update(array):
            return f"if owns_element({array.name}):"
        case Require(condition, check, shown):
            return f"require {format_operand(condition)} else check{check}({format_operand(shown)})"
        case If(condition):
            return f"if {format_operand(condition)}:"
        case Block():
            return f"{labels[statement]}:"
        case Exit(block):
            return f"exit {labels.get(block, '?')}"
        case Loop():
            return "loop:"
        case For(counter):
            return f"for {counter.name} in range({_listed(statement.reads)}):"
        case Barrier():
            return "barrier"
        case Fold(op, source, target):
            return f"{target.name}[0] = fold({op.name}, {source.name})"
        case InlineCode(llvm):
            return f"inline {llvm!r}"
    return type(statement).__name__
