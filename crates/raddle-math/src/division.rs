//! Exact remainders, and Python's `//` and `%`.

use fearless_simd::{Select, Simd, SimdFloat};

use crate::vector::{Real, Vector};

#[inline(always)]
pub fn fmod<S: Simd, T: Real, V: SimdFloat<S, Element = T>>(a: V, b: V) -> V {
    let (size, divisor) = (a.abs(), b.abs());
    // The quotient is right or one too large, and either way the fused rest is exact.
    let quotient = (size / divisor).trunc();
    let rest = (-quotient).fma(divisor, size);
    let rest = rest.simd_lt(a.constant(0.0)).select(rest + divisor, rest);
    let is_plain =
        quotient.simd_lt(a.constant((1_u64 << T::FRACTION_BITS) as f64)) & rest.simd_eq(rest);
    rest.copysign(a).patched(!is_plain, [a, b], libm::fmod)
}

/// The quotient rounded down, and the remainder with the divisor's sign.
#[inline(always)]
pub fn divmod<S: Simd, T: Real, V: SimdFloat<S, Element = T>>(a: V, b: V) -> (V, V) {
    let (zero, one, rest) = (a.constant(0.0), a.constant(1.0), fmod(a, b));
    let is_short = rest.simd_ne(zero) & (rest.simd_lt(zero) ^ b.simd_lt(zero));
    let nearly_whole = (a - rest) / b - is_short.select(one, zero);
    let floor = nearly_whole.floor();
    let whole = (nearly_whole - floor).simd_gt(a.constant(0.5)).select(floor + one, floor);
    (
        b.simd_eq(zero).select(a / b, whole.copysign(a / b)),
        is_short.select(rest + b, rest).copysign(b),
    )
}
