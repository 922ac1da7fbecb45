//! The order of the values within each group: sorts, ranks, quantiles and distinct values. Each column
//! is ordered on its own. NaNs come last in either direction, and count as equal.

mod columns;
mod quantiles;
mod runs;
mod sort;

pub(super) use columns::Columns;
pub(super) use quantiles::midpoint;
pub use sort::TopK;
