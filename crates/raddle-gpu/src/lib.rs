//! raddle's [`Backend`](raddle_core::Backend) for GPUs, written once over a thin [`Driver`].
//!
//! CUDA and OpenCL are opened at run time. The kernels are the C files in `kernels/`; each is
//! compiled when it is first needed, and cached on disk.

mod drivers;
mod generated;
mod gpu;
mod primitives;
mod raw;
mod registry;
mod runtime;

pub use drivers::cuda::nvrtc::{CudaBuild, compile_for_cuda, search_packages_in};
pub use drivers::opencl::OpenCl;
pub use drivers::{
    Argument, Driver, Event, Function, Grid, Parameter, Passing, Pointer, Profile, Program,
};
pub use generated::GeneratedKernel;
pub use gpu::Gpu;
pub use raw::RawKernel;
pub use registry::{
    Found, current_cuda_device, locate_cuda_memory, open, opened, search, wait_for_cuda_stream,
};
pub use runtime::cache::CacheEntry;
pub use runtime::exit::shut_down;
pub use runtime::settings::{check_environment, set_blocking_hook, without_blocking_hook};
