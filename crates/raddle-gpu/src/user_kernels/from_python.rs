//! Runs C that was generated from a Python kernel.

use std::sync::OnceLock;

use raddle_core::{DType, Result, View, ensure};

use crate::drivers::{Argument, Grid, Pointer, Program};
use crate::{Gpu, RawKernel};

/// A kernel named `run` that takes each array's block, a record for faults, and a struct of numbers.
pub struct GeneratedKernel {
    source: String,
    usual: RawKernel,
    /// The same with few enough registers for the largest group, if one ever needs it.
    frugal: OnceLock<RawKernel>,
}

fn compile(gpu: &'static Gpu, source: &str, is_frugal: bool) -> Result<RawKernel> {
    let definitions = format!(
        "#define GROUP {}\n#define HAS_ATOMICS_64 {}\n#define FRUGAL {}\n",
        gpu.group,
        u8::from(gpu.profile.has_atomics_64),
        u8::from(is_frugal)
    );
    RawKernel::with_definitions(gpu, &definitions, Program::generated(source, "run"))
}

impl GeneratedKernel {
    /// Compiles a source that may use the whole prelude.
    pub fn new(gpu: &'static Gpu, source: &str) -> Result<Self> {
        Ok(Self {
            source: source.into(),
            usual: compile(gpu, source, false)?,
            frugal: OnceLock::new(),
        })
    }

    fn for_group(&self, size: usize) -> Result<&RawKernel> {
        let (gpu, mut kernel) = (self.usual.gpu, &self.usual);
        if size > kernel.largest_group() && size <= gpu.profile.largest_group {
            if self.frugal.get().is_none() {
                // Compiling lets other threads run, so it must not happen inside the cell's lock.
                let _ = self.frugal.set(compile(gpu, &self.source, true)?);
            }
            kernel = self.frugal.get().unwrap_or(kernel);
        }
        let most = kernel.largest_group();
        ensure!(
            size <= most,
            Value,
            "a group of {size} work-items exceeds the device's limit of {most}"
        );
        Ok(kernel)
    }

    /// Queues `count` work-items along one dimension, in groups of this size or of any. If
    /// `is_checked` it waits, and gives a failed check's number, index and length.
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
        let gpu = self.usual.gpu;
        gpu.driver()?;
        let size = group_size.unwrap_or(gpu.group.min(self.usual.largest_group()));
        let (kernel, groups) = (self.for_group(size)?, count.div_ceil(size));
        ensure!(
            groups <= i32::MAX as usize,
            Value,
            "{groups} groups exceed the limit of {}",
            i32::MAX
        );
        let record = is_checked.then(|| gpu.zeros(3, DType::Int64)).transpose()?;
        let blocks = arrays
            .iter()
            .copied()
            .map(Some)
            .chain([record.as_ref()])
            .map(|view| view.map_or(0, |view| view.buffer().address()));
        let numbers: Vec<u8> = numbers.iter().flat_map(|number| number.to_ne_bytes()).collect();
        let arguments: Vec<_> = blocks
            .map(|block| Argument::Pointer(Pointer { block, offset: 0 }))
            .chain([Argument::Value(&numbers)])
            .collect();
        let grid = Grid { groups: [groups, 1, 1], group_size: [size, 1, 1] };
        // SAFETY: the source was generated for these arguments.
        unsafe { gpu.launch(&**kernel.function, grid, &arguments)? };
        let fault = record.map(|record| gpu.read::<3>(&record)).transpose()?;
        Ok(fault
            .filter(|&[check, ..]| check != 0)
            .map(|[check, index, len]| [check - 1, index, len]))
    }
}
