//! Elementwise functions and casts. Each has one loop over contiguous elements; operands with other
//! strides or dtypes are copied to scratch tiles first.

mod apply;
pub mod cast;
pub mod functions;
mod strided;

pub use apply::{cast, map, ramp};
