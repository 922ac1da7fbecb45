// Arithmetic in the real float type `Real`, for the C expressions in raddle_core's table of
// operations. Built-in kernels and Python kernels both use these functions.

#if IS_REAL

DEVICE Real add(Real a, Real b) { return a + b; }
DEVICE Real subtract(Real a, Real b) { return a - b; }
DEVICE Real multiply(Real a, Real b) { return a * b; }
DEVICE Real divide(Real a, Real b) { return a / b; }
DEVICE Real negative(Real a) { return -a; }
DEVICE Real magnitude(Real a) { return fabs(a); }
DEVICE Real sign_of(Real a) { return a > 0 ? 1 : a < 0 ? -1 : a == 0 ? 0 : a; }
DEVICE Real reciprocal(Real a) { return 1 / a; }
DEVICE Real truncated_modulo(Real a, Real b) { return fmod(a, b); }
DEVICE Real power(Real a, Real b) { return pow(a, b); }

DEVICE Real modulo(Real a, Real b) {
    const Real rest = fmod(a, b);
    return copysign(rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest, b);
}

DEVICE Real floor_divide(Real a, Real b) {
    const Real rest = fmod(a, b), nearly = (a - rest) / b - (rest != 0 && (rest < 0) != (b < 0));
    const Real whole = floor(nearly) + (2 * (nearly - floor(nearly)) > 1);
    return b == 0 ? a / b : copysign(whole, a / b);
}

// The two selections differ only for NaN and for zeros of both signs. The OR of their bits then
// gives NaN and -0.
DEVICE Real minimum(Real a, Real b) {
    return real_of_bits(bits_of_real(a < b ? a : b) | bits_of_real(b < a ? b : a));
}
DEVICE Real maximum(Real a, Real b) { return -minimum(-a, -b); }

DEVICE bool equal(Real a, Real b) { return a == b; }
DEVICE bool less(Real a, Real b) { return a < b; }
DEVICE bool less_equal(Real a, Real b) { return a <= b; }

#endif
