//! Finds the backend behind a device's name.

use std::sync::OnceLock;

use raddle_core::{Backend, Device, During, Result, error};
use raddle_cpu::Cpu;

/// The devices that can be used.
pub fn devices() -> Vec<Device> {
    vec![Device::Cpu]
}

/// Where arrays go unless told otherwise: `RADDLE_DEVICE` as it is at first use, or else the CPU.
pub fn default_device() -> Result<Device> {
    static DEFAULT: OnceLock<Result<Device>> = OnceLock::new();
    let read = || match std::env::var("RADDLE_DEVICE").unwrap_or_default().trim() {
        "" => Ok(Device::Cpu),
        name => name.parse().during("RADDLE_DEVICE"),
    };
    DEFAULT.get_or_init(read).clone()
}

/// Waits until every device has finished its queued work.
pub fn synchronize() -> Result<()> {
    devices().into_iter().try_for_each(|device| backend(device)?.synchronize())
}

/// Returns the memory that raddle keeps for reuse to the system.
pub fn empty_cache() {
    devices().into_iter().flat_map(backend).for_each(Backend::empty_cache);
}

pub(crate) fn backend(device: Device) -> Result<&'static dyn Backend> {
    match device {
        Device::Cpu => Ok(&Cpu),
        _ => Err(error!(Device, "there is no {device}: this version of raddle runs on cpu only")),
    }
}

pub(crate) fn backend_or_default(device: Option<Device>) -> Result<&'static dyn Backend> {
    backend(device.map_or_else(default_device, Ok)?)
}
