// Arithmetic in NUMBER, one of the six dtypes that all others are computed in. The functions are
// named after NumPy's.

#define IS_INTEGER (NUMBER <= UINT64)
#define IS_COMPLEX (NUMBER >= COMPLEX64)

#if NUMBER == FLOAT64 || NUMBER == COMPLEX128
typedef f64 Real;
#define real_of_bits f64_of_bits
#define bits_of_real bits_of_f64
#else
typedef f32 Real;
#define real_of_bits f32_of_bits
#define bits_of_real bits_of_f32
#endif

#if IS_INTEGER

#if NUMBER == INT64
typedef i64 Number;
#define HIGHEST ((Number)0x7fffffffffffffff)
#else
typedef u64 Number;
#define HIGHEST (~(Number)0)
#endif
#define LOWEST (~HIGHEST)

DEVICE Number widen(int dtype, Word item) { return integer_of(dtype, item.x); }
DEVICE Word narrow(int dtype, Number x) { return word_of(dtype == BOOL ? x != 0 : x, 0); }

// Only unsigned arithmetic is sure to wrap around.
DEVICE Number op_add(Number a, Number b) { return (u64)a + (u64)b; }
DEVICE Number op_subtract(Number a, Number b) { return (u64)a - (u64)b; }
DEVICE Number op_multiply(Number a, Number b) { return (u64)a * (u64)b; }
DEVICE Number op_negative(Number a) { return 0 - (u64)a; }
DEVICE Number op_maximum(Number a, Number b) { return a > b ? a : b; }
DEVICE Number op_minimum(Number a, Number b) { return a < b ? a : b; }
DEVICE Number op_bitwise_and(Number a, Number b) { return a & b; }
DEVICE Number op_bitwise_or(Number a, Number b) { return a | b; }
DEVICE Number op_bitwise_xor(Number a, Number b) { return a ^ b; }
DEVICE Number op_invert(Number a) { return ~a; }

#elif !IS_COMPLEX

typedef Real Number;
#define HIGHEST ((Number)INFINITY)
#define LOWEST (-HIGHEST)

#if NUMBER == FLOAT32
DEVICE Number widen(int dtype, Word item) { return single_of(dtype, item.x); }
DEVICE Word narrow(int dtype, Number x) { return word_of(round_single(dtype, x), 0); }
#else
DEVICE Number widen(int dtype, Word item) { return f64_of_bits(item.x); }
DEVICE Word narrow(int dtype, Number x) { return word_of(bits_of_f64(x), 0); }
#endif

DEVICE Number op_add(Number a, Number b) { return a + b; }
DEVICE Number op_subtract(Number a, Number b) { return a - b; }
DEVICE Number op_multiply(Number a, Number b) { return a * b; }
DEVICE Number op_divide(Number a, Number b) { return a / b; }
DEVICE Number op_negative(Number a) { return -a; }
DEVICE Number op_sqrt(Number a) { return sqrt(a); }
DEVICE Number op_exp(Number a) { return exp(a); }
DEVICE Number op_log(Number a) { return log(a); }

// The two picks differ only for NaN and for zeros of both signs; joining their bits then gives
// NaN and -0.
DEVICE Number op_minimum(Number a, Number b) {
    return real_of_bits(bits_of_real(a < b ? a : b) | bits_of_real(b < a ? b : a));
}
DEVICE Number op_maximum(Number a, Number b) { return -op_minimum(-a, -b); }

#endif

#if !IS_COMPLEX

DEVICE bool op_equal(Number a, Number b) { return a == b; }
DEVICE bool op_less(Number a, Number b) { return a < b; }
DEVICE bool op_less_equal(Number a, Number b) { return a <= b; }

#else

typedef struct {
    Real re, im;
} Number;

DEVICE Number number(Real re, Real im) {
    const Number z = {re, im};
    return z;
}

DEVICE Number widen(int dtype, Word item) {
    return number(real_of_bits(item.x), real_of_bits(NUMBER == COMPLEX64 ? item.x >> 32 : item.y));
}

DEVICE Word narrow(int dtype, Number z) {
    const u64 re = bits_of_real(z.re), im = bits_of_real(z.im);
    return NUMBER == COMPLEX64 ? word_of(re | im << 32, 0) : word_of(re, im);
}

DEVICE Number op_add(Number a, Number b) { return number(a.re + b.re, a.im + b.im); }
DEVICE Number op_subtract(Number a, Number b) { return number(a.re - b.re, a.im - b.im); }
DEVICE Number op_negative(Number a) { return number(-a.re, -a.im); }
DEVICE Number op_multiply(Number a, Number b) {
    return number(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re);
}

// Smith's method, which scales by the divisor's larger part to avoid overflow.
DEVICE Number op_divide(Number a, Number b) {
    if (b.re == 0 && b.im == 0) return number(a.re / fabs(b.re), a.im / fabs(b.re));
    if (fabs(b.re) >= fabs(b.im)) {
        const Real ratio = b.im / b.re, scale = 1 / (b.re + b.im * ratio);
        return number((a.re + a.im * ratio) * scale, (a.im - a.re * ratio) * scale);
    }
    const Real ratio = b.re / b.im, scale = 1 / (b.im + b.re * ratio);
    return number((a.re * ratio + a.im) * scale, (a.im * ratio - a.re) * scale);
}

DEVICE bool op_equal(Number a, Number b) { return a.re == b.re && a.im == b.im; }
DEVICE bool op_less(Number a, Number b) {
    return (a.re < b.re && a.im == a.im && b.im == b.im) || (a.re == b.re && a.im < b.im);
}
DEVICE bool op_less_equal(Number a, Number b) { return op_less(a, b) || op_equal(a, b); }
DEVICE Number op_maximum(Number a, Number b) { return !op_equal(a, a) || op_less_equal(b, a) ? a : b; }
DEVICE Number op_minimum(Number a, Number b) { return !op_equal(a, a) || op_less_equal(a, b) ? a : b; }

#endif

DEVICE bool op_not_equal(Number a, Number b) { return !op_equal(a, b); }
DEVICE bool op_greater(Number a, Number b) { return op_less(b, a); }
DEVICE bool op_greater_equal(Number a, Number b) { return op_less_equal(b, a); }

DEVICE Number number_from(int dtype, Word item) {
    return widen(NUMBER, dtype == NUMBER ? item : cast(dtype, NUMBER, item));
}

DEVICE Word number_to(int dtype, Number x) {
    return dtype == NUMBER ? narrow(NUMBER, x) : cast(NUMBER, dtype, narrow(NUMBER, x));
}
