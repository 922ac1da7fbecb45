// Arithmetic on the type Number. The host defines NUMBER as one of the six dtypes that all others
// are computed in: int64, uint64, float32, float64, complex64 or complex128.
//
// `widen` converts an element's bits to a Number, and `narrow` converts back. The C expressions in
// raddle_core's table of operations may use these functions and C's own math functions.

#define IS_INTEGER (NUMBER <= UINT64)
#define IS_COMPLEX (NUMBER >= COMPLEX64)
#define IS_REAL (!IS_INTEGER && !IS_COMPLEX)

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

// These functions go through u64, because signed overflow is undefined in C.
DEVICE Number add(Number a, Number b) { return (u64)a + (u64)b; }
DEVICE Number subtract(Number a, Number b) { return (u64)a - (u64)b; }
DEVICE Number multiply(Number a, Number b) { return (u64)a * (u64)b; }
DEVICE Number negative(Number a) { return 0 - (u64)a; }
DEVICE Number maximum(Number a, Number b) { return a > b ? a : b; }
DEVICE Number minimum(Number a, Number b) { return a < b ? a : b; }
DEVICE Number magnitude(Number a) { return a > 0 || NUMBER == UINT64 ? a : negative(a); }
DEVICE Number sign_of(Number a) { return a == 0 ? 0 : a > 0 ? 1 : -1; }
DEVICE Number reciprocal(Number a) { return magnitude(a) == 1 ? a : 0; }

// Division by 0 gives 0. The lowest integer divided by -1 must not trap, so -1 is a special case.
DEVICE bool is_minus_one(Number a) { return NUMBER == INT64 && ~a == 0; }
DEVICE bool differ_in_sign(Number a, Number b) { return NUMBER == INT64 && (i64)(a ^ b) < 0; }
DEVICE Number truncated_modulo(Number a, Number b) { return b == 0 || is_minus_one(b) ? 0 : a % b; }

DEVICE Number modulo(Number a, Number b) {
    const Number rest = truncated_modulo(a, b);
    return rest != 0 && differ_in_sign(a, b) ? rest + b : rest;
}

DEVICE Number floor_divide(Number a, Number b) {
    if (b == 0 || is_minus_one(b)) return multiply(a, b);
    return a / b - (a % b != 0 && differ_in_sign(a, b));
}

DEVICE Number power(Number a, Number b) {
    Number result = 1;
    for (u64 bits = b; bits != 0; bits >>= 1, a = multiply(a, a)) result = multiply(result, bits & 1 ? a : 1);
    return result;
}

DEVICE bool equal(Number a, Number b) { return a == b; }
DEVICE bool less(Number a, Number b) { return a < b; }
DEVICE bool less_equal(Number a, Number b) { return a <= b; }

#elif IS_REAL

// reals.h has the arithmetic of real floats.
typedef Real Number;
#define HIGHEST ((Number)INFINITY)
#define LOWEST (-HIGHEST)

#if NUMBER == FLOAT32
DEVICE Number widen(int dtype, Word item) { return to_f32(dtype, item.x); }
DEVICE Word narrow(int dtype, Number x) { return word_of(from_f32(dtype, x), 0); }
#else
DEVICE Number widen(int dtype, Word item) { return f64_of_bits(item.x); }
DEVICE Word narrow(int dtype, Number x) { return word_of(bits_of_f64(x), 0); }
#endif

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

DEVICE Number add(Number a, Number b) { return number(a.re + b.re, a.im + b.im); }
DEVICE Number subtract(Number a, Number b) { return number(a.re - b.re, a.im - b.im); }
DEVICE Number negative(Number a) { return number(-a.re, -a.im); }
DEVICE Number multiply(Number a, Number b) {
    return number(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re);
}

// Smith's method, which scales by the divisor's larger part to avoid overflow.
DEVICE Number divide(Number a, Number b) {
    if (b.re == 0 && b.im == 0) return number(a.re / fabs(b.re), a.im / fabs(b.re));
    if (fabs(b.re) >= fabs(b.im)) {
        const Real ratio = b.im / b.re, scale = 1 / (b.re + b.im * ratio);
        return number((a.re + a.im * ratio) * scale, (a.im - a.re * ratio) * scale);
    }
    const Real ratio = b.re / b.im, scale = 1 / (b.im + b.re * ratio);
    return number((a.re * ratio + a.im) * scale, (a.im * ratio - a.re) * scale);
}

DEVICE bool equal(Number a, Number b) { return a.re == b.re && a.im == b.im; }
DEVICE bool less(Number a, Number b) {
    return (a.re < b.re && a.im == a.im && b.im == b.im) || (a.re == b.re && a.im < b.im);
}
DEVICE bool less_equal(Number a, Number b) { return less(a, b) || equal(a, b); }
DEVICE Number maximum(Number a, Number b) { return !equal(a, a) || less_equal(b, a) ? a : b; }
DEVICE Number minimum(Number a, Number b) { return !equal(a, a) || less_equal(a, b) ? a : b; }

#endif

// Casts an element of any dtype to a Number.
DEVICE Number number_from(int dtype, Word item) {
    return widen(NUMBER, dtype == NUMBER ? item : cast(dtype, NUMBER, item));
}

// Casts a Number to an element of any dtype.
DEVICE Word number_to(int dtype, Number x) {
    return dtype == NUMBER ? narrow(NUMBER, x) : cast(NUMBER, dtype, narrow(NUMBER, x));
}
