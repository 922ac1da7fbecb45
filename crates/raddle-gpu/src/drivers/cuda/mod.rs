//! The [`Driver`] for NVIDIA's GPUs. It uses the primary context, as PyTorch and CuPy do, and the
//! stream that `queue.rs` chooses.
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
mod queue;
mod signature;

use raddle_core::{HostBytes, Result};

use super::{Blas, Driver, Event, LoadedKernel, Pointer, Profile, Program, Streams};
use api::{Address, Api, Context, DEFAULT_STREAM, SUCCESS, address};
use cublas::Cublas;
use device::DeviceInfo;
use event::RecordedEvent;
use kernel::CudaKernel;
use queue::Queue;

/// An NVIDIA GPU that is open.
pub struct Cuda {
    context: Context,
    queue: &'static Queue,
    device: DeviceInfo,
}

impl Cuda {
    pub fn open(device: DeviceInfo) -> Result<Self> {
        let context = Context::primary(Api::get()?, device.number)?;
        Ok(Self { context, queue: Box::leak(Box::new(Queue::new(context))), device })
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
        // The call fails only if the context is lost, and then the block is gone too.
        // SAFETY: the caller guarantees that this driver allocated the block, that the work on it is
        // done, and that nothing will use it again.
        let _ = self.context.run(|api| unsafe { (api.free)(block as Address) });
    }

    fn free_memory(&self) -> Result<Option<usize>> {
        // SAFETY: the call writes only the two sizes.
        self.context.query(|api, free| unsafe { (api.memory_info)(free, &mut 0) }).map(Some)
    }

    unsafe fn zero(&self, at: Pointer, bytes: usize) -> Result<()> {
        // SAFETY: the caller guarantees that the bytes lie inside a live block.
        self.queue.submit(|api, stream| unsafe { (api.fill)(address(at), 0, bytes, stream) })
    }

    unsafe fn upload(&self, bytes: HostBytes<'_>, to: Pointer) -> Result<()> {
        let (to, from, len) = (address(to), bytes.as_ptr(), bytes.len());
        if self.queue.uncaptured_stream()? == DEFAULT_STREAM {
            // SAFETY: the caller guarantees that the bytes fit inside a live block. The call has
            // finished reading the host's bytes when it returns.
            return self.queue.submit(|api, _| unsafe { (api.upload)(to, from, len) });
        }
        // SAFETY: the bytes fit as above, and the wait lets the copy finish reading them.
        self.queue.finish_with(|api, stream| unsafe {
            match (api.queue_upload)(to, from, len, stream) {
                SUCCESS => (api.wait_for_stream)(stream),
                failure => failure,
            }
        })
    }

    unsafe fn download(&self, from: Pointer, bytes: &mut [u8]) -> Result<()> {
        let (to, from, len) = (bytes.as_mut_ptr(), address(from), bytes.len());
        // SAFETY: the caller guarantees that the bytes lie inside a live block. On either path, the
        // host's bytes have been written when the closure returns.
        self.queue.finish_with(|api, stream| unsafe {
            if stream == DEFAULT_STREAM {
                return (api.download)(to, from, len);
            }
            match (api.queue_download)(to, from, len, stream) {
                SUCCESS => (api.wait_for_stream)(stream),
                failure => failure,
            }
        })
    }

    fn compile(&self, program: Program<'_>) -> Result<Vec<u8>> {
        let build = self.device.nvrtc.compile(program, self.device.architecture)?;
        Ok(build.to_binary())
    }

    unsafe fn load(&self, binary: &[u8], _: &str) -> Result<Box<dyn LoadedKernel>> {
        let most_shared_bytes = self.device.profile.most_shared_memory;
        // SAFETY: the caller guarantees that the binary is undamaged and was built for this GPU.
        Ok(Box::new(unsafe { CudaKernel::load(self.queue, binary, most_shared_bytes) }?))
    }

    fn open_blas(&self) -> Result<Option<Box<dyn Blas>>> {
        // cuBLAS allocates memory when it starts, which a capture forbids.
        self.queue.uncaptured_stream()?;
        Ok(Cublas::open(self.queue, &self.device)?.map(|cublas| Box::new(cublas) as _))
    }

    fn wait(&self) -> Result<()> {
        self.queue.wait()
    }

    fn wait_for_all_queues(&self) -> Result<()> {
        // SAFETY: the call takes no arguments, and `finish_with` makes the context current.
        self.queue.finish_with(|api, _| unsafe { (api.wait_for_context)() })
    }

    fn record_all_queues(&self) -> Result<Option<Box<dyn Event>>> {
        self.queue.uncaptured_stream()?;
        Ok(RecordedEvent::after_all_streams(self.context)?.map(|event| Box::new(event) as _))
    }

    fn streams(&self) -> Option<&dyn Streams> {
        Some(self.queue)
    }
}
