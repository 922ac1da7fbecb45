//! C kernels that users write.

use raddle_core::{Device, During, Input, Result, Tuple, ensure};
use raddle_gpu::{Grid, Program};

use super::argument::KernelArgument;

/// A kernel in C, compiled for one GPU. The source may use the portable names that raddle
/// predefines, or the device's own dialect (CUDA C or OpenCL C).
pub struct RawKernel {
    device: Device,
    compiled: raddle_gpu::RawKernel,
}

impl RawKernel {
    /// Compiles the kernel `name` of `source`, or loads it from the cache.
    pub fn new(source: &str, name: &str, device: Device) -> Result<Self> {
        Self::from_program(Program { source, name, options: &[], reads_types: true }, device)
    }

    /// Like [`new`](Self::new), with options for the compiler.
    pub fn from_program(program: Program<'_>, device: Device) -> Result<Self> {
        let run = || {
            ensure!(
                device != Device::Cpu,
                Value,
                "C kernels run on cuda:N or opencl:N, not on cpu; move the arrays with to_device"
            );
            Ok(Self {
                device,
                compiled: raddle_gpu::RawKernel::new(raddle_gpu::open(device)?, program)?,
            })
        };
        run().during("RawKernel")
    }

    /// Whether the kernel may write the array in parameter `nth`. This is true unless the parameter
    /// is known to point to `const`.
    pub fn may_write(&self, nth: usize) -> bool {
        self.compiled.may_write(nth) != Some(false)
    }

    /// The most work-items that one group of this kernel can have.
    pub fn largest_group(&self) -> usize {
        self.compiled.largest_group()
    }

    /// Queues a launch. `groups` and `group_size` have up to three dimensions, of which the first
    /// varies fastest. `shared_bytes` is the size of CUDA's `extern __shared__` array, or of the
    /// `__local` buffer that is an OpenCL kernel's last parameter.
    ///
    /// # Safety
    /// The kernel must access only its arrays, and write only the writeable ones.
    pub unsafe fn launch(
        &self,
        groups: &[usize],
        group_size: &[usize],
        shared_bytes: usize,
        arguments: &[KernelArgument<'_>],
    ) -> Result<()> {
        let run = || {
            let grid = Grid {
                groups: in_three_dimensions(groups)?,
                group_size: in_three_dimensions(group_size)?,
            };
            let inputs =
                arguments.iter().enumerate().map(|(nth, argument)| self.input(nth, argument));
            // SAFETY: the caller guarantees that the kernel's accesses are valid.
            unsafe {
                self.compiled.launch(grid, shared_bytes, &inputs.collect::<Result<Vec<_>>>()?)
            }
        };
        run().during("RawKernel")
    }

    fn input<'a>(&self, nth: usize, argument: &KernelArgument<'a>) -> Result<Input<'a>> {
        let array = match *argument {
            KernelArgument::Item(item) => return Ok(Input::Item(item)),
            KernelArgument::Array(array) => array,
        };
        let (kernel_device, array_device) = (self.device, array.device());
        ensure!(
            kernel_device == array_device,
            Value,
            "argument {nth} is on {array_device}, but the kernel runs on {kernel_device}; move it with to_device"
        );
        ensure!(
            array.is_c_contiguous(),
            Value,
            "argument {nth} has shape {} and strides {}, but must be C-contiguous",
            Tuple(array.shape()),
            Tuple(array.strides())
        );
        ensure!(
            array.is_writeable() || self.compiled.may_write(nth) != Some(true),
            Value,
            "argument {nth} is read-only, but its parameter does not point to const"
        );
        Ok(Input::View(&array.view))
    }
}

fn in_three_dimensions(lens: &[usize]) -> Result<[usize; 3]> {
    ensure!(
        (1..=3).contains(&lens.len()),
        Value,
        "{} has {} dimensions, but a launch has 1 to 3",
        Tuple(lens),
        lens.len()
    );
    Ok(std::array::from_fn(|d| lens.get(d).copied().unwrap_or(1)))
}
