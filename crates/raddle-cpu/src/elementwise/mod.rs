//! Copies, casts and elementwise functions between any layouts.

pub mod arithmetic;
mod copy;
pub mod functions;
pub mod kernels;
mod lookahead;
mod map;
pub mod moves;
mod tiles;
mod transpose;

pub use copy::{Grid, copy, copy_bytes, copy_grid, copy_walk};
pub use map::{map, ramp};
