"""Lowers ``rd.random.stream`` and its methods. ``raddle._compiler.streams`` computes the draws."""

from __future__ import annotations

import functools
import itertools
import weakref
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from raddle._compiler import streams
from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.compound import Compound
from raddle._compiler.frontend.extensions import Intrinsic
from raddle._compiler.frontend.scalars.accesses import as_index, as_number
from raddle._compiler.frontend.scalars.arithmetic import binary, compare
from raddle._compiler.frontend.scalars.conversions import assign, cast, unchecked_cast
from raddle._compiler.frontend.small_arrays import storing
from raddle._compiler.frontend.values import (
    BOOL,
    FALSE,
    FLOAT,
    INDEX,
    INT,
    PYTHON_BOOL,
    Number,
    Type,
    as_dtype,
    describe,
    literal,
)
from raddle._compiler.ir import DType, ops
from raddle._compiler.reading.errors import LoweringError

_BITS, _FLOAT32 = Type(DType.UINT64), Type(DType.FLOAT32)
_ZERO, _ONE = literal(0), literal(1)
# The attributes of `streams.Stream`, with their types in a kernel.
_FIELDS = {
    **dict.fromkeys(["seed", "key", "_position", "_low", "_high", "_far_blocks"], _BITS),
    **dict.fromkeys(["_has_normal32", "_has_normal64"], BOOL),
    "_normal32": _FLOAT32,
    "_normal64": FLOAT,
}
_STREAM_NUMBERS: weakref.WeakKeyDictionary[Builder, Iterator[int]] = weakref.WeakKeyDictionary()


@dataclass(frozen=True)
class Stream(Compound):
    """A stream whose attributes are IR variables, which all its names share."""

    # The stream's position among those that the kernel makes. It is the same in every attempt.
    number: int
    fields: dict[str, Number]

    @property
    def description(self) -> str:
        return f"the kernel's random stream number {self.number}"

    @property
    def static(self) -> Hashable:
        return self.number

    def attribute(self, builder: Builder, name: str) -> Any:
        if name in self.fields:
            return builder.let(ops.COPY, _FIELDS[name], self.fields[name])
        if name not in ("_set", "integers", *streams.FLOAT_DRAWS):
            methods = ", ".join(["integers", *streams.FLOAT_DRAWS])
            raise LoweringError(f"a random stream has no {name}; its methods are {methods}")
        return Intrinsic(getattr(streams.Stream, name), getattr(self, name))

    def _set(self, builder: Builder, **fields: Number) -> None:
        for name, value in fields.items():
            assign(builder, self.fields[name], value)

    def random(self, builder: Builder, size: Any = None, dtype: Any = np.float64) -> Any:
        return self._floats(builder, "random", size, dtype)

    def uniform(
        self,
        builder: Builder,
        low: Any = _ZERO,
        high: Any = _ONE,
        size: Any = None,
        dtype: Any = np.float64,
    ) -> Any:
        return self._floats(builder, "uniform", size, dtype, low, high)

    def standard_normal(self, builder: Builder, size: Any = None, dtype: Any = np.float64) -> Any:
        return self._floats(builder, "standard_normal", size, dtype)

    def normal(
        self,
        builder: Builder,
        loc: Any = _ZERO,
        scale: Any = _ONE,
        size: Any = None,
        dtype: Any = np.float64,
    ) -> Any:
        return self._floats(builder, "normal", size, dtype, loc, scale)

    def integers(
        self,
        builder: Builder,
        low: Any,
        high: Any = None,
        size: Any = None,
        dtype: Any = np.int64,
        endpoint: Any = FALSE,
    ) -> Any:
        own = as_dtype(dtype)
        if own.is_float:
            raise LoweringError(streams.NOT_AN_INTEGER.format(own))
        if (has_end := as_number(builder, endpoint).constant) is None:
            raise LoweringError("integers: endpoint must be a constant; add it to high instead")
        bounds = (literal(0), low) if high is None else (low, high)
        low, high = (_integer(builder, "integers: a bound", x) for x in bounds)
        (least, most), beyond = own.bounds, int(not has_end)
        for name, x, pair in [
            ("low", low, (literal(least), low)),
            ("high", high, (high, literal(most + beyond))),
        ]:
            message = streams.OUT_OF_BOUNDS.format(name, "{}", own)
            _require(builder, compare(builder, ops.LESS_EQUAL, *pair), message, x)
        is_filled = compare(builder, ops.LESS_EQUAL if has_end else ops.LESS, low, high)
        _require(builder, is_filled, streams.EMPTY_RANGE, high)
        first = _wrapped(builder, low)
        if low.constant is not None and high.constant is not None:
            last = _wrapped(builder, literal(high.constant - low.constant - beyond))
        else:
            count = binary(builder, ops.SUBTRACT, _wrapped(builder, high), first)
            last = binary(builder, ops.SUBTRACT, count, literal(beyond))
        to = INDEX if dtype is int else PYTHON_BOOL if dtype is bool else Type(own)

        def draw() -> Number:
            offset = builder.inline(streams.integer, self, last)
            return unchecked_cast(builder, binary(builder, ops.ADD, first, offset), to)

        return _repeat(builder, draw, size, own)

    def _floats(self, builder: Builder, method: str, size: Any, dtype: Any, *given: Any) -> Any:
        own = as_dtype(dtype)
        if own not in (DType.FLOAT32, DType.FLOAT64):
            raise LoweringError(streams.NOT_A_FLOAT.format(method, own))
        to = _FLOAT32 if own is DType.FLOAT32 else FLOAT
        parameters = [cast(builder, as_number(builder, x), to) for x in given]
        function = streams.FLOAT_DRAWS[method]
        draw = functools.partial(builder.inline, function, self, own.bits, *parameters)
        return _repeat(builder, draw, size, own)


