"""Complex numbers and arrays, with their operators. The IR sees only their real parts."""

from __future__ import annotations

import functools
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from raddle._compiler import ir
from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.compound import Compound
from raddle._compiler.frontend.extensions import Intrinsic
from raddle._compiler.frontend.scalars import accesses, arithmetic, complex_library, updates
from raddle._compiler.frontend.scalars.accesses import as_number
from raddle._compiler.frontend.scalars.conversions import cast
from raddle._compiler.frontend.values import (
    BOOL,
    FALSE,
    FLOAT,
    INDEX,
    Number,
    Type,
    View,
    describe,
    from_python,
    literal,
    promote,
)
from raddle._compiler.ir import Const, DType, Op, ops
from raddle._compiler.reading.captures import MISSING
from raddle._compiler.reading.errors import LoweringError

_PART_DTYPES = {"complex64": DType.FLOAT32, "complex128": DType.FLOAT64}


@dataclass(frozen=True)
class Complex(Compound):
    """Two numbers of one type: float32, float64, or Python's float for Python's complex."""

    real: Number
    imag: Number

    @property
    def description(self) -> str:
        return "a complex number"

    @property
    def parts(self) -> tuple[Number, Number]:
        return self.real, self.imag

    def with_parts(self, parts: tuple[Any, ...]) -> Complex:
        return Complex(*parts)

    @property
    def part_type(self) -> Type:
        return self.real.type

    @property
    def dtype_name(self) -> str:
        return f"complex{2 * self.real.dtype.bits}"

    @property
    def limits(self) -> complex_library.Limits:
        is_narrow = self.real.dtype is DType.FLOAT32
        return complex_library.FLOAT32_LIMITS if is_narrow else complex_library.FLOAT64_LIMITS

    def absorb(self, builder: Builder, other: Any) -> Any:
        if not isinstance(other, Number):
            return NotImplemented
        return as_complex(builder, other, common_part_type(builder, self, other))

    def attribute(self, builder: Builder, name: str) -> Any:
        match name:
            case "real" | "imag":
                return getattr(self, name)
            case "conjugate" | "conj":
                return Intrinsic(complex.conjugate, self.conjugate)
            case "astype":
                return Intrinsic(np.generic.astype, self._astype)
            case "dtype":
                return np.dtype(self.dtype_name)
        return MISSING

    def _astype(self, builder: Builder, dtype: Any) -> Complex:
        if not (part := part_dtype(dtype)):
            raise LoweringError("a complex number stays complex; take z.real or abs(z) first")
        return as_complex(builder, self, Type(part))

    def conjugate(self, builder: Builder) -> Complex:
        return Complex(self.real, arithmetic.negative(builder, self.imag))

    def binary(self, builder: Builder, op: Op, left: Any, right: Any) -> Any:
        if not (is_scalar(left) and is_scalar(right)):
            return NotImplemented
        return binary(builder, op, left, right)

    def unary(self, builder: Builder, op: Op) -> Any:
        if op is ops.NEGATIVE:
            return Complex(*(arithmetic.negative(builder, x) for x in self.parts))
        return self if op.name == "positive" else NotImplemented

    def truth(self, builder: Builder) -> Number:
        return arithmetic.binary(builder, ops.OR, *(cast(builder, x, BOOL) for x in self.parts))


