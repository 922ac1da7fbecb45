//! The OpenCL objects of one open device, which its driver and its kernels share.

use std::collections::HashMap;
use std::ptr::{null, null_mut};
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;

use cl3::command_queue::create_command_queue;
use cl3::context::create_context;
use cl3::types::cl_mem;
use raddle_core::Result;

use super::device::DeviceInfo;
use super::error::failure;
use crate::lock::lock;

/// A context with one in-order queue. OpenCL lets any thread use a handle, so handles are held as
/// integers, which are `Send`.
pub struct OpenClContext {
    pub device: DeviceInfo,
    pub handle: usize,
    pub queue: usize,
    /// The `cl_mem` of each block, by address. OpenCL buffers have no addresses, so each block is
    /// given a made-up range.
    pub buffers: Mutex<HashMap<usize, usize>>,
    pub next_address: AtomicUsize,
}

impl OpenClContext {
    pub fn new(device: DeviceInfo) -> Result<Self> {
        let context =
            create_context(&[device.handle as _], null(), None, null_mut()).map_err(failure)?;
        // SAFETY: the context was created for this device.
        let queue =
            unsafe { create_command_queue(context, device.handle as _, 0) }.map_err(failure)?;
        Ok(Self {
            device,
            handle: context as usize,
            queue: queue as usize,
            buffers: Mutex::default(),
            next_address: AtomicUsize::new(4096),
        })
    }

    /// Returns the buffer of the block at an address, or null if no block starts there.
    pub fn buffer(&self, block: usize) -> cl_mem {
        lock(&self.buffers).get(&block).map_or(null_mut(), |&buffer| buffer as _)
    }
}
