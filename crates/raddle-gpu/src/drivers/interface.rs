//! The traits that each driver implements, and the values that their methods take.

use raddle_core::{HostBytes, Result, View};

use super::{Blas, Parameter, Profile};

/// A location in a device's memory.
#[derive(Clone, Copy, Debug)]
pub struct Pointer {
    /// The address of a block from [`Driver::allocate`], or 0 for a null pointer.
    pub block: usize,
    /// The offset from the start of the block, in bytes.
    pub offset: usize,
}

impl Pointer {
    /// Points to the first element of a view.
    pub(crate) fn first(view: &View) -> Self {
        Self { block: view.buffer().address(), offset: view.layout().offset() as usize }
    }
}

/// What is passed for one of a kernel's parameters.
#[derive(Clone, Copy, Debug)]
pub enum Argument<'a> {
    /// A pointer, whose offset must be 0 unless the device [has inner
    /// pointers](Profile::has_inner_pointers).
    Pointer(Pointer),
    /// A number or a struct.
    Value(&'a [u8]),
    /// The bytes of dynamic shared memory for each group. This argument comes last. OpenCL passes
    /// it to a `__local` parameter, and CUDA as an option of the launch.
    Shared(usize),
}

/// A kernel to compile.
#[derive(Clone, Copy, Debug)]
pub struct Program<'a> {
    /// The C source.
    pub source: &'a str,
    /// The name of the kernel function in the source.
    pub name: &'a str,
    /// More options for the device's compiler.
    pub options: &'a [String],
    /// Whether to find the types of the kernel's parameters, which makes compiling slower.
    pub reads_types: bool,
}

impl<'a> Program<'a> {
    /// A program that raddle generates together with its arguments, so their types need no check.
    pub fn generated(source: &'a str, name: &'a str) -> Self {
        Self { source, name, options: &[], reads_types: false }
    }

    /// Whether the program may include headers. A header can change while the source stays the
    /// same, so such a program must not be cached.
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
    /// The number of work-items in each group.
    pub group_size: [usize; 3],
}

/// A kernel that a driver has loaded and can launch.
pub trait LoadedKernel: Send + Sync {
    /// The kernel's parameters, in order.
    fn parameters(&self) -> Vec<Parameter>;

    /// The most work-items in a group, given the registers that the kernel uses.
    fn largest_group(&self) -> Result<usize>;

    /// The bytes of shared memory that the kernel declares. Call this before the first launch:
    /// afterwards OpenCL also counts dynamic shared memory.
    fn static_shared_bytes(&self) -> Result<usize>;

    /// Queues a launch of the kernel.
    ///
    /// # Safety
    /// There must be an argument of the right size for each parameter, and with them the kernel
    /// must stay inside live blocks of this device.
    unsafe fn launch(&self, grid: Grid, arguments: &[Argument<'_>]) -> Result<()>;
}

/// A marker in a device's queues, which completes when the work before it is done.
pub trait Event: Send {
    /// Whether all the work before the event is done.
    fn is_complete(&self) -> bool;

    /// Makes the host wait for the event.
    fn wait(&self) -> Result<()>;
}

/// What a driver adds if its queue can run on other libraries' streams. Work stays in order,
/// whichever streams it runs on. Stream 0 is the default stream.
pub trait Streams {
    /// Sends this thread's work to `stream`, until the matching [`leave`](Self::leave).
    ///
    /// # Safety
    /// Until then, the stream must stay live, and must neither begin nor end a capture.
    unsafe fn enter(&self, stream: usize) -> Result<()>;

    /// Undoes this thread's latest [`enter`](Self::enter).
    fn leave(&self);

    /// Whether this thread's work is being captured in a graph. If so, all that would wait fails.
    fn is_capturing(&self) -> bool;

    /// Moves the queue to this thread's stream. Whatever any library has put on that stream then
    /// precedes raddle's later work, and whatever it puts there later follows raddle's earlier work.
    fn resume(&self) -> Result<()>;

    /// Whether the host has waited for all the queued work. This makes no driver call.
    fn is_idle(&self) -> bool;

    /// Whether later work on `stream` is sure to follow the queued work. This makes no driver call.
    fn precedes(&self, stream: usize) -> bool;

    /// Records an event after the queued work.
    fn record(&self) -> Result<Box<dyn Event>>;

    /// Makes the queue wait for the work that is now on every stream. The host does not wait.
    /// Returns false, and does nothing, if the driver is too old for that.
    fn follow_all(&self) -> Result<bool>;
}

/// One device with one in-order queue of work. Any thread may call these methods.
pub trait Driver: Send + Sync {
    /// The device's name, limits and features.
    fn profile(&self) -> Profile;

    /// Allocates a block, aligned to at least 16 bytes, and returns its address. Running out of
    /// memory is a `Memory` error.
    fn allocate(&self, bytes: usize) -> Result<usize>;

    /// Frees a block.
    ///
    /// # Safety
    /// The block must come from this driver's [`allocate`](Self::allocate), and never be used again.
    /// Unless the driver [defers frees](Profile::defers_frees), the work on it must be done.
    unsafe fn free(&self, block: usize);

    /// The bytes that are still free, if the driver can tell.
    fn free_memory(&self) -> Result<Option<usize>> {
        Ok(None)
    }

    /// The handle by which other libraries know a block: a CUDA address or a `cl_mem`.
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

    /// Compiles a program to a binary. A mistake in the source is a `Kernel` error.
    fn compile(&self, program: Program<'_>) -> Result<Vec<u8>>;

    /// Loads the kernel `name` from a binary that [`compile`](Self::compile) returned.
    ///
    /// # Safety
    /// The binary must be undamaged, and from the same [toolchain](Profile::toolchain).
    unsafe fn load(&self, binary: &[u8], name: &str) -> Result<Box<dyn LoadedKernel>>;

    /// Opens the vendor's library of matrix products, if it is installed and runs on this device.
    /// Each call opens it anew.
    fn open_blas(&self) -> Result<Option<Box<dyn Blas>>> {
        Ok(None)
    }

    /// Waits for the queued work.
    fn wait(&self) -> Result<()>;

    /// Waits for all work on the device, including that on other libraries' queues.
    fn wait_for_all_queues(&self) -> Result<()> {
        self.wait()
    }

    /// Records an event after all the work that any library has queued so far. Returns `None` if
    /// the driver cannot record such an event.
    fn record_all_queues(&self) -> Result<Option<Box<dyn Event>>> {
        Ok(None)
    }

    /// The driver's streams, if it shares them with other libraries.
    fn streams(&self) -> Option<&dyn Streams> {
        None
    }
}
