"""The ``per_segment`` decorator. The compiler itself is imported at the first compilation."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from raddle._compiler.arrays.signature import Argument, Kind, Sizes
from raddle._compiler.columns import FieldsRead, Layout
from raddle._compiler.kernel import python_function
from raddle._compiler.locks import COMPILING
from raddle._raddle import Array, Batch, _default_device, _operand, get_simd_level
from raddle._ragged import Ragged, Records

if TYPE_CHECKING:
    from raddle._compiler.arrays.derivatives.function import DifferentiableVariant
    from raddle._compiler.arrays.variant import Variant

T = TypeVar("T")

# The most variants that are kept for one signature. They differ in fixed shapes and in globals.
_VARIANTS_KEPT = 16
# The most signatures that are kept. Each new value of a constant argument makes one.
_SIGNATURES_KEPT = 256


class Call:
    """The arguments of one call, converted, with the signature that selects their code."""

    __slots__ = ("count", "key", "sizes", "values")

    def __init__(
        self, name: str, given: list[Any], keywords: list[str | None], layout: Layout = ()
    ) -> None:
        """With a ``layout``, the arguments in ``given`` are followed by the columns inside them."""
        device = _device_of(name, given)
        # What a launch passes for each argument, and the value or length that may be compiled in.
        self.values: list[Any] = []
        self.sizes: list[Any] = []
        self.count = -1
        if layout:
            described = self._add_parts(name, given, keywords, layout, device)
        else:
            described = [self._add(name, *x, device) for x in zip(keywords, given, strict=True)]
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
                detail = self._first_sharer(value)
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
            self._map_over(name, size)
        self.values.append(value)
        self.sizes.append(size)
        return keyword, kind, array.dtype, array.shape[1:], array.flags.c_contiguous, detail

    def _first_sharer(self, batch: Batch) -> int:
        sharers = (type(own) is Batch and own.shares_segments(batch) for own in self.values)
        return next((nth for nth, shares in enumerate(sharers) if shares), len(self.values))

    def _map_over(self, name: str, count: int) -> None:
        if self.count not in (-1, count):
            raise ValueError(
                f"{name}: argument {len(self.values)} has {count} groups, but an earlier one has"
                f" {self.count}; pass an array that all groups share by keyword"
            )
        self.count = count

    def _add_parts(
        self, name: str, given: list[Any], keywords: list[str | None], layout: Layout, device: str
    ) -> list[tuple[Any, ...]]:
        described: list[tuple[Any, ...]] = []
        # The positions of the records that have a row for each group.
        mapped = set()
        for nth, (x, (form, owner, field, fields)) in enumerate(zip(given, layout, strict=True)):
            keyword, place = (keywords[nth], None) if owner is None else (None, (owner, field))
            if form == "plain" and not place:
                described.append(self._add(name, keyword, x, device))
                continue
            if is_mapped := owner in mapped if place else not keyword:
                self._map_over(name, len(x))
            own: tuple[Any, ...]
            if form == "plain":
                value, own = x, (Kind.COLUMN, x.dtype, x.shape[1:], x.flags.c_contiguous, None)
            elif form == "lists":
                sharer = self._first_sharer(x._batch) if is_mapped else None
                value, own = x._batch, (Kind.LISTS, None, (), True, sharer)
            else:
                value, own = len(x), (Kind.RECORDS, None, (), True, fields)
                mapped |= {nth} if is_mapped else set()
            self.values.append(value)
            self.sizes.append(len(x))
            described.append((keyword, *own, place))
        return described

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


def is_nested(x: Any) -> bool:
    """Whether an argument must be taken apart."""
    return type(x) is Records or (type(x) is Ragged and type(x.values) is not Array)


def _is_constant(x: Any) -> bool:
    if isinstance(x, tuple):
        return all(isinstance(item, float | np.generic) or _is_constant(item) for item in x)
    return x is None or isinstance(x, int | str | np.dtype) or callable(x)


def _device_of(name: str, arguments: list[Any]) -> str:
    devices = {x.device for x in arguments if type(x) in (Array, Ragged, Records)}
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
    each positional ``Ragged``, one row of each positional array or ``Records``, and all of each
    keyword argument.
    """

    __qualname__: str

    def __init__(self, function: Callable[..., Any]) -> None:
        self.py_func = python_function(function, "per_segment")
        functools.update_wrapper(self, self.py_func, updated=())
        self._variants: dict[Any, list[Variant]] = {}
        self._differentiable_variants: dict[Any, list[DifferentiableVariant]] = {}
        self._fields_read = FieldsRead()

    def __call__(self, /, *args: Any, **shared: Any) -> Any:
        return self._with_call(args, shared, self._run)

    def _with_call(
        self, args: tuple[Any, ...], shared: dict[str, Any], run: Callable[[Call], T]
    ) -> T:
        name, given = self.py_func.__name__, [*args, *shared.values()]
        keywords = [None] * len(args) + list(shared)
        if not any(map(is_nested, given)):
            return run(Call(name, given, keywords))
        constants = [x if type(x) is not int and _is_constant(x) else None for x in given]
        return self._fields_read.call(
            given,
            (*keywords, *constants),
            lambda parts, layout: run(Call(name, parts, keywords, layout)),
        )

    def _run(self, call: Call) -> Any:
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
            return self._with_call(args, shared, self._compile).explain()

    def source(self, /, *args: Any, **shared: Any) -> str:
        """The code for these arguments: LLVM's IR on the CPU, and C on a GPU."""
        with COMPILING:
            return self._with_call(args, shared, self._compile).source

    def _compile(self, call: Call) -> Variant:
        from raddle._compiler.arrays.variant import Variant

        device, level, described = call.key
        return Variant(self.py_func, device, level, self._arguments(described), call.sizes)

    def _arguments(self, described: Sequence[Any]) -> list[Argument]:
        arguments = [Argument(*own) for own in described]
        positional = [own for own in arguments if own.name is None and not own.place]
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
