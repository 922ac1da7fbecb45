//! The sine and cosine.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2};

use fearless_simd::{Select, Simd, SimdBase, SimdFloat};

use crate::fits;
use crate::vector::Vector;

/// π/2 as the sum of three `f64`, and of three `f32`.
const QUARTER_TURN_64: [f64; 3] =
    [FRAC_PI_2, 6.123_233_995_736_766e-17, -1.497_384_904_859_169_8e-33];
const QUARTER_TURN_32: [f64; 3] = {
    let first = FRAC_PI_2 as f32 as f64;
    let second = (FRAC_PI_2 - first + QUARTER_TURN_64[1]) as f32 as f64;
    [first, second, FRAC_PI_2 - first - second + QUARTER_TURN_64[1]]
};

/// Beyond these angles, three parts of π are too few.
const LARGE_32: f64 = (1_u64 << 17) as f64;
const LARGE_64: f64 = (1_u64 << 36) as f64;

#[inline(always)]
pub fn single<S: Simd, V: SimdFloat<S, Element = f32>, const COSINE: bool>(x: V) -> V {
    by_quadrant::<S, V, COSINE>(
        x,
        LARGE_32,
        #[inline(always)]
        |mut rest, turns| {
            for part in QUARTER_TURN_32 {
                rest = turns.fma(x.constant(-part), rest);
            }
            let square = rest * rest;
            let sine = (rest * square).fma(square.polynomial(&fits::SIN_32), rest);
            [sine, square.fma(square.polynomial(&fits::COS_32), x.constant(1.0))]
        },
    )
}

#[inline(always)]
pub fn double<S: Simd, V: SimdFloat<S, Element = f64>, const COSINE: bool>(x: V) -> V {
    by_quadrant::<S, V, COSINE>(
        x,
        LARGE_64,
        #[inline(always)]
        |size, turns| {
            // The first step is exact, and `low` keeps what the second rounds away.
            let (first, second) = (
                turns.fma(x.constant(-QUARTER_TURN_64[0]), size),
                turns * x.constant(QUARTER_TURN_64[1]),
            );
            let rest = first - second;
            let low = turns.fma(x.constant(-QUARTER_TURN_64[1]), first - rest);
            let low = turns.fma(x.constant(-QUARTER_TURN_64[2]), low);

            let (square, half, one) = (rest * rest, rest * x.constant(-0.5), x.constant(1.0));
            let rough = half.fma(rest, one);
            let sine = rest + (rest * square).fma(square.polynomial(&fits::SIN_64), low * rough);
            let lost = (-rest).fma(low, half.fma(rest, one - rough));
            [sine, rough + (square * square).fma(square.polynomial(&fits::COS_64), lost)]
        },
    )
}

/// `near_zero` takes an angle and its nearest number of quarter turns, and gives the sine and cosine
/// of their difference.
#[inline(always)]
fn by_quadrant<S: Simd, V: Vector<S>, const COSINE: bool>(
    x: V,
    large: f64,
    near_zero: impl Fn(V, V) -> [V; 2],
) -> V {
    // A cosine is the sine of a quarter turn more.
    let (size, rounder) = (x.abs(), x.rounder() + x.constant(f64::from(u8::from(COSINE))));
    let shifted = size.fma(x.constant(FRAC_2_PI), rounder);
    let [sine, cosine] = near_zero(size, shifted - rounder);

    let (quadrant, sign, top) =
        (shifted.to_bits(), x.constant(-0.0).to_bits(), 8 * size_of::<V::Element>() as u32 - 1);
    let value = (quadrant << top).simd_eq(sign).select(cosine, sine);
    let flips = if COSINE { quadrant << (top - 1) } else { (quadrant << (top - 1)) ^ x.to_bits() };
    let result = V::from_bits(value.to_bits() ^ (flips & sign));
    result.patched(size.simd_gt(x.constant(large)), [x; 2], |x, _| {
        if COSINE { libm::cos(x) } else { libm::sin(x) }
    })
}
