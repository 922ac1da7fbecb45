"""Lowers ``x[key]`` and assignments to it, by finding the module for each kind of ``x``."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from raddle._compiler import ir
from raddle._compiler.arrays.frontend.library import python, registry
from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.compound import Compound
from raddle._compiler.frontend.operations import outside, sequences
from raddle._compiler.frontend.operations.array_choice import ArrayChoice
from raddle._compiler.frontend.operations.choices import copy_of_choice, for_each_array
from raddle._compiler.frontend.scalars import accesses, nested, updates
from raddle._compiler.frontend.scalars.arithmetic import binary
from raddle._compiler.frontend.small_arrays import SmallArray, is_array, operations, tracing
from raddle._compiler.frontend.small_arrays.operations import is_integer_key
from raddle._compiler.frontend.small_arrays.values import Memory, Registers, as_array
from raddle._compiler.frontend.values import Nested, View, describe
from raddle._compiler.ir import Op
from raddle._compiler.reading.captures import MISSING
from raddle._compiler.reading.errors import LoweringError


def _resolved(builder: Builder, owner: Any, key: Any) -> tuple[Any, Any]:
    """Applies the part of a key that selects fields and lists, up to the first array."""
    if not isinstance(owner, Nested):
        return owner, key
    entries = list(key) if type(key) is tuple else [key]
    while entries and isinstance(owner, Nested):
        if is_array(builder, owner) and not all(
            isinstance(x, str) or is_integer_key(x) for x in entries
        ):
            break
        owner = nested.item(builder, owner, entries.pop(0))
    return owner, tuple(entries)


def item(builder: Builder, owner: Any, key: Any) -> Any:
    if isinstance(owner, ArrayChoice):
        return for_each_array(builder, owner, lambda view: item(builder, view, key))
    owner, key = _resolved(builder, owner, key)
    if isinstance(owner, tuple):
        return sequences.item(builder, owner, key)
    if registry.is_joiner(owner):
        return tracing.run(builder, python.item_of, owner, key)
    if isinstance(owner, dict) and isinstance(key, str):
        if (value := builder.captures.item(owner, key)) is MISSING:
            raise LoweringError(f"the dict has no key {key!r}; its keys are {list(owner)}")
        return outside.imported(builder, value, key)
    if isinstance(owner, Nested) and key == ():
        return owner
    if is_array(builder, owner) and not (isinstance(owner, View) and is_integer_key(key)):
        return operations.item(builder, owner, key)
    if isinstance(owner, Compound):
        return owner.item(builder, key)
    return accesses.loaded(builder, accesses.subarray(builder, owner, key))


def element_in_memory(builder: Builder, owner: Any, key: Any) -> View | None:
    """Returns the element that a key selects, if it selects exactly one and that is in memory."""
    owner, key = _resolved(builder, owner, key)
    if isinstance(owner, SmallArray):
        return operations.element_in_memory(builder, owner, key)
    if not isinstance(owner, View) or not is_integer_key(key):
        return None
    view = accesses.subarray(builder, owner, key)
    return None if view.shape else view


def _require_writable(builder: Builder, owner: Any) -> None:
    if isinstance(owner, tuple):
        raise LoweringError(f"{describe(owner)} cannot change; make an array of it with np.array")
    if not isinstance(owner, Compound) and not is_array(builder, owner):
        raise LoweringError(f"an array is needed here, not {describe(owner)}")


def store(builder: Builder, owner: Any, key: Any, value: Any) -> None:
    """Lowers ``owner[key] = value``."""
    if isinstance(owner, ArrayChoice):
        for_each_array(builder, owner, lambda view: store(builder, view, key, value))
        return None
    if isinstance(value, ArrayChoice):
        for_each_array(builder, value, lambda view: store(builder, owner, key, view))
        return None
    owner, key = _resolved(builder, owner, key)
    if view := element_in_memory(builder, owner, key):
        return accesses.store(builder, view, accesses.as_number(builder, value))
    _require_writable(builder, owner)
    if not is_array(builder, owner):
        return owner.store(builder, key, value)  # type: ignore[no-any-return]
    operations.store(builder, owner, key, accesses.loaded(builder, value))


def update(
    builder: Builder,
    owner: Any,
    key: Any,
    op: Op | None,
    apply: Callable[[Any, Any], Any],
    right_side: Callable[[], Any],
) -> None:
    """Lowers ``owner[key] op= right_side()``. ``apply`` is Python's function for the operator."""
    if isinstance(owner, ArrayChoice):
        for_each_array(builder, owner, lambda x: update(builder, x, key, op, apply, right_side))
        return None
    owner, key = _resolved(builder, owner, key)
    view = element_in_memory(builder, owner, key)
    if not view:
        _require_writable(builder, owner)
    if op and operations.selects_one(owner, key) and not view:
        old = item(builder, owner, key)
        new = binary(builder, op, old, accesses.as_number(builder, right_side()))
        return store(builder, owner, key, new)
    start = len(builder.body)
    value = copy_of_choice(builder, accesses.loaded(builder, right_side()))
    if op and view:
        _require_unwritten(builder, builder.body[start:], owner)
        return updates.update(builder, view, op, accesses.as_number(builder, value))
    if is_array(builder, owner) and operations.is_gather(builder, key):
        _require_unwritten(builder, builder.body[start:], owner)
    if op and not is_array(builder, owner):
        return owner.update(builder, key, op, value)  # type: ignore[no-any-return]
    operations.update(builder, owner, key, apply, op, value)


def _require_unwritten(builder: Builder, right_side: list[ir.Statement], owner: Any) -> None:
    """Python reads the elements before the right side runs, but a kernel reads them afterwards."""
    source = Memory(owner) if isinstance(owner, View) else as_array(builder, owner).source
    variables = {x.operand for x in source.elements} if isinstance(source, Registers) else set()
    for x in ir.walk(right_side):
        is_store = (
            isinstance(x, ir.Access)
            and x.kind is not ir.AccessKind.LOAD
            and x.array.name == source.name
        )
        if is_store or ir.assigned_by(x) in variables:
            raise LoweringError(
                "the right side writes to the same array; assign it to a variable first"
            )
