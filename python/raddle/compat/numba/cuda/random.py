"""``numba.cuda.random``: the xoroshiro128+ generator, with the same streams as Numba's.

Blackman and Vigna describe it at https://prng.di.unimi.it. This is their version of 2016.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

import raddle as rd
from raddle.compat.numba._device_arrays import DeviceNDArray, device_array

xoroshiro128p_dtype = np.dtype([("s0", np.uint64), ("s1", np.uint64)], align=True)

# A step is linear over GF(2), so n steps equal a polynomial in one step: x**n modulo the step's
# characteristic polynomial. Bit k of such a polynomial is the coefficient of x**k.
_CHARACTERISTIC = 0x1_00653CED7F29F88A_5FD66762F0E1C001
# The polynomial of 2**64 steps, which is the distance between two neighbouring streams.
_JUMP = 0xD86B048B86AA9922_BEAC0467EBA5FACB
_JUMP_LOW, _JUMP_HIGH = np.uint64(_JUMP % 2**64), np.uint64(_JUMP >> 64)

# Every operand is a uint64, because under Numba's rules a uint64 and an int give a signed result.
_u64 = np.uint64


def _rotated(x: Any, count: int) -> Any:
    return x << _u64(count) | x >> _u64(64 - count)


def _stepped(s0: Any, s1: Any) -> tuple[Any, Any]:
    mixed = s0 ^ s1
    return _rotated(s0, 55) ^ mixed ^ mixed << _u64(14), _rotated(mixed, 36)


def _advanced(s0: Any, s1: Any, low: Any, high: Any) -> tuple[Any, Any]:
    """Applies the polynomial whose 128 coefficients are the bits of ``low`` and ``high``."""
    sum0 = sum1 = _u64(0)
    for k in range(128):
        if (low if k < 64 else high) >> _u64(k & 63) & _u64(1):
            sum0, sum1 = sum0 ^ s0, sum1 ^ s1
        s0, s1 = _stepped(s0, s1)
    return sum0, sum1


def init_xoroshiro128p_state(states: Any, index: Any, seed: Any) -> None:
    """Sets both words of a state to the first output of SplitMix64."""
    z = _u64(seed) + _u64(0x9E3779B97F4A7C15)
    z = (z ^ z >> _u64(30)) * _u64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> _u64(27)) * _u64(0x94D049BB133111EB)
    states["s0"][int(index)] = states["s1"][int(index)] = z ^ z >> _u64(31)


def xoroshiro128p_next(states: Any, index: Any) -> Any:
    i = int(index)
    s0, s1 = states["s0"][i], states["s1"][i]
    states["s0"][i], states["s1"][i] = _stepped(s0, s1)
    return s0 + s1


def xoroshiro128p_jump(states: Any, index: Any) -> None:
    """Advances a state by 2**64 steps."""
    i = int(index)
    s0, s1 = states["s0"][i], states["s1"][i]
    states["s0"][i], states["s1"][i] = _advanced(s0, s1, _JUMP_LOW, _JUMP_HIGH)


def uint64_to_unit_float64(x: Any) -> Any:
    # The 53 bits fit an int64, which processors convert faster than a uint64.
    return np.float64(np.int64(_u64(x) >> _u64(11))) * 2.0**-53


def uint64_to_unit_float32(x: Any) -> Any:
    return np.float32(uint64_to_unit_float64(x))


def xoroshiro128p_uniform_float64(states: Any, index: Any) -> Any:
    return uint64_to_unit_float64(xoroshiro128p_next(states, index))


def xoroshiro128p_uniform_float32(states: Any, index: Any) -> Any:
    return uint64_to_unit_float32(xoroshiro128p_next(states, index))


def _box_muller(states: Any, index: Any, dtype: Any) -> Any:
    # Numba draws float32 numbers, and takes the logarithm in float32, also for a float64 result.
    radial = xoroshiro128p_uniform_float32(states, index)
    angular = xoroshiro128p_uniform_float32(states, index)
    return math.sqrt(dtype(-2) * math.log(radial)) * math.cos(dtype(math.tau) * angular)


def xoroshiro128p_normal_float32(states: Any, index: Any) -> Any:
    return _box_muller(states, index, np.float32)


def xoroshiro128p_normal_float64(states: Any, index: Any) -> Any:
    return _box_muller(states, index, np.float64)


def _product(a: int, b: int) -> int:
    """The product of two polynomials, modulo the characteristic one."""
    product = 0
    for k in range(128):
        product ^= a * (b >> k & 1)
        a = a << 1 ^ _CHARACTERISTIC * (a >> 127)
    return product


def _jumps(count: int) -> int:
    """The polynomial of ``count`` jumps."""
    power = 1
    for bit in f"{count:b}":
        power = _product(power, power)
        power = _product(power, _JUMP) if bit == "1" else power
    return power


@rd.kernel
def _advance(states: Any, offset: int, low: Any, high: Any) -> None:
    i = rd.global_id(0)
    states.s0[offset + i], states.s1[offset + i] = _advanced(states.s0[i], states.s1[i], low, high)


def init_xoroshiro128p_states(
    states: DeviceNDArray, seed: Any, subsequence_start: int = 0, stream: object = 0
) -> None:
    """Makes state ``i`` the seed's state after ``subsequence_start + i`` jumps."""
    if not isinstance(states, DeviceNDArray) or states.dtype != xoroshiro128p_dtype:
        raise TypeError(
            "init_xoroshiro128p_states: states must be a device array of xoroshiro128p_dtype"
        )
    if len(states) == 0:
        return

    def advance(count: int, offset: int, polynomial: int) -> None:
        high, low = divmod(polynomial, 2**64)
        _advance.forall(count)(states.array, offset, _u64(low), _u64(high))

    first = np.empty(1, xoroshiro128p_dtype)
    with np.errstate(over="ignore"):
        init_xoroshiro128p_state(first, 0, int(seed) % 2**64)
    states[:1] = first
    advance(1, 0, _jumps(int(subsequence_start) % 2**64))
    # Each launch doubles the number of states that are ready, by jumping them all at once.
    ready, polynomial = 1, _JUMP
    while ready < len(states):
        advance(min(ready, len(states) - ready), ready, polynomial)
        ready, polynomial = 2 * ready, _product(polynomial, polynomial)


def create_xoroshiro128p_states(
    n: int, seed: Any, subsequence_start: int = 0, stream: object = 0
) -> DeviceNDArray:
    states = device_array(n, xoroshiro128p_dtype)
    init_xoroshiro128p_states(states, seed, subsequence_start)
    return states