@dataclass(frozen=True)
class ComplexArray(Compound):
    """A complex array, as two views of a real array whose first axis selects the part."""

    real: View
    imag: View

    @property
    def description(self) -> str:
        return describe(self.real).replace(" array", " complex array", 1)

    @property
    def parts(self) -> tuple[View, View]:
        return self.real, self.imag

    def with_parts(self, parts: tuple[Any, ...]) -> ComplexArray:
        # The part's index must stay a constant, even if the other indices become variables.
        return ComplexArray(*(_with_part(parts[0], nth) for nth in range(2)))

    @property
    def static(self) -> Hashable:
        return self.real.array.name

    @property
    def shape(self) -> tuple[Number, ...]:
        return self.real.shape

    def attribute(self, builder: Builder, name: str) -> Any:
        match name:
            case "real" | "imag" | "shape":
                return getattr(self, name)
            case "ndim":
                return literal(len(self.shape))
            case "dtype":
                return np.dtype(f"complex{2 * self.real.dtype.bits}")
            case "size":
                multiply = functools.partial(arithmetic.binary, builder, ops.MULTIPLY)
                return functools.reduce(multiply, self.shape, Number(Const(1), INDEX))
        return MISSING if self.shape else self.load(builder).attribute(builder, name)

    def call(
        self, builder: Builder, function: Any, arguments: list[Any], keywords: dict[str, Any]
    ) -> Any:
        return self.shape[0] if function is len and self.shape else NotImplemented

    def binary(self, builder: Builder, op: Op, left: Any, right: Any) -> Any:
        return NotImplemented if self.shape else binary(builder, op, left, right)

    def unary(self, builder: Builder, op: Op) -> Any:
        return NotImplemented if self.shape else self.load(builder).unary(builder, op)

    def load(self, builder: Builder) -> Complex:
        """Reads the element of a 0-d array."""
        return Complex(*(accesses.load(builder, x) for x in self.parts))

    def _selected(self, builder: Builder, key: Any, is_element: bool = False) -> ComplexArray:
        indices = key if isinstance(key, tuple) else (key,)
        if not all(map(is_scalar, indices)) or (is_element and len(indices) < len(self.shape)):
            raise LoweringError(
                f"{describe(self.real)} is complex, so a kernel uses one element at a time;"
                " write a for loop, or use its real and imag arrays"
            )
        return self.with_parts((accesses.subarray(builder, self.real, key),))

    def item(self, builder: Builder, key: Any) -> Any:
        selected = self._selected(builder, key)
        return selected if selected.shape else selected.load(builder)

    def store(self, builder: Builder, key: Any, value: Any) -> None:
        element = self._selected(builder, key, is_element=True)
        z = as_complex(builder, value, Type(self.real.dtype))
        for view, x in zip(element.parts, z.parts, strict=True):
            accesses.store(builder, view, x)

    def update(self, builder: Builder, key: Any, op: Op, value: Any) -> None:
        element = self._selected(builder, key, is_element=True)
        if op in (ops.ADD, ops.SUBTRACT):
            value = as_scalar(builder, value)
            z = as_complex(builder, value, promote(Type(self.real.dtype), _own_type(value)))
            for view, x in zip(element.parts, z.parts, strict=True):
                updates.update(builder, view, op, x)
            return
        if self.real.array.space is ir.Space.LOCAL:
            return element.store(builder, (), binary(builder, op, element, value))
        # Any other operator mixes the parts, and no device updates both in one atomic step.
        statement = ir.Update(self.real.array, [], [], position=builder.position)
        with builder.into(statement.non_atomic):
            element.store(builder, (), binary(builder, op, element, value))
        with builder.into(statement.atomic):
            message = (
                "only += and -= update a complex element atomically; if no other work-item uses"
                " this element, write a[i] = a[i] * v"
            )
            builder.require(FALSE, TypeError, message)
            # This never runs. It shows the ownership pass which element the statement updates.
            accesses.access(builder, ir.AccessKind.ATOMIC_ADD, element.real, literal(0))
        builder.body.append(statement)


def _with_part(view: View, part: int) -> View:
    return replace(view, indices=(Number(Const(part), INDEX), *view.indices[1:]))


def complex_array(builder: Builder, view: View) -> ComplexArray:
    """Takes a whole real array, whose last axis holds the two parts, as a complex array.

    That axis becomes the first, so that ``real`` and ``imag`` are ordinary views.
    """
    arrays, old = builder.kernel.arrays, view.array
    shape, strides = ((own[-1], *own[:-1]) for own in (old.shape, old.strides))
    arrays[arrays.index(old)] = moved = old._replace(shape=shape, strides=strides)
    whole = replace(view, array=moved, hidden_axes=1)
    return ComplexArray(_with_part(whole, 0), _with_part(whole, 1))


@from_python.register(complex)
@from_python.register(np.complex64)
def _constant(value: Any) -> Complex:
    return Complex(from_python(value.real), from_python(value.imag))


def part_dtype(value: Any) -> DType | None:
    """Returns the parts' dtype if a dtype, a type or a string is complex, and otherwise None."""
    try:
        name = getattr(np.dtype(value) if isinstance(value, type | str) else value, "name", None)
    except (TypeError, ValueError, SyntaxError):
        return None
    return _PART_DTYPES.get(name) if isinstance(name, str) else None


