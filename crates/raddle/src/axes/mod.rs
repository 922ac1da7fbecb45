//! Functions that work along whole axes.

mod cumulative;
mod fold;
mod products;
mod sets;
mod sort;
mod statistics;

pub use products::{dot, matmul, tensordot, vecdot};
pub use sets::Unique;
pub use statistics::Along;
