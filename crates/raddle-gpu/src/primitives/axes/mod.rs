//! Operations along whole axes.

pub mod reduce;
pub mod scan;
