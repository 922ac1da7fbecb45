//! Kernels that users write in C, and the checks of their launches.

use std::mem::ManuallyDrop;

use raddle_core::{Device, Input, Result, Tuple, View, ensure};

use crate::drivers::{Argument, Grid, LoadedKernel, Parameter, Passing, Pointer, Program};
use crate::primitives::elementwise::copy;
use crate::runtime::Gpu;

/// A C kernel, compiled for one GPU.
pub struct RawKernel {
    pub(super) gpu: &'static Gpu,
    /// Dropped by hand, because a forked child must not call the driver to unload it.
    pub(super) kernel: ManuallyDrop<Box<dyn LoadedKernel>>,
    parameters: Vec<Parameter>,
    largest_group: usize,
    static_shared_bytes: usize,
}

impl RawKernel {
    /// Compiles a program, with the portable prelude placed before it.
    pub fn new(gpu: &'static Gpu, program: Program<'_>) -> Result<Self> {
        Self::with_definitions(gpu, "", program)
    }

    pub(super) fn with_definitions(
        gpu: &'static Gpu,
        definitions: &str,
        program: Program<'_>,
    ) -> Result<Self> {
        let source = &format!("#line 1\n{}", program.source);
        let kernel = gpu.compile(definitions, Program { source, ..program })?;
        Ok(Self {
            gpu,
            parameters: kernel.parameters(),
            largest_group: kernel.largest_group()?.min(gpu.profile.largest_group),
            static_shared_bytes: kernel.static_shared_bytes()?,
            kernel: ManuallyDrop::new(kernel),
        })
    }

    /// Whether parameter `nth` is a pointer to non-const, or `None` if its type is not known.
    pub fn may_write(&self, nth: usize) -> Option<bool> {
        let passing = self.parameters.get(nth)?.passing;
        (passing != Passing::Unknown).then_some(passing == Passing::Pointer)
    }

    /// The most work-items in a group of this kernel.
    pub fn largest_group(&self) -> usize {
        self.largest_group
    }

    /// Queues the kernel. Each view must be contiguous, and is passed as a pointer to its first
    /// element.
    ///
    /// # Safety
    /// The kernel must stay inside its arrays, and must write only to arrays that are writable.
    pub unsafe fn launch(
        &self,
        grid: Grid,
        shared_bytes: usize,
        inputs: &[Input<'_>],
    ) -> Result<()> {
        self.gpu.driver()?;
        self.check_grid(grid)?;
        let (declared, limit) = (self.static_shared_bytes, self.gpu.profile.most_shared_memory);
        ensure!(
            shared_bytes.saturating_add(declared) <= limit,
            Value,
            "{shared_bytes} bytes of shared memory and the {declared} that the kernel declares \
             exceed the limit of {limit}"
        );
        let has_shared_parameter =
            self.parameters.last().is_some_and(|last| last.passing == Passing::Shared);
        let shared = match self.gpu.device {
            Device::OpenCl(_) => has_shared_parameter.then_some(shared_bytes.max(1)),
            _ => Some(shared_bytes),
        };
        self.check_inputs(inputs, self.parameters.len() - usize::from(has_shared_parameter))?;
        if grid.groups.contains(&0) {
            return Ok(());
        }
        let temporaries = (0..inputs.len())
            .map(|nth| self.temporary_for(inputs, nth))
            .collect::<Result<Vec<_>>>()?;
        let arguments: Vec<_> = (inputs.iter().zip(&temporaries))
            .map(|(input, temporary)| match input {
                Input::View(view) => {
                    Argument::Pointer(Pointer::first(temporary.as_ref().unwrap_or(view)))
                }
                Input::Item(item) => Argument::Value(item.bytes()),
            })
            .chain(shared.map(Argument::Shared))
            .collect();
        // SAFETY: `check_inputs` matched the arguments to the parameters, and the caller guarantees
        // that the kernel stays inside its arrays.
        unsafe { self.gpu.enqueue(&**self.kernel, grid, &arguments)? };
        for (nth, (input, temporary)) in inputs.iter().zip(&temporaries).enumerate() {
            if let (Input::View(view), Some(temporary), None | Some(true)) =
                (input, temporary, self.may_write(nth))
            {
                copy(self.gpu, Input::View(temporary), view.as_target()?)?;
            }
        }
        Ok(())
    }

    fn check_grid(&self, Grid { groups, group_size }: Grid) -> Result<()> {
        let (size, limit) =
            (group_size.into_iter().fold(1, usize::saturating_mul), self.largest_group);
        ensure!(
            (1..=limit).contains(&size),
            Value,
            "a group of {size} work-items is outside {}'s 1 to {limit}",
            self.gpu.device
        );
        // CUDA's limits apply to every driver, so that a launch that works on one device works on
        // all.
        let limits = [i32::MAX as usize, 65535, 65535];
        ensure!(group_size[2] <= 64, Value, "a group is {} deep; the limit is 64", group_size[2]);
        ensure!(
            groups.iter().zip(limits).all(|(&count, limit)| count <= limit),
            Value,
            "{} groups exceed the limit of {}",
            Tuple(&groups),
            Tuple(&limits)
        );
        Ok(())
    }

    fn check_inputs(&self, inputs: &[Input<'_>], wanted: usize) -> Result<()> {
        let given = inputs.len();
        ensure!(given == wanted, Type, "the kernel takes {wanted} arguments, not {given}");
        for (nth, (input, parameter)) in inputs.iter().zip(&self.parameters).enumerate() {
            if let Input::View(view) = input {
                assert!(view.is_c_contiguous() && view.backend().device() == self.gpu.device);
            }
            parameter.check(nth, input)?;
        }
        Ok(())
    }

    /// OpenCL cannot pass a pointer into the middle of a buffer. If argument `nth` needs such a
    /// pointer, this returns a copy of the view on the device, to be passed instead.
    fn temporary_for(&self, inputs: &[Input<'_>], nth: usize) -> Result<Option<View>> {
        let Input::View(view) = inputs[nth] else { return Ok(None) };
        if self.gpu.profile.has_inner_pointers || view.layout().offset() == 0 {
            return Ok(None);
        }
        let is_written = |nth| self.may_write(nth) != Some(false);
        for (other, input) in inputs.iter().enumerate().filter(|&(other, _)| other != nth) {
            let overlaps = matches!(input, Input::View(theirs) if theirs.may_overlap(view));
            ensure!(
                !overlaps || !is_written(nth) && !is_written(other),
                Value,
                "arguments {nth} and {other} overlap, and OpenCL cannot point inside a buffer; pass the whole array and an offset"
            );
        }
        let temporary = View::allocate(self.gpu, view.shape(), view.dtype())?;
        copy(self.gpu, Input::View(view), &temporary).map(|()| Some(temporary))
    }
}

impl Drop for RawKernel {
    fn drop(&mut self) {
        if self.gpu.driver().is_ok() {
            // SAFETY: `self` is being dropped, so the field is never used again.
            unsafe { ManuallyDrop::drop(&mut self.kernel) };
        }
    }
}
