//! The only code that differs between CUDA and OpenCL: memory, compiling and launching, with no
//! knowledge of array operations. `interface.rs` has the traits that `cuda` and `opencl` implement.

mod binary;
mod blas;
pub mod cuda;
pub mod fork;
mod interface;
pub mod opencl;
mod parameter;
mod profile;

pub use blas::{Blas, MatrixProducts, MatrixStack};
pub use interface::{Argument, Driver, Event, Grid, LoadedKernel, Pointer, Program, Streams};
pub use parameter::{Parameter, Passing};
pub use profile::Profile;
use raddle_core::Result;

fn c_string(text: &str) -> Result<std::ffi::CString> {
    std::ffi::CString::new(text).map_err(|nul| {
        raddle_core::error!(Value, "C text cannot hold the NUL at byte {}", nul.nul_position())
    })
}
