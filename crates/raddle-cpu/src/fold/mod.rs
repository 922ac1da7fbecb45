//! Sums, products, minima and maxima: the reduction of an axis, and the inner loops of segment
//! reductions.

mod axis;
mod axis_extremes;
pub mod axis_loops;
pub mod extremes;
mod matrix_vector;
pub mod segment_loops;

pub use axis::reduce;
