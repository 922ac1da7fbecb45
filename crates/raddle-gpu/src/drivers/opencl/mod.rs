//! OpenCL 1.2 or later, through whichever loader the system has.

mod signature;

use std::cell::RefCell;
use std::collections::HashMap;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use cl3::command_queue as queue;
use cl3::device::*;
use cl3::error_codes::*;
use cl3::kernel::*;
use cl3::program::*;
use cl3::types::{CL_BLOCKING, cl_device_id, cl_event, cl_mem};
use raddle_core::{Error, HostBytes, Result, ensure, error};

use super::{Argument, Driver, Function, Grid, Parameter, Pointer, Profile, Program, c_string};
use crate::runtime::lock;

/// An OpenCL device with a context and a queue.
pub struct OpenCl(Arc<Session>);

/// Handles are kept as integers, as OpenCL lets any thread use them.
struct Session {
    card: Card,
    context: usize,
    queue: usize,
    /// A buffer has no address, so each gets a made-up range.
    buffers: Mutex<HashMap<usize, usize>>,
    next_address: AtomicUsize,
}

/// A device that has no context yet.
pub struct Card {
    handle: usize,
    options: &'static str,
    pub profile: Profile,
}

/// Releases a program when it is dropped.
struct BuiltProgram(cl3::types::cl_program);

struct Kernel {
    session: Arc<Session>,
    /// Its arguments are state, so setting them and launching must not interleave.
    handle: Mutex<usize>,
    parameters: Vec<Parameter>,
}

/// Finishes a queue when the thread that launched on it ends. PoCL compiles a launch on a thread of
/// its own, which crashes if `exit` destroys the compiler meanwhile. An `atexit` handler would come
/// too late, as the compiler registers destructors after it; a thread's own run before them all.
struct Finisher {
    queue: usize,
    /// A forked child has the queue, but not the threads that serve it.
    process: u32,
}

thread_local! {
    static FINISHERS: RefCell<Vec<Finisher>> = const { RefCell::new(Vec::new()) };
}

fn finish_with_this_thread(queue: usize) {
    // This fails only on a thread that is ending already.
    let _ = FINISHERS.try_with(|finishers| {
        let mut finishers = finishers.borrow_mut();
        if finishers.iter().all(|finisher| finisher.queue != queue) {
            finishers.push(Finisher { queue, process: std::process::id() });
        }
    });
}

fn failure(code: i32) -> Error {
    match code {
        CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_OUT_OF_HOST_MEMORY | CL_INVALID_BUFFER_SIZE => {
            error!(Memory, "the device is out of memory ({})", error_text(code))
        }
        _ => error!(Device, "OpenCL failed with {} ({code})", error_text(code)),
    }
}

/// Forgets the event of a queued command.
fn queued(event: Result<cl_event, i32>) -> Result<()> {
    // SAFETY: the event is new, and nothing else has it.
    event.and_then(|event| unsafe { cl3::event::release_event(event) }).map_err(failure)
}

/// The devices of all platforms, in the loader's order.
pub fn cards() -> Result<Vec<Result<Card>>> {
    let platforms = cl3::platform::get_platform_ids().map_err(|code| {
        let missing = if code == DLOPEN_RUNTIME_LOAD_FAILED { "libOpenCL.so" } else { "OpenCL platform" };
        error!(Device, "no {missing} was found; install the OpenCL driver of your GPU, or PoCL (Debian: pocl-opencl-icd)")
    })?;
    // One broken platform should not hide the others.
    let cards = platforms.into_iter().enumerate().flat_map(|(number, platform)| {
        let handles = get_device_ids(platform, CL_DEVICE_TYPE_ALL).unwrap_or_default();
        handles.into_iter().map(move |handle| Card::new(handle, number))
    });
    Ok(cards.collect())
}

impl Card {
    fn new(handle: cl_device_id, platform: usize) -> Result<Self> {
        let info = |which| get_device_info(handle, which).map_err(failure);
        let text = |which| info(which).map(|text| String::from(text).trim().to_owned());
        let (name, version, extensions) =
            (text(CL_DEVICE_NAME)?, text(CL_DEVICE_VERSION)?, text(CL_DEVICE_EXTENSIONS)?);
        let largest_group = info(CL_DEVICE_MAX_WORK_GROUP_SIZE)?.to_size();
        let is_old = version.starts_with("OpenCL 1.0") || version.starts_with("OpenCL 1.1");
        ensure!(
            !is_old && largest_group >= 64,
            Device,
            "{name} has {version} and groups of {largest_group}; raddle needs OpenCL 1.2 and groups of 64"
        );
        let rounds_correctly =
            info(CL_DEVICE_SINGLE_FP_CONFIG)?.to_ulong() & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT != 0;
        let processors = info(CL_DEVICE_MAX_COMPUTE_UNITS)?.to_uint() as usize;
        let shared_memory = info(CL_DEVICE_LOCAL_MEM_SIZE)?.to_ulong() as usize;
        let profile = Profile {
            toolchain: format!("{name}, {version}, {}", text(CL_DRIVER_VERSION)?),
            name,
            prelude: include_str!("../../../kernels/prelude/opencl.h"),
            largest_group,
            platform,
            processors,
            shared_memory,
            most_shared_memory: shared_memory,
            argument_bytes: info(CL_DEVICE_MAX_PARAMETER_SIZE)?.to_size(),
            busy_groups: 8 * processors,
            memory: info(CL_DEVICE_GLOBAL_MEM_SIZE)?.to_ulong() as usize,
            largest_block: info(CL_DEVICE_MAX_MEM_ALLOC_SIZE)?.to_ulong() as usize,
            shares_host_memory: info(CL_DEVICE_HOST_UNIFIED_MEMORY)?.to_uint() != 0,
            has_float64: extensions.contains("cl_khr_fp64"),
            has_atomics_64: extensions.contains("cl_khr_int64_extended_atomics"),
            has_inner_pointers: false,
            defers_frees: true,
        };
        let options = match rounds_correctly {
            true => "-w -cl-kernel-arg-info -cl-fp32-correctly-rounded-divide-sqrt",
            false => "-w -cl-kernel-arg-info",
        };
        Ok(Self { handle: handle as usize, options, profile })
    }

