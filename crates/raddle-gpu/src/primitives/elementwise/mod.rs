//! Copies, casts, fills and elementwise functions. `map.rs` runs all of them, except for `arange`
//! and transposing copies.

mod arange;
mod map;
mod transpose;

pub use arange::arange;
pub use map::{copy, fill_where, map};
