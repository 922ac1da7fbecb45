//! The host code of the built-in kernels, which chooses a form of each kernel and adds its arguments.
//!
//! `FOLDER/NAME.rs` launches `kernels/FOLDER/NAME.c`, whose opening comment explains the algorithm.
//! A file with no C twin combines other primitives.

pub mod axes;
pub mod elementwise;
pub mod index;
mod lists;
pub mod mask;
pub mod neighbors;
mod prefix_sum;
pub mod sampling;
pub mod segments;
pub mod sort;
mod spans;
