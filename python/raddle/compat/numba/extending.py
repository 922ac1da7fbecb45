"""``numba.cuda.extending``, and ``numba.extending`` for programs that run without Numba."""

from __future__ import annotations

import functools
from typing import Any, NoReturn

from raddle.compat._wrappers import unsupported_getattr
from raddle.compat.numba._overloads import CURE


def register_jitable(*function: Any, **options: Any) -> Any:
    """A kernel can call any Python function, so this returns the function as it is."""
    return function[0] if function else register_jitable


def _refuse(name: str, /, *args: Any, **options: Any) -> NoReturn:
    raise NotImplementedError(f"raddle has no numba.extending.{name}; {CURE}")


_REFUSED = "intrinsic", "overload", "overload_attribute", "overload_method", "type_callable"
globals().update({name: functools.partial(_refuse, name) for name in _REFUSED})
__getattr__ = unsupported_getattr("numba.extending", "register_jitable")
