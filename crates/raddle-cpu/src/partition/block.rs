//! Partitions a block of rows that fits the cache, on one thread.

use super::counting::{histogram, prefix_sum};
use crate::runtime::{Ptr, in_fours};

/// [`partition_block`] calls its `prefetch` once for this many rows.
pub const PREFETCH_INTERVAL: usize = 16;

/// Partitions the rows `0..len` by keys below `N - 1`, calling `place(slot, item_of(row))` once
/// for each row. Returns the first slot of each key, followed by `len`. While counting, this
/// function calls `prefetch(row)` for every [`PREFETCH_INTERVAL`]th row.
///
/// # Safety
/// `ranks` must be scratch memory with room for `len` of `u16`.
#[inline(always)]
pub unsafe fn partition_block<const N: usize, T>(
    len: usize,
    ranks: Ptr,
    key_of: impl Fn(usize) -> usize + Copy,
    prefetch: impl Fn(usize),
    item_of: impl Fn(usize) -> T,
    mut place: impl FnMut(usize, T),
) -> [usize; N] {
    assert!(len <= 1 << 16, "a row's rank must fit a u16");
    // The counting pass saves each row's rank among the rows with the same key. The second pass
    // then updates no counters, which would make each row wait for the previous row.
    let mut starts = [0; N];
    for first in (0..len).step_by(PREFETCH_INTERVAL) {
        prefetch(first);
        // SAFETY: `row` is less than `len`.
        let save = |row, rank| unsafe { ranks.set(row, rank as u16) };
        histogram(&mut starts, first..len.min(first + PREFETCH_INTERVAL), key_of, save);
    }
    prefix_sum(&mut starts);

    // SAFETY: every call below passes a row less than `len`, whose rank has been saved.
    let slot_of = |row| starts[key_of(row)] + usize::from(unsafe { ranks.read::<u16>(row) });
    in_fours(0..len, |row| (slot_of(row), item_of(row)), |_, (slot, item)| place(slot, item));
    starts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_partition_matches_a_stable_sort() {
        for len in [0, 1, 3, 4, 17, 1000] {
            // Key 2 never occurs, so one bucket is empty.
            let key_of = |row: usize| [0, 1, 3][row * row % 7 % 3];
            let mut expected: Vec<_> = (0..len).collect();
            expected.sort_by_key(|&row| key_of(row));
            let expected_starts: [usize; 5] =
                std::array::from_fn(|key| expected.partition_point(|&row| key_of(row) < key));

            let (mut order, mut ranks) = (vec![usize::MAX; len], vec![0_u16; len]);
            let (ranks, place) = (Ptr::to_mut(&mut ranks), |slot, row| order[slot] = row);
            // SAFETY: `ranks` has `len` elements.
            let starts =
                unsafe { partition_block::<5, _>(len, ranks, key_of, |_| {}, |row| row, place) };
            assert_eq!((starts, &order[..]), (expected_starts, &expected[..]));
        }
    }
}
