//! The [`Driver`] for OpenCL 1.2 or later, through the loader that the system has installed.

mod context;
pub mod device;
mod error;
mod kernel;
mod program;
mod signature;
mod thread_exit;

use std::ptr::{null, null_mut};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use cl3::command_queue as queue;
use cl3::types::CL_BLOCKING;
use raddle_core::{HostBytes, Result};

use super::binary::KernelBinary;
use super::{Driver, LoadedKernel, Pointer, Profile, Program};
use crate::lock::lock;
use context::OpenClContext;
use device::{DeviceInfo, devices};
use error::{failure, queued};
use kernel::OpenClKernel;
use program::BuiltProgram;

/// An OpenCL device that is open, with a context and a queue.
pub struct OpenCl(Arc<OpenClContext>);

impl OpenCl {
    /// Opens the device of this number, with a queue of its own.
    pub fn new(number: usize) -> Result<Self> {
        let missing = || raddle_core::error!(Device, "there is no opencl:{number}");
        Self::open(devices()?.into_iter().nth(number).ok_or_else(missing)??)
    }

    pub(crate) fn open(device: DeviceInfo) -> Result<Self> {
        Ok(Self(Arc::new(OpenClContext::new(device)?)))
    }
}

impl Driver for OpenCl {
    fn profile(&self) -> Profile {
        self.0.device.profile.clone()
    }

    fn allocate(&self, bytes: usize) -> Result<usize> {
        let context = &self.0;
        // Drivers may put off allocating until a buffer's first use, when running out of memory
        // cannot be recovered from. This flag, and the migration below, make them allocate now.
        let flags = if context.device.profile.shares_host_memory {
            cl3::memory::CL_MEM_ALLOC_HOST_PTR
        } else {
            0
        };
        // SAFETY: no host memory is passed.
        let buffer =
            unsafe { cl3::memory::create_buffer(context.handle as _, flags, bytes, null_mut()) }
                .map_err(failure)?;
        let block = context.next_address.fetch_add(bytes.next_multiple_of(4096), Relaxed);
        lock(&context.buffers).insert(block, buffer as usize);
        // SAFETY: the buffer is live. If the migration fails, the block is freed before anything
        // else has its address.
        unsafe {
            let flags = cl3::memory::CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED;
            queued(queue::enqueue_migrate_mem_object(
                context.queue as _,
                1,
                &buffer,
                flags,
                0,
                null(),
            ))
            .inspect_err(|_| self.free(block))?;
        }
        Ok(block)
    }

    unsafe fn free(&self, block: usize) {
        let buffer = lock(&self.0.buffers).remove(&block);
        // SAFETY: this releases the reference that `allocate` created. Queued commands hold
        // references of their own.
        let _ = buffer.map(|buffer| unsafe { cl3::memory::release_mem_object(buffer as _) });
    }

    fn native_handle(&self, block: usize) -> usize {
        self.0.buffer(block) as usize
    }

    unsafe fn zero(&self, at: Pointer, bytes: usize) -> Result<()> {
        // Drivers write one copy of the pattern at a time, so use the widest that is aligned.
        let (pattern, size) = ([0_u128], 1 << (bytes | at.offset | 16).trailing_zeros());
        // SAFETY: OpenCL checks the range, and copies the pattern before it returns.
        queued(unsafe {
            queue::enqueue_fill_buffer(
                self.0.queue as _,
                self.0.buffer(at.block),
                pattern.as_ptr().cast(),
                size,
                at.offset,
                bytes,
                0,
                null(),
            )
        })
    }

    unsafe fn upload(&self, bytes: HostBytes<'_>, to: Pointer) -> Result<()> {
        // SAFETY: OpenCL checks the range, and the call blocks until it has read the bytes.
        queued(unsafe {
            queue::enqueue_write_buffer(
                self.0.queue as _,
                self.0.buffer(to.block),
                CL_BLOCKING,
                to.offset,
                bytes.len(),
                bytes.as_ptr().cast(),
                0,
                null(),
            )
        })
    }

    unsafe fn download(&self, from: Pointer, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: OpenCL checks the range, and the call blocks until it has written the bytes.
        queued(unsafe {
            queue::enqueue_read_buffer(
                self.0.queue as _,
                self.0.buffer(from.block),
                CL_BLOCKING,
                from.offset,
                bytes.len(),
                bytes.as_mut_ptr().cast(),
                0,
                null(),
            )
        })
    }

    fn compile(&self, program: Program<'_>) -> Result<Vec<u8>> {
        let built = BuiltProgram::from_source(&self.0, program)?;
        let code = &built.binary()?;
        // OpenCL need only report parameters for a program built from source, so they are found
        // now and stored with the code.
        let parameters = signature::parameters(&self.0, &built, program)?;
        Ok(KernelBinary { symbol: program.name, parameters, code }.to_bytes())
    }

    unsafe fn load(&self, binary: &[u8], name: &str) -> Result<Box<dyn LoadedKernel>> {
        let KernelBinary { symbol, parameters, code } = KernelBinary::parse(binary)?;
        // SAFETY: the caller guarantees that the binary is undamaged and was built for this device.
        let program = unsafe { BuiltProgram::from_binary(&self.0, code, name) }?;
        Ok(Box::new(OpenClKernel::new(&self.0, &program, symbol, parameters)?))
    }

    fn wait(&self) -> Result<()> {
        queue::finish(self.0.queue as _).map_err(failure)
    }
}
