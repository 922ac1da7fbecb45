//! A stable counting sort of rows by their group's id.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use raddle_core::{DType, Result, View};

use crate::runtime::{Ptr, memory, pool};
use crate::{Cpu, num_threads};

/// The fewest rows that are worth a thread, and a table of counts, of their own.
const PART_ROWS: usize = 32 << 10;

pub fn group_by_id(ids: &View, count: usize) -> Result<(View, Option<View>)> {
    assert!(ids.dtype() == DType::Int64 && ids.is_c_contiguous());
    let (rows, ids) = (ids.size(), Ptr::first(ids));
    let lengths = View::allocate(&Cpu, &[count], DType::Int64)?;
    // Threads that fill short groups together would fight over their cache lines.
    let parts = (rows / PART_ROWS.max(count.saturating_mul(16))).clamp(1, num_threads());
    let tables = memory::allocate(8 * count * parts, false)?;
    let table_of = |part: usize| Ptr::start(&tables).nth::<usize>(part * count);
    let rows_of =
        |part: usize| part * rows.div_ceil(parts)..rows.min((part + 1) * rows.div_ceil(parts));
    let id_of = |row: usize| {
        // SAFETY: it is called with rows in range only.
        let id = unsafe { ids.read_once::<usize>(row) };
        assert!(id < count, "an id is out of range");
        id
    };

    let is_sorted = AtomicBool::new(true);
    pool::run(parts, &|part| {
        let (table, ours) = (table_of(part), rows_of(part));
        // SAFETY: this part's own table, which has an entry for each id.
        unsafe { table.span::<usize>(count).write_bytes(0, count) };
        let (mut previous, mut rises) = (ours.start.checked_sub(1).map_or(0, id_of), true);
        for id in ours.map(id_of) {
            // SAFETY: as above.
            unsafe { table.set(id, table.read::<usize>(id) + 1) };
            (previous, rises) = (id, rises & (id >= previous));
        }
        is_sorted.fetch_and(rises, Relaxed);
    });

    // Each count becomes the place of the first row that it counted.
    let mut place = 0;
    for id in 0..count {
        let start = place;
        // SAFETY: an entry of each table, and of the lengths.
        unsafe {
            for table in (0..parts).map(table_of) {
                place += table.nth::<usize>(id).span::<usize>(1).replace(place);
            }
            Ptr::first(&lengths).set(id, place - start);
        }
    }
    if is_sorted.into_inner() {
        return Ok((lengths, None));
    }

    let order = View::allocate(&Cpu, &[rows], DType::Int64)?;
    let sorted = Ptr::first(&order);
    pool::run(parts, &|part| {
        let table = table_of(part);
        for row in rows_of(part) {
            // Stores that miss the cache are not overlapped unless their lines are asked for early.
            table.nth::<usize>(id_of((row + 48).min(rows - 1))).prefetch();
            let (next, later) = (
                table.nth::<usize>(id_of(row)),
                table.nth::<usize>(id_of((row + 24).min(rows - 1))),
            );
            // SAFETY: entries of this part's table; the place stays inside `order` in any case.
            unsafe {
                sorted.nth::<usize>(later.read(0)).prefetch();
                let place: usize = next.read(0);
                next.set(0, place + 1);
                sorted.set(place.min(rows - 1), row);
            }
        }
    });
    Ok((lengths, Some(order)))
}
