//! Binary search for many queries in one sorted vector.

use raddle_core::{Backend, DType, Layout, Result, Sort, View};

use crate::primitives::lists::list_dtype;
use crate::runtime::Gpu;
use crate::runtime::launch::{KernelSource, kernel_source};

static BUCKETS: KernelSource = kernel_source!(
    "sort" / "search_buckets",
    "prelude/dtypes.h",
    "sort/keys.h",
    "sort/search_buckets.h"
);
static SEARCH: KernelSource = kernel_source!(
    "sort" / "search_sorted",
    "prelude/dtypes.h",
    "sort/keys.h",
    "sort/search_buckets.h"
);

/// With fewer buckets, a search would save too few steps to pay for finding its bucket.
const MIN_BUCKET_BITS: usize = 8;
/// The starts of more buckets would crowd the elements out of the cache.
const MAX_BUCKETS: usize = 1 << 22;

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
    // Finding a bucket's start costs a search, so there are fewer buckets than queries.
    let bucket_bits =
        (sorted.size() / 2).min(out.size() / 4).clamp(1, MAX_BUCKETS).ilog2() as usize;
    let bucket_starts = (gpu.specializes(out.size()) && bucket_bits >= MIN_BUCKET_BITS)
        .then(|| gpu.vector((1 << bucket_bits) + 1, list_dtype(sorted.size())))
        .transpose()?;
    let start_launch = |source| {
        let mut launch = gpu.kernel(source, out.size());
        launch.items(1).define("KEY_BYTES", sorted.dtype().size().max(4));
        launch.nested("SortedVector", "sorted", |vector| {
            vector
                .key_order("", sorted.dtype(), false, true)
                .pointer("", sorted)
                .number("", sorted.strides()[0])
                .number("", sorted.size())
                .list("", bucket_starts.as_ref())
                .number("", bucket_bits)
        });
        launch
    };
    if let Some(starts) = &bucket_starts {
        start_launch(&BUCKETS).run(starts.size())?;
    }
    start_launch(&SEARCH)
        .pointer("queries", queries)
        .typed("out", out)
        .specialize("after_equal", after_equal)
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
