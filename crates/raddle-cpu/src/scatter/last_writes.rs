//! An assignment that first finds the last row for each index, and then copies only those rows.
//!
//! Each task notes the numbers of a range of the rows in a private table, which has an entry for
//! each row of the target. The greatest number in any table wins. The target is untouched until
//! every index has been used, so the indices need no separate check.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use raddle_core::{DType, IndexPlan, Layout, Result, View};

use crate::Cpu;
use crate::runtime::{HeapScratch, LINE, Ptr, in_fours, pool};
use crate::selection::{BlockedLoop, IndexLocator, RowLocator};
use crate::tuning::selection::LOCATED_ROWS;
use crate::walk::Walk;

/// An entry is one more than a row number, and zero means that no row has that index.
type Entry = u32;
pub const ENTRY_BYTES: usize = size_of::<Entry>();
pub const MAX_ROWS: usize = Entry::MAX as usize;

/// Runs the scatter with `count` tables. Returns false, having written nothing, if an index is out
/// of bounds.
///
/// # Safety
/// `blocked` must be the loop of `plan`, with a kernel that copies to the indexed array.
pub unsafe fn run(plan: &IndexPlan<'_>, blocked: &BlockedLoop<'_>, count: usize) -> Result<bool> {
    let (target, axes) = (plan.base(), plan.outer()..plan.outer() + plan.indices().len());
    let (shape, rows) = (&target.shape()[axes.clone()], blocked.locator().count());
    assert!(rows <= MAX_ROWS);
    let entries = shape.iter().product::<usize>();
    // The padding keeps tasks out of each other's cache lines.
    let padded = entries + 3 * LINE / ENTRY_BYTES;
    let tables = View::allocate(&Cpu, &[count, padded], DType::UInt32)?;
    let table = |nth: usize| Ptr::first(&tables).nth::<Entry>(nth * padded);
    let first_table = tables.with_layout(Layout::c_order(shape, ENTRY_BYTES))?;
    let locator = IndexLocator::new(&IndexPlan::new(&first_table, 0, plan.indices(), plan.mode())?);

    let in_bounds = AtomicBool::new(true);
    pool::run(count, &|nth| {
        let (table, each) = (table(nth), rows.div_ceil(count));
        let mut scratch = HeapScratch::<{ 8 * LOCATED_ROWS }>::new();
        let (offsets, end) = (scratch.ptr(), rows.min((nth + 1) * each));
        // SAFETY: only this task uses this table.
        unsafe { table.span::<Entry>(entries).write_bytes(0, entries) };
        for first in (nth * each..end).step_by(LOCATED_ROWS) {
            let len = LOCATED_ROWS.min(end - first);
            // SAFETY: the rows exist, the scratch has room for them, and a checked offset is that
            // of an entry.
            unsafe {
                if !locator.locate(first..first + len, offsets) {
                    return in_bounds.store(false, Relaxed);
                }
                note_rows(table, offsets, first, len);
            }
        }
    });
    if !in_bounds.into_inner() {
        return Ok(false);
    }

    let walk = Walk::over(target.shape(), axes, [target.layout()]);
    let cost = count * ENTRY_BYTES + blocked.row_cost().saturating_mul(rows.min(entries)) / entries;
    pool::for_ranges(entries, cost, |range| {
        let mut scratch = HeapScratch::<{ 16 * LOCATED_ROWS }>::new();
        let (offsets, numbers) = (scratch.ptr(), scratch.ptr().nth::<isize>(LOCATED_ROWS));
        for first in range.clone().step_by(LOCATED_ROWS) {
            let len = LOCATED_ROWS.min(range.end - first);
            let part = |nth: usize| table(nth).nth::<Entry>(first).span::<Entry>(len);
            // SAFETY: only this task uses these entries, in every table.
            let last = unsafe { std::slice::from_raw_parts_mut(part(0), len) };
            for nth in 1..count {
                // SAFETY: as above, and this table is not the first.
                let later = unsafe { std::slice::from_raw_parts(part(nth), len) };
                last.iter_mut().zip(later).for_each(|(last, &later)| *last = later.max(*last));
            }
            let mut found = 0;
            for run in walk.runs(first..first + len) {
                let mut offset = run.offsets[0];
                for &entry in &last[run.first - first..][..run.len] {
                    // SAFETY: `found` is less than `len`, and the scratch has room for `len` rows.
                    unsafe {
                        offsets.set(found, offset);
                        numbers.set(found, (entry as usize).wrapping_sub(1));
                    }
                    found += usize::from(entry != 0);
                    offset = offset.wrapping_add(walk.fastest().strides[0]);
                }
            }
            // SAFETY: each offset is that of a row of the target, and each number is below `rows`.
            unsafe { blocked.run_reordered(offsets, numbers, found, blocked.strides().columns()) };
        }
    });
    Ok(true)
}

/// Notes the rows `first..first + len` in the entries at their offsets.
///
/// # Safety
/// `offsets` must hold `len` offsets of entries of `table`.
#[inline]
unsafe fn note_rows(table: Ptr, offsets: Ptr, first: usize, len: usize) {
    // SAFETY: `nth` is less than `len`, and the caller guarantees the entry at each offset.
    unsafe {
        let note = |nth: usize, offset| table.offset(offset).set(0, (first + nth + 1) as Entry);
        in_fours(0..len, |nth| offsets.read::<isize>(nth), note);
    }
}
