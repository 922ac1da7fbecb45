//! Operations along whole axes: reductions, running totals and matrix products.

mod library_matmul;
mod matmul;
mod reduce;
mod scan;

pub use library_matmul::library_matmul;
pub use matmul::matmul;
pub use reduce::reduce;
pub use scan::{scan, scan_long_segments};
