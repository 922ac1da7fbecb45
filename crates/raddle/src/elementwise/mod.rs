//! Elementwise functions.
//!
//! `map.rs` plans every call. If the backends have no kernel for a dtype, `fallbacks.rs` builds the
//! function from others, using the formulas in `complex.rs` and the notation in `expression.rs`.

mod complex;
mod expression;
mod fallbacks;
mod map;
mod operators;
mod rounding;

pub use map::{map, map_into};
pub use operators::*;
pub use rounding::is_close;
