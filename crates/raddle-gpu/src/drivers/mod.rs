//! The few calls that differ between CUDA and OpenCL.

pub mod cuda;
pub mod nvrtc;
pub mod opencl;

use raddle_core::{Result, View};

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
    /// The most bytes that a group can share.
    pub shared_memory: usize,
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

/// What a driver can tell about one of a kernel's parameters.
#[derive(Clone, Copy, Debug, Default)]
pub struct Parameter {
    /// Its size.
    pub bytes: Option<usize>,
    /// Whether it takes an array.
    pub is_pointer: Option<bool>,
    /// Whether it points to `const`.
    pub is_const: Option<bool>,
    /// Whether it takes [`Argument::Shared`].
    pub is_shared: bool,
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

    /// Queues it.
    ///
    /// # Safety
    /// The arguments must suit its parameters, and keep it inside their blocks.
    unsafe fn launch(&self, grid: Grid, arguments: &[Argument<'_>]) -> Result<()>;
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
    /// It must come from [`allocate`](Self::allocate), and never be used again.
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
    /// They must lie inside the block.
    unsafe fn zero(&self, at: Pointer, bytes: usize) -> Result<()>;

    /// Copies from the host, after the queued work.
    ///
    /// # Safety
    /// The bytes must fit inside the block.
    unsafe fn upload(&self, bytes: &[u8], to: Pointer) -> Result<()>;

    /// Copies to the host, after the queued work.
    ///
    /// # Safety
    /// The bytes must lie inside the block.
    unsafe fn download(&self, from: Pointer, bytes: &mut [u8]) -> Result<()>;

    /// The binary of a source that has the kernel `name`. A mistake in it is a `Kernel` error.
    fn compile(&self, source: &str, name: &str) -> Result<Vec<u8>>;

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
}

fn c_string(text: &str) -> Result<std::ffi::CString> {
    std::ffi::CString::new(text).map_err(|nul| {
        raddle_core::error!(Value, "C text cannot hold the NUL at byte {}", nul.nul_position())
    })
}
