//! `exp`, `log`, and what is built on them.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use fearless_simd::{Select, Simd, SimdFloat, SimdMask};

use crate::fits;
use crate::vector::{Real, Vector};

/// exp(x) as a factor near one, and a power of two that has been added to the rounder.
#[inline(always)]
fn exp_parts<S: Simd, T: Real, V: SimdFloat<S, Element = T>>(x: V) -> (V, V) {
    let shifted = x.fma(x.constant(LOG2_E), x.rounder());
    let twos = shifted - x.rounder();
    let high = twos.fma(x.constant(-T::LN_2_HIGH), x);
    let rest = twos.fma(x.constant(-T::LN_2_LOW), high);
    let series = rest.polynomial(T::EXP);
    let small = if const { T::FRACTION_BITS > 23 } {
        high + (rest * rest).fma(series, twos * x.constant(-T::LN_2_LOW))
    } else {
        (rest * rest).fma(series, rest)
    };
    (x.constant(1.0) + small, shifted)
}

/// [`exp`] for lanes whose result is a normal number.
#[inline(always)]
pub fn moderate_exp<S: Simd, T: Real, V: SimdFloat<S, Element = T>>(x: V) -> V {
    let (near_one, shifted) = exp_parts(x);
    V::from_bits(near_one.to_bits() + (shifted.to_bits() << T::FRACTION_BITS))
}

/// e to the power of each lane.
#[inline(always)]
pub fn exp<S: Simd, T: Real, V: SimdFloat<S, Element = T>>(x: V) -> V {
    // Scaling is exact, so both ways give a moderate lane the same bits.
    if x.abs().simd_lt(x.constant((T::BIAS - 2.0) * LN_2)).all_true() {
        return moderate_exp(x);
    }
    // Lanes that must give zero are computed as e⁰, since underflow is slow on some processors.
    let vanishes = x.simd_lt(x.constant(-(T::BIAS + f64::from(T::FRACTION_BITS) + 1.0) * LN_2));
    let (zero, overflow) = (x.constant(0.0), x.constant((T::BIAS + 2.0) * LN_2));
    let (near_one, shifted) =
        exp_parts(x.simd_gt(overflow).select(overflow, vanishes.select(zero, x)));

    // The power of two is applied in halves, as the whole may be out of the normal range.
    let (twos, biased) = (shifted - x.rounder(), x.rounder() + x.constant(T::BIAS));
    let first = twos.fma(x.constant(0.5), biased);
    let second = twos - (first - biased) + biased;
    let first = V::from_bits(first.to_bits() << T::FRACTION_BITS);
    let second = V::from_bits(second.to_bits() << T::FRACTION_BITS);
    vanishes.select(zero, near_one * first * second)
}

/// The logarithm of a positive, normal number times two to the power of `-scale`.
#[inline(always)]
fn normal_log<S: Simd, T: Real, V: SimdFloat<S, Element = T>>(x: V, scale: V) -> V {
    // Split into a power of two and a factor between √½ and √2.
    let (one, whole) = (x.constant(1.0), x.constant((1_u64 << T::FRACTION_BITS) as f64));
    let exponent =
        (x.to_bits() + (one.to_bits() - x.constant(FRAC_1_SQRT_2).to_bits())) >> T::FRACTION_BITS;
    let factor = V::from_bits(x.to_bits() + one.to_bits() - (exponent << T::FRACTION_BITS));
    let f = factor - one;
    let twos = V::from_bits(exponent | whole.to_bits()) - (whole + x.constant(T::BIAS) + scale);

    let low = twos * x.constant(T::LN_2_LOW);
    let small_part = if const { T::FRACTION_BITS > 23 } {
        // ln(1 + f) = 2 atanh(s), arranged so that the exact `f` is added last.
        let (s, half_square) = (f / (factor + one), x.constant(0.5) * f * f);
        let series = (s * s).fma((s * s).polynomial(&fits::LOG_64), half_square);
        s.fma(series, low) - half_square
    } else {
        (f * f).fma(f.polynomial(&fits::LOG_32), low)
    };
    twos.fma(x.constant(T::LN_2_HIGH), f + small_part)
}

#[inline(always)]
pub fn log<S: Simd, T: Real, V: SimdFloat<S, Element = T>>(x: V) -> V {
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

/// For `f32` only.
#[inline(always)]
pub fn tanh<S: Simd, V: SimdFloat<S, Element = f32>>(x: V) -> V {
    let (size, square, end) = (x.abs(), x * x, x.constant(10.0));
    let near = (size * square).fma(square.polynomial(&fits::TANH_32), size);
    let capped = size.simd_gt(end).select(end, size);
    let far = x.constant(1.0) - x.constant(2.0) / (moderate_exp(capped + capped) + x.constant(1.0));
    size.simd_ge(x.constant(0.625)).select(far, near).copysign(x)
}

#[inline(always)]
pub fn logaddexp<S: Simd, V: SimdFloat<S, Element: Real>>(a: V, b: V, log1p: impl Fn(V) -> V) -> V {
    // Equal infinities have no difference.
    let gap = a.simd_eq(b).select(a.constant(0.0), (a - b).abs());
    a.simd_gt(b).select(a, b) + log1p(exp(-gap))
}
