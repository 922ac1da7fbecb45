//! Exact remainders, and Python's `//` and `%`.

use crate::lanes::{LaneMask, Lanes};
use crate::real::Real;
use crate::vector::Vector;

#[inline(always)]
pub fn fmod<S, T: Real, V: Lanes<S, Element = T>>(a: V, b: V) -> V {
    let (dividend, divisor) = (a.abs(), b.abs());
    // The truncated quotient is either correct or one too large. In both cases the fused
    // multiply-add gives the exact remainder.
    let quotient = (dividend / divisor).trunc();
    let remainder = (-quotient).fma(divisor, dividend);
    let remainder = remainder.simd_lt(a.constant(0.0)).select(remainder + divisor, remainder);
    let is_exact = quotient.simd_lt(a.constant((1_u64 << T::FRACTION_BITS) as f64))
        & remainder.simd_eq(remainder);
    remainder.copysign(a).patched(!is_exact, [a, b], libm::fmod)
}

/// Returns the quotient rounded down, and the remainder with the divisor's sign.
#[inline(always)]
pub fn divmod<S, T: Real, V: Lanes<S, Element = T>>(a: V, b: V) -> (V, V) {
    let (zero, one, remainder) = (a.constant(0.0), a.constant(1.0), fmod(a, b));
    let signs_differ = remainder.simd_ne(zero) & (remainder.simd_lt(zero) ^ b.simd_lt(zero));
    let nearly_whole = (a - remainder) / b - signs_differ.select(one, zero);
    let floor = nearly_whole.floor();
    let whole = (nearly_whole - floor).simd_gt(a.constant(0.5)).select(floor + one, floor);
    (
        b.simd_eq(zero).select(a / b, whole.copysign(a / b)),
        signs_differ.select(remainder + b, remainder).copysign(b),
    )
}
