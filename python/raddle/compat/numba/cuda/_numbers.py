"""CUDA's functions of numbers: bit counts, fused multiply-add, and ``fp16``."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.extensions import Intrinsic
from raddle._compiler.frontend.functions import calls
from raddle._compiler.frontend.scalars.accesses import as_number
from raddle._compiler.frontend.scalars.arithmetic import compute_in, select
from raddle._compiler.frontend.scalars.conversions import cast
from raddle._compiler.frontend.values import BOOL, FLOAT, Number, Type
from raddle._compiler.ir import DType, ops
from raddle._compiler.reading.errors import LoweringError
from raddle.compat.numba._dialect import intrinsic

# Each mask selects the lower half of every field of 2, 4, 8, 16 or 32 bits.
_M1, _M2, _M4, _M8, _M16 = (np.uint64((2**64 - 1) // (2**n + 1)) for n in (1, 2, 4, 8, 16))
_EACH_BYTE, _ONE = np.uint64((2**64 - 1) // 255), np.uint64(1)


def _count_ones(x: Any, bits: int) -> Any:
    x -= (x >> 1) & _M1
    x = (x & _M2) + ((x >> 2) & _M2)
    return (((x + (x >> 4)) & _M4) * _EACH_BYTE) >> 56


def _reverse(x: Any, bits: int) -> Any:
    x = (x >> 1) & _M1 | (x & _M1) << 1
    x = (x >> 2) & _M2 | (x & _M2) << 2
    x = (x >> 4) & _M4 | (x & _M4) << 4
    x = (x >> 8) & _M8 | (x & _M8) << 8
    x = (x >> 16) & _M16 | (x & _M16) << 16
    return (x >> 32 | x << 32) >> (64 - bits)


def _leading_zeros(x: Any, bits: int) -> Any:
    for step in range(6):
        x |= x >> (1 << step)
    return bits - _count_ones(x, bits)


def _first_set(x: Any, bits: int) -> Any:
    return _count_ones(x ^ (x - _ONE), bits) * (x != 0)


def _of_bits(name: str, function: Callable[[Any, int], Any]) -> Intrinsic:
    """``function`` receives the integer's bits in a uint64, and how many there are."""

    def lower(builder: Builder, x: Any) -> Number:
        number = as_number(builder, x)
        if not number.dtype.is_integer:
            raise LoweringError(f"{name} needs an integer, not {number.dtype}")
        bits = cast(builder, cast(builder, number, Type(number.dtype.unsigned)), Type(DType.UINT64))
        return cast(builder, builder.inline(function, bits, number.dtype.bits), Type(number.dtype))

    return intrinsic(name, lower)


def _common_type(builder: Builder, numbers: list[Number]) -> Type:
    merge = functools.partial(builder.dialect.merged_type, builder)
    return functools.reduce(merge, (x.type for x in numbers))


def _fma(builder: Builder, a: Any, b: Any, c: Any) -> Number:
    operands = [as_number(builder, x) for x in (a, b, c)]
    common = _common_type(builder, operands)
    return compute_in(builder, ops.FMA, common if common.dtype.is_float else FLOAT, *operands)


def _selp(builder: Builder, test: Any, a: Any, b: Any) -> Number:
    sides = [as_number(builder, x) for x in (a, b)]
    yes, no = (cast(builder, x, _common_type(builder, sides)) for x in sides)
    return select(builder, cast(builder, as_number(builder, test), BOOL), yes, no)


popc = _of_bits("popc", _count_ones)
brev = _of_bits("brev", _reverse)
clz = _of_bits("clz", _leading_zeros)
ffs = _of_bits("ffs", _first_set)
fma = intrinsic("fma", _fma)
selp = intrinsic("selp", _selp)
cbrt = math.cbrt


def _of_halves(name: str, function: Any) -> Intrinsic:
    def lower(builder: Builder, *values: Any) -> Any:
        halves = [cast(builder, as_number(builder, x), Type(DType.FLOAT16)) for x in values]
        return calls.call(builder, function, halves, {})

    return intrinsic(f"fp16.{name}", lower, lambda *values: function(*map(np.float16, values)))


def _reciprocal_sqrt(x: Any) -> Any:
    return np.float16(1 / math.sqrt(np.float32(x)))


def _exp10(x: Any) -> Any:
    return np.float16(np.float32(10) ** x)


_NAMED_AS_IN_NUMPY = "add abs sin cos tanh log log2 log10 exp exp2 sqrt floor ceil rint trunc"
_HALF_FUNCTIONS = (
    {name: getattr(np, name) for name in _NAMED_AS_IN_NUMPY.split()}
    | {"sub": np.subtract, "mul": np.multiply, "div": np.divide, "neg": np.negative, "fma": fma}
    | {"rcp": np.reciprocal, "rsqrt": _reciprocal_sqrt, "exp10": _exp10}
    | {"eq": np.equal, "ne": np.not_equal, "lt": np.less, "le": np.less_equal}
    | {"gt": np.greater, "ge": np.greater_equal, "max": np.fmax, "min": np.fmin}
)
fp16 = type(
    "fp16", (), {f"h{name}": _of_halves(f"h{name}", f) for name, f in _HALF_FUNCTIONS.items()}
)
