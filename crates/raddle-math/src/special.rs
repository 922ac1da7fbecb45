//! The error function.

use fearless_simd::{Select, Simd, SimdFloat};

use crate::exponential::moderate_exp;
use crate::fits::{ERF_FAR_32, ERF_FAR_64, ERFC_AT_SPLIT};
use crate::vector::{Real, Vector};

#[inline(always)]
pub fn erf<S: Simd, T: Real, V: SimdFloat<S, Element = T>>(x: V) -> V {
    let (size, split, one) = (x.abs(), x.constant(0.875), x.constant(1.0));
    let near = x.fma((x * x).polynomial(T::ERF_NEAR), x);
    // A NaN takes the near side, so it does not matter what the minimum makes of it.
    let past = size.min(x.constant(T::ERF_END)) - split;
    let far = if const { T::FRACTION_BITS > 23 } {
        // Measured from the split, the exponent is small wherever its rounding would show.
        moderate_exp(past * past.polynomial(&ERF_FAR_64)).fma(x.constant(-ERFC_AT_SPLIT), one)
    } else {
        // The fourth root of erfc is flat enough for a short polynomial.
        let fourth_root = past.polynomial(&ERF_FAR_32);
        let root = fourth_root * fourth_root;
        (-root).fma(root, one)
    };
    size.simd_ge(split).select(V::from_bits(far.to_bits() | (x.to_bits() ^ size.to_bits())), near)
}
