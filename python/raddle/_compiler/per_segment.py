"""The ``per_segment`` decorator. The compiler itself is imported at the first compilation."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from raddle._compiler.arrays.signature import Argument, Kind, Sizes
from raddle._compiler.kernel import python_function
from raddle._compiler.locks import COMPILING
from raddle._raddle import Array, Batch, _default_device, _operand, get_simd_level
from raddle._ragged import Ragged

if TYPE_CHECKING:
    from raddle._compiler.arrays.derivatives.function import DifferentiableVariant
    from raddle._compiler.arrays.variant import Variant

# The most variants that are kept for one signature. They differ in fixed shapes and in globals.
_VARIANTS_KEPT = 16
# The most signatures that are kept. Each new value of a constant argument makes one.
_SIGNATURES_KEPT = 256


class Call:
    """The arguments of one call, converted, with the signature that selects their code."""

    __slots__ = ("count", "key", "sizes", "values")

    def __init__(self, name: str, args: tuple[Any, ...], shared: dict[str, Any]) -> None:
        given = [*args, *shared.values()]
        device = _device_of(name, given)
        # What a launch passes for each argument, and the value or length that may be compiled in.
        self.values: list[Any] = []
        self.sizes: list[Any] = []
        self.count = -1
        keywords = [None] * len(args) + list(shared)
        described = [self._add(name, *pair, device) for pair in zip(keywords, given, strict=True)]
        if self.count < 0:
            raise TypeError(f"{name}: pass at least one positional Ragged or array to map over")
        self.key = device, get_simd_level(), tuple(described)

    def _add(self, name: str, keyword: str | None, x: Any, device: str) -> tuple[Any, ...]:
        """Returns the fields of a ``signature.Argument``."""
        detail: Any = None
        value: Any
        if type(x) is Ragged:
            value, kind = x._batch, Kind.WHOLE_RAGGED if keyword else Kind.SEQUENCES
            array, size = value.values, len(x)
            if not keyword:
                sharers = (type(own) is Batch and own.shares_segments(value) for own in self.values)
                detail = next(
                    (nth for nth, shares in enumerate(sharers) if shares), len(self.values)
                )
        elif type(x) is not Array and (described := self._add_scalar(keyword, x)):
            return described
        else:
            value = array = x if type(x) is Array else _converted(name, keyword, x, device)
            size, kind = array.shape[0] if array.ndim else 0, Kind.WHOLE if keyword else Kind.ROWS
            kind, detail = (
                kind if array.ndim else Kind.ZERO_DIMENSIONAL,
                bool(keyword) and size == 1,
            )
        if kind is Kind.ROWS or kind is Kind.SEQUENCES:
            if self.count not in (-1, size):
                raise ValueError(
                    f"{name}: argument {len(self.values)} has {size} groups, but an earlier one has"
                    f" {self.count}; pass an array that all groups share by keyword"
                )
            self.count = size
        self.values.append(value)
        self.sizes.append(size)
        return keyword, kind, array.dtype, array.shape[1:], array.flags.c_contiguous, detail

    def _add_scalar(self, keyword: str | None, x: Any) -> tuple[Any, ...] | None:
        dtype: Any
        if isinstance(x, np.generic) and not isinstance(x, np.str_):
            value, dtype, is_weak = x.item(), x.dtype, False
            if isinstance(value, int):
                value = int(value) - (value >= 2**63) * 2**64
        elif isinstance(x, float) or (type(x) is int and -(2**63) <= x < 2**63):
            value, dtype, is_weak = (x, int, True) if type(x) is int else (float(x), float, True)
        elif _is_constant(x):
            self.values.append(x)
            self.sizes.append(None)
            # The text tells 1 from True and 1.0, which are equal as keys.
            return keyword, Kind.CONSTANT, repr(x) if isinstance(x, tuple) else type(x), (), True, x
        else:
            return None
        self.values.append(value)
        self.sizes.append(x)
        return keyword, Kind.NUMBER, dtype, (), True, is_weak


def _is_constant(x: Any) -> bool:
    if isinstance(x, tuple):
        return all(isinstance(item, float | np.generic) or _is_constant(item) for item in x)
    return x is None or isinstance(x, int | str | np.dtype) or callable(x)


def _device_of(name: str, arguments: list[Any]) -> str:
    devices = {x.device for x in arguments if type(x) is Array or type(x) is Ragged}
    if len(devices) > 1:
        listed = " and ".join(sorted(map(str, devices)))
        raise ValueError(f"{name}: the arguments are on {listed}; move them with to_device")
    return str(devices.pop() if devices else _default_device())


def _converted(name: str, keyword: str | None, x: Any, device: str) -> Array:
    try:
        return _operand(x, device).to_device(device)
    except (TypeError, ValueError) as error:
        which = f"the argument {keyword}" if keyword else "a positional argument"
        message = f"{name}: cannot use {which} as an array: {error}"
        if isinstance(x, list):
            message += "; make sequences of different lengths with rd.Ragged.from_list"
        raise type(error)(message) from None


class PerSegment:
    """A function of one group's NumPy arrays, compiled to run on all groups.

    ``f(*args, **shared)`` gives what ``f.py_func`` gives for each group. It sees one sequence of
    each positional ``Ragged``, one row of each positional array, and all of each keyword argument.
    """

    __qualname__: str

    def __init__(self, function: Callable[..., Any]) -> None:
        self.py_func = python_function(function, "per_segment")
        functools.update_wrapper(self, self.py_func, updated=())
        self._variants: dict[Any, list[Variant]] = {}
        self._differentiable_variants: dict[Any, list[DifferentiableVariant]] = {}

    def __call__(self, /, *args: Any, **shared: Any) -> Any:
        call = Call(self.py_func.__name__, args, shared)
        for variant in self._variants.get(call.key, ()):
            if variant.suits(call.sizes):
                return variant(call.count, call.values)
        with COMPILING:
            variant = self._compile(call).load()
            _remember(self._variants, call.key, variant)
        return variant(call.count, call.values)

    def explain(self, /, *args: Any, **shared: Any) -> str:
        """Lists the loops for these arguments, what each fuses, and the arrays that are stored."""
        with COMPILING:
            return self._compile(Call(self.py_func.__name__, args, shared)).explain()

    def source(self, /, *args: Any, **shared: Any) -> str:
        """The code for these arguments: LLVM's IR on the CPU, and C on a GPU."""
        with COMPILING:
            return self._compile(Call(self.py_func.__name__, args, shared)).source

    def _compile(self, call: Call) -> Variant:
        from raddle._compiler.arrays.variant import Variant

        device, level, described = call.key
        return Variant(self.py_func, device, level, self._arguments(described), call.sizes)

    def _arguments(self, described: Sequence[Any]) -> list[Argument]:
        arguments = [*map(Argument._make, described)]
        positional = [own for own in arguments if own.name is None]
        keywords = {own.name: own for own in arguments if own.name}
        try:
            inspect.signature(self.py_func, follow_wrapped=False).bind(*positional, **keywords)
        except TypeError as mistake:
            raise TypeError(f"{self.py_func.__name__}: {mistake}") from None
        return arguments

    def __reduce__(self) -> str | tuple[Any, ...]:
        """Pickles by name, or as the Python function if the name does not belong to this object."""
        found: Any = sys.modules.get(self.__module__)
        for name in self.__qualname__.split("."):
            found = getattr(found, name, None)
        return self.__qualname__ if found is self else (PerSegment, (self.py_func,))

    def __repr__(self) -> str:
        return f"<raddle.PerSegment {self.__qualname__}>"


_decorated = functools.lru_cache(maxsize=128)(PerSegment)


def differentiable_variant(
    function: Callable[..., Any], described: Sequence[Any], sizes: Sizes
) -> DifferentiableVariant:
    """``function`` may be decorated. ``described`` has the fields of each ``Argument``."""
    compiled = function if isinstance(function, PerSegment) else _decorated(function)
    key = tuple([(*own[:4], True, own[5]) for own in described])
    for variant in compiled._differentiable_variants.get(key, ()):
        if variant.suits(sizes):
            return variant
    from raddle._compiler.arrays.derivatives.function import DifferentiableVariant

    with COMPILING:
        variant = DifferentiableVariant(compiled.py_func, compiled._arguments(key), sizes)
        _remember(compiled._differentiable_variants, key, variant)
    return variant


def _remember(variants: dict[Any, list[Any]], key: Any, variant: Any) -> None:
    variants[key] = [variant, *variants.get(key, ())][:_VARIANTS_KEPT]
    if len(variants) > _SIGNATURES_KEPT:
        del variants[next(iter(variants))]


def per_segment(function: Callable[..., Any], /) -> PerSegment:
    """Compiles NumPy code for one group into fused loops over all groups."""
    return PerSegment(function)
