//! Fills new lists with rows of a source, or with the numbers of those rows.
//!
//! Most lists are short, and a loop over one would mispredict its length. So each list gets a fixed
//! number of stores to a buffer, whose surplus the next list overwrites. The other loops then run
//! over the buffer, and ignore where lists end.

use std::ops::Range;

use raddle_core::{ListRows, RowRule, View};

use super::copy_runs::copy_runs;
use super::plan::offsets;
use crate::element::dispatch::with_word;
use crate::runtime::simd::with_simd;
use crate::runtime::{HeapScratch, Ptr, pool};
use crate::tuning::segments::{LIST_BATCH_ROWS, SEGMENT_COST};

/// The most numbers that a list gets at a time.
const WIDE: usize = 16;

/// Returns whether every given position was in bounds.
pub fn list_rows(plan: &ListRows<'_>, values: Option<&View>, out: &View) -> bool {
    plan.assert_valid(values, out);
    if let (RowRule::Steps(1), Some(starts), Some(values)) = (plan.rule, plan.starts, values) {
        copy_runs(plan.lists, starts, values, out);
        return true;
    }
    let (size, bytes, bounds) = (out.size(), out.dtype().size(), offsets(plan.lists));
    let cost = 8 + 2 * bytes + (SEGMENT_COST * plan.lists.count()).div_ceil(size);
    pool::all_ranges(size, cost, |task| {
        let list = bounds.partition_point(|&start| start as usize <= task.start) - 1;
        let mut cursor = Cursor { bounds, list, mean_len: size / plan.lists.count() };
        let mut scratch = HeapScratch::<{ 8 * (LIST_BATCH_ROWS + WIDE) }>::new();
        task.clone().step_by(LIST_BATCH_ROWS).all(|first| {
            let rows = first..task.end.min(first + LIST_BATCH_ROWS);
            let (count, to) = (rows.len(), Ptr::first(out).add(first * bytes));
            // Row numbers skip the buffer if their surplus falls on rows that this task writes later.
            let is_direct = values.is_none()
                && matches!(plan.rule, RowRule::Steps(_))
                && rows.end + WIDE <= task.end;
            let numbers = if is_direct { to } else { scratch.ptr() };
            // SAFETY: the plan is valid, `numbers` has room for the surplus, and `out` has these
            // rows. Only the scratch is read back.
            unsafe {
                let are_inside = find_rows(plan, &mut cursor, rows, numbers);
                match values {
                    Some(values) => gather(values, numbers, count, to),
                    None if is_direct => {}
                    None => to.copy_from(numbers, 8 * count),
                }
                are_inside
            }
        })
    })
}

/// Writes the source of each of `rows` to `numbers`. Returns whether all are in bounds.
///
/// # Safety
/// The plan must be valid. `numbers` must have room for `rows` and [`WIDE`] more, and be private
/// unless the rule is `Steps`.
unsafe fn find_rows(
    plan: &ListRows<'_>,
    cursor: &mut Cursor<'_>,
    rows: Range<usize>,
    numbers: Ptr,
) -> bool {
    let (starts, bounds) = (plan.starts.map(Ptr::first), Ptr::to(cursor.bounds));
    // SAFETY: `starts` and `ends` have an element for each list that the cursor visits, `bounds`
    // has one more, and `positions` has one for each row. The index into the table is clamped.
    unsafe {
        let start_of = move |list| starts.map_or(0, |starts| starts.get::<i64>(list));
        if let RowRule::Steps(step) = plan.rule {
            cursor.fill(rows, step, numbers, start_of);
            return true;
        }
        cursor.fill(rows.clone(), 0, numbers, |list| list as i64);
        let mut is_outside = false;
        match plan.rule {
            RowRule::Steps(_) => {}
            RowRule::Given { positions, ends } => {
                let (positions, ends) = (Ptr::first(positions), Ptr::first(ends));
                for (nth, row) in rows.enumerate() {
                    let (list, position): (usize, i64) =
                        (numbers.read(nth), positions.read_once(row));
                    let start = start_of(list);
                    let len = ends.get::<i64>(list).wrapping_sub(start);
                    let distance = position.wrapping_add(len & position >> 63);
                    is_outside |= distance as u64 >= len as u64;
                    numbers.set(nth, start.wrapping_add(distance));
                }
            }
            RowRule::Tail(table) => {
                let (len, table) = (table.size(), Ptr::first(table));
                for (nth, row) in rows.enumerate() {
                    let list: usize = numbers.read(nth);
                    let entry = len.saturating_sub(bounds.read::<usize>(list + 1) - row);
                    numbers.set(nth, start_of(list).wrapping_add(table.get(entry)));
                }
            }
        }
        !is_outside
    }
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

/// Follows the lists through consecutive ranges of rows.
struct Cursor<'a> {
    bounds: &'a [i64],
    /// A list that starts at or before the next range, and does not end before it.
    list: usize,
    mean_len: usize,
}

impl Cursor<'_> {
    /// Gives the rows of each list numbers that rise by `step`, from `first_of(list)`.
    ///
    /// # Safety
    /// `to` must have room for an `i64` for each of `rows`, and for [`WIDE`] more.
    unsafe fn fill(
        &mut self,
        rows: Range<usize>,
        step: i64,
        to: Ptr,
        first_of: impl Fn(usize) -> i64,
    ) {
        let Self { bounds, list, mean_len } = *self;
        // SAFETY: no width exceeds `WIDE`.
        self.list = with_simd!(avx512: false, |_| unsafe {
            match mean_len {
                0..2 => fill::<4>(bounds, list, rows, step, to, first_of),
                2..4 => fill::<8>(bounds, list, rows, step, to, first_of),
                _ => fill::<WIDE>(bounds, list, rows, step, to, first_of),
            }
        });
    }
}

/// The loop of [`Cursor::fill`]. It returns the last list that it visited.
///
/// # Safety
/// `to` must have room for an `i64` for each of `rows`, and for `WIDTH` more.
#[inline(always)]
unsafe fn fill<const WIDTH: usize>(
    bounds: &[i64],
    mut list: usize,
    rows: Range<usize>,
    step: i64,
    to: Ptr,
    first_of: impl Fn(usize) -> i64,
) -> usize {
    let mut ramp = [0; WIDTH];
    for (nth, distance) in (0..).zip(&mut ramp) {
        *distance = step.wrapping_mul(nth);
    }
    let skipped = rows.start as i64 - bounds[list];
    let (mut first, mut at) = (first_of(list).wrapping_add(skipped.wrapping_mul(step)), 0);
    for &end in &bounds[list + 1..] {
        let next = (end as usize).min(rows.end) - rows.start;
        loop {
            let mut numbers = ramp;
            for number in &mut numbers {
                *number = number.wrapping_add(first);
            }
            // SAFETY: the store starts inside `rows` or at their end.
            unsafe { to.nth::<i64>(at).set(0, numbers) };
            (at, first) = (at + WIDTH, first.wrapping_add(step.wrapping_mul(WIDTH as i64)));
            if at >= next {
                break;
            }
        }
        if end as usize >= rows.end {
            break;
        }
        list += 1;
        (first, at) = (first_of(list), next);
    }
    list
}
