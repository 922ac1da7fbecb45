//! Cumulative sums and products along an axis. Segment scans use the same inner loops.

mod axis;
pub mod loops;

pub use axis::scan;
