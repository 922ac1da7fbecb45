//! Users' own C kernels.

use std::mem::ManuallyDrop;

use raddle_core::{Backend, Device, Input, Result, Tuple, View, ensure};

use crate::Gpu;
use crate::drivers::{Argument, Function, Grid, Parameter, Passing, Pointer, Program};

/// A C kernel, compiled for one GPU.
pub struct RawKernel {
    pub(crate) gpu: &'static Gpu,
    pub(crate) function: ManuallyDrop<Box<dyn Function>>,
    parameters: Vec<Parameter>,
    largest_group: usize,
    static_shared_bytes: usize,
}

impl RawKernel {
    /// Compiles a program after the portable prelude.
    pub fn new(gpu: &'static Gpu, program: Program<'_>) -> Result<Self> {
        Self::with_definitions(gpu, "", program)
    }

    pub(crate) fn with_definitions(
        gpu: &'static Gpu,
        definitions: &str,
        program: Program<'_>,
    ) -> Result<Self> {
        let source = &format!("#line 1\n{}", program.source);
        let function = gpu.build(definitions, Program { source, ..program })?;
        Ok(Self {
            gpu,
            parameters: function.parameters(),
            largest_group: function.largest_group()?.min(gpu.profile.largest_group),
            static_shared_bytes: function.static_shared_bytes()?,
            function: ManuallyDrop::new(function),
        })
    }

    /// Whether it takes a pointer to elements that it may change, if the compiler has told.
    pub fn may_write(&self, nth: usize) -> Option<bool> {
        let passing = self.parameters.get(nth)?.passing;
        (passing != Passing::Unknown).then_some(passing == Passing::Pointer)
    }

    /// The most work-items in one of its groups.
    pub fn largest_group(&self) -> usize {
        self.largest_group
    }

    /// Queues it. A view, which must be contiguous, is passed as a pointer to its first element.
    ///
    /// # Safety
    /// The kernel must stay inside its arrays, and write only those that may be written.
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
        let has_parameter =
            self.parameters.last().is_some_and(|last| last.passing == Passing::Shared);
        let shared = match self.gpu.device() {
            Device::OpenCl(_) => has_parameter.then_some(shared_bytes.max(1)),
            _ => Some(shared_bytes),
        };
        self.check_inputs(inputs, self.parameters.len() - usize::from(has_parameter))?;
        if grid.groups.contains(&0) {
            return Ok(());
        }
        let stand_ins =
            (0..inputs.len()).map(|nth| self.stand_in(inputs, nth)).collect::<Result<Vec<_>>>()?;
        let arguments: Vec<_> = (inputs.iter().zip(&stand_ins))
            .map(|(input, stand_in)| match input {
                Input::View(view) => {
                    Argument::Pointer(Pointer::first(stand_in.as_ref().unwrap_or(view)))
                }
                Input::Item(item) => Argument::Value(item.bytes()),
            })
            .chain(shared.map(Argument::Shared))
            .collect();
        // SAFETY: the arguments suit the parameters, and the caller vouches for the accesses.
        unsafe { self.gpu.launch(&**self.function, grid, &arguments)? };
        for (nth, (input, stand_in)) in inputs.iter().zip(&stand_ins).enumerate() {
            if let (Input::View(view), Some(stand_in), None | Some(true)) =
                (input, stand_in, self.may_write(nth))
            {
                self.gpu.copy(Input::View(stand_in), view)?;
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
            self.gpu.device()
        );
        // CUDA's limits, so that a launch that works on one device works on all.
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
                assert!(view.is_c_contiguous() && view.backend().device() == self.gpu.device());
            }
            parameter.check(nth, input)?;
        }
        Ok(())
    }

    /// A copy, on the device, of a view that its driver cannot point to.
    fn stand_in(&self, inputs: &[Input<'_>], nth: usize) -> Result<Option<View>> {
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
        let copy = View::allocate(self.gpu, view.shape(), view.dtype())?;
        self.gpu.copy(Input::View(view), &copy).map(|()| Some(copy))
    }
}

impl Drop for RawKernel {
    fn drop(&mut self) {
        if self.gpu.driver().is_ok() {
            // SAFETY: it is not used again.
            unsafe { ManuallyDrop::drop(&mut self.function) };
        }
    }
}
