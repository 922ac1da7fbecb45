//! Fills lists with *runs*: consecutive rows of a source.
//!
//! Most runs are short, and an exact copy would mispredict their lengths. So a short run gets one
//! move of a fixed size, whose surplus the next run overwrites.

use std::ops::Range;

use raddle_core::{SegmentPlan, View};

use super::plan::offsets;
use crate::runtime::simd::with_simd;
use crate::runtime::{Ptr, pool};
use crate::tuning::segments::SEGMENT_COST;

/// The size of the largest fixed move.
const MOST_BYTES: usize = 128;

/// Evaluates `$body` with `$fixed` set to a size of move that covers most runs.
macro_rules! with_fixed_size {
    ($mean_bytes:expr, $fixed:ident => $body:expr) => {
        with_fixed_size!(@arms $mean_bytes, $fixed, $body, 0..=8 => 32, 9..=32 => 64, _ => MOST_BYTES)
    };
    (@arms $mean_bytes:expr, $fixed:ident, $body:expr, $($means:pat => $size:expr),*) => {
        match $mean_bytes {
            $($means => {
                const $fixed: usize = $size;
                with_simd!(avx512: false, |_| $body)
            })*
        }
    };
}

/// Fills each list from its element of `starts` on. The arguments must be valid for `list_rows`.
pub fn copy_runs(lists: &SegmentPlan, starts: &View, values: &View, out: &View) {
    let (row_bytes, source) = (values.dtype().size(), Source::new(values));
    let (bounds, starts, to) = (offsets(lists), Ptr::first(starts), Ptr::first(out));
    let mean_bytes = lists.rows() * row_bytes / lists.count();
    pool::for_ranges(lists.rows(), cost(lists, 1, row_bytes), |task| {
        // SAFETY: `starts` has an aligned element for each list.
        let first_byte =
            move |list| unsafe { starts.read_once::<usize>(list) }.wrapping_mul(row_bytes);
        with_fixed_size!(mean_bytes, FIXED => for_lists(
            bounds,
            task,
            row_bytes,
            #[inline(always)]
            move |list, rows| {
                let (to, bytes) = (to.add(rows.start * row_bytes), rows.len() * row_bytes);
                // SAFETY: the list and the surplus lie in the task's part of `out`.
                unsafe { source.copy_short::<FIXED>(first_byte(list), bytes, to) }
            },
            &|list, rows| {
                let skipped = (rows.start - bounds[list] as usize) * row_bytes;
                let (to, bytes) = (to.add(rows.start * row_bytes), rows.len() * row_bytes);
                // SAFETY: these rows lie in the task's part of `out`.
                unsafe { source.copy(first_byte(list).wrapping_add(skipped), bytes, to) }
            },
        ))
    });
}

/// Fills each of `lists` with the list of the same number from each part in turn.
pub fn interleave(parts: &[(&SegmentPlan, &View)], lists: &SegmentPlan, out: &View) {
    assert!(out.is_c_contiguous() && out.size() > 0 && out.shape()[0] == lists.rows());
    assert!(
        parts.iter().all(|(own, values)| own.count() == lists.count() && values.is_c_contiguous())
    );
    let row_bytes = out.size() / lists.rows() * out.dtype().size();
    let parts: Vec<_> =
        parts.iter().map(|&(own, values)| (offsets(own), Source::new(values))).collect();
    let (parts, bounds, to) = (&parts[..], offsets(lists), Ptr::first(out));
    let mean_bytes = lists.rows() * row_bytes / lists.count() / parts.len().max(1);
    pool::for_ranges(lists.rows(), cost(lists, parts.len(), row_bytes), |task| {
        with_fixed_size!(mean_bytes, FIXED => for_lists(
            bounds,
            task,
            row_bytes,
            #[inline(always)]
            move |list, mut rows| {
                for &(own, source) in parts {
                    let (first, to) = (own[list] as usize, to.add(rows.start * row_bytes));
                    let len = (own[list + 1] as usize - first).min(rows.end - rows.start);
                    // SAFETY: the run lies in the list, so the surplus lies in the task's rows.
                    unsafe { source.copy_short::<FIXED>(first.wrapping_mul(row_bytes), len * row_bytes, to) };
                    rows.start += len;
                }
            },
            &|list, rows| {
                let mut start = bounds[list] as usize;
                for &(own, source) in parts {
                    let end = start + (own[list + 1] - own[list]) as usize;
                    let run = start.max(rows.start)..end.min(rows.end);
                    let first = (own[list] as usize + (run.start - start)).wrapping_mul(row_bytes);
                    if !run.is_empty() {
                        // SAFETY: the run lies in the task's part of `out`.
                        unsafe { source.copy(first, run.len() * row_bytes, to.add(run.start * row_bytes)) };
                    }
                    start = end;
                }
            },
        ))
    });
}

/// The cost of one row, with its share of each list's `runs`.
fn cost(lists: &SegmentPlan, runs: usize, row_bytes: usize) -> usize {
    2 * row_bytes + (SEGMENT_COST * runs * lists.count()).div_ceil(lists.rows())
}

/// Visits, in order, each list's rows within `task`. `inner` gets the whole lists that leave the
/// task room for the largest surplus, and `edge` gets the others.
#[inline(always)]
fn for_lists(
    bounds: &[i64],
    task: Range<usize>,
    row_bytes: usize,
    inner: impl Fn(usize, Range<usize>),
    edge: &dyn Fn(usize, Range<usize>),
) {
    let count_before = |row: usize| bounds.partition_point(|&bound| (bound as usize) < row);
    let clipped = |list: usize| {
        (bounds[list] as usize).max(task.start)..(bounds[list + 1] as usize).min(task.end)
    };
    let first = count_before(task.start + 1) - 1;
    let last_with_room = task.end.saturating_sub(MOST_BYTES.div_ceil(row_bytes));
    let inner_end = (count_before(last_with_room + 1) - 1).max(first + 1);
    edge(first, clipped(first));
    for (list, pair) in (first + 1..).zip(bounds[first + 1..=inner_end].windows(2)) {
        inner(list, pair[0] as usize..pair[1] as usize);
    }
    (inner_end..count_before(task.end)).for_each(|list| edge(list, clipped(list)));
}

/// The bytes of a contiguous view. A copy reads nothing outside them, whatever its arguments.
#[derive(Clone, Copy)]
struct Source {
    start: Ptr,
    bytes: usize,
}

impl Source {
    fn new(values: &View) -> Self {
        assert!(values.is_c_contiguous());
        Self { start: Ptr::first(values), bytes: values.size() * values.dtype().size() }
    }

    /// # Safety
    /// `to` must have room for `bytes`.
    #[inline(always)]
    unsafe fn copy(self, first: usize, bytes: usize, to: Ptr) {
        if first < self.bytes {
            // SAFETY: the copy ends within the source, and the caller guarantees the room.
            unsafe { to.copy_from(self.start.add(first), bytes.min(self.bytes - first)) }
        }
    }

    /// Like [`copy`](Self::copy), but may write `FIXED` bytes for a shorter run.
    ///
    /// # Safety
    /// `to` must have room for `bytes`, and for `FIXED` bytes.
    #[inline(always)]
    unsafe fn copy_short<const FIXED: usize>(self, first: usize, bytes: usize, to: Ptr) {
        // SAFETY: the fixed move ends within the source, and the caller guarantees the room.
        unsafe {
            if bytes <= FIXED && first < self.bytes.saturating_sub(FIXED) {
                to.set::<[u8; FIXED]>(0, self.start.add(first).read(0));
            } else {
                self.copy(first, bytes, to);
            }
        }
    }
}
