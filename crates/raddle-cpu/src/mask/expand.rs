//! The SIMD loops for `x[mask] = values`. They never store to an element that is not selected.

use std::ops::Range;

use fearless_simd::{Simd, SimdBase, SimdIntElement, SimdMask};

use super::bit_list::{BitList, LISTED_WORDS};
use super::bits::{PackedMask, WORD, lane_bits, prefetch_ahead_of_word, set_bits};
use super::masked_store::{has_fast_masked_stores, store_masked};
use crate::element::dispatch::with_word;
use crate::runtime::simd::with_simd;
use crate::runtime::{Ptr, pool};

/// Copies consecutive `values` to the selected rows of `target`, on all threads.
///
/// # Safety
/// `row_bytes` must be 1, 2, 4 or 8. `target` must have a contiguous row for each bit of the mask,
/// and `values` must have a row for each set bit.
#[inline]
pub unsafe fn expand_contiguous(mask: &PackedMask<'_>, row_bytes: usize, values: Ptr, target: Ptr) {
    let has_masked_stores = has_fast_masked_stores(row_bytes);
    // SAFETY: the caller guarantees both arrays, and `T` has the size of a row.
    pool::for_ranges(mask.words.len(), 2 * WORD * row_bytes, |words| unsafe {
        with_word!(row_bytes, T => if has_masked_stores {
            with_simd!(
                avx512: extended,
                |simd| expand_by_masked_stores::<_, T>(simd, mask, words, values, target),
                scalar: expand_by_list::<T>(mask, words, values, target)
            )
        } else {
            expand_by_list::<T>(mask, words, values, target)
        }, else unreachable!())
    });
}

/// # Safety
/// `target` must have a `T` for each bit of the mask, and `values` a `T` for each set bit.
#[inline(always)]
unsafe fn expand_by_masked_stores<S: Simd, T: SimdIntElement>(
    simd: S,
    mask: &PackedMask<'_>,
    words: Range<usize>,
    values: Ptr,
    target: Ptr,
) {
    let mut used = mask.count_before(words.start);
    for number in words {
        let (word, rows) = (mask.words[number], target.nth::<T>(number * WORD));
        prefetch_ahead_of_word::<T>(rows);
        if word != 0 && used + WORD <= mask.count {
            for nth in 0..WORD / T::Native::<S>::LEN {
                let at = rows.nth::<T>(nth * T::Native::<S>::LEN);
                let bits = lane_bits::<S, T::Native<S>>(word, nth);
                // SAFETY: at least `WORD` values remained at the start of this word, so the load is
                // in bounds and `target` has all of this word's rows.
                unsafe {
                    let vector: T::Native<S> = values.nth::<T>(used).load(simd);
                    store_masked(at, bits, vector.expand(SimdMask::from_bitmask(simd, bits)));
                }
                used += bits.count_ones() as usize;
            }
        } else {
            for bit in set_bits(word) {
                // SAFETY: each set bit has a row in `target` and a row in `values`.
                unsafe { rows.set::<T>(bit, values.read(used)) };
                used += 1;
            }
        }
    }
}

/// # Safety
/// As for [`expand_by_masked_stores`].
unsafe fn expand_by_list<T: Copy>(
    mask: &PackedMask<'_>,
    words: Range<usize>,
    values: Ptr,
    target: Ptr,
) {
    const BLOCK: usize = LISTED_WORDS * WORD;
    with_simd!(avx512: false, |simd| {
        let mut values = values.nth::<T>(mask.count_before(words.start));
        let (mut rows, mut list) = (target.nth::<T>(words.start * WORD), BitList::new());
        let (blocks, rest) = mask.words[words].as_chunks::<LISTED_WORDS>();
        for block in blocks {
            let count: usize = block.iter().map(|word| word.count_ones() as usize).sum();
            if count > 0 {
                for nth in 0..LISTED_WORDS {
                    prefetch_ahead_of_word::<T>(rows.nth::<T>(nth * WORD));
                }
            }
            // SAFETY: each set bit has a row in `target` and a row in `values`.
            unsafe {
                match count {
                    0 => {}
                    BLOCK => rows.copy_from(values, BLOCK * size_of::<T>()),
                    _ => list.expand::<_, T>(simd, block, values, rows),
                }
            }
            (rows, values) = (rows.nth::<T>(BLOCK), values.nth::<T>(count));
        }
        for &word in rest {
            for bit in set_bits(word) {
                // SAFETY: each set bit has a row in `target` and a row in `values`.
                unsafe { rows.set::<T>(bit, values.read(0)) };
                values = values.nth::<T>(1);
            }
            rows = rows.nth::<T>(WORD);
        }
    })
}
