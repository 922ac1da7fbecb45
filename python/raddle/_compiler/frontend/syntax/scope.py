"""The local variables of one inlined call, and the values that it reads from outside."""

from __future__ import annotations

import ast
import contextlib
import math
from collections.abc import Iterator
from dataclasses import replace
from types import FunctionType, MethodType
from typing import Any, cast

from raddle._compiler import ir
from raddle._compiler.frontend.builder import Builder, VariableType
from raddle._compiler.frontend.compound import Compound, unify
from raddle._compiler.frontend.extensions import Intrinsic
from raddle._compiler.frontend.operations import array_choice, choices, outside
from raddle._compiler.frontend.operations.array_choice import ArrayChoice
from raddle._compiler.frontend.operations.closures import Closure
from raddle._compiler.frontend.operations.iteration import Items
from raddle._compiler.frontend.operations.sequences import MAX_UNROLLED
from raddle._compiler.frontend.scalars.conversions import assign
from raddle._compiler.frontend.small_arrays import SmallArray, is_array, sharing, variables
from raddle._compiler.frontend.small_arrays.values import as_array, snapshot
from raddle._compiler.frontend.small_arrays.variables import ArrayType
from raddle._compiler.frontend.syntax.def_use import Definition, DefUseWebs, names_in
from raddle._compiler.frontend.values import (
    BOOL,
    FLOAT,
    INT,
    PYTHON_BOOL,
    Nested,
    Number,
    View,
    describe,
    like,
)
from raddle._compiler.reading.captures import MISSING, CaptureRecorder
from raddle._compiler.reading.errors import LoweringError


