//! Copies, casts and elementwise functions between any layouts.

pub mod arithmetic;
pub mod blocks;
mod copy;
pub mod functions;
mod grid;
pub mod kernels;
mod lookahead;
mod map;
pub mod moves;
mod tiled;
mod tiles;
mod transpose;

pub use copy::{copy, copy_bytes, copy_walk};
pub use grid::{Grid, copy_grid};
pub use map::{map, ramp};
