//! Elementary and special functions over SIMD vectors of `f32` or `f64`, with C99's special values.
//!
//! Lanes are independent, and fused multiply-add is emulated on processors that lack it, so a
//! result depends only on its own arguments. The most common functions are implemented here. The
//! others come from `elem-simd-math`, and call `libm` for the arguments on which that crate is
//! inaccurate.

#[cfg(target_arch = "x86_64")]
mod avx512;
mod division;
mod exponential;
#[allow(clippy::approx_constant)]
mod fits;
pub mod functions;
mod hyperbolic;
mod lanes;
mod level;
mod loops;
mod real;
mod special;
mod trigonometric;
mod vector;

#[cfg(target_arch = "x86_64")]
pub use avx512::{Avx512Base, F32x16, F64x8};
pub use exponential::exp;
pub use lanes::Lanes;
#[cfg(target_arch = "x86_64")]
pub use level::avx512_extended;
pub use level::{Baseline, Level, baseline};
pub use loops::{Function, Loop};
pub use real::Real;
