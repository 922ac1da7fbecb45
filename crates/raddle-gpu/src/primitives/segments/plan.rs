//! Turns lengths, offsets or ids into checked segments.

use raddle_core::{
    Backend, Boundaries, DType, Input, Item, LongSegments, MapOp, PIECE_ROWS, Result, SegmentPlan,
    View,
};

use crate::Gpu;
use crate::primitives::mask::compress_expand as mask;
use crate::primitives::prefix_sum::prefix_sum;
use crate::primitives::slice;
use crate::primitives::sort::radix_sort::{bounds, sort};
use crate::runtime::launch::sources::{COUNT_PIECES, SURVEY};

/// The flags of `survey.c`.
const FALLS: i64 = 1;
const HAS_EMPTY: i64 = 2;
const HAS_LONG: i64 = 4;

pub fn plan(gpu: &Gpu, boundaries: Boundaries<'_>) -> Result<Result<SegmentPlan, usize>> {
    // Whatever went wrong, be it a negative length or an overflow, shows as a falling offset.
    let (offsets, shift) = match boundaries {
        Boundaries::Lengths(lengths) => {
            let offsets = gpu.vector(lengths.size() + 1, DType::Int64)?;
            prefix_sum(gpu, lengths, &offsets).map(|()| (offsets, 0))?
        }
        Boundaries::Offsets(given) if given.size() == 0 => return Ok(Err(0)),
        Boundaries::Offsets(given) => {
            let offsets = gpu.vector(given.size(), DType::Int64)?;
            gpu.copy(Input::View(given), &offsets).map(|()| (offsets, 1))?
        }
    };
    let [first, rows, flags] = survey(gpu, &offsets)?;
    if first != 0 {
        return Ok(Err(0));
    }
    if flags & FALLS != 0 {
        let segment = mask::first_set(gpu, &steps(gpu, MapOp::Less, &offsets)?)?;
        return Ok(Err(segment.unwrap_or(0) + shift));
    }
    let long = (flags & HAS_LONG != 0).then(|| long_segments(gpu, &offsets)).transpose()?;
    // SAFETY: the survey found that these private offsets rise from 0, and the long ones are listed.
    Ok(Ok(unsafe { SegmentPlan::new(offsets, rows as usize, flags & HAS_EMPTY != 0, long) }))
}

pub fn group_by_id(gpu: &Gpu, ids: &View, count: usize) -> Result<(View, Option<View>)> {
    let is_sorted = ids.size() == 0 || survey(gpu, ids)?[2] & FALLS == 0;
    let sorted =
        (!is_sorted).then(|| sort(gpu, ids, None, count as u64 - 1, DType::Int64)).transpose()?;
    let offsets =
        bounds(gpu, sorted.as_ref().map_or(ids, |sorted| &sorted.keys), count, DType::Int64)?;
    Ok((steps(gpu, MapOp::Subtract, &offsets)?, sorted.map(|sorted| sorted.order)))
}

/// The first and last of some contiguous `int64`, and the flags for their steps.
fn survey(gpu: &Gpu, offsets: &View) -> Result<[i64; 3]> {
    assert!(offsets.is_c_contiguous() && offsets.dtype() == DType::Int64);
    let (record, size) = (gpu.zeros(3, DType::Int64)?, offsets.size());
    gpu.kernel(&SURVEY, size)
        .items(8)
        .pointer("offsets", offsets)
        .pointer("record", &record)
        .number("count", size - 1)
        .run(size)?;
    gpu.read(&record)
}

/// `op` of each offset and the one before it.
fn steps(gpu: &Gpu, op: MapOp, offsets: &View) -> Result<View> {
    let count = offsets.size() - 1;
    let out = gpu.vector(count, op.output_dtype(DType::Int64))?;
    let (ends, starts) = (slice(offsets, 1..count + 1)?, slice(offsets, 0..count)?);
    gpu.map(op, DType::Int64, &[Input::View(&ends), Input::View(&starts)], &out).map(|()| out)
}

fn long_segments(gpu: &Gpu, offsets: &View) -> Result<LongSegments> {
    let lengths = steps(gpu, MapOp::Subtract, offsets)?;
    let is_long = gpu.vector(lengths.size(), DType::Bool)?;
    let inputs = [Input::View(&lengths), Input::Item(Item::new(PIECE_ROWS as i64))];
    gpu.map(MapOp::Greater, DType::Int64, &inputs, &is_long)?;
    let ids = mask::positions(gpu, &is_long)?;
    let (count, pieces) = (ids.size(), gpu.vector(ids.size(), DType::Int64)?);
    let mut launch = gpu.kernel(&COUNT_PIECES, count);
    launch
        .items(1)
        .list("offsets", offsets)
        .list("ids", &ids)
        .list("pieces", &pieces)
        .number("count", count)
        .run(count)?;
    let pieces =
        plan(gpu, Boundaries::Lengths(&pieces))?.expect("there are fewer pieces than rows");
    Ok(LongSegments { ids, pieces })
}
