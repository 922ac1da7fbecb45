//! Helpers that the functions share, such as polynomials and the patching of rare lanes.

use crate::lanes::{LaneMask, Lanes};
use crate::real::Real;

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
