// The instructions that are too long for one C expression.

#include <math.h>
#include <xmmintrin.h>

#include "driver.h"

EXPORT u16 ptx_result_f16(f16 x) {
    return x != x ? 0x7fff : (Register){.f16 = x}.u16;
}

EXPORT u32 ptx_result_f32(f32 x) {
    return isnan(x) ? 0x7fffffff : (Register){.f32 = x}.u32;
}

EXPORT f32 ptx_flush_subnormal(f32 x) {
    return fabsf(x) < 0x1p-126f ? copysignf(0, x) : x;
}

// Clamps `x` to the range from 0 to 1. NaN gives zero.
EXPORT f64 ptx_saturate(f64 x) {
    return x > 1 ? 1 : x > 0 ? x : 0;
}

// If one operand is NaN, the result is the other operand. -0 is less than +0.
EXPORT f64 ptx_min(f64 a, f64 b) {
    if (isnan(a) || isnan(b)) return isnan(a) ? b : a;
    return a < b || (a == b && signbit(a)) ? a : b;
}

EXPORT f64 ptx_max(f64 a, f64 b) {
    return -ptx_min(-a, -b);
}

// Clamps the whole number `x` to the range of the integer type.
EXPORT u64 ptx_to_integer(f64 x, int bits, int is_signed, u64 nan_result) {
    u64 largest = ~0ul >> (64 - bits + is_signed);
    f64 limit = 2.0 * (largest / 2 + 1);
    if (isnan(x)) return nan_result;
    if (x >= limit) return largest;
    if (!is_signed) return x < 0 ? 0 : (u64)x;
    return (s64)(x < -limit ? -limit : x);
}

// Rounds to the nearest, and ties to even.
EXPORT u16 ptx_to_bfloat16(f32 x) {
    u32 bits = (Register){.f32 = x}.u32;
    return isnan(x) ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

EXPORT void ptx_set_rounding(int mode) {
    _MM_SET_ROUNDING_MODE(mode * _MM_ROUND_DOWN);
}

// Each nibble of the selector picks one of eight bytes. If the nibble's top bit is set, the result
// is that byte's sign bit, replicated.
EXPORT u32 ptx_permute_bytes(u32 low, u32 high, u32 selector) {
    u64 bytes = (u64)high << 32 | low;
    u32 result = 0;
    for (int k = 0; k < 4; k++) {
        u32 nibble = selector >> 4 * k;
        u8 byte = bytes >> 8 * (nibble & 7);
        if (nibble & 8) byte = byte & 0x80 ? 0xff : 0;
        result |= (u32)byte << 8 * k;
    }
    return result;
}

EXPORT u64 ptx_extract_bits(u64 value, u8 start, u8 length, int width, int is_signed) {
    if (!length) return 0;
    int top = start + length > width ? width - 1 : start + length - 1;
    u64 fill = is_signed && (value >> top & 1) ? ~0ul : 0;
    if (start >= width) return fill;
    u64 mask = ~0ul >> (63 - (top - start));
    return (value >> start & mask) | (fill & ~mask);
}

EXPORT u64 ptx_insert_bits(u64 field, u64 value, u8 start, u8 length) {
    if (start > 63) return value;
    u64 mask = (length > 63 ? ~0ul : (1ul << length) - 1) << start;
    return (value & ~mask) | (field << start & mask);
}

EXPORT u64 ptx_reverse_bits(u64 value, int width) {
    u64 result = 0;
    for (int k = 0; k < width; k++) result = result << 1 | (value >> k & 1);
    return result;
}

// The `offset`th set bit from `base` on, counting down if `offset` is negative. Zero tests `base`.
EXPORT u32 ptx_find_set_bit(u32 mask, u32 base, s32 offset) {
    if (!offset) return base < 32 && mask >> base & 1 ? base : -1;
    int step = offset > 0 ? 1 : -1;
    for (u32 bit = base; bit < 32; bit += step)
        if (mask >> bit & 1 && (offset -= step) == 0) return bit;
    return -1;
}
