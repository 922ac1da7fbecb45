"""Brings in the values that a function reads from globals, closures, defaults and attributes."""

from __future__ import annotations

from typing import Any

import numpy as np

from raddle._compiler.arrays.frontend.library.conversions import tensor
from raddle._compiler.arrays.frontend.values import LocalDict, LocalList, trace
from raddle._compiler.reading.captures import Contents
from raddle._raddle import Array


def imported(value: Any) -> Any:
    """Converts what Python's own code returns, so that NumPy and raddle never compute with it."""
    if isinstance(value, np.ndarray | Array | np.generic) and not isinstance(value, np.str_):
        return tensor(value)
    if type(value) is list:
        return LocalList(value)
    return LocalDict(value) if type(value) is dict else value


def captured(value: Any) -> Any:
    """Like ``imported``, at any depth. Containers become copies that the function cannot change."""
    if isinstance(value, tuple):
        return getattr(type(value), "_make", tuple)(map(captured, value))
    if isinstance(value, LocalList | LocalDict) or not isinstance(value, list | set | dict):
        return imported(value)
    items = trace().captures.attribute(Contents(value), "items")
    copy: LocalList | LocalDict
    if isinstance(value, dict):
        copy = LocalDict((key, captured(item)) for key, item in items)
    else:
        copy = LocalList([*map(captured, items)])
    copy.region = None
    return copy
