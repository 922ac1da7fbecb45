//! Operations on segments.

pub mod plan;
pub mod tasks;
