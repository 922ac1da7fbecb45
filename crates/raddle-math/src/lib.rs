//! Elementary and special functions over SIMD vectors of `f32` or `f64`, with C99's special values.
//!
//! Lanes are independent, and fused multiply-add is emulated on processors that lack it, so a
//! result depends only on its own arguments. The most common functions are implemented here. The
//! others come from `elem-simd-math`, and call `libm` for the arguments on which that crate is
//! inaccurate.

mod division;
mod exponential;
#[allow(clippy::approx_constant)]
mod fits;
pub mod functions;
mod hyperbolic;
mod level;
mod loops;
mod special;
mod trigonometric;
mod vector;

pub use exponential::exp;
#[cfg(target_arch = "x86_64")]
pub use level::avx512;
pub use level::{Baseline, Level, baseline};
pub use loops::{Function, Loop};
pub use vector::Real;
