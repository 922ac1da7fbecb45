//! Launches kernels that users write: in C (`raw.rs`), or in another language that a compiler has
//! translated (`generated.rs`). raddle's own kernel compiler reads Python.

pub(crate) mod argument;
mod cache;
mod generated;
pub(crate) mod raw;

pub use raddle_core::SharedAxis;
pub use raddle_cpu::{Fault, NativeCode, has_float_loop, launch_layout};
pub use raddle_gpu::{Grid, c_functions};

pub use self::cache::cached_cpu_code;
pub use self::generated::Program;
