//! Arrays that are lent to other libraries.

use std::sync::Arc;

use raddle_core::{Device, Result};
use raddle_gpu::Gpu;

use crate::Array;

/// Keeps an array's memory alive for another library.
pub struct Loan {
    array: Array,
    /// The array's GPU, if the borrower works on another stream than raddle's.
    other_stream_on: Option<&'static Gpu>,
    /// Whether raddle allocated the memory.
    is_own_memory: bool,
}

impl Array {
    /// Lends its memory. On a GPU, raddle will not reuse that memory until the work that other
    /// libraries have queued by then is done, on whichever stream.
    ///
    /// With `to_other_stream`, raddle's work after the end of the loan also follows the borrower's.
    pub fn lend(&self, to_other_stream: bool) -> Result<Loan> {
        let gpu = match self.device() {
            Device::Cpu => None,
            device => Some(raddle_gpu::open(device)?),
        };
        Ok(Loan {
            array: self.clone(),
            other_stream_on: gpu.filter(|_| to_other_stream),
            is_own_memory: gpu.map_or(Ok(false), |gpu| gpu.mark_exported(self.view.buffer()))?,
        })
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        let Some(gpu) = self.other_stream_on else { return };
        if !self.is_own_memory {
            // The memory's owner may reuse it at once, on a stream that raddle cannot delay.
            // If the device has failed, nothing is using it.
            let _ = gpu.wait_for_all_queues();
        } else if Arc::strong_count(self.array.view.buffer()) > 1 {
            gpu.follow_other_queues();
        }
    }
}
