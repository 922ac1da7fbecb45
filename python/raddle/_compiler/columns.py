"""Takes ``Ragged`` and ``Records`` arguments apart, into only the columns that a function reads.

A call starts with no field of any ``Records``. When a compiler meets a field that is missing, it
raises ``FieldNeededError``, and the call starts again with that field added. The fields that were
needed are remembered, so a later call adds them without compiling.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeVar

from raddle._ragged import Ragged, Records

T = TypeVar("T")

# The most structures of arguments that are remembered for one function.
_STRUCTURES_KEPT = 256


class Part(NamedTuple):
    """Describes an argument, or a column inside one. The arguments come first in a layout."""

    form: Literal["plain", "lists", "records"]
    # The position of the lists or records that hold this column. An argument has none.
    owner: int | None
    # The column's name in its records. The values of lists have none.
    name: str | None
    fields: tuple[str, ...]


Layout = tuple[Part, ...]


class FieldNeededError(Exception):
    """The code reads the field ``name`` of the records at position ``owner`` of the layout."""

    def __init__(self, owner: int, name: str) -> None:
        self.owner, self.name = owner, name


def position_of(layout: Sequence[Part], owner: int, name: str | None) -> int:
    """Finds a field of records, or with no name the values of lists."""
    for nth, part in enumerate(layout):
        if part.owner == owner and part.name == name:
            return nth
    assert name is not None
    raise FieldNeededError(owner, name)


@dataclass
class _Step:
    """A layout, and the field that compiling for it asked for."""

    layout: Layout
    needed: tuple[int, str] | None = None
    # The next step for each structure that the field has had.
    following: dict[Layout, _Step] = field(default_factory=dict)


class FieldsRead:
    """Remembers which fields one function reads."""

    def __init__(self) -> None:
        self._first_steps: dict[Hashable, _Step] = {}

    def call(
        self, arguments: Sequence[Any], context: Hashable, run: Callable[[list[Any], Layout], T]
    ) -> T:
        """Calls ``run`` with the arguments followed by their columns, and with the layout of both.

        ``context`` holds whatever else may decide which fields are read.
        """
        objects: list[Any] = []
        layout = _append(objects, [(x, None, None) for x in arguments])
        if len(self._first_steps) > _STRUCTURES_KEPT:
            self._first_steps.clear()
        step = self._first_steps.setdefault((context, layout), _Step(layout))
        while True:
            if step.needed is None:
                try:
                    return run(objects, step.layout)
                except FieldNeededError as request:
                    step.needed = request.owner, request.name
            owner, name = step.needed
            added = _append(objects, [(objects[owner][name], owner, name)])
            if added not in step.following:
                step.following[added] = _Step(step.layout + added)
            step = step.following[added]


def _append(objects: list[Any], pending: list[tuple[Any, int | None, str | None]]) -> Layout:
    """Appends objects and then the values of all their lists, and describes what it appended."""
    parts = []
    for x, owner, name in pending:
        if type(x) is Ragged:
            pending.append((x.values, len(objects), None))
            parts.append(Part("lists", owner, name, ()))
        elif type(x) is Records:
            parts.append(Part("records", owner, name, tuple(x.fields)))
        else:
            parts.append(Part("plain", owner, name, ()))
        objects.append(x)
    return tuple(parts)
