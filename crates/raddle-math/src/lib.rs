//! Elementary and special functions over SIMD vectors of `f32` or `f64`, with C99's special values.
//!
//! No lane looks at another, and a fused multiply-add is emulated where the processor has none, so
//! a result depends on nothing but its own arguments. The commonest functions are written here;
//! the rest are `elem-simd-math`'s, with the arguments that it gets wrong sent to `libm`.

mod division;
mod exponential;
#[allow(clippy::approx_constant)]
mod fits;
pub mod functions;
mod level;
mod loops;
mod special;
mod trigonometric;
mod vector;

pub use exponential::exp;
pub use level::Level;
#[cfg(target_arch = "x86_64")]
pub use level::avx512;
pub use loops::{Function, Loop};
pub use vector::Real;
