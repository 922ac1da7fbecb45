//! The steps of a stable counting partition, which is one pass of a counting sort. The partition
//! gives each row a *slot*: the row's position once all rows are ordered by key.

use std::ops::Range;

use crate::runtime::in_fours;

/// Adds the keys of `rows` to `counts`. Calls `ranked(row, rank)` for each row, where `rank` is the
/// number of rows with the same key that were counted earlier.
#[inline(always)]
pub fn histogram(
    counts: &mut [usize],
    rows: Range<usize>,
    key_of: impl FnMut(usize) -> usize,
    mut ranked: impl FnMut(usize, usize),
) {
    in_fours(rows, key_of, |row, key| {
        let rank = counts[key];
        counts[key] = rank + 1;
        ranked(row, rank);
    });
}

/// Replaces each count with the slot of the first row that it counted.
#[inline(always)]
pub fn prefix_sum(counts: &mut [usize]) {
    let mut slot = 0;
    for count in counts {
        slot += std::mem::replace(count, slot);
    }
}

/// Calls `store(slot, item)` for each of `rows`, where `item_of(row)` returns the row's key and
/// item. `next_slots` has the next slot of each key.
#[inline(always)]
pub fn place<T>(
    next_slots: &mut [usize],
    rows: Range<usize>,
    item_of: impl Fn(usize) -> (usize, T),
    mut store: impl FnMut(usize, T),
) {
    let mut take_slot = |(key, item): (usize, T)| {
        let slot = next_slots[key];
        next_slots[key] = slot + 1;
        (slot, item)
    };
    // As in `in_fours`, four rows take each step together.
    let mut first = rows.start;
    for _ in 0..rows.len() / 4 {
        let (a, b) = (item_of(first), item_of(first + 1));
        let (c, d) = (item_of(first + 2), item_of(first + 3));
        let (a, b, c, d) = (take_slot(a), take_slot(b), take_slot(c), take_slot(d));
        store(a.0, a.1);
        store(b.0, b.1);
        store(c.0, c.1);
        store(d.0, d.1);
        first += 4;
    }
    for row in first..rows.end {
        let (slot, item) = take_slot(item_of(row));
        store(slot, item);
    }
}
