//! Launches the code that a compiler has generated from a user's kernel.

use raddle_core::{Device, Result, Tuple, View, ensure};
use raddle_cpu::{Accumulated, Fault, NativeCode, NativeKernel};
use raddle_gpu::{GeneratedKernel, Grid};
use smallvec::SmallVec;

use super::argument::KernelArgument;

/// The most work-items in a group, on any device.
const LARGEST_GROUP: usize = 1024;

enum Code {
    Cpu(NativeKernel, Vec<Accumulated>),
    Gpu(GeneratedKernel),
}

/// A kernel that has been compiled for one device and one signature.
///
/// The code reads its parameters from a list of `i64`, the *launch numbers*: the three group
/// counts, the three group sizes, and then for each argument either a number's bits, or an array's
/// start, shape and strides. The start is an address on the CPU, and a byte offset into the buffer
/// on a GPU. A complex number counts as two numbers.
pub struct Program {
    code: Code,
    /// Whether the kernel uses barriers or shared memory.
    uses_groups: bool,
    /// Whether the kernel has run-time checks, which can report a [`Fault`].
    is_checked: bool,
}

impl Program {
    /// Wraps machine code that was compiled for the current SIMD level. `has_open_loops` says that
    /// the code has loops of unknown length.
    pub fn for_cpu(
        code: NativeCode,
        uses_groups: bool,
        has_open_loops: bool,
        accumulated: Vec<Accumulated>,
    ) -> Self {
        Self {
            code: Code::Cpu(NativeKernel::new(code, has_open_loops), accumulated),
            uses_groups,
            is_checked: true,
        }
    }

    /// Compiles generated C for a GPU, or loads it from the disk cache. For `specialized`, see
    /// [`GeneratedKernel::specialized`], and for `dynamic_shared_bytes`
    /// [`GeneratedKernel::with_dynamic_shared_bytes`].
    pub fn for_gpu(
        device: Device,
        source: &str,
        specialized: Option<(String, usize)>,
        uses_groups: bool,
        is_checked: bool,
        dynamic_shared_bytes: usize,
    ) -> Result<Self> {
        let mut kernel = GeneratedKernel::new(raddle_gpu::open(device)?, source)?
            .with_dynamic_shared_bytes(dynamic_shared_bytes);
        if let Some((source, items)) = specialized {
            kernel = kernel.specialized(source, items);
        }
        Ok(Self { code: Code::Gpu(kernel), uses_groups, is_checked })
    }

    /// Appends the launch numbers for these arguments to `numbers`. Returning the list by value
    /// would copy it, which measurably slows a warm launch.
    #[inline]
    pub fn push_numbers(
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
                    for part in item.bytes().chunks(item.dtype().real_part().size()) {
                        let mut bits = [0; 8];
                        bits[..part.len()].copy_from_slice(part);
                        numbers.push(i64::from_le_bytes(bits));
                    }
                }
                KernelArgument::Array(array) => {
                    numbers.push(match array.device() {
                        Device::Cpu => array.view.address() as i64,
                        _ => array.layout().offset() as i64,
                    });
                    array.shape().iter().for_each(|&len| numbers.push(len as i64));
                    array.strides().iter().for_each(|&stride| numbers.push(stride as i64));
                }
            }
        }
    }

    /// Runs the kernel, and returns the failed check if there is one. On the CPU, the launch polls
    /// `is_interrupted` and stops early if that returns true.
    ///
    /// # Safety
    /// The arguments must have the device and signature that the kernel was compiled for, and the
    /// arrays that it writes must be writeable. The code must still be loaded, and must not access
    /// memory outside its arrays.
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
        Self::push_numbers(grid, arguments, &mut numbers);
        // SAFETY: the caller guarantees that the arguments match the code, and `push_numbers` laid
        // them out as the code expects.
        unsafe {
            match &self.code {
                Code::Cpu(kernel, accumulated) => {
                    let unshared: Vec<_> =
                        accumulated.iter().filter_map(|&own| unshared(own, arguments)).collect();
                    kernel.launch(&numbers, self.uses_groups, &unshared, is_interrupted)
                }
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

/// Finds the array, unless it overlaps another argument. The kernel could not see its updates of a
/// private copy through that other argument.
fn unshared<'a>(
    accumulated: Accumulated,
    arguments: &[KernelArgument<'a>],
) -> Option<(Accumulated, &'a View)> {
    let KernelArgument::Array(array) = arguments[accumulated.argument] else { return None };
    let overlaps = views(arguments).iter().filter(|view| view.may_overlap(&array.view)).count();
    (overlaps == 1).then_some((accumulated, &array.view))
}

fn views<'a>(arguments: &[KernelArgument<'a>]) -> SmallVec<[&'a View; 8]> {
    let view = |argument: &KernelArgument<'a>| match *argument {
        KernelArgument::Array(array) => Some(&array.view),
        KernelArgument::Item(_) => None,
    };
    arguments.iter().filter_map(view).collect()
}
