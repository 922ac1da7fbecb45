//! Turns ids into checked segments with one wait. The sort is queued before the host knows whether
//! the ids are valid or already sorted, and the device skips it if they are sorted.

use raddle_core::{DType, Result, SegmentPlan, View};

use super::check_offsets::{Source, check_offsets};
use super::plan::plan_checked;
use crate::primitives::lists::list_dtype;
use crate::primitives::sort::{RowSort, key_offsets};
use crate::runtime::Gpu;
use crate::runtime::launch::{KernelSource, kernel_source};

static KERNEL: KernelSource = kernel_source!("segments" / "check_ids");

pub fn group_by_id(
    gpu: &Gpu,
    ids: &View,
    count: usize,
) -> Result<Option<(SegmentPlan, Option<View>)>> {
    let size = ids.size();
    let (keys, sorted) =
        (gpu.vector(size, list_dtype(count))?, gpu.vector(size, list_dtype(count))?);
    let (order, report) = (gpu.vector(size, DType::Int64)?, gpu.zeros(2, DType::Int64)?);
    gpu.kernel(&KERNEL, size)
        .list("ids", ids)
        .list("keys", &keys)
        .list("sorted", &sorted)
        .pointer("report", &report)
        .number("size", size)
        .number("count", count)
        .run(size)?;
    RowSort { needed_passes: Some(&report), ..RowSort::of_indices(&keys, count, &sorted, &order) }
        .run(gpu)?;
    let offsets = key_offsets(gpu, &sorted, count, DType::Int64)?;
    let checked = check_offsets(gpu, Source::OffsetsInPlace, &offsets, Some(&report))?;
    let (is_unsorted, has_bad_id) = (checked.report[0] != 0, checked.report[1] != 0);
    // The offsets can be wrong only if the ids changed while `check_ids.c` compared them.
    if has_bad_id || checked.decreases || (checked.first, checked.last) != (0, size as i64) {
        return Ok(None);
    }
    drop(offsets);
    // SAFETY: `checked` holds the only view of the offsets.
    let plan = unsafe { plan_checked(gpu, checked) }?;
    Ok(Some((plan, is_unsorted.then_some(order))))
}
