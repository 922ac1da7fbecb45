//! Fills new lists with rows of a source, or with the numbers of those rows.
//!
//! Most lists are short, and a loop over one would mispredict its length. So each list gets a fixed
//! number of stores, whose surplus the next list overwrites. All other loops ignore the lists.

use std::ops::Range;

use raddle_core::{ListRows, RowRule, View};

use super::plan::offsets;
use crate::element::dispatch::with_word;
use crate::runtime::simd::with_simd;
use crate::runtime::{HeapScratch, Ptr, pool};
use crate::tuning::segments::{LIST_BATCH_ROWS, SEGMENT_COST};

/// The most row numbers that one store writes.
const WIDE: usize = 16;
/// A buffer has room for a batch of row numbers, and for the surplus of its last store.
const BUFFER_BYTES: usize = 8 * (LIST_BATCH_ROWS + WIDE);

/// Returns whether every given position was in bounds.
pub fn list_rows(plan: &ListRows<'_>, values: Option<&View>, out: &View) -> bool {
    plan.assert_valid(values, out);
    let (size, bytes) = (out.size(), out.dtype().size());
    let cost = 8 + 2 * bytes + (SEGMENT_COST * plan.lists.count()).div_ceil(size);
    pool::all_ranges(size, cost, |task| {
        let bounds = offsets(plan.lists);
        let list = bounds.partition_point(|&start| start as usize <= task.start) - 1;
        let mut runs = Runs { bounds, list, mean_len: size / plan.lists.count() };
        let mut to = Ptr::first(out).add(task.start * bytes);
        if let (RowRule::Steps(1), Some(values)) = (plan.rule, values) {
            // SAFETY: `out` has the task's rows, and `starts` has an element for each list.
            unsafe { runs.copy(task, plan.starts.map(Ptr::first), values, to) };
            return true;
        }
        let mut scratch = HeapScratch::<{ 2 * BUFFER_BYTES }>::new();
        let numbers = scratch.ptr();
        task.clone().step_by(LIST_BATCH_ROWS).all(|first| {
            let rows = first..task.end.min(first + LIST_BATCH_ROWS);
            // SAFETY: the plan is valid, the scratch holds two buffers, and `out` has these rows.
            unsafe {
                let are_inside = find_rows(plan, &mut runs, rows.clone(), numbers);
                match values {
                    Some(values) => gather(values, numbers, rows.len(), to),
                    None => to.copy_from(numbers, 8 * rows.len()),
                }
                to = to.add(rows.len() * bytes);
                are_inside
            }
        })
    })
}

/// Writes the source of each of a batch's `rows` to `numbers`. Returns whether all are in bounds.
///
/// # Safety
/// The plan must be valid, and `numbers` must have room for two buffers.
unsafe fn find_rows(
    plan: &ListRows<'_>,
    runs: &mut Runs<'_>,
    rows: Range<usize>,
    numbers: Ptr,
) -> bool {
    let (starts, others) = (plan.starts.map(Ptr::first), numbers.add(BUFFER_BYTES));
    let (mut again, count) = (*runs, rows.len());
    // SAFETY: `starts` and `ends` have an element for each list, `positions` has one for each row,
    // and each buffer has one for each row of the batch. The index into the table is clamped.
    unsafe {
        let step = if let RowRule::Steps(step) = plan.rule { step } else { 0 };
        runs.fill(rows.clone(), step, numbers, |list, _| element_or_zero(starts, list));
        match plan.rule {
            RowRule::Steps(_) => true,
            RowRule::Given { positions, ends } => {
                let (positions, ends) =
                    (Ptr::first(positions).nth::<i64>(rows.start), Ptr::first(ends));
                again.fill(rows, 0, others, |list, _| ends.get(list));
                with_simd!(|_| {
                    let mut is_outside = false;
                    for nth in 0..count {
                        let (start, end): (i64, i64) = (numbers.get(nth), others.get(nth));
                        let position: i64 = positions.get(nth);
                        let row = position.wrapping_add(if position < 0 { end } else { start });
                        is_outside |= (row < start) | (row >= end);
                        numbers.set(nth, row);
                    }
                    !is_outside
                })
            }
            RowRule::Tail(table) => {
                let (len, table) = (table.size(), Ptr::first(table));
                again.fill(rows, 1, others, |_, own_len| len as i64 - own_len);
                for nth in 0..count {
                    let distance: i64 = table.get(others.read::<usize>(nth).min(len - 1));
                    numbers.set(nth, distance.wrapping_add(numbers.get(nth)));
                }
                true
            }
        }
    }
}

