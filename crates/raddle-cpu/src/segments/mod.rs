//! Pooling of groups of rows, in the order of additions that `raddle_core::segments` lays down.

mod fold;
mod lanes;
mod plan;
mod reduce;
mod rows;

pub use plan::plan;
pub use reduce::reduce;
