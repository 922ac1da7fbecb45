//! Finds where each key's run starts in a sorted list.

use raddle_core::{DType, Result, View};

use crate::runtime::Gpu;
use crate::runtime::launch::{KernelSource, kernel_source};

static KERNEL: KernelSource = kernel_source!("sort" / "key_offsets");

/// Returns, for each key from 0 to `count`, the number of sorted `keys` below it.
pub fn key_offsets(gpu: &Gpu, keys: &View, count: usize, dtype: DType) -> Result<View> {
    let offsets = gpu.vector(count.saturating_add(1), dtype)?;
    let mut launch = gpu.kernel(&KERNEL, count);
    launch.list("keys", keys).number("size", keys.size()).number("count", count);
    launch.list("offsets", &offsets).run(count + 1).map(|()| offsets)
}
