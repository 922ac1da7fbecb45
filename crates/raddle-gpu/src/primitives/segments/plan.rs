//! Turns lengths, offsets or ids into checked segments.

use raddle_core::{
    Boundaries, DType, Input, Item, LongSegments, MapOp, PIECE_ROWS, Result, SegmentPlan, View,
};

use super::check_offsets::check_offsets;
use super::count_pieces::count_pieces;
use crate::primitives::elementwise::{cast, copy, map};
use crate::primitives::lists::slice;
use crate::primitives::mask;
use crate::primitives::prefix_sum::prefix_sum;
use crate::primitives::sort::{key_offsets, radix_sort};
use crate::runtime::Gpu;

pub fn plan_segments(gpu: &Gpu, boundaries: Boundaries<'_>) -> Result<Result<SegmentPlan, usize>> {
    // A negative length or an overflow both show as an offset that decreases. `shift` turns the
    // number of that segment into the position of the bad length or offset.
    let (offsets, shift) = match boundaries {
        Boundaries::Lengths(lengths) => {
            let offsets = gpu.vector(lengths.size() + 1, DType::Int64)?;
            prefix_sum(gpu, lengths, &offsets).map(|()| (offsets, 0))?
        }
        Boundaries::Offsets(given) if given.size() == 0 => return Ok(Err(0)),
        Boundaries::Offsets(given) => {
            let offsets = gpu.vector(given.size(), DType::Int64)?;
            copy(gpu, Input::View(given), &offsets).map(|()| (offsets, 1))?
        }
    };
    let summary = check_offsets(gpu, &offsets)?;
    if summary.first != 0 {
        return Ok(Err(0));
    }
    if summary.decreases {
        let segment = mask::first_set(gpu, &map_adjacent(gpu, MapOp::Less, &offsets)?)?;
        return Ok(Err(segment.unwrap_or(0) + shift));
    }
    let long = summary.has_long.then(|| long_segments(gpu, &offsets)).transpose()?;
    // SAFETY: `check_offsets` found that the offsets start at 0 and never decrease, no other view
    // can write them, and `long` lists the long segments.
    Ok(Ok(unsafe { SegmentPlan::new(offsets, summary.last as usize, summary.has_empty, long) }))
}

pub fn group_by_id(gpu: &Gpu, ids: &View, count: usize) -> Result<(View, Option<View>)> {
    let ids = &cast(gpu, ids, DType::Int64)?;
    let is_sorted = ids.size() == 0 || !check_offsets(gpu, ids)?.decreases;
    let sorted = (!is_sorted)
        .then(|| radix_sort(gpu, ids, None, count as u64 - 1, DType::Int64))
        .transpose()?;
    let offsets =
        key_offsets(gpu, sorted.as_ref().map_or(ids, |sorted| &sorted.keys), count, DType::Int64)?;
    Ok((map_adjacent(gpu, MapOp::Subtract, &offsets)?, sorted.map(|sorted| sorted.order)))
}

/// Applies `op` to the end and the start of each segment.
fn map_adjacent(gpu: &Gpu, op: MapOp, offsets: &View) -> Result<View> {
    let count = offsets.size() - 1;
    let out = gpu.vector(count, op.output_dtype(DType::Int64))?;
    let (ends, starts) = (slice(offsets, 1..count + 1)?, slice(offsets, 0..count)?);
    map(gpu, op, DType::Int64, &[Input::View(&ends), Input::View(&starts)], &out).map(|()| out)
}

/// Lists the segments that have more than one piece, and plans their pieces as segments in turn.
fn long_segments(gpu: &Gpu, offsets: &View) -> Result<LongSegments> {
    let lengths = map_adjacent(gpu, MapOp::Subtract, offsets)?;
    let is_long = gpu.vector(lengths.size(), DType::Bool)?;
    let inputs = [Input::View(&lengths), Input::Item(Item::new(PIECE_ROWS as i64))];
    map(gpu, MapOp::Greater, DType::Int64, &inputs, &is_long)?;
    let ids = mask::set_positions(gpu, &is_long)?;
    let pieces = count_pieces(gpu, offsets, &ids)?;
    let pieces = plan_segments(gpu, Boundaries::Lengths(&pieces))?
        .expect("there are fewer pieces than rows");
    Ok(LongSegments { ids, pieces })
}
