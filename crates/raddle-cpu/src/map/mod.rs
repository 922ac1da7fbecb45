//! Elementwise functions and casts. Each has one loop over contiguous elements; operands with other
//! strides or dtypes are copied to scratch tiles first.

mod apply;
mod arange;
mod assign;
pub mod cast;
pub mod functions;
pub mod kernel;
mod strided;

pub use apply::map;
pub use arange::arange;
pub use assign::copy;
