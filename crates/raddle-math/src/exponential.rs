//! `exp` and `log`, and the functions that are computed from them.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use crate::fits;
use crate::lanes::{LaneMask, Lanes};
use crate::real::Real;
use crate::vector::Vector;

/// Splits exp(x) into a factor near one and a power of two. Returns the factor, and the exponent
/// plus [`Vector::rounder`], which holds the exponent in its low bits.
#[inline(always)]
fn exp_parts<S, T: Real, V: Lanes<S, Element = T>>(x: V) -> (V, V) {
    let shifted = x.fma(x.constant(LOG2_E), x.rounder());
    let power = shifted - x.rounder();
    let high = power.fma(x.constant(-T::LN_2_HIGH), x);
    let reduced = power.fma(x.constant(-T::LN_2_LOW), high);
    let series = reduced.polynomial(T::EXP);
    let small = if const { T::FRACTION_BITS > 23 } {
        high + (reduced * reduced).fma(series, power * x.constant(-T::LN_2_LOW))
    } else {
        (reduced * reduced).fma(series, reduced)
    };
    (x.constant(1.0) + small, shifted)
}

/// [`exp`] for lanes whose result is a normal number.
#[inline(always)]
pub fn normal_exp<S, T: Real, V: Lanes<S, Element = T>>(x: V) -> V {
    let (near_one, shifted) = exp_parts(x);
    V::from_bits(near_one.to_bits() + (shifted.to_bits() << T::FRACTION_BITS))
}

/// e to the power of each lane.
#[inline(always)]
pub fn exp<S, T: Real, V: Lanes<S, Element = T>>(x: V) -> V {
    // Scaling by a power of two is exact, so this fast path gives the same bits as the general one.
    if x.abs().simd_lt(x.constant((T::BIAS - 2.0) * LN_2)).all_true() {
        return normal_exp(x);
    }
    // Lanes that must give zero are computed as e⁰, since underflow is slow on some processors.
    let underflows = x.simd_lt(x.constant(-(T::BIAS + f64::from(T::FRACTION_BITS) + 1.0) * LN_2));
    let (zero, overflow) = (x.constant(0.0), x.constant((T::BIAS + 2.0) * LN_2));
    let (near_one, shifted) =
        exp_parts(x.simd_gt(overflow).select(overflow, underflows.select(zero, x)));

    // Multiply by two halves of the power of two, because the whole power may not be a normal
    // number.
    let (power, biased) = (shifted - x.rounder(), x.rounder() + x.constant(T::BIAS));
    let first = power.fma(x.constant(0.5), biased);
    let second = power - (first - biased) + biased;
    let first = V::from_bits(first.to_bits() << T::FRACTION_BITS);
    let second = V::from_bits(second.to_bits() << T::FRACTION_BITS);
    underflows.select(zero, near_one * first * second)
}

/// Returns log(x × 2^-scale), where `x` is a positive, normal number.
#[inline(always)]
fn normal_log<S, T: Real, V: Lanes<S, Element = T>>(x: V, scale: V) -> V {
    // Split into a power of two and a factor between √½ and √2.
    let (one, whole) = (x.constant(1.0), x.constant((1_u64 << T::FRACTION_BITS) as f64));
    let exponent =
        (x.to_bits() + (one.to_bits() - x.constant(FRAC_1_SQRT_2).to_bits())) >> T::FRACTION_BITS;
    let factor = V::from_bits(x.to_bits() + one.to_bits() - (exponent << T::FRACTION_BITS));
    let f = factor - one;
    let power = V::from_bits(exponent | whole.to_bits()) - (whole + x.constant(T::BIAS) + scale);

    let low = power * x.constant(T::LN_2_LOW);
    let small_part = if const { T::FRACTION_BITS > 23 } {
        // ln(1 + f) = 2 atanh(s), arranged so that the exact `f` is added last.
        let (s, half_square) = (f / (factor + one), x.constant(0.5) * f * f);
        let series = (s * s).fma((s * s).polynomial(&fits::LOG_64), half_square);
        s.fma(series, low) - half_square
    } else {
        (f * f).fma(f.polynomial(&fits::LOG_32), low)
    };
    power.fma(x.constant(T::LN_2_HIGH), f + small_part)
}

#[inline(always)]
pub fn log<S, T: Real, V: Lanes<S, Element = T>>(x: V) -> V {
    let (zero, infinity) = (x.constant(0.0), x.constant(f64::INFINITY));
    let least_normal = x.constant(f64::from_bits((1024 - T::BIAS as u64) << 52));
    if (x.simd_ge(least_normal) & x.simd_lt(infinity)).all_true() {
        return normal_log(x, zero);
    }
    let is_small = x.simd_lt(least_normal);
    let scaled = is_small.select(x * x.constant((1_u64 << T::FRACTION_BITS) as f64), x);
    let result = normal_log(scaled, is_small.select(x.constant(f64::from(T::FRACTION_BITS)), zero));
    let outside = x.simd_eq(zero).select(-infinity, x.constant(f64::NAN));
    x.simd_gt(zero).select(x.simd_eq(infinity).select(infinity, result), outside)
}

/// The hyperbolic tangent of `f32` lanes. The `f64` version comes from `elem-simd-math`.
#[inline(always)]
pub fn tanh<S, V: Lanes<S, Element = f32>>(x: V) -> V {
    let (magnitude, square, end) = (x.abs(), x * x, x.constant(10.0));
    let near = (magnitude * square).fma(square.polynomial(&fits::TANH_32), magnitude);
    let capped = magnitude.simd_gt(end).select(end, magnitude);
    let far = x.constant(1.0) - x.constant(2.0) / (normal_exp(capped + capped) + x.constant(1.0));
    magnitude.simd_ge(x.constant(0.625)).select(far, near).copysign(x)
}

#[inline(always)]
pub fn logaddexp<S, V: Lanes<S>>(a: V, b: V, log1p: impl Fn(V) -> V) -> V {
    // Subtracting equal infinities would give NaN, so set their difference to zero.
    let gap = a.simd_eq(b).select(a.constant(0.0), (a - b).abs());
    a.simd_gt(b).select(a, b) + log1p(exp(-gap))
}
