//! Resolves duplicate indices in an assignment without sorting them.

use raddle_core::{DType, Result, View};

use crate::runtime::Gpu;
use crate::runtime::launch::{KernelSource, kernel_source};

static KERNEL: KernelSource = kernel_source!("index" / "find_last_writes");

/// Returns, for each of `targets` flat indices, the last position at which `flat_indices` holds it.
pub fn find_last_writes(gpu: &Gpu, flat_indices: &View, targets: usize) -> Result<View> {
    let count = flat_indices.size();
    let last_writes = gpu.zeros(targets, DType::UInt32)?;
    gpu.kernel(&KERNEL, count)
        .list("flat_indices", flat_indices)
        .pointer("last_writes", &last_writes)
        .number("size", count)
        .run(count)?;
    Ok(last_writes)
}
