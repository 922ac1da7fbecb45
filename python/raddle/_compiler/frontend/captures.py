"""Records the globals, closure values and attributes that a kernel reads.

Their values are compiled in as constants, so each launch checks that they have not changed.
"""

from __future__ import annotations

from types import ModuleType
from typing import Any

import numpy as np

from raddle._raddle import Bindings

MISSING = object()


class CaptureRecorder:
    """Reads globals, closure values and attributes, and remembers how to read them again."""

    def __init__(self) -> None:
        self._reads: dict[tuple[int, str], tuple[str, Any, str, Any]] = {}

    def item(self, holder: dict[str, Any], name: str) -> Any:
        """Returns ``holder[name]``, or ``MISSING``."""
        return self._record("item", holder, name, holder.get(name, MISSING))

    def field(self, holder: Any, name: str) -> Any:
        """Returns a built-in attribute of a function or a closure cell."""
        return self._record("field", holder, name, getattr(holder, name))

    def attribute(self, holder: Any, name: str) -> Any:
        """Returns an attribute of any object, or ``MISSING``."""
        if type(holder) is ModuleType and name in vars(holder):
            return self.item(vars(holder), name)
        return self._record("attribute", holder, name, getattr(holder, name, MISSING))

    def _record(self, lookup: str, holder: Any, name: str, value: Any) -> Any:
        """Records a read and returns its value.

        A repeated read returns the first value, even if another thread has since changed it.
        """
        return self._reads.setdefault((id(holder), name), (lookup, holder, name, value))[-1]

    def bindings(self) -> Bindings:
        return Bindings(list(self._reads.values()), MISSING, _are_equivalent)


def _are_equivalent(a: Any, b: Any) -> bool:
    """Whether two values compile to the same code. 1 and 1.0 do not, nor do 0.0 and -0.0."""
    if type(a) is not type(b):
        return False
    if isinstance(a, tuple):
        return len(a) == len(b) and all(map(_are_equivalent, a, b))
    if isinstance(a, float):
        return a.hex() == float.hex(b)
    if isinstance(a, np.generic):
        return bool(a.tobytes() == b.tobytes())
    return a is b or (isinstance(a, int | str | np.dtype) and bool(a == b))
