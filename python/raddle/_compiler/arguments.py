"""Describes a launch to the compiler, and puts its arguments together again.

The launcher takes a call apart into its *values*, the arrays and numbers that the code receives,
and a ``Structure`` with the rest: keywords, tuples, and objects that are compiled in.
"""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Iterator, Sequence
from types import FunctionType
from typing import Any, Literal, NamedTuple

from raddle._compiler.columns import Layout
from raddle._raddle import Structure


class Parameter(NamedTuple):
    """The launcher's description of one value."""

    # A "scalar" is one of NumPy's, and a "number" is one of Python's.
    form: Literal["array", "scalar", "number"]
    dtype: str
    ndim: int
    has_contiguous_rows: bool


class Launch(NamedTuple):
    """All that the compiler knows about a launch."""

    device: str
    # The CPU's SIMD level.
    level: str
    ndim: int
    parameters: tuple[Parameter, ...]
    structure: Structure
    # The contents of the slots. Code that depends on one needs a guard.
    numbers: Sequence[int]

    @classmethod
    def of(cls, request: tuple[Any, ...]) -> Launch:
        """Converts the launcher's plain tuples."""
        launch = cls._make(request)
        return launch._replace(parameters=tuple(map(Parameter._make, launch.parameters)))


def assemble(structure: Structure, values: Iterable[Any]) -> tuple[list[Any], dict[str, Any]]:
    """Returns the call's positional and keyword arguments, with these values in their places."""
    nodes, constants = map(iter, structure.parts())
    remaining = iter(values)

    def build(kind: str, length: int) -> Any:
        if kind != "tuple":
            return next(remaining if kind == "value" else constants)
        make = getattr(next(constants), "_make", tuple)
        return make([build(*next(nodes)) for _ in range(length)])

    arguments, keywords = [], {}
    for kind, length in nodes:
        if kind == "keyword":
            name = next(constants)
            keywords[name] = build(*next(nodes))
        else:
            arguments.append(build(kind, length))
    return arguments, keywords


def value_labels(
    function: FunctionType, structure: Structure, layout: Layout, has_result: bool
) -> list[str]:
    """Returns the user's name for each value and column, such as ``params.mass``.

    With ``has_result``, the first value is an output array that the function does not receive.
    """
    count = sum(kind == "value" for kind, _ in structure.parts()[0])
    labels = [f"argument {nth}" for nth in range(count)]
    arguments, keywords = assemble(structure, range(count))
    if has_result:
        labels[arguments.pop(0)] = "the result"
    try:
        bound = inspect.signature(function, follow_wrapped=False).bind(*arguments, **keywords)
    except TypeError as mistake:
        raise TypeError(f"{function.__code__.co_name}: {mistake}") from None
    for name, argument in bound.arguments.items():
        for label, nth in _labelled(name, argument):
            labels[nth] = label
    for part in layout[count:]:
        assert part.owner is not None
        labels.append(f"{labels[part.owner]}.{part.name or 'values'}")
    return labels


def _labelled(label: str, argument: Any) -> Iterator[tuple[str, int]]:
    """Yields the label and the position of each value in an argument."""
    if isinstance(argument, int):
        yield label, argument
    elif isinstance(argument, dict):
        for name, item in argument.items():
            yield from _labelled(name, item)
    elif isinstance(argument, tuple):
        fields = getattr(argument, "_fields", None)
        for nth, item in enumerate(argument):
            yield from _labelled(f"{label}.{fields[nth]}" if fields else f"{label}[{nth}]", item)
