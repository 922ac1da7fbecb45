//! Launches code that a compiler has made of a user's kernel. raddle's own reads Python.

pub use raddle_core::SharedAxis;
use raddle_core::{Device, Result, Tuple, View, ensure};
use raddle_cpu::NativeKernel;
pub use raddle_cpu::{Fault, NativeCode, has_float_loop};
use raddle_gpu::GeneratedKernel;
pub use raddle_gpu::{Grid, c_functions};
use smallvec::SmallVec;

use crate::KernelArgument;

/// The most work-items in a group, on any device.
const LARGEST_GROUP: usize = 1024;

enum Code {
    Cpu(NativeKernel),
    Gpu(GeneratedKernel),
}

/// A kernel for one device and one signature.
///
/// Its code reads a list of `i64`: the groups, the group size, and then for each argument either a
/// number's bits, or an array's start, shape and strides. The start is an address on the CPU, and
/// an offset into its buffer on a GPU.
pub struct Program {
    code: Code,
    /// Whether it has barriers or shared memory.
    uses_groups: bool,
    /// Whether it may report a [`Fault`].
    is_checked: bool,
}

impl Program {
    /// From machine code for the SIMD level in use.
    pub fn for_cpu(code: NativeCode, uses_groups: bool) -> Self {
        Self { code: Code::Cpu(NativeKernel::new(code)), uses_groups, is_checked: true }
    }

    /// From C.
    pub fn for_gpu(
        device: Device,
        source: &str,
        uses_groups: bool,
        is_checked: bool,
    ) -> Result<Self> {
        Ok(Self {
            code: Code::Gpu(GeneratedKernel::new(raddle_gpu::open(device)?, source)?),
            uses_groups,
            is_checked,
        })
    }

    /// Appends the list that its code reads in a launch with these arguments. Returning so large a
    /// list would slow a warm launch.
    #[inline]
    pub fn push_numbers(
        &self,
        grid: Grid,
        arguments: &[KernelArgument<'_>],
        numbers: &mut SmallVec<[i64; 32]>,
    ) {
        for lengths in [grid.groups, grid.group_size] {
            numbers.extend_from_slice(&lengths.map(|len| len as i64));
        }
        for argument in arguments {
            match argument {
                KernelArgument::Item(item) => {
                    let mut bits = [0; 8];
                    bits[..item.bytes().len()].copy_from_slice(item.bytes());
                    numbers.push(i64::from_le_bytes(bits));
                }
                KernelArgument::Array(array) => {
                    numbers.push(match self.code {
                        Code::Cpu(_) => array.view.address() as i64,
                        Code::Gpu(_) => array.layout().offset() as i64,
                    });
                    array.shape().iter().for_each(|&len| numbers.push(len as i64));
                    array.strides().iter().for_each(|&stride| numbers.push(stride as i64));
                }
            }
        }
    }

    /// Runs it. On the CPU, it stops early once `is_interrupted`.
    ///
    /// # Safety
    /// The arguments must have the device and signature that it was compiled for, and be writeable
    /// where it writes. Its code must still be loaded, and must keep its accesses in range.
    pub unsafe fn launch(
        &self,
        grid: Grid,
        arguments: &[KernelArgument<'_>],
        is_interrupted: &(dyn Fn() -> bool + Sync),
    ) -> Result<Option<Fault>> {
        let Grid { groups, group_size } = grid;
        let size = group_size.into_iter().fold(1, usize::saturating_mul);
        ensure!(
            (1..=LARGEST_GROUP).contains(&size),
            Value,
            "a group of {size} work-items is outside 1 to {LARGEST_GROUP}"
        );
        let count = groups.into_iter().fold(size, usize::saturating_mul);
        ensure!(
            count <= 1 << 62,
            Value,
            "{} groups of {size} exceed the limit of 2**62 work-items",
            Tuple(&groups)
        );
        if count == 0 {
            return Ok(None);
        }
        let mut numbers = SmallVec::new();
        self.push_numbers(grid, arguments, &mut numbers);
        // SAFETY: the caller's promise, and the numbers are laid out as the code expects.
        unsafe {
            match &self.code {
                Code::Cpu(kernel) => kernel.launch(&numbers, self.uses_groups, is_interrupted),
                Code::Gpu(kernel) => kernel.launch(
                    count,
                    self.uses_groups.then_some(size),
                    &views(arguments),
                    &numbers,
                    self.is_checked,
                ),
            }
        }
    }
}

fn views<'a>(arguments: &[KernelArgument<'a>]) -> SmallVec<[&'a View; 8]> {
    let view = |argument: &KernelArgument<'a>| match *argument {
        KernelArgument::Array(array) => Some(&array.view),
        KernelArgument::Item(_) => None,
    };
    arguments.iter().filter_map(view).collect()
}
