"""Writes loads, stores and atomics, with their bounds checks, as lines of C."""

from __future__ import annotations

from collections.abc import Iterator

from raddle._compiler.gpu.expressions import c_type, from_bits, operand, to_bits
from raddle._compiler.ir import Access, AccessKind, DType, Space

# The address space qualifiers, which have OpenCL's names.
QUALIFIERS = {Space.GLOBAL: "GLOBAL", Space.SHARED: "LOCAL", Space.LOCAL: "PRIVATE"}


def access_lines(access: Access, return_statement: str) -> Iterator[str]:
    """Yields the C of an access, which runs ``return_statement`` if an index is out of bounds."""
    array, dtype = access.array, access.array.dtype
    address = array.name
    for axis, operands in enumerate(zip(access.indices, array.shape, array.strides, strict=True)):
        index, length, stride = map(operand, operands)
        yield f"const i64 at{axis} = {index} < 0 ? {index} + {length} : {index};"
        if access.first_check is not None:
            report = f"report(record, {access.first_check + axis}, {index}, {length});"
            yield f"if ((u64)at{axis} >= (u64){length}) {{ {report} {return_statement} }}"
        address += f" + at{axis} * {stride}"

    values = [*map(operand, access.values)]
    if access.target is None:
        yield f"*{_pointer(access, dtype, address)} = {values[0]};"
    elif access.kind is AccessKind.LOAD:
        yield f"{access.target.name} = *{_pointer(access, dtype, address)};"
    elif access.kind is AccessKind.ATOMIC_COMPARE_EXCHANGE:
        yield _compare_exchange(access, access.target.name, address, *values)
    else:
        yield from _read_modify_write(access, access.target.name, address, values[0])


def _pointer(access: Access, dtype: DType, address: str) -> str:
    element = "u8" if dtype is DType.BOOL else c_type(dtype)
    return f"({QUALIFIERS[access.array.space]} {element}*)({address})"


def _compare_exchange(access: Access, old: str, address: str, new: str, expected: str) -> str:
    dtype, qualifier = access.array.dtype, QUALIFIERS[access.array.space]
    if dtype.size < 4:
        arguments = ", ".join([qualifier, c_type(dtype), old, address, expected, new])
        return f"NARROW_COMPARE_EXCHANGE({arguments})"
    pointer = _pointer(access, dtype.unsigned, address)
    arguments = f"{pointer}, {to_bits(dtype, expected)}, {to_bits(dtype, new)}"
    return f"{old} = {from_bits(dtype, f'compare_exchange_u{dtype.bits}({arguments})')};"


def _read_modify_write(access: Access, old: str, address: str, x: str) -> Iterator[str]:
    """Yields an atomic addition, minimum, maximum or exchange."""
    kind, dtype = access.kind, access.array.dtype
    bits, is_addition = c_type(dtype.unsigned), kind is AccessKind.ATOMIC_ADD
    element, element_bits = (_pointer(access, to, address) for to in (dtype, dtype.unsigned))
    if not dtype.is_float and kind is not AccessKind.ATOMIC_EXCHANGE:
        arguments = f"{element_bits}, ({bits}){x}" if is_addition else f"{element}, {x}"
        yield f"{old} = {'atom' if dtype.size == 8 else 'atomic'}_{kind.value}({arguments});"
        return
    if is_addition:
        # CUDA's atomic addition of float32 flushes subnormals to zero. That changes the result only
        # if the addend is tiny, so tiny addends use the compare-and-swap loop below.
        is_safe = f"!(fabs({x}) < 1e-30f)" if dtype is DType.FLOAT32 else "true"
        yield "#if __CUDA_ARCH__ >= 600"
        yield f"if ({is_safe}) {old} = atomicAdd({element}, {x}); else"
        yield "#endif"
    new = {
        AccessKind.ATOMIC_ADD: f"({old} + {x})",
        AccessKind.ATOMIC_MIN: f"fmin({old}, {x})",
        AccessKind.ATOMIC_MAX: f"fmax({old}, {x})",
        AccessKind.ATOMIC_EXCHANGE: x,
    }[kind]
    yield f"for ({bits} seen = 0, expected = 1; seen != expected;) {{"
    yield "expected = seen;"
    yield f"{old} = {from_bits(dtype, 'expected')};"
    yield f"seen = compare_exchange_{bits}({element_bits}, expected, {to_bits(dtype, new)});"
    yield "}"
