//! NVIDIA's driver API. It uses the primary context and its default stream, as PyTorch and CuPy
//! do, so that their work and ours stay in order.

mod api;
mod headers;
mod kernel;
pub mod nvrtc;
mod signature;

use std::ffi::{CStr, c_int};

use raddle_core::{HostBytes, Result, error};

use super::{Driver, Event, Function, Pointer, Profile, Program};
use api::{Address, Api, Context, DEFAULT_STREAM, Handle};
use kernel::Kernel;
use nvrtc::Nvrtc;

/// The shared bytes that a group may have without asking the driver for more.
const USUAL_SHARED_BYTES: usize = 48 << 10;

/// An NVIDIA GPU, and the compiler for it.
pub struct Cuda {
    context: Context,
    card: Card,
}

/// A GPU that has no context yet.
pub struct Card {
    number: u32,
    nvrtc: &'static Nvrtc,
    architecture: i32,
    pub profile: Profile,
}

struct RecordedEvent {
    context: Context,
    handle: Handle,
}

/// Starts the driver, and gives the number of GPUs.
pub fn count() -> Result<usize> {
    let api = Api::get()?;
    // SAFETY: it may be called at any time.
    match unsafe { (api.init)(0) } {
        api::NO_DEVICE => return Ok(0),
        api::NOT_INITIALIZED => return Err(crate::runtime::registry::forked()),
        status => api.check(status)?,
    }
    // SAFETY: it writes only the count.
    api.query(|count| unsafe { (api.device_count)(count) }).map(|count| count as usize)
}

/// The number of the GPU that holds an address. The driver must have been started. If it needs a
/// context to answer, it gets that of `spare_gpu`.
pub fn locate(address: usize, spare_gpu: u32) -> Result<u32> {
    let (api, mut number) = (Api::get()?, 0_u32);
    // SAFETY: the driver checks the address, and writes one integer.
    let mut ask = |api: &Api| unsafe {
        let number = (&raw mut number).cast();
        (api.pointer_attribute)(number, api::POINTER_DEVICE_NUMBER, address as Address)
    };
    let mut status = ask(api);
    // The driver may want the thread to have a context. Any will do, but making one takes memory.
    if status == api::INVALID_CONTEXT {
        status = Context::primary(api, spare_gpu)?.status(ask);
    }
    match status {
        api::INVALID_VALUE => Err(error!(Value, "the address {address:#x} is not CUDA's memory")),
        _ => api.check(status).map(|()| number),
    }
}

/// The number of the GPU that the calling thread has chosen through another library, if any.
pub fn current() -> Option<u32> {
    let api = Api::get().ok()?;
    // SAFETY: each call writes one integer.
    let chosen = api.query(|device| unsafe { (api.current_device)(device) }).ok()?;
    // SAFETY: as above.
    let device = |number| api.query(|device| unsafe { (api.device)(device, number as c_int) });
    (0..count().ok()? as u32).find(|&number| device(number).ok() == Some(chosen))
}

/// Waits for another library's stream.
///
/// # Safety
/// `stream` must be a live stream, or the number of one of CUDA's default streams.
pub unsafe fn wait_for_stream(number: u32, stream: Handle) -> Result<()> {
    // SAFETY: the caller vouches for the stream.
    Context::primary(Api::get()?, number)?.run(|api| unsafe { (api.wait_for_stream)(stream) })
}

impl Card {
    /// `number` must be less than [`count`].
    pub fn new(number: usize) -> Result<Self> {
        let (api, mut name) = (Api::get()?, [0_u8; 256]);
        // SAFETY: each call writes only what it is pointed to.
        let (device, version, memory) = unsafe {
            let device = api.query(|device| (api.device)(device, number as c_int))?;
            api.check((api.device_name)(name.as_mut_ptr().cast(), 255, device))?;
            let version = api.query(|version| (api.version)(version))?;
            (device, version, api.query(|bytes| (api.device_memory)(bytes, device))?)
        };
        // SAFETY: as above.
        let attribute =
            |which| api.query(|value| unsafe { (api.device_attribute)(value, which, device) });
        let capability = 10 * attribute(api::DEVICE_CAPABILITY_MAJOR)?
            + attribute(api::DEVICE_CAPABILITY_MINOR)?;
        let (nvrtc, architecture) = Nvrtc::find(version / 1000, capability)?;
        let processors = attribute(api::DEVICE_PROCESSORS)? as usize;
        let opt_in_shared_bytes = attribute(api::DEVICE_OPT_IN_SHARED_BYTES)? as usize;
        let profile = Profile {
            name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into(),
            toolchain: format!("NVRTC {:?} sm_{architecture}", nvrtc.version),
            prelude: nvrtc::PRELUDE,
            largest_group: 1024,
            platform: 0,
            processors,
            shared_memory: USUAL_SHARED_BYTES,
            most_shared_memory: opt_in_shared_bytes.max(USUAL_SHARED_BYTES),
            argument_bytes: 4096,
            busy_groups: 8 * processors,
            memory,
            largest_block: memory,
            shares_host_memory: attribute(api::DEVICE_IS_INTEGRATED)? != 0,
            has_float64: true,
            has_atomics_64: true,
            has_inner_pointers: true,
            defers_frees: false,
        };
        Ok(Self { number: number as u32, nvrtc, architecture, profile })
    }

