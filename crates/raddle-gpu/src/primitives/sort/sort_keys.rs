//! Turns elements into unsigned keys that sort in the same order.

use raddle_core::{Result, View};

use crate::primitives::lists::list_dtype;
use crate::runtime::Gpu;
use crate::runtime::launch::{KernelSource, kernel_source};

static KERNEL: KernelSource =
    kernel_source!("sort" / "sort_keys", "prelude/dtypes.h", "sort/keys.h");

/// Returns a flat list of the keys of `values`, and the greatest possible key.
pub fn sort_keys(gpu: &Gpu, values: &View, descending: bool) -> Result<(View, u64)> {
    assert!(values.is_c_contiguous());
    let (size, greatest_key) = (values.size(), u64::MAX >> (64 - 8 * values.dtype().size()));
    let keys = gpu.vector(size, list_dtype(greatest_key as usize))?;
    gpu.kernel(&KERNEL, size)
        .typed("values", values)
        .list("keys", &keys)
        .specialize("descending", descending)
        .number("size", size)
        .run(size)?;
    Ok((keys, greatest_key))
}
