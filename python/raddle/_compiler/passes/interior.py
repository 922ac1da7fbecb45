"""Makes a second version of a kernel, for the work-items in the *interior* of a row of the launch.

In the interior, indices such as ``j - 1`` are within bounds, tests such as ``j < n`` have one
result, and ``j % n`` does not wrap around. So this version needs no checks for them, and its SIMD
batches are full. Setup code finds how far the interior extends from a given work-item. The
kernel's general version runs the remaining work-items.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from raddle._compiler import ir
from raddle._compiler.ir import Access, Argument, Const, DType, Id, IdKind, Let, Operand, ops
from raddle._compiler.ir.copying import copy_statements
from raddle._compiler.passes.promotion import promote_elements
from raddle._compiler.passes.spans import Affine, Span

_ID = Id(IdKind.GLOBAL, 0)


class Interior(NamedTuple):
    kernel: ir.Kernel
    # Straight-line code, which runs as the first work-item of a span.
    setup: ir.Kernel
    # Two results of the setup code: whether that work-item is in the interior, and if so how many
    # consecutive work-items are.
    is_inside: Operand
    length: Operand
    # The other results of the setup code, each under the extra argument that `kernel` reads it as.
    results: dict[Argument, Operand]


def find_interior(general: ir.Kernel) -> Interior:
    """``general`` must not use groups, and must not have been expanded yet."""
    top = replace(general.top, body=[])
    top.body += copy_statements(general.top.body, {general.top: top})
    kernel = replace(general, top=top)
    span = Span(kernel, top.body, {_ID: Affine(_ID, 1)}, _is_fixed_in_row, splits=True)
    arguments: dict[Operand, Argument] = {}

    def from_setup(x: Operand) -> Operand:
        x = span.emit(ops.COPY, x)
        if x not in arguments:
            arguments[x] = Argument(kernel.slot_count, x.dtype)
            kernel.slot_count += 1
        return arguments[x]

    def simplified(statement: ir.Statement) -> list[ir.Statement]:
        match statement:
            case Access(indices=indices, array=array):
                span.prove_indices(statement)
                for axis, (index, length) in enumerate(zip(indices, array.shape, strict=True)):
                    if isinstance(index, Const) and index.value < 0:
                        wrapped = span.emit(ops.ADD, length, index)
                        span.require(span.emit(ops.LESS_EQUAL, 0, wrapped))
                        indices = (*indices[:axis], from_setup(wrapped), *indices[axis + 1 :])
                        statement.indices = indices
                        statement.inside_axes |= {axis}
            case ir.Require(condition) if form := span.of(condition):
                span.require(form.base, *form.guards)
                return []
            case Let(target) if form := span.piecewise.get(statement):
                span.require(*form.guards)
                if not form.slope:
                    return [replace(statement, op=ops.COPY, operands=(from_setup(form.base),))]
                factors, position = (_ID, Const(form.slope)), statement.position
                offset = span.emit(ops.SUBTRACT, form.base, span.emit(ops.MULTIPLY, *factors))
                moving = kernel.new_variable(DType.INT64, position)
                return [
                    Let(moving, ops.MULTIPLY, factors, position=position),
                    Let(target, ops.ADD, (moving, from_setup(offset)), position=position),
                ]
        return [statement]

    ir.rewrite(top.body, simplified)
    promote_elements(kernel, span)
    is_inside, count = (span.emit(ops.COPY, x) for x in span.combined_guards())
    setup = replace(kernel, top=replace(top, body=span.setup_of(is_inside, count, *arguments)))
    return Interior(kernel, setup, is_inside, count, {own: x for x, own in arguments.items()})


def _is_fixed_in_row(x: Operand) -> bool:
    return isinstance(x, Const | Argument) or (isinstance(x, Id) and x.axis > 0)
