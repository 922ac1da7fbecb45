"""The base class of the values that are made of numbers and have operations of their own."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, Self

from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.values import Number, describe
from raddle._compiler.ir import Op
from raddle._compiler.reading.captures import MISSING
from raddle._compiler.reading.errors import LoweringError


class Compound:
    """A value such as a complex number, a random stream or a small array.

    An assignment copies ``parts`` into the variable. State that changes in place belongs outside
    ``parts``, in IR variables that ``static`` identifies. A method that returns ``NotImplemented``
    leaves the operation to the other operand, or to the usual error.
    """

    # The value's name in an error message, such as "a complex number".
    @property
    def description(self) -> str:
        raise NotImplementedError

    @property
    def parts(self) -> tuple[Any, ...]:
        """The numbers, views and tuples of them that may differ at run time."""
        return ()

    def with_parts(self, parts: tuple[Any, ...]) -> Self:
        return self

    @property
    def static(self) -> Hashable:
        """The rest of the value. Values of one class can share a variable if this is equal."""
        return ()

    def absorb(self, builder: Builder, other: Any) -> Any:
        """Converts a value, such as a real number, that shares a variable with this one."""
        return NotImplemented

    def attribute(self, builder: Builder, name: str) -> Any:
        """Returns an attribute, or ``MISSING``. A method is an ``extensions.Intrinsic``."""
        return MISSING

    def binary(self, builder: Builder, op: Op, left: Any, right: Any) -> Any:
        """Lowers an operator or a comparison, of which this value is one operand."""
        return NotImplemented

    def unary(self, builder: Builder, op: Op) -> Any:
        """Lowers ``-x``, ``+x`` or ``~x``: the table's negative, positive or bitwise_invert."""
        return NotImplemented

    def call(
        self, builder: Builder, function: Any, arguments: list[Any], keywords: dict[str, Any]
    ) -> Any:
        """Lowers a call, such as ``abs(x)`` or ``len(x)``, of which this value is an argument."""
        return NotImplemented

    def truth(self, builder: Builder) -> Number:
        raise LoweringError(f"{self.description} is neither true nor false")

    def item(self, builder: Builder, key: Any) -> Any:
        raise LoweringError(f"{self.description} cannot be indexed")

    def store(self, builder: Builder, key: Any, value: Any) -> None:
        """Lowers ``x[key] = value``."""
        raise LoweringError(f"{self.description} has no elements to assign")

    def update(self, builder: Builder, key: Any, op: Op, value: Any) -> None:
        """Lowers an augmented assignment such as ``x[key] += value``."""
        raise LoweringError(f"{self.description} has no elements to assign")


describe.register(Compound, lambda value: value.description)


def compounds_among(*values: Any) -> list[Compound]:
    return [x for x in values if isinstance(x, Compound)]


def unify(builder: Builder, a: Any, b: Any) -> tuple[Any, Any]:
    """Converts one of two values that share a variable to the kind of the other, if it can."""
    if isinstance(a, Compound) and (converted := a.absorb(builder, b)) is not NotImplemented:
        return a, converted
    if isinstance(b, Compound) and (converted := b.absorb(builder, a)) is not NotImplemented:
        return converted, b
    return a, b