    pub fn open(self) -> Result<OpenCl> {
        let context = cl3::context::create_context(&[self.handle as _], null(), None, null_mut())
            .map_err(failure)?;
        // SAFETY: the context is for this device.
        let queue = unsafe { queue::create_command_queue(context, self.handle as _, 0) }
            .map_err(failure)?;
        Ok(OpenCl(Arc::new(Session {
            card: self,
            context: context as usize,
            queue: queue as usize,
            buffers: Mutex::default(),
            next_address: AtomicUsize::new(4096),
        })))
    }
}

impl OpenCl {
    /// Opens the device of this number, with a queue of its own.
    pub fn new(number: usize) -> Result<Self> {
        let card = cards()?.into_iter().nth(number);
        card.ok_or_else(|| error!(Device, "there is no opencl:{number}"))??.open()
    }

    fn build_source(&self, program: Program<'_>) -> Result<BuiltProgram> {
        c_string(program.source)?;
        let created = create_program_with_source(self.0.context as _, &[program.source]);
        self.0.build(created, program.name, program.options)
    }

    /// The kernel keeps its program alive.
    fn kernel(
        &self,
        program: &BuiltProgram,
        name: &str,
        parameters: Vec<Parameter>,
    ) -> Result<Kernel> {
        let handle = create_kernel(program.0, &c_string(name)?).map_err(|code| match code {
            CL_INVALID_KERNEL_NAME => error!(Kernel, "the source has no kernel named {name:?}"),
            _ => failure(code),
        })?;
        Ok(Kernel { session: self.0.clone(), handle: Mutex::new(handle as usize), parameters })
    }
}

impl Session {
    /// Null for an address that is not a block's.
    fn buffer(&self, pointer: Pointer) -> cl_mem {
        lock(&self.buffers).get(&pointer.block).map_or(null_mut(), |&buffer| buffer as _)
    }

    fn build(
        &self,
        program: Result<cl3::types::cl_program, i32>,
        name: &str,
        options: &[String],
    ) -> Result<BuiltProgram> {
        let (program, device) = (BuiltProgram(program.map_err(failure)?), self.card.handle as _);
        let options = c_string(&format!("{} {}", self.card.options, options.join(" ")))?;
        match build_program(program.0, &[device], &options, None, null_mut()) {
            Err(CL_BUILD_PROGRAM_FAILURE | CL_INVALID_BUILD_OPTIONS) => {
                let log = String::from(
                    get_program_build_info(program.0, device, CL_PROGRAM_BUILD_LOG)
                        .map_err(failure)?,
                );
                Err(error!(Kernel, "OpenCL could not build {name:?}:\n{}", log.trim_end()))
            }
            built => built.map(|()| program).map_err(failure),
        }
    }
}

impl Driver for OpenCl {
    fn profile(&self) -> Profile {
        self.0.card.profile.clone()
    }

