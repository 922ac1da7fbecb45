//! The SIMD loops for `x[mask] = value`, which store one value in a contiguous array.

use std::ops::Range;

use fearless_simd::{Simd, SimdBase, SimdIntElement};
use raddle_core::{DType, Item, View};

use super::bit_list::{BitList, LISTED_WORDS};
use super::bits::{WORD, lane_bits, pack_word, set_bits};
use super::masked_store::{has_fast_masked_stores, store_masked};
use crate::element::dispatch::with_word;
use crate::runtime::simd::with_simd;
use crate::runtime::{Ptr, pool};
use crate::tuning::masks::{FEW_BITS, FILL_AHEAD_BYTES, PREFETCH_BITS};

/// Both loops interleave this many streams, so that the hardware prefetcher keeps more loads in
/// flight.
const STREAMS: usize = LISTED_WORDS;
/// [`fill_by_list`] interleaves at most this many words at a time, so that positions fit a `u16`.
const WINDOW: usize = STREAMS * 255;

/// A mask, either as the bytes of a boolean array or already packed into words.
#[derive(Clone, Copy)]
pub enum FillMask<'a> {
    Bytes(Ptr),
    Words(&'a [u64]),
}

impl FillMask<'_> {
    /// Returns one word of the mask. Bits past the end of the mask are zero.
    ///
    /// # Safety
    /// The mask must have `len` elements, and the word must start before the mask's end.
    #[inline(always)]
    unsafe fn word<S: Simd>(self, simd: S, number: usize, len: usize) -> u64 {
        match self {
            // SAFETY: the mask has this many bytes from the start of the word on.
            Self::Bytes(bytes) => unsafe {
                pack_word(simd, bytes.add(number * WORD), len - number * WORD)
            },
            Self::Words(words) => words[number],
        }
    }
}

/// Stores `item` where `mask` is true. This function reads the mask's bytes directly, with no plan.
pub fn fill_where(mask: &View, item: Item, target: &View) {
    assert!(mask.is_c_contiguous() && target.is_c_contiguous() && mask.size() == target.size());
    assert!(mask.dtype() == DType::Bool && item.dtype() == target.dtype());
    let (mask, value) = (FillMask::Bytes(Ptr::first(mask)), Ptr::to(item.bytes()));
    // SAFETY: the mask and the target have the same size, and the item has the target's dtype.
    unsafe {
        fill_contiguous(mask, target.size(), target.dtype().size(), value, Ptr::first(target))
    };
}

/// Stores `value` in the selected elements of `target`, on all threads.
///
/// # Safety
/// The mask must have `len` elements. The target must have `len` elements of `size` bytes, and
/// `value` must have one such element. `size` must be 1, 2, 4, 8 or 16.
pub unsafe fn fill_contiguous(
    mask: FillMask<'_>,
    len: usize,
    size: usize,
    value: Ptr,
    target: Ptr,
) {
    let has_masked_stores = has_fast_masked_stores(size);
    // SAFETY: each range ends by the mask's last word, and `T` has `size` bytes.
    pool::for_ranges(len.div_ceil(WORD), WORD * (1 + 2 * size), |words| unsafe {
        if has_masked_stores {
            with_word!(size, T => with_simd!(
                avx512: extended,
                |simd| fill_by_masked_stores::<_, T>(simd, mask, len, words, value.read(0), target),
                scalar: fill_by_list::<T>(mask, len, words, value.read(0), target)
            ), else unreachable!())
        } else {
            with_word!(size, T => fill_by_list::<T>(mask, len, words, value.read(0), target))
        }
    });
}

/// Returns the number of words in each stream. An odd number keeps the streams in different cache
/// sets.
#[inline(always)]
fn stream_length(words: &Range<usize>) -> usize {
    words.len().div_ceil(STREAMS) | 1
}

/// # Safety
/// The mask and the target must have `len` elements, the target's of type `T`. `words` must end by
/// the mask's last word.
#[inline(always)]
unsafe fn fill_by_masked_stores<S: Simd, T: SimdIntElement>(
    simd: S,
    mask: FillMask<'_>,
    len: usize,
    words: Range<usize>,
    value: T,
    target: Ptr,
) {
    let values = T::Native::<S>::splat(simd, value);
    let stream_words = stream_length(&words);
    for first in words.start..words.start + stream_words {
        for number in (first..words.end).step_by(stream_words) {
            // SAFETY: `number` lies within `words`.
            let word = unsafe { mask.word(simd, number, len) };
            let rows = target.nth::<T>(number * WORD);
            if word == 0 || (number + 1) * WORD > len {
                // SAFETY: the target has an element for each set bit.
                set_bits(word).for_each(|bit| unsafe { rows.set(bit, value) });
                continue;
            }
            for nth in 0..WORD / T::Native::<S>::LEN {
                let at = rows.nth::<T>(nth * T::Native::<S>::LEN);
                // SAFETY: the target has all of this word's elements, as checked above.
                unsafe { store_masked(at, lane_bits::<S, T::Native<S>>(word, nth), values) };
            }
        }
    }
}

/// # Safety
/// As for [`fill_by_masked_stores`].
unsafe fn fill_by_list<T: Copy>(
    mask: FillMask<'_>,
    len: usize,
    words: Range<usize>,
    value: T,
    target: Ptr,
) {
    with_simd!(avx512: false, |simd| {
        let mut list = BitList::new();
        for start in words.clone().step_by(WINDOW) {
            let window = start..words.end.min(start + WINDOW);
            let stream_words = stream_length(&window);
            for first in start..start + stream_words {
                let (mut partial, mut count) = ([0; STREAMS], 0);
                for (stream, bits) in partial.iter_mut().enumerate() {
                    let number = first + stream * stream_words;
                    if number >= window.end {
                        break;
                    }
                    // SAFETY: `number` lies within `words`, and the target has an element for each
                    // set bit.
                    unsafe {
                        match mask.word(simd, number, len) {
                            u64::MAX => target.set(number, [value; WORD]),
                            word => (*bits, count) = (word, count + word.count_ones()),
                        }
                    }
                }
                let (rows, spacing) = (target.nth::<T>(first * WORD), stream_words * WORD);
                if count >= PREFETCH_BITS {
                    for stream in 0..STREAMS {
                        let ahead = rows.nth::<T>(stream * spacing).add(FILL_AHEAD_BYTES);
                        ahead.prefetch_lines(WORD * size_of::<T>());
                    }
                }
                // SAFETY: the target has an element for each set bit, and positions in a window fit
                // a `u16`.
                unsafe {
                    if count > FEW_BITS {
                        list.fill(simd, &partial, spacing as u16, value, rows);
                    } else if count > 0 {
                        for (stream, word) in partial.into_iter().enumerate() {
                            set_bits(word).for_each(|bit| rows.set(stream * spacing + bit, value));
                        }
                    }
                }
            }
        }
    })
}
