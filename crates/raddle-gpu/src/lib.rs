//! raddle's [`Backend`](raddle_core::Backend) for GPUs, written once over a thin [`Driver`].
//!
//! CUDA and OpenCL are opened at run time. The kernels are the C files in `kernels/`; each is
//! compiled when it is first needed, and cached on disk.
//!
//! Each layer uses only the layers listed before it:
//! - `drivers`: the calls that differ between CUDA and OpenCL.
//! - `runtime`: an open device, with its memory, compiling and launching.
//! - `primitives`: the host code of each kernel, in folders that match those of `kernels/`.
//! - `backend.rs`, which routes the `Backend` trait to the primitives, and `user_kernels`.

mod backend;
mod drivers;
mod lock;
mod primitives;
mod runtime;
mod user_kernels;

pub use drivers::cuda::nvrtc::{CudaBuild, compile_for_cuda, search_packages_in};
pub use drivers::opencl::OpenCl;
pub use drivers::{
    Argument, Blas, Driver, Event, Grid, LoadedKernel, MatrixProducts, MatrixStack, Parameter,
    Passing, Pointer, Profile, Program, Streams,
};
pub use runtime::Gpu;
pub use runtime::blocking::{set_blocking_hook, without_blocking_hook};
pub use runtime::launch::operations::c_functions;
pub use runtime::registry::{
    Found, current_cuda_device, locate_cuda_memory, open, opened, search, shut_down,
    wait_for_cuda_stream,
};
pub use runtime::scope::{Allocator, scope_stream};
pub use runtime::settings::check_environment;
pub use user_kernels::{GeneratedKernel, RawKernel};
