"""Lowers a whole kernel, with every call inlined.

A variable's type is the promotion of all the values that are assigned to it, including later ones.
So the kernel is lowered repeatedly, each time with the types that the previous attempt found,
until no type widens.
"""

from __future__ import annotations

from collections.abc import Callable
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from raddle._compiler import ir
from raddle._compiler.arguments import Launch, Parameter, assemble, value_labels
from raddle._compiler.columns import Layout
from raddle._compiler.frontend.builder import COMPLEX_PARTS, BufferOwner, Builder, Compilation
from raddle._compiler.frontend.extensions import Dialect
from raddle._compiler.frontend.guards import Guard, LaunchNumbers
from raddle._compiler.frontend.scalars import accesses, nested
from raddle._compiler.frontend.scalars.complex_numbers import (
    Complex,
    ComplexArray,
    as_scalar,
    complex_array,
)
from raddle._compiler.frontend.scalars.conversions import decode_half
from raddle._compiler.frontend.syntax.inlining import inline_call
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
from raddle._compiler.reading.captures import Table
from raddle._compiler.reading.errors import LoweringError
from raddle._raddle import Bindings, Structure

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

    def labels(self, structure: Structure) -> list[str]:
        """Returns the user's name for each value of a call."""
        function, *_ = self
        return value_labels(function, structure, self.layout, self.is_elementwise)


class Lowered(NamedTuple):
    kernel: ir.Kernel
    # The globals and closure values that the IR depends on.
    bindings: Bindings
    # The conditions on the launch's numbers that the IR depends on.
    guards: list[Guard]
    # The arguments that follow the launch's own.
    hidden: list[Table | BufferOwner]
    # The highest dimension of the launch whose id or size the kernel reads.
    highest_dimension: int


def lower(definition: KernelDefinition, launch: Launch, may_assume: bool = True) -> Lowered:
    lower_body = _elementwise_body if definition.is_elementwise else _kernel_body
    return _until_types_settle(lower_body, definition, launch, may_assume)[0]


def result_dtype(function: FunctionType, launch: Launch) -> tuple[str, Bindings]:
    """Returns the dtype of an elementwise function's result, and the globals that it depends on."""
    definition = KernelDefinition(function, is_elementwise=True)
    lowered, result = _until_types_settle(_elementwise_result, definition, launch)
    name = result.dtype_name if isinstance(result, Complex) else result.dtype.value
    return name, lowered.bindings


def _until_types_settle(
    lower_body: Callable[[Builder, FunctionType, list[Any], dict[str, Any]], Any],
    definition: KernelDefinition,
    launch: Launch,
    may_assume: bool = True,
) -> tuple[Lowered, Any]:
    """Returns the last attempt, and what ``lower_body`` returned in that attempt."""
    function, *_ = definition
    labels = definition.labels(launch.structure)
    position, numbers = ir.Position.of(function.__code__), LaunchNumbers(launch.numbers)
    compilation = Compilation(launch, numbers, definition.dialect, inline_call, complex_array)
    types = compilation.variable_types
    while True:
        kernel = ir.Kernel(ir.Block([], position=position), launch.ndim, may_assume=may_assume)
        builder = Builder(kernel, compilation, definition.checks_bounds)
        builder.layout = definition.layout
        try:
            for label, parameter in zip(labels, launch.parameters, strict=True):
                builder.arguments.append(_argument(builder, label, parameter))
            result = lower_body(builder, function, *assemble(launch.structure, _given(builder)))
        except LoweringError as error:
            # What this attempt has found out may remove the cause.
            if builder.has_widened:
                continue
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
        definition.dialect.finish(builder)
        kernel.top.body[:0] = builder.prologue
        bindings, guards = builder.captures.bindings(), numbers.guards
        return Lowered(kernel, bindings, guards, builder.hidden, builder.highest_dimension), result


def _argument(builder: Builder, label: str, parameter: Parameter) -> Any:
    """Gives one value of the launch its slots."""
    form, name, ndim, has_contiguous_rows = parameter
    if form == "array":
        known: list[int | None] = [None] * (2 * ndim)
        if has_contiguous_rows and ndim:
            known[-1] = np.dtype(name).itemsize if name in COMPLEX_PARTS else DType(name).size
        return builder.global_array(label, name, known)
    if part := COMPLEX_PARTS.get(name):
        return Complex(*(_scalar(builder, part, form == "number") for _ in range(2)))
    return _scalar(builder, DType(name), form == "number")


def _scalar(builder: Builder, dtype: DType, is_python_number: bool) -> Number:
    slot, stored = builder.kernel.slot_count, dtype_in_memory(dtype)
    builder.kernel.slot_count += 1
    own = _PYTHON_TYPES.get(dtype) if is_python_number else None
    given = Number(builder.launch_operand(ir.Argument(slot, stored)), own or Type(stored))
    return decode_half(builder, given, dtype) if dtype.is_half else given


def _given(builder: Builder) -> list[Any]:
    """Returns the values that the user passed, with lists and records put together again."""
    if not builder.layout:
        return builder.arguments
    given = [nth for nth, part in enumerate(builder.layout) if part.owner is None]
    return [nested.argument(builder, nth) for nth in given]


def _kernel_body(
    builder: Builder, function: FunctionType, arguments: list[Any], keywords: dict[str, Any]
) -> None:
    inline_call(builder, function, arguments, keywords, is_kernel=True)


def _elementwise_body(
    builder: Builder, function: FunctionType, arguments: list[Any], keywords: dict[str, Any]
) -> None:
    out, result = arguments[0], _elementwise_result(builder, function, arguments, keywords)
    if isinstance(out, ComplexArray):
        out.store(builder, _own_ids(builder, out), result)
    else:
        accesses.store(builder, accesses.subarray(builder, out, _own_ids(builder, out)), result)


def _elementwise_result(
    builder: Builder, function: FunctionType, arguments: list[Any], keywords: dict[str, Any]
) -> Any:
    elements = [_own_element(builder, x) for x in arguments[1:]]
    named = {name: _own_element(builder, x) for name, x in keywords.items()}
    return as_scalar(builder, inline_call(builder, function, elements, named))


def _own_element(builder: Builder, operand: Any) -> Any:
    """Loads the work-item's element of an array. Any other operand stays as it is."""
    if isinstance(operand, ComplexArray):
        return operand.item(builder, _own_ids(builder, operand))
    if not isinstance(operand, View):
        return operand
    return accesses.load(builder, accesses.subarray(builder, operand, _own_ids(builder, operand)))


def _own_ids(builder: Builder, array: View | ComplexArray) -> tuple[Number, ...]:
    """Returns the work-item's index into an array, which is 0-d or has the launch's shape."""
    ndim, rank = builder.kernel.ndim, len(array.shape)
    builder.highest_dimension = max(builder.highest_dimension, rank - 1)
    return tuple(Number(ir.Id(ir.IdKind.GLOBAL, ndim - 1 - d), INDEX) for d in range(rank))