class Scope:
    """Maps each variable of a function, which is a def-use web, to its value or IR variables."""

    def __init__(
        self,
        builder: Builder,
        function: FunctionType,
        webs: DefUseWebs,
        arguments: dict[str, Any],
        enclosing: Scope | None = None,
    ) -> None:
        self._builder, self.function, self.webs = builder, function, webs
        self._enclosing, self.has_returned = enclosing, False
        # The library's globals never change, so they are not recorded for launches to check.
        self._captures = CaptureRecorder() if builder.is_in_library else builder.captures
        # Calls with the same key give their variables the same types.
        identity = (webs, enclosing._call_key, enclosing._iteration) if enclosing else function
        self._call_key: Any = identity, _static_part(tuple(arguments.values()), True)
        self._variables: dict[Any, ir.Var] = {}
        # The last value of each variable, or item of a tuple, that has several assignments.
        self._held: dict[Any, Any] = {}
        # The storage of each such variable that holds different arrays.
        self._storages: dict[Any, SmallArray] = {}
        # Which iteration of each enclosing unrolled loop is being lowered.
        self._iteration: tuple[int, ...] = ()
        # The enclosing loops that could be unrolled, with their numbers of iterations.
        self._short_loops: list[tuple[ast.For, int]] = []
        # The current value of each web.
        self.values: dict[Definition, Any] = {}
        # The assignments whose value was a literal.
        self.literal_definitions: set[Definition] = set()
        # The names that are assigned on every path to this point, or None if no path reaches it.
        self.assigned: set[str] | None = set()
        for name, value in arguments.items():
            definition = webs.writes[name]
            self.bind(name, definition, value, is_alias=webs.sizes[definition.web] == 1)

    def read(self, node: ast.Name) -> Any:
        name, code = node.id, self.function.__code__
        if name not in code.co_varnames and name not in code.co_cellvars:
            return self._read_nonlocal(name)
        may_be_unset = self._builder.dialect.allows_unset and node in self.webs.reads
        if name not in (self.assigned or ()) and not may_be_unset:
            raise LoweringError(f"{name} may be unset here; assign it on every path first")
        builder, web = self._builder, self.webs.reads[node].web
        if name not in (self.assigned or ()) and ("unset", web) not in builder.facts:
            # The variable has a second value, zero, so it cannot stay a constant.
            builder.facts["unset", web] = builder.has_widened = True
        if web not in self.values:
            with self._builder.into([]):
                unset = Number(self._builder.variable(BOOL.dtype), PYTHON_BOOL)
                self.values[web] = self._store(name, web, (), unset)
        return self.values[web]

    def _read_nonlocal(self, name: str) -> Any:
        """Returns the value of a closure variable, a global or a built-in."""
        if self._enclosing:
            return self._enclosing._read_for_inner_function(name)
        function, code, captures = self.function, self.function.__code__, self._captures
        if name in code.co_freevars:
            cell = (function.__closure__ or ())[code.co_freevars.index(name)]
            try:
                value = captures.field(cell, "cell_contents")
            except ValueError:
                value = MISSING
        elif (value := captures.item(function.__globals__, name)) is MISSING:
            value = captures.item(cast(Any, function).__builtins__, name)
        if value is MISSING:
            raise LoweringError(f"{name} is not defined")
        return outside.imported(self._builder, value, name)

    def _read_for_inner_function(self, name: str) -> Any:
        webs = {own.web for own in self.webs.definitions_of(name)}
        if not webs:
            return self._read_nonlocal(name)
        if len(webs) > 1 or name not in (self.assigned or ()):
            raise LoweringError(
                f"an inner function cannot read {name}, which is reassigned or not yet set;"
                " pass it as an argument"
            )
        return self.values[webs.pop()]

    def read_attribute(self, owner: Any, name: str) -> Any:
        """Returns an attribute of an object that is known at compile time, or ``MISSING``."""
        return outside.attribute(self._builder, self._captures, owner, name)

    @contextlib.contextmanager
    def in_iteration(self, nth: int) -> Iterator[None]:
        """Lowers one iteration of an unrolled loop, whose own variables have their own types."""
        outer, self._iteration = self._iteration, (*self._iteration, nth)
        yield
        self._iteration = outer

    @contextlib.contextmanager
    def in_short_loop(self, loop: ast.For, trip_count: int) -> Iterator[None]:
        self._short_loops.append((loop, trip_count))
        yield
        self._short_loops.pop()

    def should_unroll(self, loop: ast.For) -> bool:
        return ("unroll", self._call_key, loop) in self._builder.facts

    def ask_to_unroll(self, index: ast.expr) -> bool:
        """Has the next attempt unroll the short loops whose counters an index reads, if any."""
        names, asked = {node.id for node in names_in(index)}, False
        if math.prod(count for _, count in self._short_loops) > MAX_UNROLLED:
            return False
        for loop, _ in self._short_loops:
            counters = {node.id for node in names_in(loop.target)}
            if counters & names and not self.should_unroll(loop):
                self._builder.facts["unroll", self._call_key, loop] = True
                self._builder.has_widened = asked = True
        return asked

    def snapshot(self, value: Any) -> Any:
        """Returns a copy of a value that later assignments to its variables cannot change."""
        if isinstance(value, tuple):
            return like(value, map(self.snapshot, value))
        value = variables.stored_if_possible(self._builder, value)
        if self._is_in_own_storage(value):
            return variables.detached(self._builder, value)
        if isinstance(value, View | Nested):
            return replace(value, indices=self.snapshot(value.indices))
        if isinstance(value, Compound):
            return value.with_parts(self.snapshot(value.parts))
        if isinstance(value, Number):
            flag = self.snapshot(value.python_int_flag)
            return replace(snapshot(self._builder, value), python_int_flag=flag)
        return value

    def detach_closures(self, value: Any, seen: tuple[Scope, ...] = ()) -> None:
        """Gives a closure that a call has returned copies of the variables that it was passed."""
        for item in value if isinstance(value, tuple) else ():
            self.detach_closures(item, seen)
        scope = value.enclosing if isinstance(value, Closure) else None
        while scope and scope.has_returned and scope not in seen:
            scope.values = {web: self.snapshot(own) for web, own in scope.values.items()}
            seen = (*seen, scope)
            self.detach_closures(tuple(scope.values.values()), seen)
            scope = scope._enclosing

    def _is_in_own_storage(self, value: Any) -> bool:
        if not self._storages or not is_array(self._builder, value):
            return False
        name = as_array(self._builder, value).source.name
        return any(own.source.name == name for own in self._storages.values())

    def bind(self, name: str, definition: Definition, value: Any, is_alias: bool = False) -> None:
        """Assigns a value to a name. An alias, which is never assigned again, needs no copy."""
        web = definition.web
        if isinstance(value, Number) and value.type in (INT, FLOAT) and value.constant is not None:
            self.literal_definitions.add(definition)
        if is_alias:
            self.values[web] = variables.stored_if_possible(self._builder, value)
        else:
            self.values[web] = self._store(name, web, (), value)
        if isinstance(array := self.values[web], SmallArray):
            sharing.label(self._builder, array.source.name, name)
        if name not in (self.assigned or ()):
            self.assigned = {*(self.assigned or ()), name}

    def _store(self, name: str, web: Definition, path: tuple[int, ...], value: Any) -> Any:
        """Copies each number in a value to the web's IR variables, and returns the stored value.

        ``path`` is the position within nested tuples. A constant that is the web's only value
        stays a constant.
        """
        # In an unrolled loop, one assignment gives several values to a read outside its iteration.
        is_only_value = self.webs.sizes[web] == 1 and not (
            (self._iteration and web in self.webs.merged) or ("unset", web) in self._builder.facts
        )
        key = self._call_key, web, path, self._iteration if is_only_value else ()
        value = variables.stored_if_possible(self._builder, value)
        if isinstance(value, Items):
            raise LoweringError(f"{name} cannot hold an iterator; put it in the for statement")
        if self._is_in_own_storage(value) and value != self._storages.get(key):
            value = variables.detached(self._builder, value)
        if not is_only_value:
            value = self._as_kind_of_variable(name, key, value)
            if key in self._storages:
                return value
        return self._store_parts(name, web, path, value, key, is_only_value)

    def _store_parts(
        self,
        name: str,
        web: Definition,
        path: tuple[int, ...],
        value: Any,
        key: Any,
        is_only_value: bool,
    ) -> Any:
        def stored(parts: tuple[Any, ...]) -> tuple[Any, ...]:
            return like(
                parts, (self._store(name, web, (*path, nth), x) for nth, x in enumerate(parts))
            )

        if isinstance(value, tuple):
            return stored(value)
        if isinstance(value, View | Nested):
            return replace(value, indices=stored(value.indices))
        if isinstance(value, Compound):
            return value.with_parts(stored(value.parts))
        if not isinstance(value, Number):
            return value
        if is_only_value and isinstance(value.operand, ir.Const | ir.Argument):
            return value
        return self._store_number(name, key, value, is_only_value)

    def _as_kind_of_variable(self, name: str, key: Any, value: Any) -> Any:
        """Converts a value to the widest kind that its variable holds, such as complex."""
        builder = self._builder
        before = builder.facts.get(("kind", key), self._held.get(key, value))
        if not isinstance(before, ArrayType) and _kind(before) == _kind(value):
            self._held[key] = value
            return value
        if array_choice.can_join(before, value):
            choice = array_choice.among(builder, array_choice.joined(before, value), value)
            if _kind(choice) != _kind(before):
                builder.facts["kind", key], builder.has_widened = choice, True
            return choice
        if isinstance(before, ArrayType) or is_array(builder, before) or is_array(builder, value):
            before = before.options[0] if isinstance(before, ArrayChoice) else before
            return self._in_own_storage(name, key, before, choices.copy_of_choice(builder, value))
        kind, value = unify(builder, before, value)
        if _kind(kind) != _kind(value):
            is_optional = value is None or before is None
            cure = "use a number such as math.inf for None" if is_optional else "use two names"
            raise LoweringError(
                f"type conflict: {name} is {describe(value)} here, but {describe(before)} before;"
                f" {cure}"
            )
        if kind is not before:
            builder.facts["kind", key], builder.has_widened = kind, True
        return value

    def _in_own_storage(self, name: str, key: Any, before: Any, value: Any) -> SmallArray:
        builder = self._builder
        kind = variables.common_type(builder, name, before, value)
        if kind != before:
            builder.facts["kind", key], builder.has_widened = kind, True
        if kind != before or key not in self._storages:
            self._storages[key] = kind.allocate(builder)
        storage = self._storages[key]
        return storage if value == storage else variables.copy_into(builder, storage, value)

    def _store_number(self, name: str, key: Any, value: Number, is_only_value: bool) -> Number:
        known = self._widen(key, value)
        stored = Number(
            self._variable(key, known.type.storage, name),
            known.type,
            is_whole=known.serves_as_int and known.type.dtype.is_float,
            is_exact=value.is_exact and is_only_value,
            most=value.most if is_only_value else None,
        )
        assign(self._builder, stored, value)
        if known.may_be_python_int and not stored.is_python_int.constant:
            flag = Number(self._variable((key, "flag"), BOOL.dtype, f"{name}_is_int"), BOOL)
            assign(self._builder, flag, value.is_python_int)
            return replace(stored, python_int_flag=flag)
        return stored

    def _widen(self, key: Any, value: Number) -> VariableType:
        """Widens a variable's type to hold one more value, and returns the new type."""
        builder = self._builder
        may_be_python_int = value.is_python_int.constant is not False and not builder.is_in_library
        own = VariableType(value.type, value.serves_as_int, may_be_python_int)
        before = builder.variable_types.get(key, own)
        builder.variable_types[key] = known = VariableType(
            builder.dialect.merged_type(builder, before.type, own.type),
            before.serves_as_int and own.serves_as_int,
            before.may_be_python_int or own.may_be_python_int,
        )
        builder.has_widened |= known != before
        return known

    def _variable(self, key: Any, dtype: ir.DType, name: str) -> ir.Var:
        if key not in self._variables or self._variables[key].dtype is not dtype:
            self._variables[key] = self._builder.variable(dtype, name)
        return self._variables[key]


