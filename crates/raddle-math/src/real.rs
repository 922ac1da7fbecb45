//! The constants that let one function serve both `f32` and `f64`.

use fearless_simd::SimdFloatElement;

use crate::fits;

/// The constants of a floating-point format.
pub trait Real: SimdFloatElement + Into<f64> + std::ops::Add<Output = Self> {
    /// The number of stored bits in the significand.
    const FRACTION_BITS: u32;
    /// The exponent bias, which is the stored exponent of 1.0.
    const BIAS: f64;
    /// ln 2 with enough trailing zeros that its product with any exponent is exact.
    const LN_2_HIGH: f64;
    /// ln 2 minus `LN_2_HIGH`.
    const LN_2_LOW: f64;
    /// The polynomial P, where exp(r) = 1 + r + r² P(r).
    const EXP: &[f64];
    /// The polynomial P, where erf(x) = x + x P(x²) below 7/8.
    const ERF_NEAR: &[f64];
    /// The argument at and above which erf rounds to 1.
    const ERF_END: f64;

    /// Rounds `value` to this format.
    fn nearest(value: f64) -> Self;
}

impl Real for f32 {
    const FRACTION_BITS: u32 = 23;
    const BIAS: f64 = 127.0;
    const LN_2_HIGH: f64 = 45426.0 / 65536.0;
    const LN_2_LOW: f64 = std::f64::consts::LN_2 - Self::LN_2_HIGH;
    const EXP: &[f64] = &fits::EXP_32;
    const ERF_NEAR: &[f64] = &fits::ERF_NEAR_32;
    const ERF_END: f64 = 4.0;

    #[inline(always)]
    fn nearest(value: f64) -> Self {
        value as f32
    }
}

impl Real for f64 {
    const FRACTION_BITS: u32 = 52;
    const BIAS: f64 = 1023.0;
    const LN_2_HIGH: f64 = 2_977_044_471.0 / 4_294_967_296.0;
    const LN_2_LOW: f64 = 1.908_214_929_270_587_7e-10;
    const EXP: &[f64] = &fits::EXP_64;
    const ERF_NEAR: &[f64] = &fits::ERF_NEAR_64;
    const ERF_END: f64 = 6.0;

    #[inline(always)]
    fn nearest(value: f64) -> Self {
        value
    }
}
