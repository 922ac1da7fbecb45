//! The sine and cosine.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2};

use crate::fits;
use crate::lanes::{LaneMask, Lanes};
use crate::vector::Vector;

/// π/2 as the sum of three `f64`, and of three `f32`.
const QUARTER_TURN_64: [f64; 3] =
    [FRAC_PI_2, 6.123_233_995_736_766e-17, -1.497_384_904_859_169_8e-33];
const QUARTER_TURN_32: [f64; 3] = {
    let first = FRAC_PI_2 as f32 as f64;
    let second = (FRAC_PI_2 - first + QUARTER_TURN_64[1]) as f32 as f64;
    [first, second, FRAC_PI_2 - first - second + QUARTER_TURN_64[1]]
};

/// Above these angles, range reduction with three parts of π/2 is inaccurate, so `libm` is used.
const LARGE_32: f64 = (1_u64 << 17) as f64;
const LARGE_64: f64 = (1_u64 << 36) as f64;

#[inline(always)]
pub fn single<S, V: Lanes<S, Element = f32>, const COSINE: bool>(x: V) -> V {
    by_quadrant::<S, V, COSINE>(
        x,
        LARGE_32,
        #[inline(always)]
        |mut reduced, turns| {
            for part in QUARTER_TURN_32 {
                reduced = turns.fma(x.constant(-part), reduced);
            }
            let square = reduced * reduced;
            let sine = (reduced * square).fma(square.polynomial(&fits::SIN_32), reduced);
            [sine, square.fma(square.polynomial(&fits::COS_32), x.constant(1.0))]
        },
    )
}

#[inline(always)]
pub fn double<S, V: Lanes<S, Element = f64>, const COSINE: bool>(x: V) -> V {
    by_quadrant::<S, V, COSINE>(
        x,
        LARGE_64,
        #[inline(always)]
        |magnitude, turns| {
            // The first subtraction is exact, and `low` holds the rounding error of the second.
            let (first, second) = (
                turns.fma(x.constant(-QUARTER_TURN_64[0]), magnitude),
                turns * x.constant(QUARTER_TURN_64[1]),
            );
            let reduced = first - second;
            let low = turns.fma(x.constant(-QUARTER_TURN_64[1]), first - reduced);
            let low = turns.fma(x.constant(-QUARTER_TURN_64[2]), low);

            let (square, half, one) =
                (reduced * reduced, reduced * x.constant(-0.5), x.constant(1.0));
            let rough = half.fma(reduced, one);
            let sine =
                reduced + (reduced * square).fma(square.polynomial(&fits::SIN_64), low * rough);
            let lost = (-reduced).fma(low, half.fma(reduced, one - rough));
            [sine, rough + (square * square).fma(square.polynomial(&fits::COS_64), lost)]
        },
    )
}

/// Computes a sine or cosine by reducing the angle to a quadrant. `near_zero` takes an angle and
/// the nearest whole number of quarter turns, and returns the sine and cosine of their difference.
#[inline(always)]
fn by_quadrant<S, V: Vector<S>, const COSINE: bool>(
    x: V,
    large: f64,
    near_zero: impl Fn(V, V) -> [V; 2],
) -> V {
    // cos(x) = sin(x + π/2), so the cosine adds one to the quadrant.
    let (magnitude, rounder) = (x.abs(), x.rounder() + x.constant(f64::from(u8::from(COSINE))));
    let shifted = magnitude.fma(x.constant(FRAC_2_PI), rounder);
    let [sine, cosine] = near_zero(magnitude, shifted - rounder);

    let (quadrant, sign, top) =
        (shifted.to_bits(), x.constant(-0.0).to_bits(), 8 * size_of::<V::Element>() as u32 - 1);
    let value = V::bits_eq(quadrant << top, sign).select(cosine, sine);
    let flips = if COSINE { quadrant << (top - 1) } else { (quadrant << (top - 1)) ^ x.to_bits() };
    let result = V::from_bits(value.to_bits() ^ (flips & sign));
    result.patched(magnitude.simd_gt(x.constant(large)), [x; 2], |x, _| {
        if COSINE { libm::cos(x) } else { libm::sin(x) }
    })
}
