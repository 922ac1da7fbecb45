//! The module's functions, and the classes that belong to them.

pub mod creation;
pub mod elementwise;
pub mod elementwise_options;
pub mod manipulation;
pub mod merge_axes;
pub mod operation_table;
pub mod reductions;
pub mod take;
