"""Lowers whole functions, inlining every call.

A variable (see ``webs``) has the promoted type of its assignments. So the function is lowered again
and again, each time with the types that the last attempt found, until they stop widening.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any, NamedTuple

from raddle._compiler.frontend.builder import Builder, Types
from raddle._compiler.frontend.captures import Recorder
from raddle._compiler.frontend.source import Refusal, Site, syntax_of
from raddle._compiler.frontend.statements import Call
from raddle._compiler.frontend.values import INDEX, INT, Number, Type, View, from_python, is_half
from raddle._compiler.ir import nodes as ir
from raddle._raddle import Bindings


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
    bindings: Bindings


def lower(
    run: Callable[[Builder, list[Any]], Any],
    parameters: Sequence[tuple[Any, ...]],
    ndim: int,
    is_checked: bool,
) -> Lowered:
    types: Types = {}
    while True:
        builder = Builder(types, ndim, is_checked, inline)
        try:
            arguments = [
                _argument(builder, nth, Parameter(*own)) for nth, own in enumerate(parameters)
            ]
            result = run(builder, arguments)
        except Refusal as refusal:
            raise builder.site.error(str(refusal)) from None
        except RecursionError:
            raise builder.site.error("the kernel is nested too deeply") from None
        if builder.has_widened:
            continue
        # A variable that has met nothing but literals is an int64.
        if unsettled := {
            key: own._replace(type=INDEX) for key, own in types.items() if own.type == INT
        }:
            types |= unsettled
            continue
        if builder.overflow:
            raise builder.overflow
        bindings = builder.outside.bindings()
        return Lowered(builder.kernel, builder.highest_dimension, result, bindings)


def _argument(builder: Builder, nth: int, parameter: Parameter) -> Any:
    kernel, (form, dtype, ndim, has_contiguous_rows) = builder.kernel, parameter
    slot, stored = kernel.slots, "uint16" if is_half(dtype) else dtype
    kernel.slots += 1 + 2 * ndim
    if form != "array":
        weaknesses = {"bool": "literal", "int64": "index", "float64": "literal"}
        weakness = weaknesses.get(dtype, "") if form == "number" else ""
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
    convert: Callable[[list[Any]], list[Any]] = list,
) -> Any:
    """The result of a call. ``convert`` sees the arguments in the order of the parameters."""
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
    if not builder.is_in_library:
        _record_definition(builder.outside, function)
    values = convert([*map(from_python, bound.arguments.values())])
    given = dict(zip(bound.arguments, values, strict=True))
    result = Call(builder, function, caller, given, tree, is_kernel).run()
    builder.calls.pop()
    builder.site = caller
    return result


def _record_definition(outside: Recorder, function: FunctionType) -> None:
    """Tools that reload code, such as IPython's autoreload, change a function in place."""
    outside.field(function, "__code__")
    if function.__defaults__:
        outside.field(function, "__defaults__")
    if function.__kwdefaults__:
        defaults = outside.field(function, "__kwdefaults__")
        for name in defaults:
            outside.item(defaults, name)
