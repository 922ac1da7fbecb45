//! Copies whole segments by index, with no index for each row.

use std::ops::Range;

use raddle_core::{DType, Result, SegmentPlan, Shape, View};

use crate::Cpu;
use crate::runtime::{Ptr, pool};
use crate::segments::plan::{offsets, plan_in_place};
use crate::tuning::segments::{SEGMENT_COST, SELECT_AHEAD};

/// A segment of at most this many bytes is copied with one move of this fixed length.
const SHORT_BYTES: usize = 64;

pub fn select(
    segments: &SegmentPlan,
    values: &View,
    indices: &View,
) -> Result<Option<(SegmentPlan, View)>> {
    assert!(values.is_c_contiguous() && values.shape()[0] == segments.rows());
    assert!(indices.is_c_contiguous() && indices.dtype() == DType::Int64);
    let (bounds, count) = (offsets(segments), indices.size());
    let indices = Ptr::first(indices);
    // Returns the source's bounds from the start of the `nth` selected segment on.
    let locate = |nth: usize| {
        // SAFETY: the index is read only if it exists.
        let index = (nth < count).then(|| unsafe { indices.read_once::<i64>(nth) })?;
        let segment = if index < 0 { index + segments.count() as i64 } else { index } as usize;
        (segment < segments.count()).then(|| &bounds[segment..])
    };

    let new_offsets = View::allocate(&Cpu, &[count + 1], DType::Int64)?;
    let lengths = Ptr::first(&new_offsets).nth::<i64>(1);
    let are_inside = pool::all_ranges(count, SEGMENT_COST, |mut range| {
        range.all(|nth| {
            let Some(own) = locate(nth) else { return false };
            // SAFETY: the new offsets have `count` elements after the first.
            unsafe { lengths.set(nth, own[1] - own[0]) };
            true
        })
    });
    if !are_inside {
        return Ok(None);
    }
    // SAFETY: the view is new, and every length has been stored.
    let Ok(plan) = (unsafe { plan_in_place(new_offsets)? }) else { return Ok(None) };
    let mut shape = Shape::from_slice(values.shape());
    shape[0] = plan.rows();
    let out = View::allocate(&Cpu, &shape, values.dtype())?;
    if out.size() == 0 {
        return Ok(Some((plan, out)));
    }

    let row_bytes = out.size() / plan.rows() * out.dtype().size();
    let (from, to, source_bytes) =
        (Ptr::first(values), Ptr::first(&out), segments.rows() * row_bytes);
    let starts = offsets(&plan);
    let copy_rows = |rows: Range<usize>| {
        let first = starts.partition_point(|&start| start as usize <= rows.start) - 1;
        for nth in (first..count).take_while(|&nth| (starts[nth] as usize) < rows.end) {
            if let (Some(far), Some(near)) =
                (locate(nth + 2 * SELECT_AHEAD), locate(nth + SELECT_AHEAD))
            {
                Ptr::to(far).prefetch();
                from.add(near[0] as usize * row_bytes).prefetch_range(SHORT_BYTES);
            }
            let (start, end) = (starts[nth] as usize, starts[nth + 1] as usize);
            let own = start.max(rows.start)..end.min(rows.end);
            // The index is checked again, because another thread may have changed it.
            let Some(source) = locate(nth).filter(|own| (own[1] - own[0]) as usize == end - start)
            else {
                return false;
            };
            let (at, bytes) =
                ((source[0] as usize + own.start - start) * row_bytes, own.len() * row_bytes);
            let room = (source_bytes - at).min((rows.end - own.start) * row_bytes);
            let (from, to) = (from.add(at), to.add(own.start * row_bytes));
            // SAFETY: both views have this segment's rows. The fixed move stays inside the source,
            // and its surplus falls on rows that this task writes later.
            unsafe {
                if bytes <= SHORT_BYTES && room >= SHORT_BYTES {
                    to.set::<[u8; SHORT_BYTES]>(0, from.read(0));
                } else {
                    to.copy_from(from, bytes);
                }
            }
        }
        true
    };
    let cost = 2 * row_bytes + (4 * SEGMENT_COST * count).div_ceil(plan.rows());
    let is_copied = pool::all_ranges(plan.rows(), cost, copy_rows);
    Ok(is_copied.then_some((plan, out)))
}