/// # Safety
/// `list` must have `nth` elements and one more.
#[inline(always)]
unsafe fn element_or_zero(list: Option<Ptr>, nth: usize) -> i64 {
    // SAFETY: the caller guarantees the element, and a view's elements are aligned.
    list.map_or(0, |list| unsafe { list.read_once(nth) })
}

/// Copies the elements of `values` that `count` row numbers select. A bad number is clamped.
///
/// # Safety
/// `values` must be contiguous and not empty. `numbers` must be private, and `to` must have room.
unsafe fn gather(values: &View, numbers: Ptr, count: usize, to: Ptr) {
    let (from, last) = (Ptr::first(values), values.size() - 1);
    with_word!(values.dtype().size(), T => for nth in 0..count {
        // SAFETY: the row is at most `last`, and the other two sides have `count` elements.
        unsafe { to.set::<T>(nth, from.read(numbers.read::<usize>(nth).min(last))) }
    }, else unreachable!())
}

/// Visits consecutive ranges of rows. A *run* is the part of a list that lies in one range.
#[derive(Clone, Copy)]
struct Runs<'a> {
    bounds: &'a [i64],
    /// A list that starts at or before the next range, and does not end before it.
    list: usize,
    mean_len: usize,
}

struct Run {
    list: usize,
    list_len: i64,
    /// The number of the list's rows that come before the range.
    skipped: i64,
    /// The number of the range's rows that come before the run.
    at: usize,
    len: usize,
}

impl Runs<'_> {
    #[inline(always)]
    fn for_each(&mut self, rows: Range<usize>, mut visit: impl FnMut(Run)) {
        let (mut list, mut start, mut at) = (self.list, self.bounds[self.list], 0);
        let mut skipped = rows.start as i64 - start;
        for &end in &self.bounds[list + 1..] {
            let next = (end as usize).min(rows.end) - rows.start;
            visit(Run { list, list_len: end - start, skipped, at, len: next - at });
            if end as usize >= rows.end {
                break;
            }
            (list, start, skipped, at) = (list + 1, end, 0, next);
        }
        self.list = list;
    }

    /// Gives each list numbers that rise by `step`, from `first_of(list, its length)`.
    ///
    /// # Safety
    /// `to` must have room for an `i64` for each of `rows`, and for [`WIDE`] more.
    unsafe fn fill(
        &mut self,
        rows: Range<usize>,
        step: i64,
        to: Ptr,
        first_of: impl Fn(usize, i64) -> i64,
    ) {
        macro_rules! with_width {
            ($width:expr) => {{
                let ramp: [i64; $width] = std::array::from_fn(|nth| step.wrapping_mul(nth as i64));
                with_simd!(|_| self.for_each(
                    rows,
                    #[inline(always)]
                    |run| {
                        let skipped = run.skipped.wrapping_mul(step);
                        let mut first = first_of(run.list, run.list_len).wrapping_add(skipped);
                        let mut done = 0;
                        loop {
                            let mut numbers = ramp;
                            for number in &mut numbers {
                                *number = number.wrapping_add(first);
                            }
                            // SAFETY: the store starts inside the run or at its end.
                            unsafe { to.nth::<i64>(run.at + done).set(0, numbers) };
                            done += $width;
                            if done >= run.len {
                                break;
                            }
                            first = first.wrapping_add(step.wrapping_mul($width as i64));
                        }
                    }
                ))
            }};
        }
        if self.mean_len < 2 { with_width!(4) } else { with_width!(WIDE) }
    }

    /// Gives each list consecutive elements of `values`, from its element of `starts` on.
    ///
    /// # Safety
    /// `values` must be contiguous, `starts` must have an element for each list, and `to` must have
    /// room for `rows`.
    unsafe fn copy(&mut self, rows: Range<usize>, starts: Option<Ptr>, values: &View, to: Ptr) {
        let (from, len, bytes) = (Ptr::first(values), values.size(), values.dtype().size());
        macro_rules! with_bytes {
            ($fixed:literal) => {{
                let (width, count) = ($fixed / bytes, rows.len());
                with_simd!(|_| self.for_each(
                    rows,
                    #[inline(always)]
                    |run| {
                        // SAFETY: both moves are clamped to the source. The surplus of the fixed
                        // one falls on rows that this call writes later.
                        unsafe {
                            let first = element_or_zero(starts, run.list).wrapping_add(run.skipped);
                            let first = (first as usize).min(len);
                            let (from, to) = (from.add(first * bytes), to.add(run.at * bytes));
                            if run.len <= width && first + width <= len && run.at + width <= count {
                                to.set::<[u8; $fixed]>(0, from.read(0));
                            } else {
                                to.copy_from(from, run.len.min(len - first) * bytes);
                            }
                        }
                    }
                ))
            }};
        }
        if self.mean_len * bytes <= 8 { with_bytes!(32) } else { with_bytes!(128) }
    }
}
