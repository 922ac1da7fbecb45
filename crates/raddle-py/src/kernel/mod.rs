//! Launches users' kernels. `raw_kernel.rs` is for C kernels, `per_segment.rs` for functions that
//! are mapped over segments, and the other files for Python kernels.
//!
//! `launcher.rs` runs a launch: `structure.rs` takes the call apart, `arguments.rs` converts its
//! values, and `dispatcher.rs` finds the code for their signature. `raddle._compiler` is called only
//! when there is no such code yet, so a *warm* launch, of a kernel that is already compiled, stays
//! in Rust.

mod arguments;
mod assumptions;
mod bindings;
mod compiler_support;
mod dispatcher;
mod hidden;
mod launcher;
pub mod per_segment;
pub mod raw_kernel;
mod signature;
mod structure;

pub use self::bindings::Bindings;
pub use self::compiler_support::{_cached, GpuProgram, launch_layout};
pub use self::dispatcher::Dispatcher;
pub use self::launcher::Launcher;
pub use self::structure::{Structure, is_constant};
