"""Brings in the values that a kernel reads from globals, closures, defaults and attributes."""

from __future__ import annotations

import functools
import inspect
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.values import ListValue, from_python, like
from raddle._compiler.reading.captures import MISSING, CaptureRecorder, Contents
from raddle._raddle import Array


@functools.singledispatch
def unwrapped(value: Any) -> Any:
    """A layer that wraps arrays in a class of its own registers how to get the array."""
    return value


def imported(builder: Builder, value: Any, label: str) -> Any:
    """Makes constants of numbers, and tables of arrays, at any depth of tuples and lists."""
    value = unwrapped(value)
    if isinstance(value, np.ndarray | Array):
        return builder.capture_array(value, label)
    if isinstance(value, list):
        value = ListValue(builder.captures.attribute(Contents(value), "items"))
    if isinstance(value, tuple):
        return like(value, (imported(builder, x, f"{label}[{nth}]") for nth, x in enumerate(value)))
    return from_python(value)


def attribute(builder: Builder, captures: CaptureRecorder, owner: Any, name: str) -> Any:
    """Returns an attribute of an object that is known at compile time, or ``MISSING``."""
    # These are immutable, so their attributes need no check at each launch.
    if isinstance(owner, str | np.ufunc | np.dtype | np.finfo | np.iinfo):
        value = getattr(owner, name, MISSING)
    elif isinstance(inspect.getattr_static(type(owner), name, None), FunctionType):
        # A bound method is a new object at each access, so the class's function is recorded.
        value = MethodType(captures.attribute(type(owner), name), owner)
    else:
        value = captures.attribute(owner, name)
    return imported(builder, value, name)
