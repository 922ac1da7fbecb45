"""``kernel``."""

from __future__ import annotations

import functools
import linecache
import os
import threading
from collections.abc import Callable
from types import FunctionType
from typing import TYPE_CHECKING, Any, NoReturn, overload

from raddle._raddle import Dispatcher

if TYPE_CHECKING:
    from raddle._compiler.frontend.builder import Builder
    from raddle._compiler.pipeline import Variant

# One thread compiles at a time. LLVM has a lock of its own, as it goes on working after Ctrl-C has
# ended the wait for it. A fork waits for both: the child would find LLVM's locks, or those of the
# compiler's imports, held for ever. It takes them in the reverse of this loop's order.
COMPILING, IN_LLVM = threading.RLock(), threading.RLock()
for _lock in (IN_LLVM, COMPILING):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


def plain_function(function: Any, decorator: str) -> FunctionType:
    function = getattr(function, "py_func", function)
    if not isinstance(function, FunctionType):
        raise TypeError(f"{decorator}: it takes a Python function, not {function!r}")
    # Reading the source now lets the function compile even if its file is edited first.
    linecache.getlines(function.__code__.co_filename, function.__globals__)
    return function


class Kernel(Dispatcher):
    """A Python function that is compiled for the device and types of its arguments, on first use.

    Launch it as ``k.forall(shape)(*args)`` or as ``k[groups, group_size](*args)``.
    """

    __qualname__: str

    def __init__(
        self, function: Callable[..., Any], boundscheck: bool = True, lanes: int | None = None
    ) -> None:
        if lanes not in (None, 1, 4, 8, 16):
            raise ValueError(f"kernel: lanes is {lanes!r}, but must be 1, 4, 8 or 16")
        self.py_func = plain_function(function, "kernel")
        functools.update_wrapper(self, self.py_func)
        self._is_checked, self._lanes = bool(boundscheck), lanes

    def source(self, *args: Any) -> str:
        """The code for these arguments: LLVM's IR on the CPU, and C on a GPU."""
        device, level, _, parameters = self._signature(3, args)
        with COMPILING:
            from raddle._compiler.frontend.lower import lower

            highest = lower(self._run, parameters, 3, False).highest_dimension
            return self._variant(device, level, min(highest + 1, 3), parameters).source

    def _run(self, builder: Builder, arguments: list[Any]) -> Any:
        from raddle._compiler.frontend.lower import inline

        return inline(builder, self.py_func, arguments, {}, is_kernel=True)

    def _variant(self, *signature: Any) -> Variant:
        from raddle._compiler.pipeline import Variant

        return Variant(self._run, self._is_checked, self._lanes, *signature)

    def _compile(self, signature: tuple[Any, ...], may_assume: bool) -> Variant:
        with COMPILING:
            return self._variant(*signature, may_assume).load()

    def __call__(self, *args: Any) -> NoReturn:
        name = self.py_func.__name__
        raise TypeError(
            f"launch a kernel as {name}.forall(shape)(...) or {name}[groups, group_size](...)"
        )

    def __reduce__(self) -> str:
        return self.__qualname__

    def __repr__(self) -> str:
        return f"<raddle.Kernel {self.__qualname__}>"


@overload
def kernel(
    function: Callable[..., Any], /, *, boundscheck: bool = True, lanes: int | None = None
) -> Kernel: ...
@overload
def kernel(
    *, boundscheck: bool = True, lanes: int | None = None
) -> Callable[[Callable[..., Any]], Kernel]: ...
def kernel(
    function: Callable[..., Any] | None = None,
    /,
    *,
    boundscheck: bool = True,
    lanes: int | None = None,
) -> Any:
    """Makes a ``Kernel`` of a function.

    Without ``boundscheck``, a bad index corrupts memory. ``lanes`` overrides how many work-items
    the CPU runs at once.
    """
    if function is None:
        return functools.partial(Kernel, boundscheck=boundscheck, lanes=lanes)
    return Kernel(function, boundscheck, lanes)
