"""What happens when a function or operator of NumPy's meets one of our arrays.

If raddle has the function, it runs that. Otherwise the caller did ask for NumPy's, so NumPy runs it
on the shared memory of CPU arrays.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

import raddle
from raddle._raddle import Array, Function

_UPDATES = {"add", "subtract", "multiply", "maximum", "minimum"}
_FOLDS = {
    ("reduce", np.add): "sum",
    ("reduce", np.multiply): "prod",
    ("reduce", np.maximum): "max",
    ("reduce", np.minimum): "min",
    ("reduce", np.logical_and): "all",
    ("reduce", np.logical_or): "any",
    ("accumulate", np.add): "cumsum",
    ("accumulate", np.multiply): "cumprod",
}
_FUNCTION_NAMES = {"amax": "max", "amin": "min", "around": "round", "asanyarray": "asarray"}
_ARGUMENT_NAMES = {"a_min": "min", "a_max": "max"}
# These are reached through `like=`.
_CREATION = {"arange", "array", "asarray", "empty", "eye", "full", "ones", "zeros"}
# These read only attributes.
_INSPECTION = {np.shape, np.ndim, np.size, np.iscomplexobj, np.isrealobj}


def array_ufunc(
    ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    ours: Any = getattr(raddle, ufunc.__name__, None)
    outputs = options.get("out", ())
    operands = (inputs[0], *inputs[2:]) if method == "at" else inputs + outputs
    if any(map(_has_own_rules, operands)):
        return NotImplemented
    if (
        (isinstance(ours, Function) or ufunc in (np.matmul, np.vecdot))
        and ufunc is getattr(np, ufunc.__name__, None)
        and all(map(_is_numeric, operands))
    ):
        if method == "at" and ufunc.__name__ in _UPDATES:
            return ours.at(*inputs)
        if method == "__call__" and options.keys() <= {"out"}:
            return ours(*inputs, *outputs)
        if (method, ufunc) in _FOLDS and options.keys() <= {"axis", "keepdims"}:
            return getattr(raddle, _FOLDS[method, ufunc])(*inputs, **{"axis": 0} | options)

    result = _in_numpy(getattr(ufunc, method), ufunc.__name__, inputs, options)
    return outputs[0] if len(outputs) == 1 else result


def array_function(
    self: Array, function: Any, types: Any, args: tuple[Any, ...], options: dict[str, Any], /
) -> Any:
    if not all(issubclass(kind, Array | np.ndarray) for kind in types):
        return NotImplemented
    if function in _INSPECTION:
        return inspect.unwrap(function)(*args, **options)
    ours, refusal = _counterpart(function), None
    # To `where`, None is an element, which only NumPy can hold.
    has_objects = function is np.where and any(operand is None for operand in args)
    if ours and set(types) <= {Array, np.ndarray} and not has_objects:
        try:
            if ours.__name__ in _CREATION:
                return ours(*args, **options | {"device": options.get("device") or self.device})
            required, optional = _by_name(function, args, options)
            return ours(*required, **optional)
        except TypeError as error:
            # It lacks that option, or that dtype.
            refusal = error
    return _in_numpy(function, function.__name__, args, options, refusal)


@functools.cache
def _counterpart(function: Any) -> Any:
    name = function.__name__
    for theirs, ours in [(np, raddle), (np.linalg, raddle.linalg)]:
        if function is getattr(theirs, name, None) and name not in ("can_cast", "linspace"):
            return getattr(ours, _FUNCTION_NAMES.get(name, name), None)
    return None


@functools.cache
def _parameters(function: Any) -> list[inspect.Parameter]:
    """NumPy's functions in C have no signature, or keep to the order that ours have too."""
    implementation = inspect.unwrap(function)
    return (
        list(inspect.signature(implementation).parameters.values())
        if inspect.isfunction(implementation)
        else []
    )


def _by_name(
    function: Any, args: tuple[Any, ...], options: dict[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Optional arguments go by name, as their order may differ, and those at their default go."""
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
        _ARGUMENT_NAMES.get(name, name): value
        for name, value in named.items()
        if value is not defaults.get(name, ...)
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

    # Past its dispatch, so that an array inside some other container cannot lead back here.
    implementation = getattr(function, "_implementation", function)
    return implementation(*shared(args), **{key: shared(value) for key, value in options.items()})


def _has_own_rules(operand: object) -> bool:
    return hasattr(operand, "__array_ufunc__") and not isinstance(operand, Array | np.ndarray)


def _is_numeric(operand: object) -> bool:
    """Subclasses such as masked arrays keep their own rules."""
    if type(operand) is np.ndarray or isinstance(operand, np.generic):
        return operand.dtype.char in "?bhilqBHILQefdFD" or operand.dtype.name == "bfloat16"
    if isinstance(operand, list | tuple):
        return all(map(_is_numeric, operand))
    return isinstance(operand, Array | int | float | complex)
