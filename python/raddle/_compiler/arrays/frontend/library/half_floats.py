"""Converts between the bits of a 16-bit float, as uint16, and the float32 with its value."""

from __future__ import annotations

from raddle._compiler.arrays.frontend.values import graph
from raddle._compiler.arrays.ir.nodes import Node
from raddle._compiler.ir import DType, ops

_FLOAT32, _UINT32 = DType.FLOAT32, DType.UINT32


def decode(bits: Node, dtype: DType) -> Node:
    apply = graph().map
    bits = graph().cast(bits, _UINT32)
    if dtype is DType.BFLOAT16:
        return apply(ops.BITCAST, apply(ops.LEFT_SHIFT, bits, 16), to=_FLOAT32)
    size = apply(ops.LEFT_SHIFT, apply(ops.AND, bits, 0x7FFF), 13)
    shifted = apply(ops.BITCAST, apply(ops.ADD, size, 0x3880_0000), to=_FLOAT32)
    subnormal = apply(ops.BITCAST, apply(ops.SUBTRACT, shifted, 2.0**-14), to=_UINT32)
    normal, special = apply(ops.ADD, size, 0x3800_0000), apply(ops.OR, size, 0x7F80_0000)
    finite = apply(ops.SELECT, apply(ops.LESS, size, 0x80_0000), subnormal, normal)
    value = apply(ops.SELECT, apply(ops.LESS, size, 0x0F80_0000), finite, special)
    sign = apply(ops.LEFT_SHIFT, apply(ops.AND, bits, 0x8000), 16)
    return apply(ops.BITCAST, apply(ops.OR, value, sign), to=_FLOAT32)


def encode(x: Node, dtype: DType) -> Node:
    """Rounds any real number to the nearest 16-bit float, with ties to even."""
    apply = graph().map
    x = _to_float32(x)
    bits = apply(ops.BITCAST, x, to=_UINT32)
    size = apply(ops.AND, bits, 0x7FFF_FFFF)
    is_nan = apply(ops.LESS, 0x7F80_0000, size)

    def shortened(word: Node, dropped: int) -> Node:
        is_odd = apply(ops.AND, apply(ops.RIGHT_SHIFT, word, dropped), 1)
        half = apply(ops.ADD, is_odd, (1 << dropped - 1) - 1)
        return apply(ops.RIGHT_SHIFT, apply(ops.ADD, word, half), dropped)

    if dtype is DType.BFLOAT16:
        return graph().cast(apply(ops.SELECT, is_nan, 0x7FC0, shortened(bits, 16)), DType.UINT16)
    normal = shortened(apply(ops.SUBTRACT, size, 0x3800_0000), 13)
    # Just above 0.5, float32 has the spacing of float16's subnormals, so the addition rounds `x`.
    lifted = apply(ops.BITCAST, apply(ops.ADD, apply(ops.ABS, x), 0.5), to=_UINT32)
    subnormal = apply(ops.SUBTRACT, lifted, 0x3F00_0000)
    finite = apply(ops.SELECT, apply(ops.LESS, size, 0x3880_0000), subnormal, normal)
    value = apply(ops.SELECT, apply(ops.LESS, size, 0x4780_0000), finite, 0x7C00)
    sign = apply(ops.AND, apply(ops.RIGHT_SHIFT, bits, 16), 0x8000)
    return graph().cast(apply(ops.OR, apply(ops.SELECT, is_nan, 0x7E00, value), sign), DType.UINT16)


def _to_float32(x: Node) -> Node:
    """Narrows a number so that it still rounds to the same 16-bit float.

    Rounding to nearest twice could be wrong, so the dropped bits are kept as a sticky bit.
    """
    apply = graph().map
    if x.dtype.size < 4 or x.dtype is _FLOAT32:
        return graph().cast(x, _FLOAT32)
    bits = apply(ops.BITCAST, graph().cast(x, DType.FLOAT64), to=DType.UINT64)
    dropped = (1 << 40) - 1
    sticky = apply(ops.AND, apply(ops.ADD, apply(ops.AND, bits, dropped), dropped), dropped + 1)
    kept = apply(ops.OR, apply(ops.AND, bits, 2**64 - 1 - dropped), sticky)
    return graph().cast(apply(ops.BITCAST, kept, to=DType.FLOAT64), _FLOAT32)
