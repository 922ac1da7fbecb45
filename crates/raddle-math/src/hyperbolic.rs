//! `sinh` and `cosh`, with no division.
//!
//! With |x| = k ln 2 + r, the addition formulas give both functions from two short series in r and
//! from sinh(k ln 2) and cosh(k ln 2), each of which is a sum of two powers of two.

use std::f64::consts::{LN_2, LOG2_E};

use crate::lanes::Lanes;
use crate::real::Real;
use crate::vector::Vector;

/// The Taylor series of (cosh(r) - 1) / r², in powers of r².
const EVEN: [f64; 6] = [1. / 2., 1. / 24., 1. / 720., 1. / 40320., 1. / 3628800., 1. / 479001600.];
/// The Taylor series of (sinh(r) - r) / r³, in powers of r².
const ODD: [f64; 6] =
    [1. / 6., 1. / 120., 1. / 5040., 1. / 362880., 1. / 39916800., 1. / 6227020800.];

/// The hyperbolic sine of each lane.
#[inline(always)]
pub fn sinh<S, T: Real, V: Lanes<S, Element = T>>(x: V) -> V {
    of_magnitude::<S, T, V, false>(x).copysign(x).patched(is_huge(x), [x; 2], |x, _| libm::sinh(x))
}

/// The hyperbolic cosine of each lane.
#[inline(always)]
pub fn cosh<S, T: Real, V: Lanes<S, Element = T>>(x: V) -> V {
    of_magnitude::<S, T, V, true>(x).patched(is_huge(x), [x; 2], |x, _| libm::cosh(x))
}

/// The lanes in which 2^-k would not be a normal number.
#[inline(always)]
fn is_huge<S, T: Real, V: Lanes<S, Element = T>>(x: V) -> V::Mask {
    x.abs().simd_gt(x.constant((T::BIAS - 3.0) * LN_2))
}

#[inline(always)]
fn of_magnitude<S, T: Real, V: Lanes<S, Element = T>, const IS_COSH: bool>(x: V) -> V {
    let shifted = x.abs().fma(x.constant(LOG2_E), x.rounder());
    let k = shifted - x.rounder();
    let r_high = k.fma(x.constant(-T::LN_2_HIGH), x.abs());
    let r_low = k * x.constant(-T::LN_2_LOW);
    let r = r_high + r_low;
    let square = r * r;
    let even = square * series(square, EVEN);
    let odd = (square * r).fma(series(square, ODD), r_low);

    let (half, exponent) = (x.constant(0.5).to_bits(), shifted.to_bits() << T::FRACTION_BITS);
    let (growing, shrinking) = (V::from_bits(half + exponent), V::from_bits(half - exponent));
    let shrinking = if IS_COSH { shrinking } else { -shrinking };
    // These are the function and its derivative at k ln 2.
    let (value, slope) = (growing + shrinking, growing - shrinking);

    // The rounding errors of `value` and `head` join the small terms, which are added last.
    let head = slope.fma(r_high, value);
    let errors = slope.fma(r_high, value - head) + ((growing - value) + shrinking);
    head + value.fma(even, slope.fma(odd, errors))
}

/// Sums the terms in independent pairs (Estrin's scheme), which shortens the dependency chain.
/// `f32` needs only the first four.
#[inline(always)]
fn series<S, T: Real, V: Lanes<S, Element = T>>(x: V, terms: [f64; 6]) -> V {
    let first = x.fma(x.constant(terms[1]), x.constant(terms[0]));
    let mut rest = x.fma(x.constant(terms[3]), x.constant(terms[2]));
    if const { T::FRACTION_BITS > 23 } {
        rest = (x * x).fma(x.fma(x.constant(terms[5]), x.constant(terms[4])), rest);
    }
    (x * x).fma(rest, first)
}
