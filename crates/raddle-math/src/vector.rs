//! Constants and vector helpers that let one function serve both `f32` and `f64`.

use fearless_simd::SimdFloatElement;

use crate::fits;
use crate::lanes::{LaneMask, Lanes};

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

/// Helpers for every vector of floats.
pub trait Vector<S>: Lanes<S> {
    /// `value` in every lane.
    #[inline(always)]
    fn constant(self, value: f64) -> Self {
        Self::splat(self.token(), Self::Element::nearest(value))
    }

    /// `self * factor + term`, rounded once.
    #[inline(always)]
    fn fma(self, factor: Self, term: Self) -> Self {
        self.mul_add_precise(factor, term)
    }

    /// Evaluates the polynomial with these coefficients, which start at the lowest power.
    #[inline(always)]
    fn polynomial(self, coefficients: &[f64]) -> Self {
        // Evaluate the high-order terms in pairs, which halves the dependency chain. The low-order
        // terms dominate the rounding error, so they use Horner's rule, one at a time.
        let singly = if coefficients.len() < 7 {
            coefficients.len() - 1
        } else {
            3 - coefficients.len() % 2
        };
        let (square, mut terms) = (self * self, coefficients.len() - 1);
        let mut sum = self.constant(coefficients[terms]);
        while terms >= singly + 2 {
            terms -= 2;
            let pair = self
                .fma(self.constant(coefficients[terms + 1]), self.constant(coefficients[terms]));
            sum = sum.fma(square, pair);
        }
        while terms > 0 {
            terms -= 1;
            sum = sum.fma(self, self.constant(coefficients[terms]));
        }
        sum
    }

    /// Returns `self`, with each lane that is set in `rare` replaced by `scalar(a, b)`.
    #[inline(always)]
    fn patched(self, rare: Self::Mask, [a, b]: [Self; 2], scalar: fn(f64, f64) -> f64) -> Self {
        #[cold]
        #[inline(never)]
        fn patch<T: Real>(
            results: &mut [T],
            rare: u64,
            a: &[T],
            b: &[T],
            scalar: fn(f64, f64) -> f64,
        ) {
            for lane in (0..results.len()).filter(|lane| rare >> lane & 1 != 0) {
                results[lane] = T::nearest(scalar(a[lane].into(), b[lane].into()));
            }
        }
        if !rare.any_true() {
            return self;
        }
        let (mut results, mut a, mut b) = (self, a, b);
        patch(
            results.as_mut_slice(),
            rare.to_bitmask(),
            a.as_mut_slice(),
            b.as_mut_slice(),
            scalar,
        );
        results
    }

    /// Returns 1.5 × 2^`FRACTION_BITS`. Adding this constant rounds a number to an integer, and
    /// leaves the integer in the low bits of the sum.
    #[inline(always)]
    fn rounder(self) -> Self {
        self.constant((3_u64 << (Self::Element::FRACTION_BITS - 1)) as f64)
    }
}

impl<S, V: Lanes<S>> Vector<S> for V {}
