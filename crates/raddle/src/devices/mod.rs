//! Lists the devices, and finds the backend for each. `gpu.rs` and `cuda.rs` have the GPU-specific
//! services that language bindings need.

pub mod cuda;
pub mod gpu;

use std::sync::OnceLock;

use raddle_core::{Backend, Device, During, Result};
use raddle_cpu::Cpu;

/// Lists the usable devices. This starts the GPU drivers, so a child that is forked later cannot
/// use a GPU.
pub fn devices() -> Vec<Device> {
    [Device::Cpu]
        .into_iter()
        .chain(search_gpus().into_iter().flatten().map(|(device, _)| device))
        .collect()
}

/// Lists each usable GPU with its vendor's name for it, and an error for each unusable GPU or
/// driver.
pub fn search_gpus() -> Vec<Result<(Device, String)>> {
    raddle_gpu::search()
}

/// Fails if one of raddle's environment variables has an invalid value.
pub fn check_environment() -> Result<()> {
    raddle_cpu::check_environment()
        .and(raddle_gpu::check_environment())
        .and(raddle_cache::check_environment())
        .and(default_device().map(drop))
}

/// Returns the device for new arrays: `RADDLE_DEVICE` as it was at the first call, or else the CPU.
pub fn default_device() -> Result<Device> {
    static DEFAULT: OnceLock<Result<Device>> = OnceLock::new();
    let read = || match std::env::var("RADDLE_DEVICE").unwrap_or_default().trim() {
        "" => Ok(Device::Cpu),
        name => name.parse().during("RADDLE_DEVICE"),
    };
    DEFAULT.get_or_init(read).clone()
}

/// Whether a device can compute in `float64` and `complex128`.
pub fn has_float64(device: Device) -> Result<bool> {
    backend(device).map(Backend::has_float64)
}

/// Waits until every device has finished its queued work.
pub fn synchronize() -> Result<()> {
    raddle_gpu::opened().into_iter().try_for_each(Backend::synchronize)
}

/// Releases the freed memory that raddle's allocators keep for reuse.
pub fn empty_cache() {
    raddle_gpu::opened().into_iter().for_each(Backend::empty_cache);
    Cpu.empty_cache();
}

pub(crate) fn backend(device: Device) -> Result<&'static dyn Backend> {
    match device {
        Device::Cpu => Ok(&Cpu),
        _ => Ok(raddle_gpu::open(device)?),
    }
}

pub(crate) fn backend_or_default(device: Option<Device>) -> Result<&'static dyn Backend> {
    backend(device.map_or_else(default_device, Ok)?)
}
