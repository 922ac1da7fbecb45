"""Columns that are selected, joined or moved to another device only when they are first read."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from raddle._raddle import Array
from raddle._ragged.column import Column, Rows, take_rows

# A column is read at once if it would wait for more steps than this. The limit bounds the depth of
# the recursion that reads it, and the number of older columns that it keeps alive.
_MOST_PENDING_STEPS = 32


class LazyColumn:
    """A column, or the step that computes it from other lazy columns."""

    __slots__ = ("_state", "_steps")

    def __init__(self, column: Column) -> None:
        # One attribute holds the column or the step, so that threads may race to read it.
        self._state: Any = column
        self._steps = 0

    @classmethod
    def deferred(
        cls, function: Callable[..., Column], sources: Sequence[LazyColumn], *arguments: Any
    ) -> LazyColumn:
        """Stands for ``function(*columns, *arguments)``, with the columns of the sources."""
        lazy = cls.__new__(cls)
        lazy._state = function, sources, arguments
        lazy._steps = 1 + max(source._steps for source in sources)
        if lazy._steps > _MOST_PENDING_STEPS:
            lazy.read()
        return lazy

    def read(self) -> Any:
        state = self._state
        if type(state) is tuple:
            function, sources, arguments = state
            state = self._state = function(*[source.read() for source in sources], *arguments)
            self._steps = 0
        return state

    def take(self, rows: Rows, composed: dict[int, tuple[Rows, Rows]]) -> LazyColumn:
        """Selects rows. A selection of an unread selection becomes one selection of the source.

        ``composed`` lets the columns that share the first selection share the combined one.
        """
        state, source = self._state, self
        if (
            type(state) is tuple
            and state[0] is take_rows
            and not _is_view_of_copy(state[2][0], rows)
        ):
            _, (source,), (first,) = state
            if id(first) not in composed:
                composed[id(first)] = first, _compose(first, rows)
            rows = composed[id(first)][1]
        return self.deferred(take_rows, [source], rows)


def _is_view_of_copy(first: Rows, second: Rows) -> bool:
    """Such selections stay apart, so that a write to the view reaches the copy."""
    return isinstance(first, Array) and isinstance(second, slice)


def _compose(first: Rows, second: Rows) -> Rows:
    if isinstance(first, Array):
        return first[second]
    if isinstance(second, Array):
        shifted: Array = second + first.start
        return shifted
    return slice(first.start + second.start, first.start + second.stop)
