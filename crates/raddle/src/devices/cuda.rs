//! What a language binding needs to share memory with other CUDA libraries, and to use NVRTC.

use raddle_core::{Device, Result};
pub use raddle_gpu::{
    Allocator, CudaBuild, compile_for_cuda as compile, current_cuda_device as current_device,
    locate_cuda_memory as device_of_address, scope_stream,
    search_packages_in as search_for_nvrtc_in, wait_for_cuda_stream as wait_for_stream,
};

/// Runs `work`, during which this thread's calls on `device` use another library's stream and
/// allocator. See [`raddle_gpu::Gpu::on_stream`].
///
/// # Safety
/// The conditions of [`raddle_gpu::Gpu::on_stream`] apply.
pub unsafe fn on_stream<T>(
    device: Device,
    stream: usize,
    allocator: Allocator,
    work: impl FnOnce() -> T,
) -> Result<T> {
    // SAFETY: the caller meets the same conditions.
    unsafe { raddle_gpu::open(device)?.on_stream(stream, allocator, work) }
}
