//! Cumulative sums and products along an axis. Segment scans use the same loops and schedule.

mod axis;
pub mod loops;
mod parallel;
mod span;

pub use axis::scan;
pub use parallel::Panels;
pub use span::{Scanner, Span};
