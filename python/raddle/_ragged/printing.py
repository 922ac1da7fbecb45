"""The ``repr`` of a ``Ragged``. Only the rows that are shown are read."""

from __future__ import annotations

from collections.abc import Callable

from raddle._interchange.printing import format_elements
from raddle._raddle import Array
from raddle._ragged import selection
from raddle._ragged.nesting import Lists

_PREFIX = "Ragged(["
# The number of lists shown at each end of a long level.
_EDGE = 3
# The most inner lists that are shown of one outermost list, over all its levels.
_MOST_INNER_LISTS = 40


def ragged_repr(lists: Lists) -> str:
    leaves = lists._leaves
    is_array, is_long = isinstance(leaves, Array), len(lists) > 4 * _EDGE
    details = [f"len={len(lists)}"] if is_long or not is_array else []
    if lists.depth > 1:
        details.append(f"depth={lists.depth}")
    details.append(f"dtype={leaves.dtype}" if is_array else f"fields={leaves.fields}")
    if lists.device != "cpu":
        details.append(f"device='{lists.device}'")
    if not is_array:
        return f"Ragged({', '.join(details)})"
    lines = _ends(lists, is_long, lambda one: _Formatter().text(one))
    body = ", ".join(lines)
    if len(body) > 50 or "\n" in body:
        body = (",\n" + " " * len(_PREFIX)).join(lines)
    return f"{_PREFIX}{body}], {', '.join(details)})"


def _ends(lists: Lists, is_long: bool, text: Callable[[Array | Lists], str]) -> list[str]:
    shown = [*range(_EDGE), None, *range(-_EDGE, 0)] if is_long else range(len(lists))
    return ["..." if nth is None else text(selection.read(lists, nth)) for nth in shown]


class _Formatter:
    def __init__(self) -> None:
        self._lists_left = _MOST_INNER_LISTS

    def text(self, one: Array | Lists) -> str:
        self._lists_left -= 1
        if self._lists_left < 0 and len(one):
            return "[...]"
        if isinstance(one, Array):
            return format_elements(one, separator=", ", prefix=_PREFIX, threshold=20)
        return f"[{', '.join(_ends(one, len(one) > 2 * _EDGE, self.text))}]"
