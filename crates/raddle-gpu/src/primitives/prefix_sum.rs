//! Prefix sums of integers, in at most two launches. A single pass would make groups wait for one
//! another, which OpenCL does not allow.

use raddle_core::{Result, View};

use super::spans::Spans;
use crate::runtime::Gpu;
use crate::runtime::launch::{KernelSource, kernel_source};

static KERNEL: KernelSource =
    kernel_source!("." / "prefix_sum", "prelude/dtypes.h", "prelude/group_sum.h", "spans.h");

/// Each group adds up the totals of all earlier spans, and a work-item reads at most this many.
const TOTALS_PER_ITEM: usize = 4;

/// Writes each running total of `values` to `sums`, after a zero if `sums` is one element longer.
/// The totals wrap on overflow.
pub fn prefix_sum(gpu: &Gpu, values: &View, sums: &View) -> Result<()> {
    assert!((values.size()..=values.size() + 1).contains(&sums.size()));
    let spans =
        Spans::new(gpu, values, TOTALS_PER_ITEM * gpu.group_size, sums.dtype()).with_totals()?;
    spans
        .kernel(&KERNEL)
        .list("sums", sums)
        .number("zeros", sums.size() - values.size())
        .run_groups(spans.count)
}
