//! Describes GPUs, and lets a language binding release its interpreter's lock while a GPU call waits.

use raddle_core::{Device, Result};
pub use raddle_gpu::{set_blocking_hook, without_blocking_hook};

/// A GPU's name and limits. Sizes are in bytes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Properties {
    /// The vendor's name for the device.
    pub name: String,
    /// The device, its compiler and their versions.
    pub toolchain: String,
    /// The index of the device's OpenCL platform, or 0 for CUDA.
    pub platform: usize,
    /// The number of compute units (CUDA's multiprocessors).
    pub processors: usize,
    /// The most shared memory that a kernel can declare.
    pub shared_memory: usize,
    /// The most shared memory in a group, including what a launch adds.
    pub most_shared_memory: usize,
    /// The size of the device's memory.
    pub memory: usize,
    /// The free memory, or all of `memory` if the driver does not report it.
    pub free_memory: usize,
    /// The size of the largest single allocation.
    pub largest_block: usize,
    /// The most work-items in a group.
    pub largest_group: usize,
}

/// Opens a GPU and returns its properties.
pub fn properties(device: Device) -> Result<Properties> {
    let gpu = raddle_gpu::open(device)?;
    let profile = gpu.profile();
    Ok(Properties {
        name: profile.name.clone(),
        toolchain: profile.toolchain.clone(),
        platform: profile.platform,
        processors: profile.processors,
        shared_memory: profile.shared_memory,
        most_shared_memory: profile.most_shared_memory,
        memory: profile.memory,
        free_memory: gpu.free_memory()?.unwrap_or(profile.memory),
        largest_block: profile.largest_block,
        largest_group: profile.largest_group,
    })
}

/// Whether this thread's work on a GPU is being captured in a graph.
pub fn is_capturing(device: Device) -> Result<bool> {
    Ok(raddle_gpu::open(device)?.is_capturing())
}

/// Returns the definitions, source and name of each built-in kernel that a GPU has loaded, in the form
/// that [`cuda::compile`](super::cuda::compile) takes.
pub fn loaded_kernels() -> Vec<(String, String, &'static str)> {
    raddle_gpu::opened().into_iter().flat_map(raddle_gpu::Gpu::built_kernels).collect()
}
