//! Work over groups of rows. Sums follow the order that `raddle_core::segments` lays down.

mod finish;
mod load;
mod map;
mod plan;
mod reduce;
mod scan;
mod schedule;
mod softmax;
mod term_loops;
mod terms;

pub use map::spread;
pub use plan::plan;
pub use reduce::reduce;
pub use scan::scan;
pub use softmax::softmax;
