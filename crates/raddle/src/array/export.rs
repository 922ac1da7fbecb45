//! Exports an array's memory to another library, for DLPack and `__cuda_array_interface__`.

use std::sync::Arc;

use raddle_core::{Device, Result};
use raddle_gpu::Gpu;

use super::Array;

/// Keeps an exported array's memory alive. Drop it when the other library has finished with the
/// memory.
pub struct Loan {
    array: Array,
    /// The array's GPU, if the other library uses a different stream from raddle's.
    gpu_with_other_stream: Option<&'static Gpu>,
    /// Whether raddle allocated the memory.
    is_raddle_memory: bool,
}

impl Array {
    /// Exports the array's memory. On a GPU, once the memory is freed, raddle does not reuse it
    /// until all the work queued before then, on any stream, has finished.
    ///
    /// Set `to_other_stream` if the other library uses its own stream. After the returned guard is
    /// dropped, raddle's later work then waits for the work on that stream.
    pub fn lend(&self, to_other_stream: bool) -> Result<Loan> {
        let gpu = match self.device() {
            Device::Cpu => None,
            device => Some(raddle_gpu::open(device)?),
        };
        Ok(Loan {
            array: self.clone(),
            gpu_with_other_stream: gpu.filter(|_| to_other_stream),
            is_raddle_memory: gpu.map_or(Ok(false), |gpu| gpu.mark_exported(self.view.buffer()))?,
        })
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        let Some(gpu) = self.gpu_with_other_stream else { return };
        if !self.is_raddle_memory {
            // A third library owns the memory and may reuse it at once, on a stream that raddle
            // cannot delay. An error can be ignored, because a failed device no longer uses the
            // memory.
            let _ = gpu.wait_for_all_queues();
        } else if Arc::strong_count(self.array.view.buffer()) > 1 {
            // Other arrays still refer to the buffer, so their later work must see the writes of
            // the other library.
            gpu.follow_other_queues();
        }
    }
}

impl Array {
    /// Returns the address of the element at index zero on every axis, or `None` for a GPU array.
    pub fn host_address(&self) -> Option<*mut u8> {
        (self.device() == Device::Cpu)
            .then(|| std::ptr::with_exposed_provenance_mut(self.view.address()))
    }

    /// Locates the element at index zero on every axis, for another library. Returns `(address,
    /// 0)`, or for OpenCL `(buffer handle, byte offset)`. The data is valid once raddle's queued
    /// work has finished.
    pub fn device_address(&self) -> Result<(usize, usize)> {
        match self.device() {
            device @ Device::OpenCl(_) => raddle_gpu::open(device)?.native_location(&self.view),
            _ => Ok((self.view.address(), 0)),
        }
    }
}
