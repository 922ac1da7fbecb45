"""Finds one representation for the values that each variable has on several paths.

A *template* describes the merged value. The parts that differ between the paths are ``Slot``s,
which become the results of a branch or the carried values of a loop.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from raddle._compiler.arrays.frontend.library.conversions import (
    cast,
    common_dtype,
    is_numeric,
    literal_of,
    tensor,
    widened,
)
from raddle._compiler.arrays.frontend.values import (
    Column,
    LocalDict,
    LocalList,
    Nested,
    Opaque,
    Storage,
    Tensor,
    Unusable,
    graph,
    held_as,
    trace,
)
from raddle._compiler.arrays.ir import nodes
from raddle._compiler.arrays.ir.nodes import Dim, Node, Shape
from raddle._compiler.ir import DType

# The value of a variable on a path where nothing can read it, such as one that has returned.
DEAD = object()
UNBOUND = object()
RESULT = "$result"

# The variables by name, and the elements of each written array by its storage.
State = dict[Any, Any]
# The state of a path that has raised an exception.
FAILED: State = {}


@dataclass(eq=False)
class Maybe(Opaque):
    """A value that some paths lack. On those, the variable is ``absent``: None or ``UNBOUND``."""

    value: Any
    is_present: Any
    absent: Any


class _Same(NamedTuple):
    value: Any


@dataclass(eq=False)
class Slot:
    dtype: DType
    is_weak: bool
    # None stands for a length that differs between the paths.
    shape: list[Dim | None]
    # Whether the value is a storage's elements, and so a node and not a tensor.
    is_node: bool = False
    # Whether the value is a Python int on some paths only.
    may_be_int: bool = False
    # The Python ints among the values, which the dtype must hold.
    literals: set[int] = field(default_factory=set)
    sources: set[Storage] = field(default_factory=set)
    aliases: set[Slot] = field(default_factory=set)


class _Items(NamedTuple):
    kind: type
    templates: dict[Any, Any]


class _Optional(NamedTuple):
    absent: Any
    flag: Slot
    template: Any


def _items_of(value: Any) -> dict[Any, Any] | None:
    if isinstance(value, tuple | list):
        return dict(enumerate(value))
    if isinstance(value, Nested):
        return {"column": value.column, "positions": value.positions}
    return value if isinstance(value, dict) else None


def _are_same(a: Any, b: Any) -> bool:
    if isinstance(a, Tensor) and isinstance(b, Tensor) and not a.ndim and not b.ndim:
        return a.node is b.node and (a.dtype, a.is_weak) == (b.dtype, b.is_weak)
    return a is b or (
        type(a) is type(b) and isinstance(a, int | float | str) and repr(a) == repr(b)
    )


def _describe(value: Any) -> str:
    if isinstance(value, Slot):
        return f"an array with {len(value.shape)} axes" if value.shape else "a number"
    if isinstance(value, _Items):
        return f"a container of {len(value.templates)}"
    return repr(value)


class Merger:
    """Merges the states of paths that began with the state ``entry``, in the current region."""

    def __init__(self, entry: State, is_in_loop: bool) -> None:
        self._outer, self._entry, self._is_in_loop = graph().region, entry, is_in_loop
        self._templates: dict[Any, Any] = {}
        self._states: list[State] = []
        self._has_changed = False

    def _value(self, state: State, key: Any) -> Any:
        if state is FAILED:
            return DEAD
        if isinstance(key, Storage):
            return state.get(key, key.initial)
        return state.get(key, DEAD if state.get("$returned") is True else UNBOUND)

    def add(self, state: State) -> bool:
        """Widens the templates to cover one more state. Returns whether any of them changed."""
        self._has_changed = False
        self._states.append(state)
        for key in [*dict.fromkeys([*self._templates, *state])]:
            if isinstance(key, Storage) and not self._outer.is_within(key.region):
                continue
            template = self._templates.get(key, DEAD)
            self._has_changed |= key not in self._templates
            may_broadcast = self._is_in_loop and isinstance(key, str) and key[0] != "$"
            for own in [state] if key in self._templates else self._states:
                template = self._join(template, self._value(own, key), may_broadcast, own)
            self._templates[key] = template
        for own in self._states:
            self._find_aliases(own)
        return self._has_changed

    def _is_visible(self, value: Any) -> bool:
        if any(value is old for old in self._entry.values()):
            return True
        if isinstance(value, Node):
            return self._outer.can_see(value)
        if isinstance(value, Tensor):
            if not value.ndim:
                return self._outer.can_see(value.node)
            return value.coordinates is None and self._outer.is_within(value.storage.region)
        if isinstance(value, LocalList | LocalDict | Column):
            return value.region is not None and self._outer.is_within(value.region)
        return not isinstance(value, tuple | slice | Opaque)

    def _join(self, template: Any, value: Any, may_broadcast: bool, state: State) -> Any:
        if value is DEAD or isinstance(template, Unusable):
            return template
        if isinstance(template, _Same):
            if _are_same(template.value, value):
                return template
            template = self._general(DEAD, template.value, may_broadcast, self._states[0])
            if isinstance(template, Unusable):
                return template
        elif template is DEAD and self._is_visible(value):
            self._has_changed = True
            return _Same(value)
        joined = self._general(template, value, may_broadcast, state)
        self._has_changed |= isinstance(joined, Unusable)
        return joined

    def _general(self, template: Any, value: Any, may_broadcast: bool, state: State) -> Any:
        """Like ``_join``, but the result is never ``_Same``."""
        self._has_changed |= template is DEAD
        if isinstance(value, Unusable):
            return value
        is_absent = value is None or value is UNBOUND
        if is_absent or isinstance(value, Maybe) or isinstance(template, _Optional):
            absent, inner = (value, DEAD) if is_absent else (None, value)
            if isinstance(value, Maybe):
                absent, inner = value.absent, value.value
            if not isinstance(template, _Optional):
                self._has_changed = True
                template = _Optional(absent, Slot(DType.BOOL, True, []), template)
            elif (is_absent or isinstance(value, Maybe)) and absent is not template.absent:
                return Unusable("it is None on one path and unassigned on another")
            return template._replace(
                template=self._join(template.template, inner, may_broadcast, state)
            )
        if (items := _items_of(value)) is not None:
            # The merged container is a copy, so neither it nor the original may change afterwards.
            if isinstance(value, LocalList | LocalDict):
                value.region = None
            if template is DEAD:
                template = _Items(type(value), dict.fromkeys(items, DEAD))
            if isinstance(template, _Items) and template.templates.keys() == items.keys():
                return template._replace(
                    templates={
                        key: self._join(own, items[key], may_broadcast, state)
                        for key, own in template.templates.items()
                    }
                )
        elif (is_numeric(value) or isinstance(value, Node)) and (
            template is DEAD or isinstance(template, Slot)
        ):
            return self._join_slot(template, value, may_broadcast, state)
        if template is DEAD:
            return Unusable(f"it is {_describe(value)} on one path and something else on another")
        return Unusable(
            f"it is {_describe(template)} on one path and {_describe(value)} on another"
        )

    def _join_slot(self, slot: Any, value: Any, may_broadcast: bool, state: State) -> Any:
        x = Tensor(value) if isinstance(value, Node) else tensor(value)
        if isinstance(stored := state.get(x.storage), Unusable):
            return stored
        shape = [n if isinstance(n, int) or self._outer.can_see(n) else None for n in x.shape]
        may_be_int = x.is_still_int is not None or (x.is_weak and x.dtype.is_integer)
        if slot is DEAD:
            return Slot(
                x.dtype, x.is_weak, shape, isinstance(value, Node), may_be_int, literal_of(x)
            )
        # In a loop, a Python number that meets an array starts a total: `t = 0; t = t + row`.
        if len(shape) != len(slot.shape):
            is_number = x.is_weak if slot.shape else slot.is_weak
            if not may_broadcast or not is_number or None in slot.shape + shape:
                return Unusable(f"it is {_describe(slot)} on one path and {x!r} on another")
            shape = slot.shape or shape
        else:
            shape = [a if a == b else None for a, b in zip(slot.shape, shape, strict=True)]
        sample = Tensor(graph().constant(0, held_as(slot.dtype)), slot.dtype, slot.is_weak)
        before = slot.dtype, slot.is_weak, slot.shape, slot.may_be_int
        slot.literals |= literal_of(x)
        slot.dtype, slot.shape = widened(common_dtype(sample, x), slot.literals), shape
        slot.is_weak &= x.is_weak
        slot.may_be_int |= may_be_int
        self._has_changed |= before != (slot.dtype, slot.is_weak, slot.shape, slot.may_be_int)
        return slot

    def _leaves(self, state: State) -> Iterator[tuple[Slot, Any]]:
        for key, template in self._templates.items():
            yield from _leaves(template, self._value(state, key))

    def _find_aliases(self, state: State) -> None:
        arrays = [
            (s, x.storage) for s, x in self._leaves(state) if isinstance(x, Tensor) and x.ndim
        ]
        before = sum(len(slot.sources) + len(slot.aliases) for slot, _ in arrays)
        for slot, storage in arrays:
            slot.sources |= {
                own for own in {storage, *storage.aliases} if self._outer.is_within(own.region)
            }
        for (slot, storage), (other, theirs) in itertools.permutations(arrays, 2):
            if storage is theirs or theirs in storage.aliases:
                slot.aliases.add(other)
        self._has_changed |= before != sum(len(s.sources) + len(s.aliases) for s, _ in arrays)

    def flatten(self, state: State) -> list[Node]:
        """Lists the nodes that one state gives for the slots. Call it in that state's region."""
        trace().stores = {key: x for key, x in state.items() if isinstance(key, Storage)}
        found: list[Node] = []
        for slot, value in self._leaves(state):
            shape = tuple(0 if length is None else length for length in slot.shape)
            is_int = graph().constant(False, DType.BOOL)
            if value is DEAD:
                node: Node = graph().add(nodes.Undefined(held_as(slot.dtype), shape))
            elif isinstance(value, Node):
                node = value
            else:
                x = tensor(value)
                node = cast(x, slot.dtype)
                node = node if x.ndim else graph().index(node, shape, ())
                is_weak_int = x.is_weak and x.dtype.is_integer
                is_int = x.is_still_int or graph().constant(is_weak_int, DType.BOOL)
            lengths = zip(slot.shape, node.shape, strict=True)
            found += [graph().scalar(own) for known, own in lengths if known is None]
            found += [node, is_int] if _has_int_flag(slot) else [node]
        return found

    def build(self, make: Callable[[DType, Shape], Node]) -> State:
        """Returns the merged state. ``make`` creates each node, in the order of ``flatten``."""
        storages: dict[Slot, Storage] = {}

        def value(template: Any) -> Any:
            match template:
                case _Same(same):
                    return same
                case _Optional(absent, flag, inner):
                    is_present = value(flag)
                    return absent if inner is DEAD else Maybe(value(inner), is_present, absent)
                case _Items(kind, templates):
                    return _container(kind, {key: value(own) for key, own in templates.items()})
                case Slot():
                    return filled(template)
            return template

        def filled(slot: Slot) -> Any:
            shape = tuple(make(DType.INT64, ()) if n is None else n for n in slot.shape)
            node = make(held_as(slot.dtype), shape)
            result = Tensor(node, slot.dtype, slot.is_weak)
            result.is_still_int = make(DType.BOOL, ()) if _has_int_flag(slot) else None
            storages[slot] = storage = result.storage
            for other in slot.sources | {storages[own] for own in slot.aliases & storages.keys()}:
                storage.may_be(other)
            return node if slot.is_node else result

        return {key: value(template) for key, template in self._templates.items()}


def _has_int_flag(slot: Slot) -> bool:
    return slot.may_be_int and not slot.is_weak and not slot.shape


def _container(kind: type, items: dict[Any, Any]) -> Any:
    if kind is Nested:
        if any(isinstance(x, Unusable) for x in items.values()):
            return Unusable("its rows come from different columns on different paths; keep fields")
        return Nested(**items)
    if issubclass(kind, tuple):
        return getattr(kind, "_make", tuple)(items.values())
    container = LocalDict(items) if issubclass(kind, dict) else LocalList([*items.values()])
    container.region = None
    return container


def _leaves(template: Any, value: Any) -> Iterator[tuple[Slot, Any]]:
    match template:
        case Slot():
            yield template, value
        case _Optional(absent, flag, inner):
            if not isinstance(value, Maybe):
                is_absent = value is DEAD or value is absent
                value = Maybe(DEAD if is_absent else value, not is_absent, absent)
            yield flag, value.is_present
            yield from _leaves(inner, value.value)
        case _Items(_, templates):
            items = _items_of(value) or {}
            for key, own in templates.items():
                yield from _leaves(own, items.get(key, DEAD))
