"""The ``kernel`` decorator. The compiler itself is imported at the first compilation."""

from __future__ import annotations

import functools
import linecache
from collections.abc import Callable
from types import FunctionType
from typing import TYPE_CHECKING, Any, TypeVar, overload

from raddle._compiler.arguments import Launch
from raddle._compiler.columns import FieldsRead, Layout
from raddle._compiler.frontend.intrinsics import RUNNING
from raddle._compiler.locks import COMPILING
from raddle._raddle import Dispatcher, Launcher, Structure
from raddle._ragged import Ragged, Records

if TYPE_CHECKING:
    from raddle._compiler.frontend.lower import KernelDefinition
    from raddle._compiler.interpreter import Interpreter
    from raddle._compiler.variant import Variant

T = TypeVar("T")

# The groups and the group size that `source` assumes, for a kernel that compiles those in.
_NOMINAL_GRID = (1, 1, 1), (1, 1, 64)

_ACCEPTED = "; pass an array, a number, a tuple or named tuple, a function, a string or None"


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
        self._fields_read = FieldsRead()
        self._kernels_by_layout: dict[Layout, Kernel] = {}

    @property
    def interpret(self) -> Interpreter:
        """Launches the kernel as plain Python, for a debugger: ``k.interpret.forall(n)(...)``."""
        from raddle._compiler.interpreter import Interpreter

        return Interpreter(self.py_func, self._definition().dialect.wraps_integers)

    def source(self, /, *args: Any, **keywords: Any) -> str:
        """The code for these arguments: LLVM's IR on the CPU, and C on a GPU."""
        structure, values, has_columns = self._take_apart(args, keywords)
        if has_columns:
            return self._on_columns(values, lambda kernel, parts: kernel._source(structure, parts))
        return self._source(structure, values)

    def _source(self, structure: Structure, values: list[Any]) -> str:
        launch = self._nominal_launch(structure, values)
        with COMPILING:
            from raddle._compiler.frontend.lower import lower

            # No launch says how many dimensions there are, so use as many as the kernel reads.
            ndim = min(lower(self._definition(), launch).highest_dimension + 1, 3)
            return self._variant(launch._replace(ndim=ndim), True).source

    def _nominal_launch(self, structure: Structure, values: list[Any]) -> Launch:
        return Launch.of(self[_NOMINAL_GRID]._request(self, structure, values))

    def _launch_columns(self, launcher: Launcher, structure: Structure, values: list[Any]) -> None:
        """The launcher in Rust calls this when a value is a ``Ragged`` or a ``Records``."""
        self._on_columns(values, lambda kernel, parts: launcher._launch(kernel, structure, parts))

    def _on_columns(self, values: list[Any], use: Callable[[Kernel, list[Any]], T]) -> T:
        """Takes the values apart, and calls ``use`` with a kernel for the arrays and numbers."""

        def run(parts: list[Any], layout: Layout) -> T:
            if layout not in self._kernels_by_layout:
                self._kernels_by_layout[layout] = _KernelOfColumns(self, layout)
            return use(self._kernels_by_layout[layout], [*map(_as_passed, parts)])

        return self._fields_read.call(values, None, run)

    def _refuse_value(self, structure: Structure, nth: int, error: BaseException) -> None:
        """The launcher in Rust calls this to add a parameter's name to the error of its value."""
        if type(error) in (TypeError, ValueError, OverflowError):
            label = self._definition().labels(structure)[nth]
            hint = _ACCEPTED if type(error) is TypeError else ""
            raise type(error)(f"{label}: {error}{hint}") from None

    def _definition(self) -> KernelDefinition:
        """Tells the front end what to compile. A subclass overrides this to change the options."""
        from raddle._compiler.frontend.lower import KernelDefinition

        return KernelDefinition(self.py_func, self._checks_bounds)

    def _variant(self, launch: Launch, may_assume: bool) -> Variant:
        from raddle._compiler.variant import Variant

        return Variant(self._definition(), self._lanes, launch, may_assume)

    def _compile(self, request: tuple[Any, ...], may_assume: bool) -> Variant:
        """The launcher in Rust calls this when it has no variant for a launch."""
        with COMPILING:
            return self._variant(Launch.of(request), may_assume).load()

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        # Under `interpret`, one kernel may call another as a helper, as compiled code does.
        if RUNNING.get():
            return self.py_func(*args, **keywords)
        name = self.py_func.__name__
        raise TypeError(
            f"launch a kernel as {name}.forall(shape)(...) or {name}[groups, group_size](...)"
        )

    def __reduce__(self) -> str:
        return self.__qualname__

    def __repr__(self) -> str:
        return f"<raddle.Kernel {self.__qualname__}>"


class _KernelOfColumns(Kernel):
    """A kernel's form for lists and records that have been taken apart in one way."""

    def __init__(self, original: Kernel, layout: Layout) -> None:
        super().__init__(original.py_func, lanes=original._lanes)
        self._original, self._layout = original, layout

    def _definition(self) -> KernelDefinition:
        return self._original._definition()._replace(layout=self._layout)


def _as_passed(x: Any) -> Any:
    return x._batch.plan_offsets if type(x) is Ragged else len(x) if type(x) is Records else x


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
