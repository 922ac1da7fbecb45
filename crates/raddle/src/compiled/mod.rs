//! Kernels that users write.

mod generated;
pub(crate) mod raw;

pub use generated::{Fault, Grid, NativeCode, Program, SharedAxis, c_functions, has_float_loop};
