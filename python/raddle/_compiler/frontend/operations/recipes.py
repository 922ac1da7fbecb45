"""Describes how the host rebuilds a Python object from the numbers that a kernel has recorded."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.compound import Compound
from raddle._compiler.frontend.scalars.accesses import as_number
from raddle._compiler.frontend.scalars.complex_numbers import Complex
from raddle._compiler.frontend.scalars.launch_constants import launch_constant
from raddle._compiler.frontend.small_arrays import as_numbers, is_array
from raddle._compiler.frontend.small_arrays.values import as_array, constant
from raddle._compiler.frontend.values import ListValue, Nested, Number, Type, View, describe
from raddle._compiler.ir import Const, Op, ops
from raddle._compiler.reading.errors import LoweringError

# Among a recipe's inputs, this stands for the next recorded number.
_RECORDED = object()


@dataclass(frozen=True)
class Recipe:
    """A call that the host makes later. Each input is a recipe, ``_RECORDED`` or a constant."""

    function: Callable[..., Any]
    inputs: tuple[Any, ...]

    def evaluate(self, numbers: Iterator[Any]) -> Any:
        def evaluated(x: Any) -> Any:
            if isinstance(x, Recipe):
                return x.evaluate(numbers)
            return next(numbers) if x is _RECORDED else x

        return self.function(*map(evaluated, self.inputs))


@dataclass(frozen=True)
class Deferred(Compound):
    """An object, usually a string, that depends on numbers which are known only at run time."""

    recipe: Recipe
    numbers: tuple[Number, ...]

    @property
    def description(self) -> str:
        return "a string that is formatted at run time"

    @property
    def parts(self) -> tuple[Any, ...]:
        return self.numbers

    def with_parts(self, parts: tuple[Any, ...]) -> Self:
        return replace(self, numbers=parts)

    @property
    def static(self) -> str:
        return repr(self.recipe)

    def binary(self, builder: Builder, op: Op, left: Any, right: Any) -> Any:
        if op is ops.ADD and all(isinstance(x, str | Deferred) for x in (left, right)):
            return formatted(builder, joined, left, right)
        return NotImplemented


def joined(*texts: str) -> str:
    return "".join(texts)


def deferred(
    builder: Builder, function: Callable[..., Any], /, *arguments: Any, **keywords: Any
) -> Deferred:
    """Returns the call of a Python function on a kernel's values, for the host to make."""
    numbers: list[Number] = []
    inputs = [_input(builder, x, numbers) for x in (*arguments, *keywords.values())]
    recipe = Recipe(_call, (function, tuple(keywords), *inputs))
    return Deferred(recipe, tuple(numbers))


def formatted(
    builder: Builder, function: Callable[..., str], /, *arguments: Any, **keywords: Any
) -> str | Deferred:
    """Like ``deferred``, for a function that makes a string. It is tried at once, on zeros."""
    text = deferred(builder, function, *arguments, **keywords)
    zeros = (np.dtype(x.operand.dtype.value).type(0) for x in text.numbers)
    try:
        sample: str = text.recipe.evaluate(zeros)
    except (TypeError, ValueError, LookupError) as mistake:
        raise LoweringError(f"the text cannot be formatted: {mistake}") from None
    # Any other object may change before the launch that shows it.
    is_fixed = all(isinstance(x, str | Number | None) for x in (*arguments, *keywords.values()))
    return sample if is_fixed and not text.numbers else text


def chosen(builder: Builder, condition: Number, yes: Any, no: Any) -> tuple[Deferred, Deferred]:
    """Gives the strings of ``yes if condition else no`` one recipe, so that they can be merged."""
    both = deferred(builder, _choice, condition, yes, no)
    counts = [len(x.numbers) if isinstance(x, Deferred) else 0 for x in (yes, no)]
    flag, numbers = both.numbers[: len(both.numbers) - sum(counts)], both.numbers
    zeros = tuple(Number(Const(0, x.dtype), x.type) for x in numbers)
    split = len(flag) + counts[0]
    return (
        both.with_parts(numbers[:split] + zeros[split:]),
        both.with_parts(flag + zeros[len(flag) : split] + numbers[split:]),
    )


def _choice(condition: bool, yes: str, no: str) -> str:
    return yes if condition else no


def _input(builder: Builder, x: Any, numbers: list[Number]) -> Any:
    """Returns the recipe of a value, and appends the numbers that the recipe needs."""
    nested = functools.partial(_input, builder, numbers=numbers)
    if isinstance(x, View) and not x.shape:
        x = as_number(builder, x)
    if isinstance(x, Number):
        is_int = x.is_whole or (x.python_int_flag is not None and _raw(x.python_int_flag, numbers))
        return Recipe(_number, (x.type, is_int, _raw(x, numbers)))
    if isinstance(x, Complex):
        return Recipe(_complex, (x.part_type, *map(nested, x.parts)))
    if is_array(builder, x):
        array = as_array(builder, x)
        lengths = [launch_constant(builder, length) for length in array.shape]
        if None in lengths:
            raise LoweringError(
                "only an array whose shape is the same in all work-items can be shown, unlike"
                f" {describe(x)}; print its elements in a for loop"
            )
        fixed = replace(array, shape=tuple(constant(length or 0) for length in lengths))
        elements, shape = as_numbers(builder, fixed)
        inputs = array.dtype.value, tuple(shape), *(_raw(own, numbers) for own in elements)
        return Recipe(_array, inputs)
    if isinstance(x, Deferred):
        numbers += x.numbers
        return x.recipe
    if isinstance(x, tuple):
        return Recipe(_tuple, (type(x), *map(nested, x)))
    if isinstance(x, Compound | Nested):
        raise LoweringError(f"{describe(x)} cannot be shown; show its numbers one by one")
    return x


def _raw(x: Number, numbers: list[Number]) -> Any:
    if x.constant is not None:
        return x.constant
    numbers.append(Number(x.operand, Type(x.operand.dtype)))
    return _RECORDED


def _call(function: Callable[..., Any], names: tuple[str, ...], *values: Any) -> Any:
    count = len(values) - len(names)
    return function(*values[:count], **dict(zip(names, values[count:], strict=True)))


def _number(own: Type, is_int: bool, value: Any) -> Any:
    """Returns what Python would hold where the kernel has a number of this type."""
    if is_int and own.dtype.value != "bool" and (isinstance(value, int) or np.isfinite(value)):
        return int(value)
    if own.weakness and not isinstance(value, np.generic):
        return bool(value) if own.dtype.value == "bool" else value
    scalar = np.dtype(own.dtype.value).type(value)
    return scalar.item() if own.weakness else scalar


def _complex(part: Type, real: Any, imag: Any) -> Any:
    value = complex(real, imag)
    return value if part.weakness else np.dtype(f"complex{2 * part.dtype.bits}").type(value)


def _array(dtype: str, shape: tuple[int, ...], *elements: Any) -> Any:
    return np.array(elements, dtype).reshape(shape)


def _tuple(cls: Any, *items: Any) -> Any:
    return list(items) if cls is ListValue else getattr(cls, "_make", tuple)(items)