def is_scalar(value: Any) -> bool:
    """Whether a value is a real or complex number, or a 0-d array."""
    is_array = isinstance(value, View | ComplexArray)
    return not value.shape if is_array else isinstance(value, Number | Complex)


def is_complex(value: Any) -> bool:
    return isinstance(value, Complex | ComplexArray) and is_scalar(value)


def as_scalar(builder: Builder, value: Any) -> Number | Complex:
    """Returns a real or complex number as it is, and loads the element of a 0-d array."""
    if isinstance(value, ComplexArray) and not value.shape:
        return value.load(builder)
    return value if isinstance(value, Complex) else as_number(builder, value)


def _own_type(x: Number | Complex) -> Type:
    return x.part_type if isinstance(x, Complex) else x.type


def common_part_type(builder: Builder, *values: Number | Complex) -> Type:
    """Returns the type of the parts of the complex type that these numbers promote to."""
    merge = functools.partial(builder.dialect.merged_type, builder)
    common = functools.reduce(merge, map(_own_type, values))
    return Type(common.storage) if common.dtype.is_half else promote(common, FLOAT)


def as_complex(builder: Builder, value: Any, part: Type | None = None) -> Complex:
    x = as_scalar(builder, value)
    parts = x.parts if isinstance(x, Complex) else (x, literal(0.0))
    return Complex(*(cast(builder, own, part or common_part_type(builder, x)) for own in parts))


def promoted(builder: Builder, *values: Any) -> list[Complex]:
    """Converts numbers to their common complex type."""
    scalars = [as_scalar(builder, x) for x in values]
    return [as_complex(builder, x, common_part_type(builder, *scalars)) for x in scalars]


def from_library(builder: Builder, part: Type, function: Any, *arguments: Any) -> Complex:
    """Inlines a function that returns two parts."""
    return Complex(*(cast(builder, x, part) for x in builder.inline(function, *arguments)))


def binary(builder: Builder, op: Op, left: Any, right: Any) -> Number | Complex:
    """Lowers an operator. As in NumPy, a real operand first gets an imaginary part of 0."""
    z, w = promoted(builder, left, right)
    apply, pairs = functools.partial(arithmetic.binary, builder), zip(z.parts, w.parts, strict=True)
    match op:
        case ops.ADD | ops.SUBTRACT:
            return Complex(*(apply(op, *pair) for pair in pairs))
        case ops.MULTIPLY:
            ac, ad, bc, bd = (apply(op, x, y) for x in z.parts for y in w.parts)
            return Complex(apply(ops.SUBTRACT, ac, bd), apply(ops.ADD, ad, bc))
        case ops.DIVIDE:
            arguments = *z.parts, *w.parts, z.part_type == FLOAT
            return from_library(builder, z.part_type, complex_library.divide, *arguments)
        case ops.POW:
            return _power(builder, z, w)
        case ops.EQUAL | ops.NOT_EQUAL:
            results = (arithmetic.compare(builder, op, *pair) for pair in pairs)
            return apply(ops.AND if op is ops.EQUAL else ops.OR, *results)
    raise LoweringError(
        f"{op.name} is not defined for complex numbers; apply it to abs(z), z.real or z.imag"
    )


def _power(builder: Builder, z: Complex, w: Complex) -> Number | Complex:
    n, most = w.real.constant, complex_library.MAX_MULTIPLIED_POWER
    if w.imag.constant != 0 or n not in range(-most, most + 1):
        arguments = *z.parts, *w.parts, z.part_type == FLOAT, z.limits
        return from_library(builder, z.part_type, complex_library.power, *arguments)
    one, bits = as_complex(builder, literal(1.0), z.part_type), abs(int(n))
    multiply = functools.partial(binary, builder, ops.MULTIPLY)
    squares: list[Number | Complex] = [z]
    while bits >> len(squares):
        squares.append(multiply(squares[-1], squares[-1]))
    factors = [x for bit, x in enumerate(squares) if bits >> bit & 1] or [one]
    result = functools.reduce(multiply, factors)
    return binary(builder, ops.DIVIDE, one, result) if n < 0 else result
