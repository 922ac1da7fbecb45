//! The module's functions, and the classes that belong to them.

pub mod creation;
pub mod elementwise;
pub mod indexing;
pub mod manipulation;
pub mod ragged;
pub mod reductions;
pub mod rounding;
pub mod segments;
pub mod torch;
