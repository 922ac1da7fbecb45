//! Groups rows by id with a parallel counting sort. Each task counts and places one range of rows.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use raddle_core::{DType, Result, View};

use super::counting::{histogram, place, prefix_sum};
use crate::runtime::{Ptr, memory, pool};
use crate::{Cpu, num_threads};

/// A task, with the histogram that it needs, is worthwhile only for at least this many rows.
const MIN_TASK_ROWS: usize = 32 << 10;

/// Returns the number of rows with each id, and the row numbers sorted stably by id. The row
/// numbers are `None` if the ids are already sorted. Every id must be below `groups`.
pub fn group_by_id(ids: &View, groups: usize) -> Result<(View, Option<View>)> {
    assert!(ids.dtype() == DType::Int64 && ids.is_c_contiguous());
    let (rows, ids) = (ids.size(), Ptr::first(ids));
    let lengths = View::allocate(&Cpu, &[groups], DType::Int64)?;
    // Threads that fill short groups together would contend for the same cache lines.
    let tasks = (rows / MIN_TASK_ROWS.max(groups.saturating_mul(16))).clamp(1, num_threads());
    let rows_of =
        |task: usize| task * rows.div_ceil(tasks)..rows.min((task + 1) * rows.div_ceil(tasks));
    // SAFETY: every call below passes a row less than `rows`.
    let id_of = move |row: usize| unsafe { ids.read_once::<usize>(row) };

    let storage = memory::allocate(8 * groups * tasks, false)?;
    let histograms = |first_task: usize, tasks: usize| {
        let start = Ptr::start(&storage).nth::<usize>(first_task * groups);
        std::ptr::slice_from_raw_parts_mut(start.span::<usize>(tasks * groups), tasks * groups)
    };

    let is_sorted = AtomicBool::new(true);
    pool::run(tasks, &|task| {
        // SAFETY: only this task uses this histogram, and memory from `allocate` counts as
        // initialized.
        let (counts, rows) = (unsafe { &mut *histograms(task, 1) }, rows_of(task));
        counts.fill(0);
        let (mut previous, mut ascends) = (rows.start.checked_sub(1).map_or(0, id_of), true);
        let id_noting_order = |row| {
            let id = id_of(row);
            (previous, ascends) = (id, ascends & (id >= previous));
            id
        };
        histogram(counts, rows, id_noting_order, |_, _| {});
        is_sorted.fetch_and(ascends, Relaxed);
    });

    let first_length = Ptr::first(&lengths);
    // SAFETY: no task is using the histograms now, and `lengths` has an element for each id.
    unsafe { prefix_sum(&mut *histograms(0, tasks), groups, |id, len| first_length.set(id, len)) };
    if is_sorted.into_inner() {
        return Ok((lengths, None));
    }

    let order = View::allocate(&Cpu, &[rows], DType::Int64)?;
    pool::run(tasks, &|task| {
        let (order, last) = (Ptr::first(&order), rows - 1);
        let prefetch = move |slot| order.nth::<usize>(slot).prefetch();
        // SAFETY: `min` keeps the slot inside `order`, even if another thread has changed the ids.
        let store = move |slot: usize, row: usize| unsafe { order.set(slot.min(last), row) };
        // SAFETY: only this task uses this histogram.
        place(unsafe { &mut *histograms(task, 1) }, rows_of(task), id_of, prefetch, store);
    });
    Ok((lengths, Some(order)))
}
