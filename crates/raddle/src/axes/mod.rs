//! Functions that work along whole axes.

mod cumulative;
mod fold;
mod products;
mod reductions;

pub use products::{dot, matmul, tensordot, vecdot};
pub use reductions::Along;
