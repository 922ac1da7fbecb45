//! Runs C that was generated from a Python kernel.

use raddle_core::{DType, Result, View, ensure};

use crate::drivers::{Argument, Grid, Pointer};
use crate::{Gpu, RawKernel};

/// A kernel named `run` that takes each array's block, a record for faults, and a struct of numbers.
pub struct GeneratedKernel(RawKernel);

impl GeneratedKernel {
    /// Compiles a source that may use the whole prelude.
    pub fn new(gpu: &'static Gpu, source: &str) -> Result<Self> {
        RawKernel::with_definitions(gpu, &Self::definitions(gpu), source, "run").map(Self)
    }

    fn definitions(gpu: &Gpu) -> String {
        format!(
            "#define GROUP {}\n#define HAS_ATOMICS_64 {}\n",
            gpu.group,
            u8::from(gpu.profile.has_atomics_64)
        )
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
        let gpu = self.0.gpu;
        gpu.driver()?;
        let size = group_size.unwrap_or(gpu.group);
        let (groups, most) = (count.div_ceil(size), gpu.profile.largest_group);
        ensure!(
            size <= most,
            Value,
            "a group of {size} work-items exceeds the device's limit of {most}"
        );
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
        // SAFETY: the caller's promise.
        unsafe {
            self.0
                .function
                .launch(Grid { groups: [groups, 1, 1], group_size: [size, 1, 1] }, &arguments)?
        };
        let fault = record.map(|record| gpu.read::<3>(&record)).transpose()?;
        Ok(fault
            .filter(|&[check, ..]| check != 0)
            .map(|[check, index, len]| [check - 1, index, len]))
    }
}
