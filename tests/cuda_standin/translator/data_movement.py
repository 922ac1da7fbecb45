"""Moves, loads, stores and atomics."""

from operands import c_type, is_float, width
from ptx_syntax import UnsupportedError, split_list

_ACCESSES = {"ld": "LOAD", "ldu": "LOAD", "st": "STORE", "atom": "ATOMIC", "red": "ATOMIC"}
_ATOMIC_UPDATES = {
    "add": "old + operand",
    "and": "old & operand",
    "or": "old | operand",
    "xor": "old ^ operand",
    "min": "old < operand ? old : operand",
    "max": "old > operand ? old : operand",
    "inc": "old >= operand ? 0 : old + 1",
    "dec": "old == 0 || old > operand ? operand : old - 1",
    "exch": "operand",
    "cas": "old == operand ? replacement : old",
}


def _as_bits(ptx_type):
    """Floats move as integers, which keeps the payload of a NaN."""
    return f"u{width(ptx_type)}" if is_float(ptx_type) else ptx_type


def _pointer(instruction, scope, operand, ptx_type, count=1):
    """Declares `p`, which points to the `count` checked elements at a PTX address."""
    size = count * width(ptx_type) // 8
    if instruction.has("param"):
        place = f"(void*)({scope.address(operand, 'u64')})"
    elif instruction.has("shared") or instruction.has("shared::cta"):
        place = f"ptx_shared({scope.address(operand, 'u32')}, {size})"
    else:
        check = "ptx_global" if instruction.has("global") else "ptx_generic"
        access = _ACCESSES[instruction.opcode]
        place = f"{check}({scope.address(operand, 'u64')}, {size}, {access}, {scope.instance})"
    return f"{c_type(ptx_type)}* p = {place};"


def load(instruction, scope):
    targets, ptx_type = split_list(instruction.operands[0]), _as_bits(instruction.type)
    pointer = _pointer(instruction, scope, instruction.operands[1], ptx_type, len(targets))
    return pointer + "".join(scope.write(x, ptx_type, f"p[{k}]") for k, x in enumerate(targets))


def store(instruction, scope):
    values, ptx_type = split_list(instruction.operands[1]), _as_bits(instruction.type)
    pointer = _pointer(instruction, scope, instruction.operands[0], ptx_type, len(values))
    return pointer + "".join(f"p[{k}] = {scope.read(x, ptx_type)};" for k, x in enumerate(values))


def atomic(instruction, scope):
    """One thread runs at a time, so an ordinary update is atomic."""
    operands, ptx_type = instruction.operands, instruction.type
    target, address, *values = ["_", *operands] if instruction.opcode == "red" else operands
    update = instruction.choose(_ATOMIC_UPDATES)
    if update is None:
        raise UnsupportedError("this atomic operation")
    if ptx_type == "f32" and instruction.has("global"):
        # In global memory, the PTX ISA has float32 atomics flush subnormal numbers.
        update = "ptx_flush_subnormal(ptx_flush_subnormal(old) + ptx_flush_subnormal(operand))"
    if ptx_type in ("f16", "f32"):
        store_new = f"*(u{width(ptx_type)}*)p = ptx_result_{ptx_type}({update});"
    else:
        store_new = f"*p = {update};"
    operand, replacement = scope.read(values[0], ptx_type), scope.read(values[-1], ptx_type)
    return (
        _pointer(instruction, scope, address, ptx_type)
        + f"{c_type(ptx_type)} old = *p, operand = {operand}, replacement = {replacement};"
        + store_new
        + scope.write(target, ptx_type, "old")
    )


def move(instruction, scope):
    """A move may also unpack a register into several, or pack several into one."""
    (target, source), ptx_type = instruction.operands, _as_bits(instruction.type)
    if target[0] != "{" and source[0] != "{":
        return scope.write(target, ptx_type, scope.read(source, ptx_type))
    parts = split_list(target if target[0] == "{" else source)
    bits = width(ptx_type) // len(parts)
    if target[0] == "{":
        writes = (scope.write(x, f"u{bits}", f"whole >> {k * bits}") for k, x in enumerate(parts))
        return f"u64 whole = {scope.read(source, ptx_type)};" + "".join(writes)
    shifted = (f"(u64){scope.read(x, f'u{bits}')} << {k * bits}" for k, x in enumerate(parts))
    return scope.write(target, ptx_type, " | ".join(shifted))


def convert_address(instruction, scope):
    """Only a shared address differs from the generic address of the same byte."""
    target, source = instruction.operands
    address = scope.address(source, instruction.type)
    if instruction.has("shared"):
        address = f"(u32)({address})" + ("" if instruction.has("to") else " + SHARED_WINDOW")
    return scope.write(target, instruction.type, address)


def select(instruction, scope):
    (target, if_true, if_false, condition), ptx_type = (
        instruction.operands,
        _as_bits(instruction.type),
    )
    choices = f"{scope.read(if_true, ptx_type)} : {scope.read(if_false, ptx_type)}"
    return scope.write(target, ptx_type, f"{scope.read(condition, 'pred')} ? {choices}")


TRANSLATORS = {
    "ld": load,
    "ldu": load,
    "st": store,
    "atom": atomic,
    "red": atomic,
    "mov": move,
    "cvta": convert_address,
    "selp": select,
    "prefetch": lambda instruction, scope: "",
}
