//! Elementwise functions and casts. Each has one loop over contiguous elements; operands with other
//! strides or dtypes are copied to scratch tiles first.

mod apply;
mod assign;
pub mod cast;
pub mod functions;
mod strided;

pub use apply::{arange, map};
pub use assign::copy;
