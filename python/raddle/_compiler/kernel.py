"""The ``kernel`` decorator. The compiler itself is imported at the first compilation."""

from __future__ import annotations

import functools
import linecache
from collections.abc import Callable
from types import FunctionType
from typing import TYPE_CHECKING, Any, NoReturn, overload

from raddle._compiler.locks import COMPILING
from raddle._raddle import Dispatcher

if TYPE_CHECKING:
    from raddle._compiler.frontend.lower import KernelDefinition
    from raddle._compiler.variant import Variant


def python_function(function: Any, decorator: str) -> FunctionType:
    """Returns the Python function that a decorator was applied to, unwrapping another kernel."""
    function = getattr(function, "py_func", function)
    if not isinstance(function, FunctionType):
        raise TypeError(f"{decorator}: the argument must be a Python function, not {function!r}")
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
        self.py_func = python_function(function, "kernel")
        functools.update_wrapper(self, self.py_func)
        self._checks_bounds, self._lanes = bool(boundscheck), lanes

    def source(self, *args: Any) -> str:
        """The code for these arguments: LLVM's IR on the CPU, and C on a GPU."""
        device, level, _, parameters = self._signature(3, args)
        with COMPILING:
            from raddle._compiler.frontend.lower import Parameter, lower

            # No launch says how many dimensions there are, so use as many as the kernel reads.
            lowered = lower(self._definition(), [*map(Parameter._make, parameters)], 3)
            ndim = min(lowered.highest_dimension + 1, 3)
            return self._variant(device, level, ndim, parameters).source

    def _definition(self) -> KernelDefinition:
        """Tells the front end what to compile. A subclass overrides this to change the options."""
        from raddle._compiler.frontend.lower import KernelDefinition

        return KernelDefinition(self.py_func, self._checks_bounds)

    def _variant(self, *signature: Any) -> Variant:
        from raddle._compiler.variant import Variant

        return Variant(self._definition(), self._lanes, *signature)

    def _compile(self, signature: tuple[Any, ...], may_assume: bool) -> Variant:
        """The launcher in Rust calls this when it has no variant for a launch."""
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
