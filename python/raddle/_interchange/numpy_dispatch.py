"""NumPy's dispatch protocols, which NumPy calls when an operand is a raddle array.

If raddle has the function, raddle's version runs. Otherwise NumPy's own runs, on the shared memory
of CPU arrays. The parameter ``raddle`` is the package itself, which ``_hooks`` passes in because
importing it here would be a cycle.
"""

import functools
import inspect
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from raddle._raddle import Array, Function

# The ufuncs whose `at` method raddle has.
_UPDATES = {"add", "subtract", "multiply", "maximum", "minimum"}
_FUNCTION_NAMES = {"amax": "max", "amin": "min", "around": "round", "asanyarray": "asarray"}
# raddle's versions of these would pass a callback raddle arrays, or refuse NumPy's other dtypes.
_LEFT_TO_NUMPY = {"apply_along_axis", "can_cast", "linspace"}
# NumPy dispatches these functions through their `like=` argument.
_CREATION = {"arange", "array", "asarray", "empty", "eye", "full", "ones", "zeros"}
# These NumPy functions only read attributes, so they work on any device.
_INSPECTION = {np.shape, np.ndim, np.size, np.iscomplexobj, np.isrealobj}


def array_ufunc(
    raddle: ModuleType,
    ufunc: np.ufunc,
    method: str,
    inputs: tuple[Any, ...],
    options: dict[str, Any],
) -> Any:
    ours: Any = getattr(raddle, ufunc.__name__, None)
    outputs = options.get("out", ())
    operands = (inputs[0], *inputs[2:]) if method == "at" else inputs + outputs
    if any(map(_overrides_ufuncs, operands)):
        return NotImplemented
    refusal = None
    if (
        callable(ours)
        and ours is not ufunc
        and ufunc is getattr(np, ufunc.__name__, None)
        and all(map(_is_numeric, operands))
        and _is_numeric(options.get("where", True))
    ):
        if isinstance(ours, Function) or ufunc in (np.matmul, np.vecdot):
            if method == "at" and ufunc.__name__ in _UPDATES:
                return ours.at(*inputs)
            if method == "__call__" and options.keys() <= {"out"}:
                return ours(*inputs, *outputs)
        if method != "at" and hasattr(ours, method):
            try:
                unpacked = {"out": outputs[0]} if len(outputs) == 1 else {}
                return getattr(ours, method)(*inputs, **options | unpacked)
            except TypeError as error:
                # raddle's version lacks an option or a dtype, so fall back to NumPy.
                refusal = error

    result = _in_numpy(getattr(ufunc, method), ufunc.__name__, inputs, options, refusal)
    return outputs[0] if len(outputs) == 1 else result


def array_function(
    raddle: ModuleType,
    self: Array,
    function: Any,
    types: Any,
    args: tuple[Any, ...],
    options: dict[str, Any],
    /,
) -> Any:
    if not all(issubclass(kind, Array | np.ndarray) for kind in types):
        return NotImplemented
    if function in _INSPECTION:
        return inspect.unwrap(function)(*args, **options)
    ours, refusal = _counterpart(raddle, function), None
    # `np.where` treats None as an element, which only NumPy's object arrays can hold.
    has_objects = function is np.where and any(operand is None for operand in args)
    if ours and set(types) <= {Array, np.ndarray} and not has_objects:
        try:
            if ours.__name__ in _CREATION:
                return ours(*args, **options | {"device": options.get("device") or self.device})
            required, optional = _by_name(function, args, options)
            return ours(*required, **optional)
        except TypeError as error:
            # raddle's version lacks an option or a dtype, so fall back to NumPy.
            refusal = error
    return _in_numpy(function, function.__name__, args, options, refusal)


@functools.cache
def _counterpart(raddle: ModuleType, function: Any) -> Any:
    """Returns raddle's version of a NumPy function, or ``None``."""
    name = function.__name__
    for theirs, ours in [(np, raddle), (np.linalg, raddle.linalg)]:
        if function is getattr(theirs, name, None) and name not in _LEFT_TO_NUMPY:
            found = getattr(ours, _FUNCTION_NAMES.get(name, name), None)
            return None if found is function else found
    return None


@functools.cache
def _parameters(function: Any) -> list[inspect.Parameter]:
    """Returns the parameters of a NumPy function, or none if the function is written in C.

    Those functions have no signature, or already take their arguments in raddle's order.
    """
    implementation = inspect.unwrap(function)
    return (
        list(inspect.signature(implementation).parameters.values())
        if inspect.isfunction(implementation)
        else []
    )


def _by_name(
    function: Any, args: tuple[Any, ...], options: dict[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Splits a call into positional and keyword arguments for raddle's version of ``function``.

    Optional arguments become keywords, because raddle may order them differently. An argument
    that has NumPy's default value is dropped.
    """
    parameters = _parameters(function)
    defaults = {own.name: own.default for own in parameters}
    optional = (
        nth
        for nth, own in enumerate(parameters)
        if own.default is not own.empty and own.kind == own.POSITIONAL_OR_KEYWORD
    )
    first = next(optional, len(args))
    named = {
        own.name: value for own, value in zip(parameters[first:], args[first:], strict=False)
    } | options
    return args[:first], {
        name: value for name, value in named.items() if value is not defaults.get(name, ...)
    }


def _in_numpy(
    function: Callable[..., Any],
    name: str,
    args: tuple[Any, ...],
    options: dict[str, Any],
    refusal: Exception | None = None,
) -> Any:
    def shared(value: Any) -> Any:
        if type(value) in (tuple, list):
            return type(value)(map(shared, value))
        if isinstance(value, Array) and value.device != "cpu":
            raise TypeError(
                f"numpy.{name} cannot run on {value.device}; pass x.numpy() to use the host"
            ) from refusal
        return value.numpy() if isinstance(value, Array) else value

    # Bypass NumPy's dispatch, or an array inside another kind of container would recurse to here.
    implementation = getattr(function, "_implementation", function)
    return implementation(*shared(args), **{key: shared(value) for key, value in options.items()})


def _overrides_ufuncs(operand: object) -> bool:
    return hasattr(operand, "__array_ufunc__") and not isinstance(operand, Array | np.ndarray)


def _is_numeric(operand: object) -> bool:
    """Whether raddle can read ``operand``. Subclasses, such as masked arrays, are left to NumPy."""
    if type(operand) is np.ndarray or isinstance(operand, np.generic):
        return operand.dtype.char in "?bhilqBHILQefdFD" or operand.dtype.name == "bfloat16"
    if isinstance(operand, list | tuple):
        return all(map(_is_numeric, operand))
    return isinstance(operand, Array | int | float | complex)
