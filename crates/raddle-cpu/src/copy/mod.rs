//! Copies between any two strided layouts. These loops depend on an element's size, not its dtype.

pub mod fixed_length;
mod parallel;
pub mod prefetch;
mod rectangle;
pub mod tiling;
mod transpose;

pub use parallel::{copy_bytes, copy_walk, stream_rows};
pub use rectangle::{Grid, copy_grid};
