//! `searchsorted`: many branchless binary searches, run in lockstep.

use raddle_core::{DType, View};

use super::keys::KeyMap;
use crate::element::dispatch::with_word;
use crate::runtime::{Ptr, pool};

/// This many searches run in lockstep, so that their cache misses overlap.
const BATCH: usize = 16;

/// Writes to `out` the index at which each query would be inserted into `sorted`. A query goes
/// after equal elements if `after_equal`, and otherwise before them.
pub fn search_sorted(sorted: &View, queries: &View, after_equal: bool, out: &View) {
    assert!([sorted, queries, out].iter().all(|view| view.is_c_contiguous()) && sorted.size() > 0);
    assert!(sorted.dtype() == queries.dtype());
    assert!(out.dtype() == DType::Int64 && out.size() == queries.size());
    with_word!(sorted.dtype().size(), T => {
        // SAFETY: the layouts and sizes have been asserted, and `T` has the size of an element.
        unsafe { search::<T>(sorted, queries, after_equal, out) }
    }, else panic!("searching needs a real dtype"))
}

/// # Safety
/// The views must satisfy the assertions of [`search_sorted`], and `T` must be the unsigned integer
/// with the size of an element.
unsafe fn search<T: Copy + Into<u64>>(
    sorted: &View,
    queries: &View,
    after_equal: bool,
    out: &View,
) {
    let (keys, len) = (KeyMap::new(sorted.dtype(), false), sorted.size());
    let [table, from, to] = [sorted, queries, out].map(Ptr::first);
    pool::for_ranges(out.size(), 16 * (1 + len.ilog2() as usize), |range| {
        // SAFETY: every call below passes an index within the array that it reads.
        let key = |array: Ptr, nth: usize| keys.comparable(unsafe { array.read::<T>(nth) }.into());
        for first in range.clone().step_by(BATCH) {
            let wanted: [u64; BATCH] =
                std::array::from_fn(|query| key(from, (first + query).min(range.end - 1)));
            let precedes = |index: usize, query: usize| {
                let found = key(table, index);
                (found < wanted[query]) | (after_equal & (found == wanted[query]))
            };
            let (mut lows, mut remaining) = ([0; BATCH], len);
            while remaining > 1 {
                let half = remaining / 2;
                for (query, low) in lows.iter_mut().enumerate() {
                    *low += usize::from(precedes(*low + half, query)) * half;
                }
                remaining -= half;
            }
            for (query, low) in lows.into_iter().enumerate().take(range.end - first) {
                // SAFETY: `first + query` is less than `range.end`, and so less than the size of
                // `out`.
                unsafe { to.set(first + query, low + usize::from(precedes(low, query))) };
            }
        }
    });
}
