//! Zeros with one value for each segment and column, which is the gradient of a maximum.

use raddle_core::{DType, Element, SegmentPlan, View};

use crate::element::dispatch::with_word;
use crate::runtime::{Ptr, pool};
use crate::segments::plan::offsets;
use crate::segments::schedule::partition_point;
use crate::tuning::segments::BUFFER_BYTES;

pub fn place(segments: &SegmentPlan, positions: &View, values: &View, out: &View) {
    let (width, size) = (out.shape()[1], out.dtype().size());
    assert!(out.is_c_contiguous() && out.shape() == [segments.rows(), width] && out.size() > 0);
    let per_segment = if positions.shape()[1] == 1 { 1 } else { width };
    for (view, columns) in [(positions, per_segment), (values, width)] {
        assert!(view.is_c_contiguous() && view.shape() == [segments.count(), columns]);
    }
    assert!(values.dtype() == out.dtype());
    let (bounds, row_bytes) = (offsets(segments), width * size);
    let store = match positions.dtype() {
        DType::Int32 => {
            with_word!(size, T => store::<T, i32> as unsafe fn(&Block<'_>), else panic!("gradients are real"))
        }
        DType::Int64 => {
            with_word!(size, T => store::<T, i64> as unsafe fn(&Block<'_>), else panic!("gradients are real"))
        }
        other => panic!("positions are not planned in {other}"),
    };
    let [positions_start, values, out] = [positions, values, out].map(Ptr::first);
    let store_cost = (segments.count() * width * 2 * size).div_ceil(segments.rows());
    pool::for_ranges(segments.rows(), row_bytes + store_cost, |rows| {
        let (mut row, end) = (rows.start as i64, rows.end as i64);
        while row < end {
            // A block is still in the cache when its values are stored. It ends with a segment, so
            // that a long segment's positions are not read again for every block.
            let wanted_end = end.min(row + BUFFER_BYTES.div_ceil(row_bytes) as i64);
            let first = partition_point(0..bounds.len(), |at| bounds[at] <= row) - 1;
            let last = partition_point(first..bounds.len(), |at| bounds[at] < wanted_end);
            let block = Block {
                bounds: &bounds[first..=last],
                rows: [row, end.min(bounds[last])],
                width,
                places_rows: per_segment < width,
                positions: positions_start.add(first * per_segment * positions.dtype().size()),
                values: values.add(first * row_bytes),
                out,
            };
            let bytes = (block.rows[1] - row) as usize * row_bytes;
            // SAFETY: the assertions show that the views have these rows and segments.
            unsafe {
                out.add(row as usize * row_bytes).span::<u8>(bytes).write_bytes(0, bytes);
                store(&block);
            }
            row = block.rows[1];
        }
    });
}

/// Some rows of the output, and the segments that they belong to.
struct Block<'a> {
    bounds: &'a [i64],
    rows: [i64; 2],
    width: usize,
    /// Whether a segment has one position for all its columns.
    places_rows: bool,
    positions: Ptr,
    values: Ptr,
    out: Ptr,
}

/// Stores each value whose position lies inside both its segment and the block.
///
/// # Safety
/// `out` must have the block's rows of `T`. Each segment must have its positions of `P`, and a row of
/// values.
unsafe fn store<T: Copy, P: Element>(block: &Block<'_>) {
    let Block { bounds, rows, width, places_rows, positions, values, out } = *block;
    let row_of = |nth: usize, start: i64, end: i64| {
        // SAFETY: the caller guarantees the position.
        let row = start.wrapping_add(unsafe { positions.read_once::<P>(nth) }.cast());
        (start.max(rows[0])..end.min(rows[1])).contains(&row).then_some(row as usize)
    };
    let segments = bounds.iter().zip(&bounds[1..]).enumerate();
    // SAFETY: the caller guarantees the values, and `row_of` gives only rows of the block.
    unsafe {
        if width == 1 {
            for (segment, (&start, &end)) in segments {
                if let Some(row) = row_of(segment, start, end) {
                    out.set::<T>(row, values.read(segment));
                }
            }
            return;
        }
        for (segment, (&start, &end)) in segments {
            let values = values.nth::<T>(segment * width);
            if !places_rows {
                for column in 0..width {
                    if let Some(row) = row_of(segment * width + column, start, end) {
                        out.set::<T>(row * width + column, values.read(column));
                    }
                }
            } else if let Some(row) = row_of(segment, start, end) {
                out.nth::<T>(row * width).copy_from(values, width * size_of::<T>());
            }
        }
    }
}
