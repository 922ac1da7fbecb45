"""Writes loads, stores and atomics, with their bounds checks, as lines of C."""

from __future__ import annotations

from collections.abc import Iterator

from raddle._compiler.gpu.expressions import c_type, from_bits, operand, to_bits
from raddle._compiler.ir import Access, AccessKind, DType, Operand, Space
from raddle._compiler.passes.intervals import Intervals

# The address space qualifiers, which have OpenCL's names.
QUALIFIERS = {Space.GLOBAL: "GLOBAL", Space.SHARED: "LOCAL", Space.LOCAL: "PRIVATE"}


class IndexCheck(Access):
    """Checks the indices of an access that comes later, and touches no memory."""


class AccessWriter:
    def __init__(self, intervals: Intervals | None = None) -> None:
        """If there are ``intervals``, the arrays must be as narrow as ``specialization`` needs."""
        self._intervals = intervals
        # The statement that replaces the report of a bad index, for some accesses.
        self.escapes: dict[Access, str] = {}

    def is_narrow(self, x: Operand) -> bool:
        """Whether an int64 is known to fit in 32 bits."""
        low, high = self._intervals.of(x) if self._intervals else DType.INT64.bounds
        return low >= -(2**31) and high < 2**31

    def lines(self, access: Access, return_statement: str) -> Iterator[str]:
        """Yields the C of an access, which runs ``return_statement`` at a bad index."""
        for axis in range(len(access.indices)):
            declaration, is_inside, shown = self._position(access, axis)
            yield declaration
            if access.first_check is not None:
                report = f"report(record, {access.first_check + axis}, {shown});"
                failure = self.escapes.get(access, f"{report} {return_statement}")
                yield f"if (!({is_inside})) {{ {failure} }}"
        if isinstance(access, IndexCheck):
            return

        address, dtype = self._address(access), access.array.dtype
        values = [*map(operand, access.values)]
        if access.target is None:
            yield f"*{_pointer(access, dtype, address)} = {values[0]};"
        elif access.kind is AccessKind.LOAD:
            yield f"{access.target.name} = *{_pointer(access, dtype, address)};"
        elif access.kind is AccessKind.ATOMIC_COMPARE_EXCHANGE:
            yield _compare_exchange(access, access.target.name, address, *values)
        else:
            yield from _read_modify_write(access, access.target.name, address, values[0])

    def tentative_load(self, access: Access, flag: str, is_streamed: bool) -> Iterator[str]:
        """Yields a load with no branch. At a bad index it clears ``flag``, and reads ``record``.

        The cache evicts a line that ``is_streamed`` first, and so keeps those that are gathered.
        """
        assert access.target
        positions = [self._position(access, axis) for axis in range(len(access.indices))]
        yield from (declaration for declaration, _, _ in positions)
        address = self._address(access)
        if access.first_check is not None and positions:
            yield f"const bool is_inside = {' && '.join(test for _, test, _ in positions)};"
            yield f"{flag} &= is_inside;"
            address = f"is_inside ? {address} : (GLOBAL char*)record"
        pointer = _pointer(access, access.array.dtype, address)
        yield f"{access.target.name} = {f'__ldcs({pointer})' if is_streamed else f'*{pointer}'};"

    def _position(self, access: Access, axis: int) -> tuple[str, str, str]:
        """Returns the declaration of an axis's position, its check, and what an error shows."""
        index, length = operand(access.indices[axis]), operand(access.array.shape[axis])
        bits = 32 if self.is_narrow(access.indices[axis]) else 64
        position = index = f"(i32){index}" if bits == 32 else index
        length = f"(i32){length}" if self._intervals else length
        if not self._intervals or self._intervals.of(access.indices[axis])[0] < 0:
            position = f"{index} < 0 ? {index} + {length} : {index}"
        is_inside = f"(u{bits})at{axis} < (u{bits}){length}"
        return f"const i{bits} at{axis} = {position};", is_inside, f"{index}, {length}"

    def _address(self, access: Access) -> str:
        array, size = access.array, access.array.dtype.size
        strides = [*enumerate(map(operand, array.strides))]
        if not self._intervals or array.space is not Space.GLOBAL:
            return " + ".join([array.name, *(f"at{n} * {stride}" for n, stride in strides)])
        # Negative strides wrap around, and the sum is still the element's number within its block.
        shift = size.bit_length() - 1
        terms = [f"(u32)(numbers.at[{array.start}] >> {shift})"]
        terms += [f"(u32)at{n} * (u32)({stride} >> {shift})" for n, stride in strides]
        return f"{array.name}_block + (u64)({' + '.join(terms)}) * {size}"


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
