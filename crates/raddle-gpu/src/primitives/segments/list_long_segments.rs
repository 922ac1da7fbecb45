//! Lists the segments that have more than one piece, and plans their pieces as segments in turn.

use raddle_core::{DType, LongSegments, Result, SegmentPlan};

use super::check_offsets::{CheckedOffsets, LEVELS};
use crate::primitives::lists::slice;
use crate::runtime::Gpu;
use crate::runtime::launch::{KernelSource, kernel_source};

static KERNEL: KernelSource = kernel_source!(
    "segments" / "list_long_segments",
    "prelude/group_sum.h",
    "segments/span_summary.h"
);

/// Plans all levels in one launch, without waiting. The offsets must be valid.
pub fn list_long_segments(gpu: &Gpu, checked: &CheckedOffsets) -> Result<Option<LongSegments>> {
    if checked.levels.is_empty() {
        return Ok(None);
    }
    let mut end = checked.levels.iter().map(|level| 2 * level.long_segments + 1).sum();
    let lists = gpu.vector(end, DType::Int64)?;
    // The kernel has no specialization parameters, so one form serves every size.
    gpu.kernel(&KERNEL, 0)
        .sums_in("u64")
        .define("LEVELS", LEVELS)
        .pointer("offsets", &checked.offsets)
        .number("count", checked.offsets.size() - 1)
        .pointer("summaries", &checked.summaries)
        .number("span", checked.span)
        .number("levels", checked.levels.len())
        .pointer("lists", &lists)
        .run_groups(checked.spans())?;

    let mut long = None;
    for level in checked.levels.iter().rev() {
        let middle = end - level.long_segments - 1;
        let start = middle - level.long_segments;
        let (ids, offsets) = (slice(&lists, start..middle)?, slice(&lists, middle..end)?);
        // SAFETY: the kernel writes offsets that rise from 0 to the level's number of pieces, `long`
        // is the next level, and only the plans keep views of `lists`.
        let pieces = unsafe { SegmentPlan::new(offsets, level.pieces, false, long) };
        (long, end) = (Some(LongSegments { ids, pieces }), start);
    }
    Ok(long)
}
