//! Functions that are applied to each element.

mod complex;
mod expression;
mod fallbacks;
mod map;
mod operators;
mod rounding;

pub(crate) use map::computing_dtype;
pub use map::{map, map_into};
pub use operators::*;
pub use rounding::is_close;
