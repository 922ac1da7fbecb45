"""A variable that refers to one of several arrays, as after ``source, target = target, source``."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, Self

from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.compound import Compound
from raddle._compiler.frontend.scalars.arithmetic import compare, select
from raddle._compiler.frontend.small_arrays.values import constant
from raddle._compiler.frontend.values import Number, View, describe
from raddle._compiler.ir import ops


@dataclass(frozen=True)
class ArrayChoice(Compound):
    """``options[which]``, with these indices. Each use branches; see ``choices.for_each_array``."""

    options: tuple[View, ...]
    which: Number
    indices: tuple[Number, ...]

    @property
    def description(self) -> str:
        return " or ".join(map(describe, self.options))

    @property
    def parts(self) -> tuple[Any, ...]:
        return self.which, self.indices

    def with_parts(self, parts: tuple[Any, ...]) -> Self:
        return replace(self, which=parts[0], indices=parts[1])

    @property
    def static(self) -> Hashable:
        return tuple(view.array.name for view in self.options), len(self.indices)

    def views(self, builder: Builder) -> list[tuple[int, View]]:
        """Lists the options that exist by now. They may date from an earlier attempt to lower."""
        arrays = {array.name: array for array in builder.kernel.arrays}
        return [
            (nth, replace(view, array=arrays[view.array.name], indices=self.indices))
            for nth, view in enumerate(self.options)
            if view.array.name in arrays
        ]


def _options(x: View | ArrayChoice) -> tuple[View, ...]:
    return (x,) if isinstance(x, View) else x.options


def can_join(a: Any, b: Any) -> bool:
    """Whether two values are views, of arrays in memory, that one ``ArrayChoice`` can hold."""
    if not isinstance(a, View | ArrayChoice) or not isinstance(b, View | ArrayChoice):
        return False
    forms = {(len(x.array.shape), x.hidden_axes) for x in _options(a) + _options(b)}
    return len(a.indices) == len(b.indices) and len(forms) == 1


def joined(a: View | ArrayChoice, b: View | ArrayChoice) -> tuple[View, ...]:
    """The options of both. Those of ``a`` keep their positions."""
    return tuple({view.array.name: view for view in _options(a) + _options(b)}.values())


def among(builder: Builder, options: tuple[View, ...], x: View | ArrayChoice) -> ArrayChoice:
    """Expresses a view as a choice among options that include its own."""
    names = [view.array.name for view in options]
    which, *others = (constant(names.index(view.array.name)) for view in _options(x))
    for nth, other in enumerate(others, 1):
        assert isinstance(x, ArrayChoice)
        which = select(builder, compare(builder, ops.EQUAL, x.which, constant(nth)), other, which)
    return ArrayChoice(options, which, x.indices)
