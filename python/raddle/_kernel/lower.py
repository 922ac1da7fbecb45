"""Lowers whole functions, inlining every call.

A variable has the promoted type of all that is assigned to it. So the function is lowered again
and again, each time with the types that the last attempt found, until they stop widening.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any, NamedTuple

from raddle._kernel import ir
from raddle._kernel.builder import Builder
from raddle._kernel.source import Refusal, Site, syntax_of
from raddle._kernel.statements import Call
from raddle._kernel.values import INDEX, INT, Number, Type, View, from_python, is_half


class Parameter(NamedTuple):
    """What the launcher says of an argument. ``form`` is ``array``, ``scalar`` or ``number``."""

    form: str
    dtype: str
    ndim: int
    has_contiguous_rows: bool


class Lowered(NamedTuple):
    kernel: ir.Kernel
    # The last dimension of the launch that it asks about.
    highest_dimension: int
    result: Any


def lower(
    run: Callable[[Builder, list[Any]], Any],
    parameters: Sequence[tuple[Any, ...]],
    ndim: int,
    is_checked: bool,
) -> Lowered:
    types: dict[Any, Type] = {}
    while True:
        builder, before = Builder(types, ndim, is_checked, inline), dict(types)
        try:
            arguments = [
                _argument(builder, nth, Parameter(*own)) for nth, own in enumerate(parameters)
            ]
            result = run(builder, arguments)
        except Refusal as refusal:
            raise builder.site.error(str(refusal)) from None
        except RecursionError:
            raise builder.site.error("the kernel is nested too deeply") from None
        if types == before:
            # A variable that has met nothing but literals is an int64.
            if INT not in types.values():
                if builder.overflow:
                    raise builder.overflow
                return Lowered(builder.kernel, builder.highest_dimension, result)
            types.update({key: INDEX for key, own in types.items() if own == INT})


def _argument(builder: Builder, nth: int, parameter: Parameter) -> Any:
    kernel, (form, dtype, ndim, has_contiguous_rows) = builder.kernel, parameter
    slot, stored = kernel.slots, "uint16" if is_half(dtype) else dtype
    kernel.slots += 1 + 2 * ndim
    if form != "array":
        weakness = (
            {"int64": "index", "float64": "literal"}.get(dtype, "") if form == "number" else ""
        )
        given = Number(ir.Argument(slot, stored), Type(stored, weakness))
        return builder.decode(given, dtype) if is_half(dtype) else given
    numbers: list[ir.Operand] = [*map(ir.Argument, range(slot + 1, kernel.slots))]
    if has_contiguous_rows and ndim:
        numbers[-1] = ir.Const(ir.SIZES[dtype], "int64")
    kernel.arrays.append(
        ir.Array(
            f"argument{nth}", stored, "global", tuple(numbers[:ndim]), tuple(numbers[ndim:]), slot
        )
    )
    return View(kernel.arrays[-1], dtype, nth)


def inline(
    builder: Builder,
    function: FunctionType,
    arguments: list[Any],
    keywords: dict[str, Any],
    is_kernel: bool = False,
) -> Any:
    caller, code = builder.site, function.__code__
    if not caller.file:
        builder.site = Site(code.co_filename, code.co_firstlineno, code.co_name)
    if function in builder.calls:
        raise Refusal(
            f"recursion is not part of the kernel language, and {code.co_name} calls itself"
        )
    tree, signature = syntax_of(function), inspect.signature(function, follow_wrapped=False)
    try:
        bound = signature.bind(*arguments, **keywords)
    except TypeError as mistake:
        if not caller.file:
            raise TypeError(f"{code.co_name}: {mistake}") from None
        raise Refusal(f"{code.co_name}: {mistake}") from None
    bound.apply_defaults()
    builder.calls.append(function)
    given = {name: from_python(value) for name, value in bound.arguments.items()}
    result = Call(builder, function, caller, given, tree, is_kernel).run()
    builder.calls.pop()
    builder.site = caller
    return result
