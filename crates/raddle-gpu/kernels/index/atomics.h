// Atomic updates of one number in global or shared memory. The host defines BITS_BYTES as 4 or 8.
// Values are passed as raw bits, and `dtype` names the integer or float type of that size to read them as.

// In the order of `Update` in atomic_scatter.rs.
enum { ADD, MULTIPLY, MINIMUM, MAXIMUM };

#if BITS_BYTES == 4
typedef u32 Bits;
typedef i32 SignedBits;
typedef f32 Real;
#define ATOMIC(name) atomic_##name
#define INFINITY_BITS 0x7f800000u
#define real_of_bits f32_of_bits
#define bits_of_real bits_of_f32
#else
typedef u64 Bits;
typedef i64 SignedBits;
#define ATOMIC(name) atom_##name
#define INFINITY_BITS ((u64)0x7ff << 52)
#if HAS_FLOAT64
typedef f64 Real;
#define real_of_bits f64_of_bits
#define bits_of_real bits_of_f64
#endif
#endif

#define SIGN_BIT ((Bits)1 << (8 * BITS_BYTES - 1))

DEVICE bool is_nan_bits(Bits x) { return (x & ~SIGN_BIT) > INFINITY_BITS; }

// Maps a number that is not NaN to an unsigned one in the same order, with -0 before +0.
DEVICE Bits ordered_bits(int dtype, Bits x) {
    if (dtype >= FLOAT16) return x & SIGN_BIT ? ~x : x | SIGN_BIT;
    return is_signed(dtype) ? x ^ SIGN_BIT : x;
}

DEVICE Bits combine(int update, int dtype, Bits a, Bits b) {
    if (update >= MINIMUM) {
        if (dtype >= FLOAT16 && (is_nan_bits(a) || is_nan_bits(b))) return is_nan_bits(a) ? a : b;
        return (ordered_bits(dtype, a) < ordered_bits(dtype, b)) == (update == MINIMUM) ? a : b;
    }
#ifdef real_of_bits
    const Real x = real_of_bits(a), y = real_of_bits(b);
    if (dtype >= FLOAT16) return bits_of_real(update == ADD ? x + y : x * y);
#endif
    return update == ADD ? a + b : a * b;
}

// The number that `combine` ignores.
DEVICE Bits identity_of(int update, int dtype) {
    const bool is_float = dtype >= FLOAT16;
    if (update == ADD) return is_float ? SIGN_BIT : 0;
    if (update == MULTIPLY) return is_float ? INFINITY_BITS >> 1 & INFINITY_BITS : 1;
    if (is_float) return update == MINIMUM ? INFINITY_BITS : INFINITY_BITS | SIGN_BIT;
    return (update == MINIMUM ? ~(Bits)0 : 0) ^ (is_signed(dtype) ? SIGN_BIT : 0);
}

#ifdef atomic_add_float
#define ADDS_FLOATS 1
#else
#define ADDS_FLOATS 0
#define atomic_add_float(at, x)
#endif

// Reads a number that others update with atomics. OpenCL 1.2 does not define a plain load of one.
#define PEEK(SPACE, at) (HAS_WARPS ? *(SPACE volatile Bits*)(at) : ATOMIC(add)(at, (Bits)0))

// A float extreme becomes an integer one. Positive floats are in the order of their bits as signed
// integers, and negative floats in the reverse order of their bits as unsigned integers. A NaN wins
// if it is positive for a maximum, and negative for a minimum. A NaN that is already in the target
// may have either sign, and is kept.
//
// An update that has no instruction repeats a compare-and-swap until no other gets there first.
#define ATOMIC_UPDATE(name, SPACE)                                                                 \
    DEVICE void name(int update, int dtype, SPACE Bits* at, Bits value) {                          \
        const bool is_float = dtype >= FLOAT16;                                                    \
        if (update >= MINIMUM) {                                                                   \
            bool is_maximum = update == MAXIMUM, has_sign = is_signed(dtype);                      \
            if (is_float) {                                                                        \
                const Bits old = PEEK(SPACE, at);                                                  \
                if (combine(update, dtype, old, value) == old) return;                             \
                if (is_nan_bits(value)) value = is_maximum ? value & ~SIGN_BIT : value | SIGN_BIT; \
                has_sign = !(value & SIGN_BIT);                                                    \
                is_maximum = is_maximum == has_sign;                                               \
            }                                                                                      \
            if (has_sign && is_maximum) ATOMIC(max)((SPACE SignedBits*)at, (SignedBits)value);     \
            else if (has_sign) ATOMIC(min)((SPACE SignedBits*)at, (SignedBits)value);              \
            else if (is_maximum) ATOMIC(max)(at, value);                                           \
            else ATOMIC(min)(at, value);                                                           \
        } else if (update == ADD && !is_float) {                                                   \
            ATOMIC(add)(at, value);                                                                \
        } else if (update == ADD && ADDS_FLOATS) {                                                 \
            atomic_add_float((SPACE Real*)at, real_of_bits(value));                                \
        } else {                                                                                   \
            Bits old = PEEK(SPACE, at), seen;                                                      \
            while ((seen = ATOMIC(cmpxchg)(at, old, combine(update, dtype, old, value))) != old) { \
                old = seen;                                                                        \
            }                                                                                      \
        }                                                                                          \
    }

ATOMIC_UPDATE(update_global, GLOBAL)
ATOMIC_UPDATE(update_shared, LOCAL)

// Converts an element to the Bits that it is combined as: a 16-bit float to a float32, and a narrow
// integer to one of 32 bits.
DEVICE Bits widen_bits(int narrow_dtype, u64 bits) {
    if (narrow_dtype < FLOAT16) return (Bits)integer_of(narrow_dtype, bits);
    return size_of(narrow_dtype) == 2 ? bits_of_f32(to_f32(narrow_dtype, bits)) : (Bits)bits;
}

#if BITS_BYTES == 4
// Updates an element of 1 or 2 bytes, by a compare-and-swap of the aligned word that holds it. An
// update that changes nothing needs no swap.
DEVICE void update_narrow(int update, int dtype, int narrow_dtype, GLOBAL char* at, Bits value) {
    const int byte = (int)((size_t)at & 3), shift = 8 * byte;
    const u32 mask = size_of(narrow_dtype) == 1 ? 0xff : 0xffff;
    GLOBAL u32* const word = (GLOBAL u32*)(at - byte);
    for (u32 old = PEEK(GLOBAL, word);;) {
        const u32 element = old >> shift & mask;
        const u32 wide = (u32)combine(update, dtype, widen_bits(narrow_dtype, element), value);
        const u32 updated = (dtype >= FLOAT16 ? (u32)from_f32(narrow_dtype, f32_of_bits(wide)) : wide) & mask;
        if (updated == element) return;
        const u32 seen = atomic_cmpxchg(word, old, old ^ (element ^ updated) << shift);
        if (seen == old) return;
        old = seen;
    }
}
#endif
