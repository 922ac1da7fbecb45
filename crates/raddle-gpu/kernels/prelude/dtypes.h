// Loads, stores and casts of elements whose dtype is given by a code. An element is held as its raw
// bits in a Word. The codes follow the order of raddle_core::DType, which the comparisons rely on.

// In a specialized kernel the dtype is a constant, so inlining removes the branches on it. In a
// general kernel, inlining would triple the compile time.
#if SPECIALIZED
#define BY_DTYPE DEVICE
#else
#define BY_DTYPE OUT_OF_LINE
#endif

typedef struct {
    GLOBAL char* at;
    Index dtype;
} TypedPointer;

// SIZE_POWERS holds the base-2 logarithm of each dtype's size, in three bits.
DEVICE int size_of(int dtype) { return 1 << (int)((u64)SIZE_POWERS >> 3 * dtype & 7); }

// Loads one element. A complex number is only aligned to the size of one part, so it takes two
// loads.
BY_DTYPE Word load_item(GLOBAL const char* at, int dtype) {
    if (dtype == COMPLEX128) return word_of(((GLOBAL const u64*)at)[0], ((GLOBAL const u64*)at)[1]);
    if (dtype != COMPLEX64) return load_word(at, size_of(dtype));
    return word_of(((GLOBAL const u32*)at)[0] | (u64)((GLOBAL const u32*)at)[1] << 32, 0);
}

BY_DTYPE void store_item(GLOBAL char* at, int dtype, Word item) {
    if (dtype == COMPLEX128) {
        ((GLOBAL u64*)at)[0] = item.x;
        ((GLOBAL u64*)at)[1] = item.y;
    } else if (dtype == COMPLEX64) {
        ((GLOBAL u32*)at)[0] = (u32)item.x;
        ((GLOBAL u32*)at)[1] = (u32)(item.x >> 32);
    } else {
        store_word(at, size_of(dtype), item);
    }
}

// Loads `lanes` adjacent elements at once. The host has checked that they are aligned as one word.
DEVICE Word load_lanes(GLOBAL const char* at, int dtype, int lanes) {
    return lanes == 1 ? load_item(at, dtype) : load_word(at, lanes * size_of(dtype));
}

DEVICE void store_lanes(GLOBAL char* at, int dtype, int lanes, Word items) {
    if (lanes == 1) store_item(at, dtype, items);
    else store_word(at, lanes * size_of(dtype), items);
}

DEVICE bool is_signed(int dtype) { return dtype >= INT8 && dtype <= INT64; }

// Extends the bits of a bool or an integer to 64 bits.
DEVICE i64 integer_of(int dtype, u64 bits) {
    const int unused = 64 - 8 * size_of(dtype);
    if (dtype == BOOL) return (u8)bits != 0;
    return is_signed(dtype) ? (i64)(bits << unused) >> unused : (i64)(bits << unused >> unused);
}

// Converts the bits of a float16, bfloat16 or float32 to a float.
DEVICE f32 to_f32(int dtype, u64 bits) {
    if (dtype == FLOAT16) return f16_to_f32((u16)bits);
    return f32_of_bits(dtype == BFLOAT16 ? (u32)bits << 16 : (u32)bits);
}

// Rounds a float to a float16, bfloat16 or float32, to nearest with ties to even. Returns the bits.
DEVICE u64 from_f32(int dtype, f32 x) {
    const u32 bits = bits_of_f32(x);
    if (dtype == FLOAT16) return f32_to_f16(x);
    if (dtype != BFLOAT16) return bits;
    return (x != x ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

// A float cast to an integer saturates, and NaN gives 0.
#define SATURATE(name, Float)                                                      \
    DEVICE u64 name(int dtype, Float x) {                                          \
        if (dtype == BOOL) return x != 0;                                          \
        const u64 most = ~(u64)0 >> (64 - 8 * size_of(dtype) + is_signed(dtype));  \
        const i64 lowest = is_signed(dtype) ? (i64)~most : 0;                      \
        if (x >= (Float)most) return most;                                         \
        if (!(x > (Float)lowest)) return x == x ? lowest : 0;                      \
        return dtype == UINT64 ? (u64)x : (u64)(i64)x;                             \
    }

SATURATE(saturate_f32, f32)

#if HAS_FLOAT64
SATURATE(saturate_f64, f64)

// Converts a double to a float that rounds to the same 16-bit float as the double would. The last
// kept bit records whether any dropped bit was set, which avoids double rounding.
DEVICE f32 round_to_odd(f64 x) {
    const u64 bits = bits_of_f64(x), dropped = ((u64)1 << 40) - 1;
    return (f32)f64_of_bits((bits & ~dropped) | (u64)((bits & dropped) != 0) << 40);
}
#endif

// Casts the bits of an element between two dtypes that are not complex.
DEVICE u64 cast_real(int from, int to, u64 bits) {
    f32 single;
    if (from == to) return bits;
    if (from <= UINT64) {
        const i64 whole = integer_of(from, bits);
        if (to <= UINT64) return to == BOOL ? whole != 0 : whole;
        single = from == UINT64 ? (f32)(u64)whole : (f32)whole;
#if HAS_FLOAT64
        if (to == FLOAT64 || to == BFLOAT16) {
            const f64 wide = from == UINT64 ? (f64)(u64)whole : (f64)whole;
            if (to == FLOAT64) return bits_of_f64(wide);
            single = round_to_odd(wide);
        }
    } else if (from == FLOAT64) {
        const f64 wide = f64_of_bits(bits);
        if (to <= UINT64) return saturate_f64(to, wide);
        single = to == FLOAT32 ? (f32)wide : round_to_odd(wide);
#endif
    } else {
        single = to_f32(from, bits);
        if (to <= UINT64) return saturate_f32(to, single);
#if HAS_FLOAT64
        if (to == FLOAT64) return bits_of_f64((f64)single);
#endif
    }
    return from_f32(to, single);
}

DEVICE int real_part(int dtype) { return dtype >= COMPLEX64 ? dtype - 2 : dtype; }

// Casts an element between any two dtypes. A cast from complex to real drops the imaginary part.
BY_DTYPE Word cast(int from, int to, Word item) {
    if (from == to) return item;
    const u64 real = cast_real(real_part(from), real_part(to), item.x);
    u64 imaginary = 0;
    if (from == COMPLEX64 && to == BOOL) return word_of(real | (item.x >> 32 << 33 != 0), 0);
    if (from == COMPLEX128 && to == BOOL) return word_of(real | (item.y << 1 != 0), 0);
    if (from == COMPLEX64 && to == COMPLEX128) imaginary = cast_real(FLOAT32, FLOAT64, item.x >> 32);
    if (from == COMPLEX128 && to == COMPLEX64) imaginary = cast_real(FLOAT64, FLOAT32, item.y);
    return to == COMPLEX64 ? word_of((u32)real | imaginary << 32, 0) : word_of(real, imaginary);
}
