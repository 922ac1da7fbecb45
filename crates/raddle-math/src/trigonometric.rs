//! The sine and cosine in `f32`.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2};

use fearless_simd::{Select, Simd, SimdBase, SimdFloat};

use crate::fits;
use crate::vector::Vector;

/// π/2 as the sum of three `f32`.
const QUARTER_TURN: [f64; 3] = {
    let first = FRAC_PI_2 as f32 as f64;
    // `FRAC_PI_2` itself falls this far short.
    let rest = FRAC_PI_2 - first + 6.123_233_995_736_766e-17;
    let second = rest as f32 as f64;
    [first, second, FRAC_PI_2 - first - second + 6.123_233_995_736_766e-17]
};

/// Beyond this angle, three parts of π are too few.
const LARGE: f64 = 131_072.0;

#[inline(always)]
pub fn sin_or_cos<S: Simd, V: SimdFloat<S, Element = f32>, const COSINE: bool>(x: V) -> V {
    // A cosine is the sine of a quarter turn more.
    let (size, rounder) = (x.abs(), x.rounder() + x.constant(f64::from(u8::from(COSINE))));
    let shifted = size.fma(x.constant(FRAC_2_PI), rounder);
    let turns = shifted - rounder;
    let mut rest = size;
    for part in QUARTER_TURN {
        rest = turns.fma(x.constant(-part), rest);
    }
    let square = rest * rest;
    let sine = (rest * square).fma(square.polynomial(&fits::SIN_32), rest);
    let cosine = square.fma(square.polynomial(&fits::COS_32), x.constant(1.0));

    let (quadrant, sign) = (shifted.to_bits(), x.constant(-0.0).to_bits());
    let value = (quadrant << 31).simd_eq(sign).select(cosine, sine);
    let flips = if COSINE { quadrant << 30 } else { (quadrant << 30) ^ x.to_bits() };
    let result = V::from_bits(value.to_bits() ^ (flips & sign));
    result.patched(size.simd_gt(x.constant(LARGE)), [x; 2], |x, _| {
        if COSINE { libm::cos(x) } else { libm::sin(x) }
    })
}
