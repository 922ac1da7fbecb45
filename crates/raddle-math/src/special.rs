//! The error function.

use fearless_simd::{Select, Simd, SimdFloat};

use crate::exponential::moderate_exp;
use crate::fits::ERFC_AT_SPLIT;
use crate::vector::{Real, Vector};

#[inline(always)]
pub fn erf<S: Simd, T: Real, V: SimdFloat<S, Element = T>>(x: V) -> V {
    let (size, split, end) = (x.abs(), x.constant(0.875), x.constant(T::ERF_END));
    let near = size.fma((x * x).polynomial(T::ERF_NEAR), size);
    // Measured from the split, the exponent is small wherever its rounding would show.
    let past = size.simd_gt(end).select(end, size) - split;
    let far = moderate_exp(past * past.polynomial(T::ERF_FAR))
        .fma(x.constant(-ERFC_AT_SPLIT), x.constant(1.0));
    size.simd_ge(split).select(far, near).copysign(x)
}
