"""Reads Numba's signatures, and applies them to the arguments of launches and calls."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.functions import calls
from raddle._compiler.frontend.scalars.complex_numbers import Complex
from raddle._compiler.frontend.values import Number, View, describe
from raddle._compiler.reading.errors import LoweringError
from raddle.compat.numba import types


class Declared(NamedTuple):
    """The type of a number, whose ``ndim`` is None, or of an array."""

    dtype: np.dtype[Any]
    ndim: int | None = None


class Signature(NamedTuple):
    """Each type is a ``Declared``, a list of types for a tuple, or None for any type."""

    parameters: list[Any]
    result: Any


def parse_all(signatures: Any) -> list[Signature]:
    """Reads one signature, a list of them, or None."""
    if signatures is None:
        return []
    return [*map(parse, signatures if isinstance(signatures, list) else [signatures])]


def parse(signature: Any) -> Signature:
    """Reads a string, ``result(*arguments)``, or a tuple of the arguments' types."""
    if isinstance(signature, str):
        try:
            signature = _evaluate(ast.parse(signature.strip(), mode="eval").body)
        except SyntaxError:
            raise TypeError(f"jit: {signature!r} is not a signature") from None
    if hasattr(signature, "return_type"):
        return Signature([*map(_declared, signature.args)], _declared(signature.return_type))
    given = signature if isinstance(signature, tuple | list) else [signature]
    return Signature([*map(_declared, given)], None)


def _evaluate(node: ast.expr | None) -> Any:
    match node:
        case None:
            return None
        case ast.Constant(value):
            return value
        case ast.Name(name) | ast.Attribute(_, name) if name in types.SCALARS:
            return types.SCALARS[name]
        case ast.Name("bool"):
            return types.boolean
        case ast.Name("Array" | "Tuple" | "UniTuple" as name):
            return getattr(types, name)
        case ast.Tuple(items) | ast.List(items):
            return tuple(map(_evaluate, items))
        case ast.Slice(start, stop, step):
            return slice(*map(_evaluate, (start, stop, step)))
        case ast.Subscript(element, axes):
            return _evaluate(element)[_evaluate(axes)]
        case ast.Call(function, arguments):
            return _evaluate(function)(*map(_evaluate, arguments))
    raise TypeError(f"jit: {ast.unparse(node)} is not a type of number, array or tuple")


def _declared(given: Any) -> Any:
    """Reads one of Numba's types, one of ``types``, or a NumPy scalar type."""
    if isinstance(given, type):
        return Declared(np.dtype(given))
    if given is None or str(given) == "none":
        return None
    if hasattr(given, "types"):
        return [*map(_declared, given.types)]
    element, ndim = (given.dtype, given.ndim) if hasattr(given, "layout") else (given, None)
    if str(element) not in ("bool", *types.SCALARS):
        raise TypeError(f"jit: {given} is not a type of number, array or tuple")
    return Declared(np.dtype(str(element)), ndim)


def _best(signatures: list[Signature], given: Sequence[Declared | None]) -> Signature:
    """Chooses by Numba's order: arrays must match, and safe casts beat unsafe ones."""

    def cost(signature: Signature) -> tuple[int, ...]:
        pairs = [
            (own, wanted)
            for own, wanted in zip(given, signature.parameters, strict=False)
            if own and isinstance(wanted, Declared) and own != wanted
        ]
        return (
            len(given) != len(signature.parameters),
            sum(own.ndim is not None or wanted.ndim is not None for own, wanted in pairs),
            sum(not np.can_cast(own.dtype, wanted.dtype) for own, wanted in pairs),
            sum(own.dtype.kind != wanted.dtype.kind for own, wanted in pairs),
            len(pairs),
        )

    return min(signatures, key=cost)


def launch_arguments(signatures: list[Signature], values: Sequence[Any]) -> Sequence[Any]:
    """Casts the numbers among a launch's arguments, and checks the arrays."""
    if not signatures:
        return values
    chosen = signatures[0]
    if len(signatures) > 1:
        chosen = _best(signatures, [*map(_type_on_host, values)])
    if len(values) != len(chosen.parameters):
        raise TypeError(f"the signature has {len(chosen.parameters)} arguments, not {len(values)}")
    pairs = zip(values, chosen.parameters, strict=True)
    return [_converted_on_host(nth, *pair) for nth, pair in enumerate(pairs)]


def _type_on_host(value: Any) -> Declared | None:
    if isinstance(value, int | float | complex | np.generic):
        return Declared(np.result_type(value))
    return Declared(value.dtype, value.ndim) if hasattr(value, "dtype") else None


def _converted_on_host(nth: int, value: Any, declared: Any) -> Any:
    if declared is None:
        return value
    if isinstance(declared, list):
        if not isinstance(value, tuple) or len(value) != len(declared):
            raise TypeError(f"argument {nth} must be a tuple of {len(declared)}")
        return tuple(_converted_on_host(nth, *pair) for pair in zip(value, declared, strict=True))
    own, (dtype, ndim) = _type_on_host(value), declared
    if ndim is None and own and not own.ndim and (dtype.kind == "c" or own.dtype.kind != "c"):
        return np.asarray(value).astype(dtype)[()]
    if own and own.ndim == ndim and _differ_in_sign(own.dtype, dtype):
        # Numba does not check a kernel's only signature, and programs rely on that for signs.
        return value.view(dtype)
    if own != declared:
        wanted = f"number of {dtype}" if ndim is None else f"{ndim}-d array of {dtype}"
        raise TypeError(f"argument {nth} must be a {wanted}, as the signature says")
    return value


def _differ_in_sign(a: np.dtype[Any], b: np.dtype[Any]) -> bool:
    return {a.kind, b.kind} == {"i", "u"} and a.itemsize == b.itemsize and a.isnative


def inline(
    function: Callable[..., Any],
    signatures: list[Signature],
    builder: Builder,
    /,
    *arguments: Any,
    **keywords: Any,
) -> Any:
    """Lowers a call of a device function, whose numbers are cast and whose arrays are checked."""
    result_type = None

    def convert(values: list[Any]) -> list[Any]:
        nonlocal result_type
        if not signatures:
            return values
        parameters, result_type = _best(signatures, [*map(type_in_kernel, values)])
        if len(values) != len(parameters):
            raise LoweringError(f"the signature has {len(parameters)} arguments, not {len(values)}")
        return [_converted(builder, *pair) for pair in zip(values, parameters, strict=True)]

    result = builder.inline_call(builder, function, [*arguments], keywords, convert=convert)
    return _converted(builder, result, result_type)


def type_in_kernel(value: Any) -> Declared | None:
    if isinstance(value, Complex):
        return Declared(np.dtype(value.dtype_name))
    if not isinstance(value, Number | View):
        return None
    ndim = len(value.shape) if isinstance(value, View) else None
    return Declared(np.dtype(value.dtype.value), ndim)


def _converted(builder: Builder, value: Any, declared: Any) -> Any:
    if declared is None:
        return value
    if isinstance(declared, list):
        if not isinstance(value, tuple) or len(value) != len(declared):
            wanted = f"a tuple of {len(declared)}"
            raise LoweringError(f"the signature has {wanted}, not {describe(value)}")
        return tuple(_converted(builder, *pair) for pair in zip(value, declared, strict=True))
    dtype, ndim = declared
    if ndim is None:
        return calls.call(builder, dtype.type, [value], {})
    if type_in_kernel(value) not in (declared, None):
        found = describe(value) + (f" of {value.dtype}" if isinstance(value, View) else "")
        raise LoweringError(f"the signature has a {ndim}-d array of {dtype}, not {found}")
    return value
