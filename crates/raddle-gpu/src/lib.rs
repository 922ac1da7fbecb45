//! raddle's [`Backend`](raddle_core::Backend) for GPUs, written once over a thin [`Driver`].
//!
//! CUDA and OpenCL are opened at run time. The kernels are the C files in `kernels/`; each is
//! compiled when it is first needed, and cached on disk.

mod backend;
mod drivers;
mod primitives;
mod runtime;
mod user_kernels;

pub use backend::Gpu;
pub use drivers::cuda::nvrtc::{CudaBuild, compile_for_cuda, search_packages_in};
pub use drivers::opencl::OpenCl;
pub use drivers::{
    Argument, Driver, Event, Function, Grid, Parameter, Passing, Pointer, Profile, Program,
};
pub use runtime::cache::CacheEntry;
pub use runtime::exit::shut_down;
pub use runtime::launch::operations::c_functions;
pub use runtime::registry::{
    Found, current_cuda_device, locate_cuda_memory, open, opened, search, wait_for_cuda_stream,
};
pub use runtime::settings::{check_environment, set_blocking_hook, without_blocking_hook};
pub use user_kernels::from_c::RawKernel;
pub use user_kernels::from_python::GeneratedKernel;
