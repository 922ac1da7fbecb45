//! Binary search for many queries in one sorted vector.

use raddle_core::{Backend, DType, Layout, Result, Sort, View};

use crate::runtime::Gpu;
use crate::runtime::launch::{KernelSource, kernel_source};

static KERNEL: KernelSource =
    kernel_source!("sort" / "search_sorted", "prelude/dtypes.h", "sort/keys.h");

/// Writes each query's insertion point to an `int64` view, or whether it was found to a `bool` view.
pub fn search_sorted(
    gpu: &Gpu,
    sorted: &View,
    queries: &View,
    after_equal: bool,
    out: &View,
) -> Result<()> {
    assert!(sorted.ndim() == 1 && queries.is_c_contiguous() && out.is_c_contiguous());
    assert!(sorted.dtype() == queries.dtype());
    assert!(out.size() == queries.size() && matches!(out.dtype(), DType::Int64 | DType::Bool));
    gpu.kernel(&KERNEL, out.size())
        .items(1)
        .define("KEY_BYTES", sorted.dtype().size().max(4))
        .key_order("key_order", sorted.dtype(), false, true)
        .pointer("sorted", sorted)
        .pointer("queries", queries)
        .typed("out", out)
        .specialize("after_equal", after_equal)
        .number("stride", sorted.strides()[0])
        .number("len", sorted.size())
        .number("size", out.size())
        .run(out.size())
}

pub fn is_in(gpu: &Gpu, set: &View, queries: &View, out: &View) -> Result<()> {
    assert!(set.is_c_contiguous() && out.dtype() == DType::Bool);
    let flat = [(set.size(), set.dtype().size() as isize)];
    let values = &set.with_layout(Layout::from_axes(flat, set.layout().offset()))?;
    let sorted = gpu.sort(&Sort { values, descending: false, gives_positions: false })?;
    search_sorted(gpu, &sorted, queries, false, out)
}
