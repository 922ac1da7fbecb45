//! Launches of the built-in kernels.

pub mod arguments;
mod definitions;
pub mod operations;
pub mod sources;
pub mod walk;
