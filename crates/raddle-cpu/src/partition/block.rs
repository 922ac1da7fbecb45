//! Partitions a block of rows that fits the cache, on one thread.

use super::counting::{histogram, prefix_sum};
use crate::runtime::Ptr;

/// [`partition_block`] calls its `prefetch` once for this many rows.
pub const PREFETCH_INTERVAL: usize = 16;

/// Partitions the rows `0..len` by keys below `N - 1`, calling `place(slot, row)` once for each
/// row. Returns the first slot of each key, followed by `len`. While counting, this function calls
/// `prefetch(row)` for every [`PREFETCH_INTERVAL`]th row.
///
/// # Safety
/// `ranks` must be scratch memory with room for `len` of `u16`.
#[inline(always)]
pub unsafe fn partition_block<const N: usize>(
    len: usize,
    ranks: Ptr,
    key_of: impl Fn(usize) -> usize,
    prefetch: impl Fn(usize),
    mut place: impl FnMut(usize, usize),
) -> [usize; N] {
    assert!(len <= 1 << 16, "a row's rank must fit a u16");
    // The counting pass saves each row's rank among the rows with the same key. The second pass
    // then updates no counters, which would make each row wait for the previous row.
    let mut starts = [0; N];
    for first in (0..len).step_by(PREFETCH_INTERVAL) {
        prefetch(first);
        // SAFETY: `row` is less than `len`.
        let save = |row, rank| unsafe { ranks.set(row, rank as u16) };
        histogram(&mut starts, first..len.min(first + PREFETCH_INTERVAL), &key_of, save);
    }
    prefix_sum(&mut starts, N, |_, _| {});

    // SAFETY: every call below passes a row less than `len`, whose rank has been saved.
    let slot_of = |row| starts[key_of(row)] + usize::from(unsafe { ranks.read::<u16>(row) });
    // Computing four slots before their stores keeps the loads from waiting for those stores.
    let unrolled = len & !3;
    for first in (0..unrolled).step_by(4) {
        let four = [0, 1, 2, 3].map(|nth| slot_of(first + nth));
        (first..).zip(four).for_each(|(row, slot)| place(slot, row));
    }
    (unrolled..len).for_each(|row| place(slot_of(row), row));
    starts
}

/// Partitions the rows `0..len` with one branchless filtering pass per key. For very few keys this
/// is faster than counting, where successive updates of the same counter wait for each other.
///
/// The keys must be below `starts.len() - 1`. `starts` receives the first slot of each key,
/// followed by `len`. `place(slot, row)` is also called for rows that do not belong in the slot,
/// and with a slot of `len`; the last call for each slot below `len` has the right row.
#[inline(always)]
pub fn partition_block_by_filtering(
    len: usize,
    starts: &mut [usize],
    key_of: impl Fn(usize) -> usize,
    mut place: impl FnMut(usize, usize),
) {
    let mut slot = 0;
    starts[0] = 0;
    for (key, end) in starts[1..].iter_mut().enumerate() {
        for row in 0..len {
            let is_kept = key_of(row) == key;
            place(slot, row);
            slot += usize::from(is_kept);
        }
        *end = slot;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_partitions_match_a_stable_sort() {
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
            let starts = unsafe { partition_block::<5>(len, ranks, key_of, |_| {}, place) };
            assert_eq!((starts, &order[..]), (expected_starts, &expected[..]));

            let (mut order, mut starts) = (vec![usize::MAX; len + 1], [usize::MAX; 5]);
            partition_block_by_filtering(len, &mut starts, key_of, |slot, row| order[slot] = row);
            assert_eq!((starts, &order[..len]), (expected_starts, &expected[..]));
        }
    }
}
