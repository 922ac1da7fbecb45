// Elements of any dtype, and the casts between them. The codes, such as INT8, are in the order of
// raddle_core::DType.

// Inlined, a switch on a constant dtype vanishes. On any other it would treble the time to compile.
#if SPECIALIZED
#define BY_DTYPE DEVICE
#else
#define BY_DTYPE OUT_OF_LINE
#endif

typedef struct {
    GLOBAL char* at;
    Index dtype;
} Typed;

// The table has three bits for each dtype.
DEVICE int size_of(int dtype) { return 1 << (int)((u64)SIZE_POWERS >> 3 * dtype & 7); }

// The two parts of a complex number are only aligned one by one.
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

// Several neighbouring elements, which the host has found to be aligned as a whole.
DEVICE Word load_lanes(GLOBAL const char* at, int dtype, int lanes) {
    return lanes == 1 ? load_item(at, dtype) : load_word(at, lanes * size_of(dtype));
}

DEVICE void store_lanes(GLOBAL char* at, int dtype, int lanes, Word items) {
    if (lanes == 1) store_item(at, dtype, items);
    else store_word(at, lanes * size_of(dtype), items);
}

DEVICE bool is_signed(int dtype) { return dtype >= INT8 && dtype <= INT64; }

DEVICE i64 integer_of(int dtype, u64 bits) {
    const int unused = 64 - 8 * size_of(dtype);
    if (dtype == BOOL) return (u8)bits != 0;
    return is_signed(dtype) ? (i64)(bits << unused) >> unused : (i64)(bits << unused >> unused);
}

DEVICE f32 single_of(int dtype, u64 bits) {
    if (dtype == FLOAT16) return f16_to_f32((u16)bits);
    return f32_of_bits(dtype == BFLOAT16 ? (u32)bits << 16 : (u32)bits);
}

DEVICE u64 round_single(int dtype, f32 x) {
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

SATURATE(saturate_single, f32)

#if HAS_FLOAT64
SATURATE(saturate_double, f64)

// Rounds to the same 16-bit float as `x` does: its last bit says whether anything was dropped.
DEVICE f32 for_rounding(f64 x) {
    const u64 bits = bits_of_f64(x), dropped = ((u64)1 << 40) - 1;
    return (f32)f64_of_bits((bits & ~dropped) | (u64)((bits & dropped) != 0) << 40);
}
#endif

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
            single = for_rounding(wide);
        }
    } else if (from == FLOAT64) {
        const f64 wide = f64_of_bits(bits);
        if (to <= UINT64) return saturate_double(to, wide);
        single = to == FLOAT32 ? (f32)wide : for_rounding(wide);
#endif
    } else {
        single = single_of(from, bits);
        if (to <= UINT64) return saturate_single(to, single);
#if HAS_FLOAT64
        if (to == FLOAT64) return bits_of_f64((f64)single);
#endif
    }
    return round_single(to, single);
}

DEVICE int real_part(int dtype) { return dtype >= COMPLEX64 ? dtype - 2 : dtype; }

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
