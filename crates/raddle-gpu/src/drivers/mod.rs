//! The few calls that differ between CUDA and OpenCL.

pub mod cuda;
pub mod opencl;
mod parameter;

pub use parameter::{Parameter, Passing};
use raddle_core::{HostBytes, Result, View};

/// What a device is, and the sizes that suit it.
#[derive(Clone, Debug)]
pub struct Profile {
    /// The maker's name for it.
    pub name: String,
    /// The device, its compiler and their versions: all else that a binary depends on.
    pub toolchain: String,
    /// The header that gives its dialect the portable names.
    pub prelude: &'static str,
    /// The most work-items in a group.
    pub largest_group: usize,
    /// The number of its OpenCL platform.
    pub platform: usize,
    /// Its compute units.
    pub processors: usize,
    /// The most bytes of shared memory that a kernel can declare.
    pub shared_memory: usize,
    /// The most bytes that a group can share, with those that a launch adds.
    pub most_shared_memory: usize,
    /// The most bytes that all the arguments of a launch can take.
    pub argument_bytes: usize,
    /// How many groups it takes to keep the device busy.
    pub busy_groups: usize,
    /// Its memory, in bytes.
    pub memory: usize,
    /// The most bytes in one block.
    pub largest_block: usize,
    /// Whether its memory is the host's.
    pub shares_host_memory: bool,
    /// Whether it computes in `float64`.
    pub has_float64: bool,
    /// Whether it has atomic operations on 64-bit integers.
    pub has_atomics_64: bool,
    /// Whether a kernel can be handed an address inside a block.
    pub has_inner_pointers: bool,
    /// Whether the driver itself keeps a freed block until every queue is done with it. Freeing
    /// then neither waits nor disturbs other libraries.
    pub defers_frees: bool,
}

/// A place in a device's memory.
#[derive(Clone, Copy, Debug)]
pub struct Pointer {
    /// The address of a block, or 0 for none.
    pub block: usize,
    /// Bytes from its start.
    pub offset: usize,
}

impl Pointer {
    pub(crate) fn first(view: &View) -> Self {
        Self { block: view.buffer().address(), offset: view.layout().offset() as usize }
    }
}

/// What is passed for one of a kernel's parameters.
#[derive(Clone, Copy, Debug)]
pub enum Argument<'a> {
    /// Its offset is 0 unless the device [has inner pointers](Profile::has_inner_pointers).
    Pointer(Pointer),
    /// A number or a struct.
    Value(&'a [u8]),
    /// So many bytes for each group to share. It comes last, and only OpenCL has a parameter for it.
    Shared(usize),
}

/// A kernel to compile.
#[derive(Clone, Copy, Debug)]
pub struct Program<'a> {
    /// Its C text.
    pub source: &'a str,
    /// Its name in that text.
    pub name: &'a str,
    /// More options for the device's compiler.
    pub options: &'a [String],
    /// Whether to find the types of its parameters, which takes the compiler longer.
    pub reads_types: bool,
}

impl<'a> Program<'a> {
    /// A program whose arguments are generated with it, and so need no check.
    pub fn generated(source: &'a str, name: &'a str) -> Self {
        Self { source, name, options: &[], reads_types: false }
    }

    /// Whether it may read headers, which can change without the program's text changing.
    pub(crate) fn has_includes(&self) -> bool {
        let is_include = |line: &str| {
            let directive = line.trim_start().strip_prefix('#');
            directive.is_some_and(|rest| rest.trim_start().starts_with("include"))
        };
        self.source.lines().any(is_include)
            || self.options.iter().any(|option| option.contains("include"))
    }
}

/// The work-items of a launch. The first dimension varies fastest.
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    /// The number of groups.
    pub groups: [usize; 3],
    /// The work-items in each.
    pub group_size: [usize; 3],
}

/// A kernel that is ready to run.
pub trait Function: Send + Sync {
    /// Its parameters, in order.
    fn parameters(&self) -> Vec<Parameter>;

    /// The most work-items in a group, given the registers that it uses.
    fn largest_group(&self) -> Result<usize>;

    /// The bytes of shared memory that it declares. Ask before the first launch.
    fn static_shared_bytes(&self) -> Result<usize>;

    /// Queues it.
    ///
    /// # Safety
    /// There must be an argument of the right size for each parameter, and with them the kernel
    /// must stay inside live blocks of this device.
    unsafe fn launch(&self, grid: Grid, arguments: &[Argument<'_>]) -> Result<()>;
}

/// A point in the work of a device's queues.
pub trait Event: Send {
    /// Whether all the work before it is done.
    fn is_complete(&self) -> bool;

    /// Makes the later work of our queue wait for it. The host does not wait.
    fn delay_queue(&self) -> Result<()>;
}

/// One device with one queue, which runs its work in order. Any thread may call it.
pub trait Driver: Send + Sync {
    /// What the device is.
    fn profile(&self) -> Profile;

    /// The address of a new block, aligned to 16 bytes or more. Running out is a `Memory` error.
    fn allocate(&self, bytes: usize) -> Result<usize>;

    /// Frees a block once the queued work is done with it.
    ///
    /// # Safety
    /// The block must come from this driver's [`allocate`](Self::allocate), and never be used again.
    unsafe fn free(&self, block: usize);

    /// The bytes that are still free, if the driver can tell.
    fn free_memory(&self) -> Result<Option<usize>> {
        Ok(None)
    }

    /// The driver's own name for a block.
    fn native_handle(&self, block: usize) -> usize {
        block
    }

    /// Queues setting bytes to zero.
    ///
    /// # Safety
    /// The bytes must lie inside a live block of this device.
    unsafe fn zero(&self, at: Pointer, bytes: usize) -> Result<()>;

    /// Copies from the host, after the queued work.
    ///
    /// # Safety
    /// The bytes must fit inside a live block of this device.
    unsafe fn upload(&self, bytes: HostBytes<'_>, to: Pointer) -> Result<()>;

    /// Copies to the host, after the queued work.
    ///
    /// # Safety
    /// The bytes must lie inside a live block of this device.
    unsafe fn download(&self, from: Pointer, bytes: &mut [u8]) -> Result<()>;

    /// The binary of a program. A mistake in its source is a `Kernel` error.
    fn compile(&self, program: Program<'_>) -> Result<Vec<u8>>;

    /// Loads what [`compile`](Self::compile) gave.
    ///
    /// # Safety
    /// The binary must be whole, and from the same [toolchain](Profile::toolchain).
    unsafe fn load(&self, binary: &[u8], name: &str) -> Result<Box<dyn Function>>;

    /// Waits for the queued work.
    fn wait(&self) -> Result<()>;

    /// Waits for other libraries' work too, where they can have queues of their own.
    fn wait_for_all_queues(&self) -> Result<()> {
        self.wait()
    }

    /// An event after all the work that any library has queued so far, or `None` if the driver
    /// cannot record one.
    fn record_all_queues(&self) -> Result<Option<Box<dyn Event>>> {
        Ok(None)
    }
}

fn c_string(text: &str) -> Result<std::ffi::CString> {
    std::ffi::CString::new(text).map_err(|nul| {
        raddle_core::error!(Value, "C text cannot hold the NUL at byte {}", nul.nul_position())
    })
}
