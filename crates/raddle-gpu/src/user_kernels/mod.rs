//! Kernels that users write.

pub mod from_c;
pub mod from_python;