    fn allocate(&self, bytes: usize) -> Result<usize> {
        let session = &self.0;
        // Memory is otherwise only taken at first use, where running out cannot be recovered from.
        let flags = if session.card.profile.shares_host_memory {
            cl3::memory::CL_MEM_ALLOC_HOST_PTR
        } else {
            0
        };
        // SAFETY: no host memory is passed.
        let buffer =
            unsafe { cl3::memory::create_buffer(session.context as _, flags, bytes, null_mut()) }
                .map_err(failure)?;
        let block = session.next_address.fetch_add(bytes.next_multiple_of(4096), Relaxed);
        lock(&session.buffers).insert(block, buffer as usize);
        // SAFETY: the buffer is new, and freed again if it cannot be placed.
        unsafe {
            let flags = cl3::memory::CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED;
            queued(queue::enqueue_migrate_mem_object(
                session.queue as _,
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
        // SAFETY: the buffer is ours, and queued commands hold references of their own.
        let _ = buffer.map(|buffer| unsafe { cl3::memory::release_mem_object(buffer as _) });
    }

    fn native_handle(&self, block: usize) -> usize {
        self.0.buffer(Pointer { block, offset: 0 }) as usize
    }

    unsafe fn zero(&self, at: Pointer, bytes: usize) -> Result<()> {
        // Drivers fill one pattern at a time.
        let (pattern, size) = ([0_u128], 1 << (bytes | at.offset | 16).trailing_zeros());
        // SAFETY: OpenCL checks the range, and copies the pattern before it returns.
        queued(unsafe {
            queue::enqueue_fill_buffer(
                self.0.queue as _,
                self.0.buffer(at),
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
                self.0.buffer(to),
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
                self.0.buffer(from),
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
        let built = self.build_source(program)?;
        let binaries = get_program_info(built.0, CL_PROGRAM_BINARIES).map_err(failure)?;
        // Only a program that was built from source need know its parameters, so they go in front.
        let kernel = self.kernel(&built, program.name, vec![])?;
        let parameters = self.parameters(*lock(&kernel.handle) as _, program)?;
        let binary = binaries.to_vec_vec_uchar().pop().unwrap_or_default();
        Ok([Parameter::write_list(&parameters).as_bytes(), b"\n", &binary].concat())
    }

    unsafe fn load(&self, binary: &[u8], name: &str) -> Result<Box<dyn Function>> {
        let mut parts = binary.splitn(2, |&byte| byte == b'\n');
        let [line, binary] = [(); 2].map(|()| parts.next().unwrap_or_default());
        let parameters = Parameter::read_list(&String::from_utf8_lossy(line))
            .ok_or_else(|| error!(Device, "a compiled kernel has no header"))?;
        // SAFETY: the caller vouches for the binary.
        let program = unsafe {
            create_program_with_binary(self.0.context as _, &[self.0.card.handle as _], &[binary])
        };
        Ok(Box::new(self.kernel(&self.0.build(program, name, &[])?, name, parameters)?))
    }

    fn wait(&self) -> Result<()> {
        queue::finish(self.0.queue as _).map_err(failure)
    }
}

impl Kernel {
    fn group_info(&self, which: u32) -> Result<cl3::info_type::InfoType> {
        let (handle, device) = (*lock(&self.handle) as _, self.session.card.handle as _);
        get_kernel_work_group_info(handle, device, which).map_err(failure)
    }
}

impl Function for Kernel {
    fn parameters(&self) -> Vec<Parameter> {
        self.parameters.clone()
    }

    fn largest_group(&self) -> Result<usize> {
        Ok(self.group_info(CL_KERNEL_WORK_GROUP_SIZE)?.to_size())
    }

    fn static_shared_bytes(&self) -> Result<usize> {
        Ok(self.group_info(CL_KERNEL_LOCAL_MEM_SIZE)?.to_ulong() as usize)
    }

    unsafe fn launch(&self, grid: Grid, arguments: &[Argument<'_>]) -> Result<()> {
        let (handle, queue) = (lock(&self.handle), self.session.queue as _);
        for (nth, argument) in (0..).zip(arguments) {
            // SAFETY: the argument suits its parameter. OpenCL copies the value before it returns.
            let outcome = unsafe {
                match *argument {
                    Argument::Value(bytes) => {
                        set_kernel_arg(*handle as _, nth, bytes.len(), bytes.as_ptr().cast())
                    }
                    Argument::Shared(bytes) => set_kernel_arg(*handle as _, nth, bytes, null()),
                    Argument::Pointer(pointer) => {
                        let buffer = self.session.buffer(pointer);
                        set_kernel_arg(
                            *handle as _,
                            nth,
                            size_of::<cl_mem>(),
                            (&raw const buffer).cast(),
                        )
                    }
                }
            };
            outcome.map_err(|code| {
                error!(
                    Type,
                    "argument {nth} does not suit the kernel's parameter ({})",
                    error_text(code)
                )
            })?;
        }
        let all: [usize; 3] = std::array::from_fn(|d| grid.groups[d] * grid.group_size[d]);
        // SAFETY: with these arguments the kernel stays inside its blocks.
        queued(unsafe {
            queue::enqueue_nd_range_kernel(
                queue,
                *handle as _,
                3,
                null(),
                all.as_ptr(),
                grid.group_size.as_ptr(),
                0,
                null(),
            )
        })?;
        finish_with_this_thread(self.session.queue);
        queue::flush(queue).map_err(failure)
    }
}

impl Drop for Finisher {
    fn drop(&mut self) {
        if self.process == std::process::id() {
            // No queue is ever released, so this one is still there.
            let _ = queue::finish(self.queue as _);
        }
    }
}

impl Drop for BuiltProgram {
    fn drop(&mut self) {
        // SAFETY: this is the reference that it was created with.
        let _ = unsafe { release_program(self.0) };
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        // SAFETY: as for a program; queued launches hold references of their own.
        let _ = unsafe { release_kernel(*lock(&self.handle) as _) };
    }
}