def _kind(value: Any) -> Any:
    """What two values of one variable must have in common. Their parts are compared apart."""
    if isinstance(value, tuple):
        return tuple, len(value)
    if isinstance(value, Compound):
        return type(value), value.static
    return _static_part(value, False)


def _static_part(value: Any, is_for_call: bool) -> Any:
    """Returns a hashable summary of what is known about a value at compile time.

    A call's summary has the types of numbers too, and is the same in each attempt to lower it.
    """
    if isinstance(value, tuple):
        return tuple(_static_part(x, is_for_call) for x in value)
    if isinstance(value, View):
        if is_for_call and value.array.space is not ir.Space.GLOBAL:
            return value.dtype, value.array.shape, len(value.indices)
        return value.array.name, len(value.indices)
    if isinstance(value, Nested):
        return value.column, value.path, len(value.indices)
    if isinstance(value, SmallArray):
        return value.dtype, *(length.constant for length in value.shape)
    if isinstance(value, Compound):
        return type(value), _static_part(value.parts, is_for_call)
    if is_for_call and isinstance(value, Closure):
        return value.tree
    if is_for_call and isinstance(value, slice | MethodType | Intrinsic):
        # Each attempt makes these anew.
        return type(value), getattr(value, "__name__", None)
    if isinstance(value, Number):
        if not is_for_call:
            return Number
        return value.type, value.is_whole, value.is_python_int.constant, repr(value.constant)
    if isinstance(value, Items):
        return Items
    # Strings and dtypes are compared by value, and other objects by identity.
    return str(value) if isinstance(value, str) or hasattr(value, "itemsize") else id(value)
