//! Sorts the segments that fit in shared memory, with one launch for the short ones and one for the
//! long ones.

use raddle_core::{PIECE_ROWS, Result, SegmentSort, View};

use crate::runtime::Gpu;
use crate::runtime::launch::{KernelSource, kernel_source};

static SHORT: KernelSource =
    kernel_source!("sort" / "sort_short_segments", "prelude/dtypes.h", "sort/keys.h");
static LONG: KernelSource = kernel_source!(
    "sort" / "sort_long_segments",
    "prelude/dtypes.h",
    "sort/keys.h",
    "sort/merging.h"
);

/// The number of keys for each work-item of a long segment, such that the widest keys fit in shared
/// memory with their positions.
fn keys_per_item(gpu: &Gpu) -> usize {
    let slots = gpu.profile.shared_memory / (size_of::<u64>() + size_of::<u16>()) / gpu.group_size;
    if slots > 9 { 9 } else { 5 }
}

pub fn longest_sorted_segment(gpu: &Gpu) -> usize {
    PIECE_ROWS.max(keys_per_item(gpu) * gpu.group_size)
}

pub fn sort_segments(gpu: &Gpu, job: &SegmentSort<'_>) -> Result<View> {
    let SegmentSort { values, segments, descending, gives_positions } = *job;
    let (size, dtype) = (values.size(), values.dtype());
    assert!(values.is_c_contiguous() && size == segments.rows() && size > 0);
    let out = gpu.vector(size, job.result_dtype())?;
    let start_launch = |source| {
        let mut launch = gpu.kernel(source, size);
        launch
            .define("KEY_BYTES", dtype.size())
            .key_order("key_order", dtype, descending, gives_positions)
            .pointer("values", values)
            .pointer("out", &out)
            .list("offsets", segments.offsets());
        launch
    };
    if segments.long().is_none_or(|long| long.ids.size() < segments.count()) {
        start_launch(&SHORT)
            .specialize("gives_positions", gives_positions)
            .number("size", size)
            .number("count", segments.count())
            .run(size)?;
    }
    if let Some(long) = segments.long() {
        start_launch(&LONG)
            .define("KEYS", keys_per_item(gpu))
            .define("CARRIES_ORDER", gives_positions.into())
            .list("long_ids", &long.ids)
            .run_groups(long.ids.size())?;
    }
    Ok(out)
}
