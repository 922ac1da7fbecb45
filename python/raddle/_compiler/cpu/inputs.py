"""Computes a kernel's inputs: its arguments, its arrays' addresses, and the work-items' ids."""

from __future__ import annotations

from raddle._compiler import ir
from raddle._compiler.cpu import context
from raddle._compiler.cpu.llvm_writer import POINTER, Value, Writer, constant, ramp
from raddle._compiler.cpu.variables import Variables
from raddle._compiler.ir import Argument, DType, Id, IdKind, Space, ops

# Local arrays up to this size are on the stack, from where LLVM can move them to registers.
MAX_STACK_BYTES = 4096


def load_arguments(out: Writer, variables: Variables, kernel: ir.Kernel, slot_count: int) -> None:
    """Loads what the kernel reads of the launch's ``slot_count`` slots."""
    operands: list[ir.Operand] = [*ir.GROUP_COUNTS, *ir.GROUP_SIZES]
    for array in kernel.arrays:
        operands += array.shape + array.strides
        if array.space is Space.GLOBAL:
            address = out.load(out.offset(context.NUMBERS, 8 * array.start), POINTER)
            variables.array_addresses[array.name] = address
        elif array.space is Space.SHARED:
            address = out.offset(context.read(out, "shared", POINTER), array.start)
            variables.array_addresses[array.name] = address
    for x in dict.fromkeys([*operands, *ir.operands_of(kernel.top.body)]):
        if isinstance(x, Argument) and x.slot < slot_count:
            variables.inputs[x] = load_number(out, x)


def load_number(out: Writer, x: ir.Operand) -> Value:
    """Returns the value of an argument or a constant."""
    if isinstance(x, Argument):
        return out.load_element(out.offset(context.NUMBERS, 8 * x.slot), x.dtype)
    assert isinstance(x, ir.Const)
    return constant(x)


def use_state(out: Writer, variables: Variables, kernel: ir.Kernel, state: Value) -> None:
    """Places the local arrays, given the address of the batch's private memory."""
    variables.state = state
    # The lanes' copies of a local array are interleaved, so its size scales with the lanes.
    size = kernel.space_bytes[Space.LOCAL] * variables.lanes
    if 0 < size <= MAX_STACK_BYTES and not kernel.uses_groups:
        state = out.alloca(f"[{size} x i8], align 64")
    for array in kernel.arrays:
        if array.space is Space.LOCAL:
            variables.array_addresses[array.name] = out.offset(state, array.start * variables.lanes)


def compute_ids(
    out: Writer, variables: Variables, kernel: ir.Kernel, first: list[Value], group: list[Value]
) -> None:
    """Computes the ids of one SIMD batch, from the coordinates of its ``first`` lane.

    If the kernel uses groups, those coordinates are relative to ``group``. Otherwise they are
    relative to the whole launch, and ``group`` is ignored.
    """
    used = set(ir.operands_of(kernel.top.body))
    for axis in range(kernel.ndim):
        size, index = variables.inputs[ir.GROUP_SIZES[axis]], first[axis]
        global_id, local_id, group_id = (Id(kind, axis) for kind in IdKind)
        if kernel.uses_groups:
            in_launch = out.op(ops.ADD, out.op(ops.MULTIPLY, group[axis], size), index)
            variables.inputs |= {global_id: in_launch, local_id: index, group_id: group[axis]}
            continue
        variables.inputs[global_id] = index
        if local_id in used or group_id in used:
            quotient = out.op(ops.UNCHECKED_DIVIDE, index, size)
            rest = out.op(ops.SUBTRACT, index, out.op(ops.MULTIPLY, quotient, size))
            if axis == 0 and variables.lanes > 1:
                rest, quotient = _ids_across_groups(out, variables.lanes, rest, quotient, size)
            variables.inputs |= {local_id: rest, group_id: quotient}


def _ids_across_groups(
    out: Writer, lanes: int, first_local: Value, first_group: Value, size: Value
) -> tuple[Value, Value]:
    """Returns the local ids and the group ids of a SIMD batch that may span several groups."""
    first_local = out.broadcast(out.cast(first_local, DType.INT32), lanes)
    offsets = out.op(ops.ADD, first_local, ramp(DType.INT32, lanes))
    sizes = out.broadcast(out.cast(size, DType.INT32), lanes)
    # SIMD has no integer division, but a truncated float32 quotient is exact for small numbers.
    quotients = out.op(ops.DIVIDE, out.cast(offsets, DType.FLOAT32), out.cast(sizes, DType.FLOAT32))
    groups_passed = out.convert("fptosi", quotients, DType.INT32)
    local_ids = out.op(ops.SUBTRACT, offsets, out.op(ops.MULTIPLY, groups_passed, sizes))
    first_group = out.broadcast(first_group, lanes)
    group_ids = out.op(ops.ADD, first_group, out.cast(groups_passed, DType.INT64))
    return out.cast(local_ids, DType.INT64), group_ids
