//! Turns lengths or offsets into checked segments.

use raddle_core::{Boundaries, DType, Input, MapOp, Result, SegmentPlan, View};

use super::check_offsets::{CheckedOffsets, Source, check_offsets};
use super::list_long_segments::list_long_segments;
use crate::primitives::elementwise::map;
use crate::primitives::lists::slice;
use crate::primitives::mask;
use crate::runtime::Gpu;

pub fn plan_segments(gpu: &Gpu, boundaries: Boundaries<'_>) -> Result<Result<SegmentPlan, usize>> {
    // A negative length or an overflow both show as an offset that decreases. `shift` turns the
    // number of that segment into the position of the bad length or offset.
    let (source, given, shift) = match boundaries {
        Boundaries::Lengths(lengths) => (Source::Lengths, lengths, 0),
        Boundaries::Offsets(offsets) if offsets.size() == 0 => return Ok(Err(0)),
        Boundaries::Offsets(offsets) => (Source::Offsets, offsets, 1),
    };
    let checked = check_offsets(gpu, source, given, None)?;
    if checked.first != 0 {
        return Ok(Err(0));
    }
    if checked.decreases {
        let segment = mask::first_set(gpu, &map_adjacent(gpu, MapOp::Less, &checked.offsets)?)?;
        return Ok(Err(segment.unwrap_or(0) + shift));
    }
    // SAFETY: `check_offsets` made its own copy of the offsets.
    unsafe { plan_checked(gpu, checked) }.map(Ok)
}

/// Finishes a plan without waiting, in one launch if there are long segments and otherwise in none.
/// The offsets must start at 0 and never decrease.
///
/// # Safety
/// No other view may write the offsets once they have been checked.
pub unsafe fn plan_checked(gpu: &Gpu, checked: CheckedOffsets) -> Result<SegmentPlan> {
    assert!(checked.first == 0 && !checked.decreases);
    let long = list_long_segments(gpu, &checked)?;
    // SAFETY: the offsets rise from 0 to `last`, the caller guarantees that they will not change,
    // and `long` lists the long segments.
    Ok(unsafe { SegmentPlan::new(checked.offsets, checked.last as usize, checked.has_empty, long) })
}

/// Applies `op` to the end and the start of each segment.
fn map_adjacent(gpu: &Gpu, op: MapOp, offsets: &View) -> Result<View> {
    let count = offsets.size() - 1;
    let out = gpu.vector(count, op.output_dtype(DType::Int64))?;
    let (ends, starts) = (slice(offsets, 1..count + 1)?, slice(offsets, 0..count)?);
    map(gpu, op, DType::Int64, &[Input::View(&ends), Input::View(&starts)], &out).map(|()| out)
}
