"""Lowers a whole kernel, with every call inlined.

A variable's type is the promotion of all the values that are assigned to it, including later ones.
So the kernel is lowered repeatedly, each time with the types that the previous attempt found,
until no type widens.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any, Literal, NamedTuple

from raddle._compiler import ir
from raddle._compiler.columns import Layout
from raddle._compiler.frontend import accesses, nested
from raddle._compiler.frontend.builder import Builder, VariableType
from raddle._compiler.frontend.conversions import decode_half
from raddle._compiler.frontend.errors import LoweringError
from raddle._compiler.frontend.extensions import Dialect
from raddle._compiler.frontend.inlining import inline_call
from raddle._compiler.frontend.values import (
    FLOAT,
    INDEX,
    INT,
    PYTHON_BOOL,
    Number,
    Type,
    View,
    dtype_in_memory,
)
from raddle._compiler.ir import DType
from raddle._raddle import Bindings

_PYTHON_TYPES = {own.dtype: own for own in (PYTHON_BOOL, INDEX, FLOAT)}


class KernelDefinition(NamedTuple):
    """A Python function, and the options that say how it becomes a kernel."""

    function: FunctionType
    checks_bounds: bool = True
    # Whether the function maps numbers to a number. The kernel then takes the output array as an
    # extra first argument, and each work-item computes one element of the output.
    is_elementwise: bool = False
    dialect: Dialect = Dialect()
    # If some arguments are lists or records, how the launch has taken them apart.
    layout: Layout = ()


class Parameter(NamedTuple):
    """The launcher's description of one argument."""

    # A "scalar" is one of NumPy's, and a "number" is one of Python's.
    form: Literal["array", "scalar", "number"]
    dtype: str
    ndim: int
    has_contiguous_rows: bool


class Lowered(NamedTuple):
    kernel: ir.Kernel
    # The globals and closure values that the IR depends on.
    bindings: Bindings
    # The highest dimension of the launch whose id or size the kernel reads.
    highest_dimension: int


def lower(definition: KernelDefinition, parameters: Sequence[Parameter], ndim: int) -> Lowered:
    """Lowers a kernel for a launch of ``ndim`` dimensions."""
    lower_body = _elementwise_body if definition.is_elementwise else _kernel_body
    builder, _ = _until_types_settle(lower_body, definition, parameters, ndim)
    return Lowered(builder.kernel, builder.captures.bindings(), builder.highest_dimension)


def result_dtype(function: FunctionType, parameters: Sequence[Parameter]) -> tuple[DType, Bindings]:
    """Returns the dtype of an elementwise function's result, and the globals that it depends on."""
    definition = KernelDefinition(function)
    builder, result = _until_types_settle(_elementwise_result, definition, parameters, 1)
    return result.dtype, builder.captures.bindings()


def _until_types_settle(
    lower_body: Callable[[Builder, FunctionType, list[Any]], Any],
    definition: KernelDefinition,
    parameters: Sequence[Parameter],
    ndim: int,
) -> tuple[Builder, Any]:
    """Returns the builder of the last attempt, and what ``lower_body`` returned in that attempt."""
    function, *_ = definition
    position = ir.Position.of(function.__code__)
    types: dict[Any, VariableType] = {}
    facts: dict[Any, Any] = {}
    while True:
        kernel = ir.Kernel(ir.Block([], position=position), ndim)
        builder = Builder(
            kernel, definition.dialect, definition.checks_bounds, types, facts, inline_call
        )
        builder.layout = definition.layout
        try:
            builder.arguments = [_argument(builder, *pair) for pair in enumerate(parameters)]
            result = lower_body(builder, function, builder.arguments)
        except LoweringError as error:
            raise builder.position.error(str(error)) from None
        except RecursionError:
            raise builder.position.error("the kernel is nested too deeply") from None
        if builder.has_widened:
            continue
        # A variable that was assigned nothing but integer literals becomes an int64.
        unsettled = {key: own._replace(type=INDEX) for key, own in types.items() if own.type == INT}
        if unsettled:
            types |= unsettled
            continue
        if builder.overflow:
            raise builder.overflow
        return builder, result


def _argument(builder: Builder, nth: int, parameter: Parameter) -> Number | View:
    """Gives an argument its slots: one for a number, or an array's address, shape and strides."""
    kernel, dtype, ndim = builder.kernel, DType(parameter.dtype), parameter.ndim
    slot, stored = kernel.slot_count, dtype_in_memory(dtype)
    kernel.slot_count += 1 + 2 * ndim
    if parameter.form != "array":
        own = _PYTHON_TYPES.get(dtype) if parameter.form == "number" else None
        given = Number(ir.Argument(slot, stored), own or Type(stored))
        return decode_half(builder, given, dtype) if dtype.is_half else given
    numbers: list[ir.Operand] = [*map(ir.Argument, range(slot + 1, kernel.slot_count))]
    if parameter.has_contiguous_rows and ndim:
        numbers[-1] = ir.Const(dtype.size)
    shape, strides = tuple(numbers[:ndim]), tuple(numbers[ndim:])
    array = ir.Array(f"argument{nth}", stored, ir.Space.GLOBAL, shape, strides, slot, nth)
    kernel.arrays.append(array)
    return View(array, dtype)


def _kernel_body(builder: Builder, function: FunctionType, arguments: list[Any]) -> None:
    if builder.layout:
        given = [nth for nth, part in enumerate(builder.layout) if part.owner is None]
        arguments = [nested.argument(builder, nth) for nth in given]
    inline_call(builder, function, arguments, {}, is_kernel=True)


def _elementwise_body(builder: Builder, function: FunctionType, arguments: list[Any]) -> None:
    out, *operands = arguments
    result = _elementwise_result(builder, function, operands)
    accesses.store(builder, _own_element(builder, out), result)


def _elementwise_result(builder: Builder, function: FunctionType, operands: list[Any]) -> Number:
    numbers = [
        accesses.load(builder, _own_element(builder, x)) if isinstance(x, View) else x
        for x in operands
    ]
    return accesses.as_number(builder, inline_call(builder, function, numbers, {}))


def _own_element(builder: Builder, view: View) -> View:
    """Indexes an array, which is 0-d or has the launch's shape, by the work-item's ids."""
    ndim, rank = builder.kernel.ndim, len(view.shape)
    builder.highest_dimension = max(builder.highest_dimension, rank - 1)
    ids = (Number(ir.Id(ir.IdKind.GLOBAL, ndim - 1 - d), INDEX) for d in range(rank))
    return accesses.subarray(builder, view, tuple(ids))
