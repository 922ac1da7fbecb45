"""The local variables of one inlined call."""

from __future__ import annotations

from dataclasses import replace
from types import FunctionType
from typing import Any, cast

from raddle._compiler import ir
from raddle._compiler.frontend.builder import Builder, VariableType
from raddle._compiler.frontend.captures import MISSING, CaptureRecorder
from raddle._compiler.frontend.compound import Compound, unify
from raddle._compiler.frontend.conversions import assign
from raddle._compiler.frontend.def_use import Definition, DefUseWebs
from raddle._compiler.frontend.errors import LoweringError
from raddle._compiler.frontend.values import (
    BOOL,
    FLOAT,
    INT,
    Nested,
    Number,
    View,
    describe,
    from_python,
    promote,
)


class Scope:
    """Maps each variable of a function, which is a def-use web, to its value or IR variables."""

    def __init__(
        self, builder: Builder, function: FunctionType, webs: DefUseWebs, arguments: dict[str, Any]
    ) -> None:
        self._builder, self._function, self.webs = builder, function, webs
        # The library's globals never change, so they are not recorded for launches to check.
        self.captures = CaptureRecorder() if builder.is_in_library else builder.captures
        # Calls with the same key give their variables the same types.
        self._call_key = function, _static_part(tuple(arguments.values()), True)
        self._variables: dict[Any, ir.Var] = {}
        # The current value of each web.
        self.values: dict[Definition, Any] = {}
        # The assignments whose value was a literal.
        self.literal_definitions: set[Definition] = set()
        # The names that are assigned on every path to this point, or None if no path reaches it.
        self.assigned: set[str] | None = set()
        for name, value in arguments.items():
            definition = webs.writes[name]
            self.bind(name, definition, value, is_alias=webs.sizes[definition.web] == 1)

    def is_local(self, name: str) -> bool:
        code = self._function.__code__
        return name in code.co_varnames or name in code.co_cellvars

    def read_nonlocal(self, name: str) -> Any:
        """Returns the value of a closure variable, a global or a built-in."""
        function, code = self._function, self._function.__code__
        if name in code.co_freevars:
            cell = (function.__closure__ or ())[code.co_freevars.index(name)]
            try:
                value = self.captures.field(cell, "cell_contents")
            except ValueError:
                value = MISSING
        elif (value := self.captures.item(function.__globals__, name)) is MISSING:
            value = self.captures.item(cast(Any, function).__builtins__, name)
        if value is MISSING:
            raise LoweringError(f"{name} is not defined")
        return from_python(value)

    def bind(self, name: str, definition: Definition, value: Any, is_alias: bool = False) -> None:
        """Assigns a value to a name. An alias, which is never assigned again, needs no copy."""
        web = definition.web
        value = self._as_kind_of_variable(web, value)
        before = self.values.get(web, value)
        if _static_part(before, False) != _static_part(value, False):
            raise LoweringError(
                f"type conflict: {name} is {describe(value)} here, but {describe(before)} before"
            )
        if isinstance(value, Number) and value.type in (INT, FLOAT) and value.constant is not None:
            self.literal_definitions.add(definition)
        self.values[web] = value if is_alias else self._store(name, web, (), value)
        if name not in (self.assigned or ()):
            self.assigned = {*(self.assigned or ()), name}

    def _as_kind_of_variable(self, web: Definition, value: Any) -> Any:
        """Converts a value to the widest kind that its variable holds, such as complex."""
        builder, key = self._builder, ("kind", self._call_key, web)
        before = builder.facts.get(key, self.values.get(web, value))
        if _static_part(before, False) == _static_part(value, False):
            return value
        kind, value = unify(builder, before, value)
        if kind is not before:
            builder.facts[key], builder.has_widened = kind, True
            self.values[web] = kind
        return value

    def _store(self, name: str, web: Definition, path: tuple[int, ...], value: Any) -> Any:
        """Copies each number in a value to the web's IR variables, and returns the stored value.

        ``path`` is the position within nested tuples. A constant that is the web's only value
        stays a constant.
        """
        if isinstance(value, tuple):
            parts = (self._store(name, web, (*path, nth), x) for nth, x in enumerate(value))
            return getattr(value, "_make", tuple)(parts)
        if isinstance(value, View | Nested):
            return replace(value, indices=self._store(name, web, path, value.indices))
        if isinstance(value, Compound):
            return value.with_parts(self._store(name, web, path, value.parts))
        is_only_value = self.webs.sizes[web] == 1
        if not isinstance(value, Number) or (is_only_value and _is_immutable(value)):
            return value
        key = self._call_key, web, path
        known = self._widen(key, value)
        stored = Number(
            self._variable(key, known.type.storage, name),
            known.type,
            is_whole=known.serves_as_int and known.type.dtype.is_float,
            is_exact=value.is_exact and is_only_value,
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
            promote(before.type, own.type),
            before.serves_as_int and own.serves_as_int,
            before.may_be_python_int or own.may_be_python_int,
        )
        builder.has_widened |= known != before
        return known

    def _variable(self, key: Any, dtype: ir.DType, name: str) -> ir.Var:
        if key not in self._variables or self._variables[key].dtype is not dtype:
            self._variables[key] = self._builder.variable(dtype, name)
        return self._variables[key]


def _is_immutable(x: Number) -> bool:
    return isinstance(x.operand, ir.Const | ir.Argument)


def _static_part(value: Any, with_number_types: bool) -> Any:
    """Returns a hashable summary of what is known about a value at compile time."""
    if isinstance(value, tuple):
        return tuple(_static_part(x, with_number_types) for x in value)
    if isinstance(value, View):
        return value.array.name, len(value.indices)
    if isinstance(value, Nested):
        return value.column, value.path, len(value.indices)
    if isinstance(value, Compound):
        return type(value), value.static, _static_part(value.parts, with_number_types)
    if isinstance(value, Number):
        if not with_number_types:
            return Number
        return value.type, value.is_whole, value.is_python_int.constant, repr(value.constant)
    # Strings and dtypes are compared by value, and other objects by identity.
    return str(value) if isinstance(value, str) or hasattr(value, "itemsize") else id(value)
