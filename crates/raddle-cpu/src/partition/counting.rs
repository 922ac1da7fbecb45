//! The steps of a stable counting partition, which is one pass of a counting sort. The partition
//! gives each row a *slot*: the row's position once all rows are ordered by key.

use std::ops::Range;

use crate::runtime::Ptr;

/// Adds the keys of `rows` to `counts`. Calls `ranked(row, rank)` for each row, where `rank` is the
/// number of rows with the same key that were counted earlier.
#[inline(always)]
pub fn histogram(
    counts: &mut [usize],
    rows: Range<usize>,
    mut key_of: impl FnMut(usize) -> usize,
    mut ranked: impl FnMut(usize, usize),
) {
    for row in rows {
        let count = &mut counts[key_of(row)];
        let rank = std::mem::replace(count, *count + 1);
        ranked(row, rank);
    }
}

/// Replaces each count with the slot of the first row that it counted, and calls `total(key, rows)`
/// for each key. `histograms` holds one histogram of `keys` counts for each consecutive range of
/// rows.
#[inline(always)]
pub fn prefix_sum(histograms: &mut [usize], keys: usize, mut total: impl FnMut(usize, usize)) {
    let mut slot = 0;
    for key in 0..keys {
        let (first_slot, mut at) = (slot, key);
        while let Some(count) = histograms.get_mut(at) {
            slot += std::mem::replace(count, slot);
            at += keys;
        }
        total(key, slot - first_slot);
    }
}

/// Calls `store(slot, row)` for each of `rows`, taking the slots from the range's histogram after
/// [`prefix_sum`]. Stores that miss the cache overlap only if they are prefetched, so
/// `prefetch(slot)` is called some rows ahead of each store.
#[inline(always)]
pub fn place(
    next_slots: &mut [usize],
    rows: Range<usize>,
    key_of: impl Fn(usize) -> usize,
    prefetch: impl Fn(usize),
    mut store: impl FnMut(usize, usize),
) {
    const AHEAD: usize = 24;
    let last = rows.end.saturating_sub(1);
    for row in rows {
        // A slot can be prefetched only once its counter has arrived, so counters go twice as far
        // ahead.
        Ptr::to(next_slots).nth::<usize>(key_of((row + 2 * AHEAD).min(last))).prefetch();
        prefetch(next_slots[key_of((row + AHEAD).min(last))]);
        let next = &mut next_slots[key_of(row)];
        let slot = std::mem::replace(next, *next + 1);
        store(slot, row);
    }
}
