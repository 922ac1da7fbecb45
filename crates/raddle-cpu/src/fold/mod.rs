//! Sums, products, minima and maxima: the reduction of an axis, and the inner loops of segment
//! reductions.

mod axis;
pub mod axis_loops;
pub mod segment_loops;

pub use axis::reduce;
