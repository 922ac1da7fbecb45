//! The error function.

use crate::exponential::normal_exp;
use crate::fits::{ERF_FAR_32, ERF_FAR_64, ERFC_AT_SPLIT};
use crate::lanes::{LaneMask, Lanes};
use crate::real::Real;
use crate::vector::Vector;

#[inline(always)]
pub fn erf<S, T: Real, V: Lanes<S, Element = T>>(x: V) -> V {
    let (magnitude, split, one) = (x.abs(), x.constant(0.875), x.constant(1.0));
    let near = x.fma((x * x).polynomial(T::ERF_NEAR), x);
    // For NaN the result is `near`, so it does not matter how `min` treats a NaN.
    let past = magnitude.min(x.constant(T::ERF_END)) - split;
    let far = if const { T::FRACTION_BITS > 23 } {
        // Compute erfc(x) as erfc(split) × exp(t). The exponent t is small near the split, which is
        // the only place where its rounding error could affect the result.
        normal_exp(past * past.polynomial(&ERF_FAR_64)).fma(x.constant(-ERFC_AT_SPLIT), one)
    } else {
        // The fourth root of erfc is flat enough for a short polynomial.
        let fourth_root = past.polynomial(&ERF_FAR_32);
        let root = fourth_root * fourth_root;
        (-root).fma(root, one)
    };
    magnitude
        .simd_ge(split)
        .select(V::from_bits(far.to_bits() | (x.to_bits() ^ magnitude.to_bits())), near)
}
