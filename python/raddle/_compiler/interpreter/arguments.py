"""Presents a launch's arguments to plain Python, with NumPy arrays in place of all others."""

from __future__ import annotations

import linecache
import re
import sys
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numpy as np

from raddle._raddle import Array, _address, _whole_buffer, asarray
from raddle._ragged import Ragged, Records

HostArray = np.ndarray[Any, Any]
_DTYPE_CALL = re.compile(r"(?<!\bnp)\.dtype\(")
_ARRAY_PROTOCOLS = ("__dlpack__", "__cuda_array_interface__", "__array__", "__array_interface__")


class HostArguments:
    """Makes the views, and keeps the copies of the buffers that are on a GPU."""

    def __init__(self, array_type: type[HostArray]) -> None:
        self._array_type = array_type
        # A whole buffer is copied, so that arguments which overlap there also overlap here.
        self._buffers: dict[Any, HostArray] = {}
        # Each writeable array on a GPU, with its view and the bytes that it started with.
        self._copied: list[tuple[Array, HostArray, bytes]] = []

    def view(self, x: Any) -> Any:
        if isinstance(x, tuple):
            return getattr(x, "_make", tuple)(map(self.view, x))
        if isinstance(x, Ragged):
            return _Lists(self.view(x.values), x.segments.offsets.tolist())
        if isinstance(x, Records):
            columns: dict[str, Any] = {}

            def column(name: str) -> Any:
                if name not in columns:
                    columns[name] = self.view(x[name])
                return columns[name]

            return _Table(x.fields, column, len(x))
        if isinstance(x, list | range):
            x = np.array(x)
            x.flags.writeable = False
        is_array = isinstance(x, memoryview) or any(hasattr(x, own) for own in _ARRAY_PROTOCOLS)
        if not is_array or isinstance(x, np.generic | type):
            return x
        return (x if isinstance(x, np.ndarray) else self._on_host(asarray(x))).view(
            self._array_type
        )

    def _on_host(self, x: Array) -> HostArray:
        if str(x.device) == "cpu" or not x.size:
            return np.asarray(x.to_device("cpu"))
        whole, offset = _whole_buffer(x)
        key = x.device, _address(whole), whole.size
        if key not in self._buffers:
            self._buffers[key] = np.asarray(whole.to_device("cpu"))
        view: HostArray = np.ndarray(x.shape, x.dtype, self._buffers[key], offset, x.strides)
        view.flags.writeable = x.flags.writeable
        self._copied.append((x, view, view.tobytes()))
        return view

    def write_back(self) -> None:
        for x, view, before in self._copied:
            if x.flags.writeable and view.tobytes() != before:
                x[...] = asarray(view, device=x.device)


class _Rows:
    """What lists and tables share. Selecting a row or a field copies nothing."""

    def __len__(self) -> int:
        raise NotImplementedError

    def _field(self, name: str) -> Any:
        raise NotImplementedError

    def _row(self, nth: int) -> Any:
        raise NotImplementedError

    def _slice(self, start: int, stop: int) -> Any:
        raise NotImplementedError

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, tuple):
            return self[key[0]][key[1:]] if len(key) > 1 else self[key[0]]
        if isinstance(key, str):
            return self._field(key)
        if not -len(self) <= key < len(self):
            raise IndexError(f"index {key} is out of bounds for axis 0 with size {len(self)}")
        return self._row(int(key) % len(self))

    def __setitem__(self, key: Any, value: Any) -> None:
        *path, last = key if isinstance(key, tuple) else (key,)
        (self[tuple(path)] if path else self[last])[last if path else ...] = value

    def __getattr__(self, name: str) -> Any:
        try:
            return self._field(name)
        except (KeyError, IndexError):
            raise AttributeError(f"there is no field {name}") from None


def _slice(column: Any, start: int, stop: int) -> Any:
    return column._slice(start, stop) if isinstance(column, _Rows) else column[start:stop]


