"""Converts between bools and Arrow's bitmaps, in which the lowest bit of a byte comes first."""

from __future__ import annotations

from functools import cache

import numpy as np

from raddle._api.creation import zeros
from raddle._raddle import Array, asarray

# A product with this moves the lowest bit of each byte of a word into the word's highest byte.
_COLLECT_BITS = 0x0102_0408_1020_4080


@cache
def _unpacked_bytes() -> Array:
    """For each value of a byte, its eight bits as the bytes of one word."""
    words = [sum((byte >> bit & 1) << 8 * bit for bit in range(8)) for byte in range(256)]
    return asarray(words, np.uint64, "cpu")


def unpack(bitmap: Array, first: int, count: int) -> Array:
    """Returns ``count`` bits as bools, starting at bit ``first``."""
    used = bitmap[first // 8 : -(-(first + count) // 8)]
    return _unpacked_bytes()[used].view(np.bool)[first % 8 :][:count]


def pack(bools: Array) -> Array:
    padded = zeros(-(-len(bools) // 8) * 8, np.uint8, device="cpu")
    padded[: len(bools)] = bools
    return (padded.view(np.uint64) * _COLLECT_BITS >> 56).astype(np.uint8)
