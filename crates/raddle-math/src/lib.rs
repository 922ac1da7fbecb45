//! Elementary functions over SIMD vectors of `f32` or `f64`.
//!
//! Each is within one unit in the last place and has C99's special values. No operation is fused
//! and no lane looks at another, so the bits are the same on every instruction set.

use fearless_simd::{Select, Simd, SimdFloat, SimdFloatElement};

/// The constants of a floating-point format.
pub trait Real: SimdFloatElement {
    /// The stored bits of the significand.
    const FRACTION_BITS: u32;
    /// What the stored exponent of 1.0 is.
    const BIAS: f64;
    /// ln 2 with enough trailing zeros that its product with any exponent is exact.
    const LN_2_HIGH: f64;
    /// What that leaves of ln 2.
    const LN_2_LOW: f64;
    /// An even number of terms of the series, which reach the format's precision.
    const EXP_TERMS: usize;
    /// As `EXP_TERMS`.
    const LOG_TERMS: usize;

    /// The nearest value.
    fn nearest(value: f64) -> Self;
}

impl Real for f32 {
    const FRACTION_BITS: u32 = 23;
    const BIAS: f64 = 127.0;
    const LN_2_HIGH: f64 = 45426.0 / 65536.0;
    const LN_2_LOW: f64 = std::f64::consts::LN_2 - Self::LN_2_HIGH;
    const EXP_TERMS: usize = 6;
    const LOG_TERMS: usize = 4;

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
    const EXP_TERMS: usize = 12;
    const LOG_TERMS: usize = 10;

    #[inline(always)]
    fn nearest(value: f64) -> Self {
        value
    }
}

/// 1/2!, 1/3!, and so on.
const EXP_SERIES: [f64; 12] = {
    let (mut series, mut factorial, mut nth) = ([0.0; 12], 1.0, 0);
    while nth < series.len() {
        factorial *= (nth + 2) as f64;
        series[nth] = 1.0 / factorial;
        nth += 1;
    }
    series
};

/// 2/3, 2/5, and so on: the series of 2 atanh after its first term.
const LOG_SERIES: [f64; 10] = {
    let (mut series, mut nth) = ([0.0; 10], 0);
    while nth < series.len() {
        series[nth] = 2.0 / (2 * nth + 3) as f64;
        nth += 1;
    }
    series
};

#[inline(always)]
fn constant<S: Simd, V: SimdFloat<S, Element: Real>>(like: V, value: f64) -> V {
    V::splat(like.token(), V::Element::nearest(value))
}

#[inline(always)]
fn polynomial<S: Simd, V: SimdFloat<S, Element: Real>>(x: V, coefficients: &[f64]) -> V {
    // Terms are taken in pairs, which halves the chain of operations that wait for one another.
    let (square, mut terms) = (x * x, coefficients.len() - 2);
    let mut sum = constant(x, coefficients[terms + 1]) * x + constant(x, coefficients[terms]);
    while terms > 0 {
        terms -= 2;
        sum = sum * square
            + (constant(x, coefficients[terms + 1]) * x + constant(x, coefficients[terms]));
    }
    sum
}

/// e to the power of each lane.
#[inline(always)]
pub fn exp<S: Simd, T: Real, V: SimdFloat<S, Element = T>>(x: V) -> V {
    use std::f64::consts::{LN_2, LOG2_E};
    let zero = constant(x, 0.0);
    // Lanes that must give zero are computed as e⁰, since underflow is slow on some processors.
    let vanishes = x.simd_lt(constant(x, -(T::BIAS + f64::from(T::FRACTION_BITS) + 1.0) * LN_2));
    let overflow = constant(x, (T::BIAS + 2.0) * LN_2);
    let x = x.simd_gt(overflow).select(overflow, vanishes.select(zero, x));

    // Adding this rounds to an integer, and leaves it in the low bits with the exponent's bias.
    let rounder = constant(x, (3_u64 << (T::FRACTION_BITS - 1)) as f64 + T::BIAS);
    let twos = x * constant(x, LOG2_E) + rounder - rounder;
    let (high, low) = (x - twos * constant(x, T::LN_2_HIGH), twos * constant(x, T::LN_2_LOW));
    let rest = high - low;
    let tail = rest * rest * polynomial(rest, &EXP_SERIES[..T::EXP_TERMS]);
    let near_one = constant(x, 1.0) + (high + (tail - low));

    // The power of two is applied in halves, as the whole may be out of the normal range.
    let first = twos * constant(x, 0.5) + rounder;
    let second = twos - (first - rounder) + rounder;
    let first = V::from_bits(first.to_bits() << T::FRACTION_BITS);
    let second = V::from_bits(second.to_bits() << T::FRACTION_BITS);
    vanishes.select(zero, near_one * first * second)
}

/// The natural logarithm of each lane.
#[inline(always)]
pub fn log<S: Simd, T: Real, V: SimdFloat<S, Element = T>>(x: V) -> V {
    let (zero, one, infinity) = (constant(x, 0.0), constant(x, 1.0), constant(x, f64::INFINITY));
    let whole = constant(x, (1_u64 << T::FRACTION_BITS) as f64);
    let is_small = x.simd_lt(one / whole);
    let normal = is_small.select(x * whole, x);

    // Split into a power of two and a factor between √½ and √2.
    let root_half = constant(x, std::f64::consts::FRAC_1_SQRT_2).to_bits();
    let exponent = (normal.to_bits() + (one.to_bits() - root_half)) >> T::FRACTION_BITS;
    let factor = V::from_bits(normal.to_bits() + one.to_bits() - (exponent << T::FRACTION_BITS));
    let bias =
        is_small.select(constant(x, f64::from(T::FRACTION_BITS)), zero) + constant(x, T::BIAS);
    let twos = V::from_bits(exponent | whole.to_bits()) - whole - bias;

    // ln(1 + f) = 2 atanh(s), arranged so that the exact `f` is added last.
    let f = factor - one;
    let s = f / (constant(x, 2.0) + f);
    let half_square = constant(x, 0.5) * f * f;
    let series = s * s * polynomial(s * s, &LOG_SERIES[..T::LOG_TERMS]);
    let small_part = s * (half_square + series) + twos * constant(x, T::LN_2_LOW);
    let result = twos * constant(x, T::LN_2_HIGH) + (f - (half_square - small_part));

    let outside = x.simd_eq(zero).select(-infinity, constant(x, f64::NAN));
    x.simd_gt(zero).select(x.simd_eq(infinity).select(infinity, result), outside)
}
