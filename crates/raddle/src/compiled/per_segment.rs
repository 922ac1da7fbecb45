//! Launches the code that the compiler has generated from a function that is mapped over segments.

use raddle_core::{Device, Result, View};
use raddle_cpu::{SegmentCode, SegmentFault, SegmentKernel};
use raddle_gpu::GeneratedKernel;
use smallvec::SmallVec;

use crate::array::Array;
use crate::segments::Segments;

/// The most work-items in a work-group, for which the generated C declares its shared memory. It is
/// small because a work-group keeps its place on the device until its longest group is done.
const LARGEST_WORK_GROUP: usize = 128;

/// An argument of a [`SegmentProgram`].
#[derive(Clone, Copy)]
pub enum SegmentArgument<'a> {
    /// The code receives the array's start, shape and strides.
    Array(&'a Array),
    /// The code receives the offsets, as it would a 1-d array. If `is_mapped`, there is one segment
    /// for each group of the launch.
    Segments {
        /// Segments on the program's device.
        segments: &'a Segments,
        /// Whether the lengths predict the work of each group.
        is_mapped: bool,
    },
    /// The bits of a number.
    Number(i64),
}

enum Code {
    Cpu(SegmentKernel),
    Gpu(GeneratedKernel),
}

/// A function's code for one device and one signature.
///
/// The code reads its parameters from a list of `i64`: the launch's count, then the numbers of each
/// argument. An array's start is an address on the CPU, and a byte offset into its buffer on a GPU.
pub struct SegmentProgram(Code);

impl SegmentProgram {
    /// Wraps machine code that was compiled for the current SIMD level.
    pub fn for_cpu(code: SegmentCode) -> Self {
        Self(Code::Cpu(SegmentKernel::new(code)))
    }

    /// Compiles generated C for a GPU, or loads it from the disk cache.
    pub fn for_gpu(device: Device, source: &str) -> Result<Self> {
        Ok(Self(Code::Gpu(GeneratedKernel::new(raddle_gpu::open(device)?, source)?)))
    }

    /// On the CPU, runs `count` groups and returns the first failed check. On a GPU, queues `count`
    /// work-items, which report failures in one of the arguments.
    ///
    /// # Safety
    /// The arguments must have the device, dtypes and shapes that the code was compiled for, and the
    /// code must still be loaded.
    pub unsafe fn launch(
        &self,
        count: usize,
        arguments: &[SegmentArgument<'_>],
        is_interrupted: &(dyn Fn() -> bool + Sync),
    ) -> Result<Option<SegmentFault>> {
        if count == 0 {
            return Ok(None);
        }
        let mut numbers = SmallVec::<[i64; 64]>::new();
        let mut views = SmallVec::<[&View; 8]>::new();
        let mut mapped = SmallVec::<[&View; 4]>::new();
        numbers.push(count as i64);
        for argument in arguments {
            let view = match *argument {
                SegmentArgument::Number(bits) => {
                    numbers.push(bits);
                    continue;
                }
                SegmentArgument::Array(array) => &array.view,
                SegmentArgument::Segments { segments, is_mapped } => {
                    mapped.extend(is_mapped.then(|| segments.offsets_view()));
                    segments.offsets_view()
                }
            };
            numbers.push(match self.0 {
                Code::Cpu(_) => view.address() as i64,
                Code::Gpu(_) => view.layout().offset() as i64,
            });
            numbers.extend(view.shape().iter().map(|&len| len as i64));
            numbers.extend(view.strides().iter().map(|&stride| stride as i64));
            views.push(view);
        }
        match &self.0 {
            Code::Cpu(kernel) => {
                let as_slice = |view: &&View| {
                    let start = std::ptr::with_exposed_provenance(view.address());
                    // SAFETY: a plan's offsets are contiguous `int64` that nothing writes, and the
                    // caller guarantees that they are on the CPU.
                    unsafe { std::slice::from_raw_parts(start, view.size()) }
                };
                let offsets: SmallVec<[&[i64]; 4]> = mapped.iter().map(as_slice).collect();
                // SAFETY: the caller guarantees that the arguments match the code.
                unsafe { kernel.launch(&numbers, count, &offsets, is_interrupted) }
            }
            // SAFETY: the caller guarantees that the arguments match the code.
            Code::Gpu(kernel) => unsafe {
                let group_size = kernel.default_group_size().min(LARGEST_WORK_GROUP);
                kernel.launch(count, Some(group_size), &views, &numbers, false).map(|_| None)
            },
        }
    }
}
