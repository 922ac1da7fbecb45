//! Launches of the built-in kernels.

pub mod arguments;
mod definitions;
pub mod sources;
pub mod walk;
