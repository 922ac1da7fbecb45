//! Binary search for many queries in one sorted vector.

use raddle_core::{Result, View};

use crate::runtime::Gpu;
use crate::runtime::launch::{KernelSource, kernel_source};

static KERNEL: KernelSource =
    kernel_source!("sort" / "search_sorted", "prelude/dtypes.h", "sort/keys.h");

pub fn search_sorted(
    gpu: &Gpu,
    sorted: &View,
    queries: &View,
    after_equal: bool,
    out: &View,
) -> Result<()> {
    assert!(sorted.is_c_contiguous() && queries.is_c_contiguous() && out.size() == queries.size());
    gpu.kernel(&KERNEL, out.size())
        .items(1)
        .typed("sorted", sorted)
        .typed("queries", queries)
        .list("out", out)
        .specialize("after_equal", after_equal)
        .number("len", sorted.size())
        .number("size", out.size())
        .run(out.size())
}
