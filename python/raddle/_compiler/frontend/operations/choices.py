"""Lowers a choice between two values, as in ``a if condition else b``."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from raddle._compiler import ir
from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.compound import Compound, unify
from raddle._compiler.frontend.operations import array_choice, recipes
from raddle._compiler.frontend.operations.array_choice import ArrayChoice
from raddle._compiler.frontend.scalars import arithmetic
from raddle._compiler.frontend.scalars.accesses import loaded
from raddle._compiler.frontend.scalars.conversions import assign, cast
from raddle._compiler.frontend.small_arrays import is_array, operations, variables
from raddle._compiler.frontend.values import (
    BOOL,
    Nested,
    Number,
    View,
    describe,
    like,
    literal,
    promote,
)
from raddle._compiler.ir import ops
from raddle._compiler.reading.errors import LoweringError


def choose(builder: Builder, condition: Number, *sides: Callable[[], Any]) -> Any:
    """Lowers the first side or the second: to a select if both are cheap, or to a branch."""
    if condition.constant is not None:
        return sides[not condition.constant]()
    branch, values = ir.If(condition.operand, [], [], position=builder.position), []
    for side, body in zip(sides, branch.bodies, strict=True):
        with builder.into(body):
            values.append(loaded(builder, side()))
    is_cheap = all(map(ir.is_cheap, branch.bodies)) and not operations.has_array(builder, *values)
    builder.body.extend(branch.then + branch.otherwise if is_cheap else [branch])
    return _Merger(builder, condition, None if is_cheap else branch).merge(*values)


def for_each_array(builder: Builder, choice: ArrayChoice, use: Callable[[View], Any]) -> Any:
    """Lowers ``use`` for each array that a choice may refer to, in a branch of its own."""

    def is_option(nth: int) -> Number:
        return cast(
            builder, arithmetic.compare(builder, ops.EQUAL, choice.which, literal(nth)), BOOL
        )

    def from_position(position: int) -> Any:
        nth, view = views[position]
        if position + 1 < len(views):
            sides = lambda: use(view), lambda: from_position(position + 1)
            return choose(builder, is_option(nth), *sides)
        if len(views) < len(choice.options):
            message = "this may be an array that is declared further down; declare it first"
            builder.require(is_option(nth), ValueError, message)
        return use(view)

    views = choice.views(builder)
    return from_position(0)


def copy_of_choice(builder: Builder, value: Any) -> Any:
    """Makes a small array of a choice, for a variable that also holds computed arrays."""
    if not isinstance(value, ArrayChoice):
        return value

    def copy(view: View) -> Any:
        storage = variables.common_type(builder, "this choice", view, view).allocate(builder)
        return variables.copy_into(builder, storage, view)

    return for_each_array(builder, value, copy)


def short_circuit(builder: Builder, is_and: bool, operands: Sequence[Callable[[], Any]]) -> Any:
    """Lowers ``and`` or ``or``. Each operand is a function that lowers a number when called."""
    first = operands[0]()
    if len(operands) == 1:
        return first
    sides = [lambda: short_circuit(builder, is_and, operands[1:]), lambda: first]
    return choose(builder, truth(builder, first), *sides[:: 1 if is_and else -1])


def truth(builder: Builder, value: Any) -> Number:
    value = loaded(builder, value)
    if is_array(builder, value):
        raise LoweringError(f"{describe(value)} is neither true nor false; use .any() or .all()")
    if isinstance(value, Compound):
        value = value.truth(builder)
    elif value is None or isinstance(value, tuple | str):
        return Number(ir.Const(bool(value), BOOL.dtype), BOOL)
    if not isinstance(value, Number):
        raise LoweringError(f"a number is needed here, not {describe(value)}")
    return cast(builder, value, BOOL)


class _Merger:
    """Makes one value of the two sides of a branch, or of a select if there is no branch."""

    def __init__(self, builder: Builder, condition: Number, branch: ir.If | None) -> None:
        self._builder, self._condition, self._branch = builder, condition, branch
        self._bodies = branch.bodies if branch else (builder.body, builder.body)

    def _on_each_side(self, action: Callable[[Any], Any], *values: Any) -> list[Any]:
        results = []
        for value, body in zip(values, self._bodies, strict=True):
            with self._builder.into(body):
                results.append(action(value))
        return results

    def merge(self, yes: Any, no: Any) -> Any:
        builder = self._builder
        if isinstance(yes, tuple) and isinstance(no, tuple) and len(yes) == len(no):
            return like(yes, map(self.merge, yes, no))
        if _differ_only_in_indices(yes, no):
            return replace(yes, indices=self.merge(yes.indices, no.indices))
        if array_choice.can_join(yes, no):
            options = array_choice.joined(yes, no)
            yes, no = self._on_each_side(lambda x: array_choice.among(builder, options, x), yes, no)
        elif is_array(builder, yes) or is_array(builder, no):
            yes, no = self._on_each_side(lambda x: copy_of_choice(builder, x), yes, no)
            return self._arrays(yes, no)
        if all(isinstance(x, str | recipes.Deferred) for x in (yes, no)) and yes != no:
            yes, no = recipes.chosen(builder, self._condition, yes, no)
        yes, no = self._on_each_side(lambda nth: unify(builder, yes, no)[nth], 0, 1)
        if isinstance(yes, Compound) and type(yes) is type(no) and yes.static == no.static:
            return yes.with_parts(self.merge(yes.parts, no.parts))
        if isinstance(yes, Number) and isinstance(no, Number):
            return self._numbers(yes, no)
        if yes is not no and not (isinstance(yes, str | np.dtype) and yes == no):
            raise LoweringError(
                f"type conflict: one side is {describe(yes)} and the other {describe(no)};"
                " write an if statement that uses each in its own branch"
            )
        return yes

    def _arrays(self, yes: Any, no: Any) -> Any:
        builder = self._builder
        yes, no = self._on_each_side(lambda x: variables.stored_if_possible(builder, x), yes, no)
        storage = variables.common_type(builder, "this choice", yes, no).allocate(builder)
        self._on_each_side(lambda x: variables.copy_into(builder, storage, x), yes, no)
        return storage

    def _numbers(self, yes: Number, no: Number) -> Number:
        builder = self._builder
        common = builder.dialect.merged_type(builder, yes.type, no.type)
        if common != promote(yes.type, no.type):
            yes, no = self._on_each_side(lambda x: cast(builder, x, common), yes, no)
        if not self._branch:
            return arithmetic.select(builder, self._condition, yes, no)
        is_whole = common.dtype.is_float and yes.serves_as_int and no.serves_as_int
        flag = yes.is_python_int
        if flag.constant is None or flag != no.is_python_int:
            flag = Number(builder.variable(BOOL.dtype), BOOL)
        result = Number(builder.variable(common.storage), common, is_whole, python_int_flag=flag)

        def set_result(value: Number) -> None:
            assign(builder, result, value)
            if flag.constant is None:
                assign(builder, flag, value.is_python_int)

        self._on_each_side(set_result, yes, no)
        return result


def _differ_only_in_indices(a: Any, b: Any) -> bool:
    if not isinstance(a, View | Nested) or type(a) is not type(b):
        return False
    return len(a.indices) == len(b.indices) and replace(a, indices=b.indices) == b
