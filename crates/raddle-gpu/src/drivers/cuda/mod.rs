//! The [`Driver`] for NVIDIA's GPUs. It uses the primary context and the default stream, as PyTorch
//! and CuPy do, so that their work and raddle's stay in order.
//!
//! `api.rs` binds the driver library and `nvrtc.rs` the compiler. Both are opened at run time.

mod api;
mod cublas;
pub mod device;
mod event;
mod headers;
pub mod interop;
mod kernel;
pub mod nvrtc;
mod signature;

use raddle_core::{HostBytes, Result};

use super::{Blas, Driver, Event, LoadedKernel, Pointer, Profile, Program};
use api::{Address, Api, Context, DEFAULT_STREAM, address};
use cublas::Cublas;
use device::DeviceInfo;
use event::RecordedEvent;
use kernel::CudaKernel;

/// An NVIDIA GPU that is open.
pub struct Cuda {
    context: Context,
    device: DeviceInfo,
}

impl Cuda {
    pub fn open(device: DeviceInfo) -> Result<Self> {
        Ok(Self { context: Context::primary(Api::get()?, device.number)?, device })
    }
}

impl Driver for Cuda {
    fn profile(&self) -> Profile {
        self.device.profile.clone()
    }

    fn allocate(&self, bytes: usize) -> Result<usize> {
        // SAFETY: the call writes only the address.
        let block = self.context.query(|api, block| unsafe { (api.allocate)(block, bytes) })?;
        Ok(block as usize)
    }

    unsafe fn free(&self, block: usize) {
        // The wait and the free fail only if the context is lost, and then the block is gone too.
        let _ = self.wait();
        // SAFETY: the caller guarantees that this driver allocated the block and that nothing will
        // use it again. The queued work is done.
        let _ = self.context.run(|api| unsafe { (api.free)(block as Address) });
    }

    fn free_memory(&self) -> Result<Option<usize>> {
        // SAFETY: the call writes only the two sizes.
        self.context.query(|api, free| unsafe { (api.memory_info)(free, &mut 0) }).map(Some)
    }

    unsafe fn zero(&self, at: Pointer, bytes: usize) -> Result<()> {
        // SAFETY: the caller guarantees that the bytes lie inside a live block.
        self.context.run(|api| unsafe { (api.fill)(address(at), 0, bytes) })
    }

    unsafe fn upload(&self, bytes: HostBytes<'_>, to: Pointer) -> Result<()> {
        // SAFETY: the caller guarantees that the bytes fit inside a live block. The call has
        // finished reading the host's bytes when it returns.
        self.context.run(|api| unsafe { (api.upload)(address(to), bytes.as_ptr(), bytes.len()) })
    }

    unsafe fn download(&self, from: Pointer, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: the caller guarantees that the bytes lie inside a live block. The call has
        // finished writing the host's bytes when it returns.
        self.context
            .run(|api| unsafe { (api.download)(bytes.as_mut_ptr(), address(from), bytes.len()) })
    }

    fn compile(&self, program: Program<'_>) -> Result<Vec<u8>> {
        let build = self.device.nvrtc.compile(program, self.device.architecture)?;
        Ok(build.to_binary())
    }

    unsafe fn load(&self, binary: &[u8], _: &str) -> Result<Box<dyn LoadedKernel>> {
        let most_shared_bytes = self.device.profile.most_shared_memory;
        // SAFETY: the caller guarantees that the binary is undamaged and was built for this GPU.
        Ok(Box::new(unsafe { CudaKernel::load(self.context, binary, most_shared_bytes) }?))
    }

    fn open_blas(&self) -> Result<Option<Box<dyn Blas>>> {
        Ok(Cublas::open(self.context, &self.device)?.map(|cublas| Box::new(cublas) as _))
    }

    fn wait(&self) -> Result<()> {
        // SAFETY: the default stream always exists.
        self.context.run(|api| unsafe { (api.wait_for_stream)(DEFAULT_STREAM) })
    }

    fn wait_for_all_queues(&self) -> Result<()> {
        // SAFETY: the call takes no arguments, and `run` makes the context current.
        self.context.run(|api| unsafe { (api.wait_for_context)() })
    }

    fn record_all_queues(&self) -> Result<Option<Box<dyn Event>>> {
        RecordedEvent::after_all_streams(self.context)
    }
}
