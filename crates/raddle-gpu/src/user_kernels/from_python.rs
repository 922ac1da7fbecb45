//! Runs the C that raddle's compiler generates from a Python kernel.

use std::sync::OnceLock;

use raddle_core::{DType, Result, View, ensure};

use super::RawKernel;
use crate::drivers::{Argument, Grid, Pointer, Program};
use crate::runtime::Gpu;

/// A Python kernel, compiled for one GPU. Its C function is named `run`, and takes a pointer to
/// each array's block, a pointer to three `int64` for a failed check, and a struct of numbers.
pub struct GeneratedKernel {
    source: String,
    kernel: RawKernel,
    /// The same source, compiled with few enough registers for the device's largest group. It is
    /// built only when a launch asks for a group that is too large for `kernel`.
    register_limited: OnceLock<RawKernel>,
}

fn compile(gpu: &'static Gpu, source: &str, limits_registers: bool) -> Result<RawKernel> {
    let definitions = format!(
        "#define GROUP {}\n#define HAS_ATOMICS_64 {}\n#define LIMIT_REGISTERS {}\n",
        gpu.group_size,
        u8::from(gpu.profile.has_atomics_64),
        u8::from(limits_registers)
    );
    RawKernel::with_definitions(gpu, &definitions, Program::generated(source, "run"))
}

impl GeneratedKernel {
    /// Compiles a source that may use the whole prelude, including the part for raddle's own
    /// kernels.
    pub fn new(gpu: &'static Gpu, source: &str) -> Result<Self> {
        Ok(Self {
            source: source.into(),
            kernel: compile(gpu, source, false)?,
            register_limited: OnceLock::new(),
        })
    }

    /// The size of a work-group, unless a launch asks for another.
    pub fn default_group_size(&self) -> usize {
        self.kernel.gpu.group_size.min(self.kernel.largest_group())
    }

    fn for_group(&self, size: usize) -> Result<&RawKernel> {
        let (gpu, mut kernel) = (self.kernel.gpu, &self.kernel);
        if size > kernel.largest_group() && size <= gpu.profile.largest_group {
            if self.register_limited.get().is_none() {
                // Compiling releases the interpreter's lock, so doing it inside `get_or_init` could
                // deadlock.
                let _ = self.register_limited.set(compile(gpu, &self.source, true)?);
            }
            kernel = self.register_limited.get().unwrap_or(kernel);
        }
        let most = kernel.largest_group();
        ensure!(
            size <= most,
            Value,
            "a group of {size} work-items exceeds the device's limit of {most}"
        );
        Ok(kernel)
    }

    /// Queues `count` work-items along one dimension, in groups of `group_size` or of a default
    /// size. If `is_checked`, waits for the kernel. If one of its run-time checks then failed,
    /// returns that check's number, the bad index and the axis length.
    ///
    /// # Safety
    /// The arrays and numbers must be those that the source was generated for.
    pub unsafe fn launch(
        &self,
        count: usize,
        group_size: Option<usize>,
        arrays: &[&View],
        numbers: &[i64],
        is_checked: bool,
    ) -> Result<Option<[i64; 3]>> {
        let gpu = self.kernel.gpu;
        gpu.driver()?;
        let size = group_size.unwrap_or(self.default_group_size());
        let (kernel, groups) = (self.for_group(size)?, count.div_ceil(size));
        ensure!(
            groups <= i32::MAX as usize,
            Value,
            "{groups} groups exceed the limit of {}",
            i32::MAX
        );
        let fault_record = is_checked.then(|| gpu.zeros(3, DType::Int64)).transpose()?;
        let blocks = arrays
            .iter()
            .copied()
            .map(Some)
            .chain([fault_record.as_ref()])
            .map(|view| view.map_or(0, |view| view.buffer().address()));
        let numbers: Vec<u8> = numbers.iter().flat_map(|number| number.to_ne_bytes()).collect();
        let arguments: Vec<_> = blocks
            .map(|block| Argument::Pointer(Pointer { block, offset: 0 }))
            .chain([Argument::Value(&numbers)])
            .collect();
        let grid = Grid { groups: [groups, 1, 1], group_size: [size, 1, 1] };
        // SAFETY: the caller guarantees that the source was generated for these arguments.
        unsafe { gpu.enqueue(&**kernel.kernel, grid, &arguments)? };
        let fault =
            fault_record.map(|fault_record| gpu.read_i64s::<3>(&fault_record)).transpose()?;
        Ok(fault
            .filter(|&[check, ..]| check != 0)
            .map(|[check, index, len]| [check - 1, index, len]))
    }
}