    pub fn open(self) -> Result<Cuda> {
        Ok(Cuda { context: Context::primary(Api::get()?, self.number)?, card: self })
    }
}

fn address(pointer: Pointer) -> Address {
    (pointer.block + pointer.offset) as Address
}

impl Driver for Cuda {
    fn profile(&self) -> Profile {
        self.card.profile.clone()
    }

    fn allocate(&self, bytes: usize) -> Result<usize> {
        // SAFETY: it writes only the address.
        let block = self.context.query(|api, block| unsafe { (api.allocate)(block, bytes) })?;
        Ok(block as usize)
    }

    unsafe fn free(&self, block: usize) {
        // These can only fail once the context is lost, and the block with it.
        let _ = self.wait();
        // SAFETY: the block is ours and will not be used again, and the queued work is done.
        let _ = self.context.run(|api| unsafe { (api.free)(block as Address) });
    }

    fn free_memory(&self) -> Result<Option<usize>> {
        // SAFETY: it writes only the two sizes.
        self.context.query(|api, free| unsafe { (api.memory_info)(free, &mut 0) }).map(Some)
    }

    unsafe fn zero(&self, at: Pointer, bytes: usize) -> Result<()> {
        // SAFETY: the bytes lie inside the block.
        self.context.run(|api| unsafe { (api.fill)(address(at), 0, bytes) })
    }

    unsafe fn upload(&self, bytes: HostBytes<'_>, to: Pointer) -> Result<()> {
        // SAFETY: the bytes fit inside the block, and the call has read them when it returns.
        self.context.run(|api| unsafe { (api.upload)(address(to), bytes.as_ptr(), bytes.len()) })
    }

    unsafe fn download(&self, from: Pointer, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: the bytes lie inside the block, and the call has written them when it returns.
        self.context
            .run(|api| unsafe { (api.download)(bytes.as_mut_ptr(), address(from), bytes.len()) })
    }

    fn compile(&self, program: Program<'_>) -> Result<Vec<u8>> {
        let build = self.card.nvrtc.compile(program, self.card.architecture)?;
        Ok(build.binary())
    }

    unsafe fn load(&self, binary: &[u8], _: &str) -> Result<Box<dyn Function>> {
        let most_shared_bytes = self.card.profile.most_shared_memory;
        // SAFETY: the binary is whole, and NVRTC built it for this GPU.
        Ok(Box::new(unsafe { Kernel::load(self.context, binary, most_shared_bytes) }?))
    }

    fn wait(&self) -> Result<()> {
        // SAFETY: the default stream is always there.
        self.context.run(|api| unsafe { (api.wait_for_stream)(DEFAULT_STREAM) })
    }

    fn wait_for_all_queues(&self) -> Result<()> {
        // SAFETY: it takes no arguments.
        self.context.run(|api| unsafe { (api.wait_for_context)() })
    }

    fn record_all_queues(&self) -> Result<Option<Box<dyn Event>>> {
        let context = self.context;
        let Some(record) = context.api.record_context else { return Ok(None) };
        // SAFETY: it writes only the handle.
        let handle = context.query(|api, handle| unsafe {
            (api.create_event)(handle, api::EVENT_WITHOUT_TIMING)
        })?;
        let event = RecordedEvent { context, handle };
        // SAFETY: the event was made in this context.
        context.run(|_| unsafe { record(context.handle, handle) })?;
        Ok(Some(Box::new(event)))
    }
}

impl Event for RecordedEvent {
    fn is_complete(&self) -> bool {
        // SAFETY: the event is ours until it is dropped.
        self.context.status(|api| unsafe { (api.query_event)(self.handle) }) == api::SUCCESS
    }

    fn delay_queue(&self) -> Result<()> {
        // SAFETY: as above.
        self.context.run(|api| unsafe { (api.delay_stream)(DEFAULT_STREAM, self.handle, 0) })
    }
}

impl Drop for RecordedEvent {
    fn drop(&mut self) {
        // SAFETY: the event is ours, and the driver keeps it while a stream still waits for it.
        self.context.status(|api| unsafe { (api.destroy_event)(self.handle) });
    }
}