def stream(builder: Builder, seed: Any, key: Any = _ZERO) -> Stream:
    fields = {
        name: Number(builder.variable(own.dtype, name.lstrip("_")), own)
        for name, own in _FIELDS.items()
    }
    first_values = dict.fromkeys(fields, literal(0))
    for name, value in [("seed", seed), ("key", key)]:
        x = _integer(builder, f"stream: the {name}", value)
        if x.constant is not None and not streams.LEAST_KEY <= x.constant <= streams.LOW_64:
            raise LoweringError(f"stream: the {name} is {x.constant}, but must fit in 64 bits")
        first_values[name] = _wrapped(builder, x)
    result = Stream(next(_STREAM_NUMBERS.setdefault(builder, itertools.count(1))), fields)
    result._set(builder, **first_values)
    return result


def is_host_generator(function: Any) -> bool:
    """Whether a function makes or uses a generator whose state is outside the kernel."""
    owner = getattr(function, "__self__", None)
    modules = {type(owner).__module__, str(getattr(function, "__module__", None))}
    generators = ("random", "raddle.random", "raddle.random._generator")
    is_foreign = any(name in generators or name.startswith("numpy.random") for name in modules)
    return is_foreign or isinstance(owner, streams.Stream)


def refuse_host_generator(builder: Builder, *arguments: Any, **keywords: Any) -> NoReturn:
    raise LoweringError(
        "work-items cannot share a random generator; in the kernel, write"
        " rng = rd.random.stream(seed, rd.global_id(0)) and then rng.random()"
    )


def _integer(builder: Builder, name: str, value: Any) -> Number:
    if isinstance(value, tuple):
        raise LoweringError(f"{name} must be one integer, such as i * n + j, not {describe(value)}")
    x = as_number(builder, value)
    if x.dtype.is_float and not x.is_whole:
        raise LoweringError(f"{name} must be an integer, not {x.dtype}; use int()")
    return as_index(builder, x) if x.is_whole else x


def _wrapped(builder: Builder, x: Number) -> Number:
    """Returns an integer modulo 2**64."""
    is_literal = x.type == INT and x.constant is not None
    return unchecked_cast(builder, literal(x.constant & streams.LOW_64) if is_literal else x, _BITS)


def _require(builder: Builder, condition: Number, message: str, shown: Number) -> None:
    if shown.constant is None:
        builder.require(condition, ValueError, message, shown)
    else:
        builder.require(condition, ValueError, message.format(shown.constant))


def _repeat(builder: Builder, draw: Callable[[], Number], size: Any, dtype: DType) -> Any:
    if size is None:
        return draw()
    shape = [as_index(builder, x) for x in (size if isinstance(size, tuple) else [size])]
    if not shape or any((length.constant or 0) < 0 for length in shape):
        raise LoweringError("size must hold one or more lengths, none of them negative")
    result = storing.allocate(builder, dtype, shape)
    storing.fill(builder, result, lambda _: cast(builder, literal(0), Type(dtype)))
    # Constant lengths would be unrolled, and the code of each draw is slow to compile.
    lengths = [builder.let(ops.COPY, INDEX, length) for length in result.shape]
    storing.for_each(builder, lengths, lambda at: result.put(builder, at, draw()))
    return result
