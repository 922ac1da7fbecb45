//! Reductions, cumulative sums and matrix products along the axes of an array.
//!
//! `fold.rs` drives the backend's reduction primitive, for both `reductions.rs` and `products.rs`.

mod cumulative;
mod fold;
mod products;
mod reductions;
mod value_range;

pub use products::{dot, matmul, tensordot, vecdot};
pub use reductions::Along;
