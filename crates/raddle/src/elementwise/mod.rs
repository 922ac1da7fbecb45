//! Functions that are applied to each element.

mod complex;
mod composed;
mod formula;
mod map;
mod operators;
mod promote;
mod rounding;

pub(crate) use map::computing_dtype;
pub use map::{map, map_into};
pub use operators::*;
pub(crate) use promote::promote_all;
pub use promote::{promote_types, result_type};
pub use rounding::is_close;