class _Lists(_Rows):
    def __init__(self, values: Any, offsets: list[int], is_whole: bool = True) -> None:
        self._values, self._offsets, self._is_whole = values, offsets, is_whole

    @property
    def values(self) -> Any:
        if self._is_whole:
            return self._values
        return _slice(self._values, self._offsets[0], self._offsets[-1])

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def _field(self, name: str) -> Any:
        return _Lists(self._values[name], self._offsets, self._is_whole)

    def _row(self, nth: int) -> Any:
        return _slice(self._values, self._offsets[nth], self._offsets[nth + 1])

    def _slice(self, start: int, stop: int) -> Any:
        return _Lists(self._values, self._offsets[start : stop + 1], is_whole=False)

    def __repr__(self) -> str:
        return f"<{len(self)} lists>"


class _Table(_Rows):
    def __init__(self, fields: list[str], column: Callable[[str], Any], length: int) -> None:
        self._names, self._column, self._length = fields, column, length

    def __len__(self) -> int:
        return self._length

    def _field(self, name: str) -> Any:
        return self._column(name)

    def _row(self, nth: int) -> Any:
        return _Record(self, nth)

    def _slice(self, start: int, stop: int) -> Any:
        return _Table(self._names, lambda x: _slice(self._column(x), start, stop), stop - start)

    def __repr__(self) -> str:
        return f"<{len(self)} records of {', '.join(self._names)}>"


class _Record:
    def __init__(self, table: _Table, nth: int) -> None:
        vars(self).update(_table=table, _nth=nth)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._table, name)[self._nth]

    def __getitem__(self, key: Any) -> Any:
        name, *rest = key if isinstance(key, tuple) else (key,)
        return self._table[name][self._nth, *rest]

    def __setitem__(self, key: Any, value: Any) -> None:
        name, *rest = key if isinstance(key, tuple) else (key,)
        self._table[name][self._nth, *rest] = value

    __setattr__ = __setitem__

    def __repr__(self) -> str:
        return repr({name: self[name] for name in self._table._names})


class _CallableDType:
    """A dtype that casts when it is called. NumPy accepts it, since it has ``dtype``."""

    def __init__(self, dtype: np.dtype[Any]) -> None:
        self.dtype = dtype

    def __call__(self, value: Any) -> Any:
        return np.asarray(value).astype(self.dtype)[()]

    def __getattr__(self, name: str) -> Any:
        return getattr(self.dtype, name)

    def __eq__(self, other: object) -> bool:
        return bool(self.dtype == other)

    def __hash__(self) -> int:
        return hash(self.dtype)

    def __repr__(self) -> str:
        return repr(self.dtype)

    def __str__(self) -> str:
        return str(self.dtype)


class _CastingArray(HostArray):
    """An array for a kernel that casts by ``x.dtype(v)``, which NumPy's own dtypes cannot do."""

    @property
    def dtype(self) -> Any:
        own = super().dtype
        is_for_numpy = sys._getframe(1).f_globals.get("__name__", "").startswith("numpy.")
        return own if is_for_numpy else _CallableDType(own)

    def view(self, *args: Any, **keywords: Any) -> Any:
        # NumPy's own method assigns `dtype`, which is read-only here.
        result = np.asarray(self).view(*args, **keywords)
        return result if np.ndarray in args else result.view(type(self))

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar or not array.ndim else array.view(type(self))

    def __repr__(self) -> str:
        return repr(np.asarray(self))


class _NumbaArray(_CastingArray):
    """An array whose narrow integers widen when they are read, and wrap when they are written."""

    def __getitem__(self, key: Any) -> Any:
        x = super().__getitem__(key)
        return np.int64(x) if isinstance(x, np.integer) and x.itemsize < 8 else x

    def __setitem__(self, key: Any, value: Any) -> None:
        if isinstance(value, int | np.integer) and self.dtype.kind in "iu":
            value = np.uint64(int(value) % 2**64).astype(self.dtype)
        super().__setitem__(key, value)


def array_type_for(function: Any, wraps_integers: bool) -> type[HostArray]:
    """Returns NumPy's own class, unless the kernel's file or its helpers' files need more."""
    if wraps_integers:
        return _NumbaArray
    named = map(function.__globals__.get, function.__code__.co_names)
    helpers = [getattr(x, "py_func", x) for x in named if callable(x)]
    files = {x.__code__.co_filename for x in [function, *helpers] if isinstance(x, FunctionType)}
    casts = any(_DTYPE_CALL.search(line) for file in files for line in linecache.getlines(file))
    return _CastingArray if casts else np.ndarray
