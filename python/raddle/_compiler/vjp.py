"""``vjp``: the result of a ``per_segment`` function, and a function that gives its gradients."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from raddle._compiler.per_segment import Call, differentiable_variant, is_nested

Gradients = tuple[tuple[Any, ...], dict[str, Any]]


def vjp(
    function: Callable[..., Any], /, *args: Any, **shared: Any
) -> tuple[Any, Callable[[Any], Gradients]]:
    """Calls a ``per_segment`` function, and returns its result and a function ``backward``.

    ``backward(dy)`` takes the gradient of the result, with the result's structure. It returns a
    tuple for the positional arguments and a dict for the keyword arguments. Each item is a gradient
    with the shape and dtype of its argument, or None if that is not an array of floats.
    """
    from raddle._compiler.arrays.derivatives.recording import Recording

    given = [*args, *shared.values()]
    if any(map(is_nested, given)):
        raise TypeError("vjp: pass each field of records, and the innermost of nested lists, alone")
    call = Call(getattr(function, "__name__", "vjp"), given, [None] * len(args) + list(shared))
    recording = Recording(
        differentiable_variant(function, call.key[2], call.sizes), call.values, call.key[0]
    )
    count, names = len(args), list(shared)

    def backward(dy: Any) -> Gradients:
        found = recording.gradients(dy)
        return tuple(found[:count]), dict(zip(names, found[count:], strict=True))

    return recording.run(), backward
