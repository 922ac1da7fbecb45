"""Maps C type names to dtypes, and promotes dtypes by NumPy 2's rules."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

import raddle as rd
from raddle.compat.pygpu import _typecodes
from raddle.compat.pygpu._gpu_array import unwrapped

T = TypeVar("T")

NAME_TO_DTYPE: dict[str, np.dtype[Any]] = {
    name: dtype for dtype, name in _typecodes._TYPES.values()
}
for _name, _code in {
    "bool": "?",
    "float": "f4",
    "double": "f8",
    "size_t": "u8",
    "ssize_t": "i8",
    "unsigned": "u4",
}.items():
    NAME_TO_DTYPE[_name] = np.dtype(_code)
for _word, _size in {"char": 1, "short": 2, "int": 4, "long": 8, "long long": 8}.items():
    for _sign in ("", "signed", "unsigned"):
        for _words in [
            (_sign, _word),
            *[(_sign, _word, "int"), (_word, _sign, "int")] * (_size in (2, 8)),
        ]:
            NAME_TO_DTYPE[" ".join(filter(None, _words))] = np.dtype(
                f"{'u' if _sign == 'unsigned' else 'i'}{_size}"
            )


def register_dtype(dtype: Any, c_names: str | Sequence[str]) -> None:
    """Gives a dtype one or more C names. Generated C uses the first name."""
    names, dtype = [c_names] if isinstance(c_names, str) else c_names, np.dtype(dtype)
    for name in names:
        if NAME_TO_DTYPE.setdefault(name, dtype) != dtype:
            raise RuntimeError(f"register_dtype: {name!r} already names {NAME_TO_DTYPE[name]}")
    _typecodes.register_dtype(dtype, names[0])


def dtype_to_ctype(dtype: Any) -> str:
    if dtype is None:
        raise ValueError("dtype_to_ctype: the dtype is None")
    return _typecodes.dtype_to_ctype(dtype)


def parse_c_arg_backend(
    c_arg: str, scalar_arg_class: Callable[..., T], vec_arg_class: Callable[..., T]
) -> T:
    """Builds a scalar or array argument from a declaration such as ``const float *x``."""
    words = [
        word
        for word in re.findall(r"\w+", re.sub(r"\[.*\]", "", c_arg))
        if word not in ("const", "volatile", "GLOBAL_MEM")
    ]
    dtype = NAME_TO_DTYPE.get(" ".join(words[:-1]))
    if dtype is None:
        raise ValueError(f"{c_arg!r} is not a known type followed by a name")
    return (vec_arg_class if "*" in c_arg or "[" in c_arg else scalar_arg_class)(dtype, words[-1])


def get_np_obj(obj: Any) -> Any:
    """A NumPy array with the object's dtype."""
    return np.ones(1, obj.dtype) if hasattr(obj, "dtype") and obj.ndim else np.asarray(obj)


def get_common_dtype(obj1: Any, obj2: Any, allow_double: bool) -> np.dtype[Any]:
    dtype = rd.result_type(
        *(np.asarray(x) if isinstance(x, list | tuple) else unwrapped(x) for x in (obj1, obj2))
    )
    return (
        dtype
        if allow_double
        else np.dtype({"float64": "float32", "complex128": "complex64"}.get(dtype.name, dtype))
    )


def upcast(*args: Any) -> np.dtype[Any]:
    return rd.result_type(*args)
