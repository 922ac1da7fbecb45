//! Work over groups of rows. Sums follow the order that `raddle_core::segments` lays down.

mod fold;
mod formulas;
mod lanes;
mod plan;
mod reduce;
mod rows;
mod scan;
mod schedule;
mod sink;
mod softmax;
mod spread;
mod terms;

pub use plan::plan;
pub use reduce::reduce;
pub use scan::scan;
pub use softmax::softmax;
pub use spread::spread;
