//! Sets the contiguous elements that a mask selects to one value.

use std::ops::Range;

use fearless_simd::{Simd, SimdBase, SimdIntElement};
use raddle_core::{DType, Item, View};

use super::bits::{WORD, pack_word, set_bits};
use super::masked_store::{LISTED_WORDS, Selected};
use super::masked_store::{has_fast_masked_stores, lane_bits, store_masked};
use crate::element::dispatch::with_word;
use crate::runtime::simd::with_simd;
use crate::runtime::{Ptr, pool};

/// Both loops interleave this many streams, so that the hardware prefetcher keeps more loads in flight.
const STREAMS: usize = LISTED_WORDS;
/// The words that the loop of plain stores interleaves at a time, so that positions fit a `u16`.
const WINDOW: usize = STREAMS * 255;
/// Up to this many set bits in a list's words, visiting each bit is faster than listing them.
const FEW_BITS: u32 = 6;
/// The hardware does not foresee scattered stores, so from this many bits the target is prefetched.
const PREFETCH_BITS: u32 = 4;
const AHEAD_BYTES: usize = 768;

/// A mask, as bytes or already packed.
#[derive(Clone, Copy)]
pub enum Flags<'a> {
    Bytes(Ptr),
    Words(&'a [u64]),
}

impl Flags<'_> {
    /// The bits of the word `number`. Those past the end of the mask are zero.
    ///
    /// # Safety
    /// The mask must have `len` elements, and the word must start before its end.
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

pub fn fill_where(mask: &View, item: Item, target: &View) {
    assert!(mask.is_c_contiguous() && target.is_c_contiguous() && mask.size() == target.size());
    assert!(mask.dtype() == DType::Bool && item.dtype() == target.dtype());
    let (flags, value) = (Flags::Bytes(Ptr::first(mask)), Ptr::to(item.bytes()));
    // SAFETY: the mask and the target have as many elements, and the item has the target's dtype.
    unsafe { fill(flags, target.size(), target.dtype().size(), value, Ptr::first(target)) };
}

/// # Safety
/// The mask must have `len` elements. The target must have `len` elements of `size` bytes, and
/// `value` one. `size` must be 1, 2, 4, 8 or 16.
pub unsafe fn fill(flags: Flags<'_>, len: usize, size: usize, value: Ptr, target: Ptr) {
    let has_masked_stores = has_fast_masked_stores(size);
    // SAFETY: each task has some of the mask's words, and `T` has `size` bytes.
    pool::for_ranges(len.div_ceil(WORD), WORD * (1 + 2 * size), |words| unsafe {
        if has_masked_stores {
            with_word!(size, T => with_simd!(|simd| {
                with_masked_stores::<_, T>(simd, flags, len, words, value.read(0), target)
            }), else unreachable!())
        } else {
            with_word!(size, T => with_simd!(avx512: false, |simd| {
                with_plain_stores::<_, T>(simd, flags, len, words, value.read(0), target)
            }))
        }
    });
}

/// The words in each stream. An odd number keeps the streams in different sets of the cache.
#[inline(always)]
fn stream_length(words: &Range<usize>) -> usize {
    words.len().div_ceil(STREAMS) | 1
}

/// # Safety
/// The mask must have `len` elements and these `words`, and the target must have `len` of `T`.
#[inline(always)]
unsafe fn with_masked_stores<S: Simd, T: SimdIntElement>(
    simd: S,
    flags: Flags<'_>,
    len: usize,
    words: Range<usize>,
    value: T,
    target: Ptr,
) {
    let values = T::Native::<S>::splat(simd, value);
    let apart = stream_length(&words);
    for first in words.start..words.start + apart {
        for number in (first..words.end).step_by(apart) {
            // SAFETY: one of the mask's words.
            let word = unsafe { flags.word(simd, number, len) };
            let rows = target.nth::<T>(number * WORD);
            if word == 0 || (number + 1) * WORD > len {
                // SAFETY: a set bit is an element of the target.
                set_bits(word).for_each(|bit| unsafe { rows.set(bit, value) });
                continue;
            }
            for nth in 0..WORD / T::Native::<S>::LEN {
                let at = rows.nth::<T>(nth * T::Native::<S>::LEN);
                // SAFETY: the word is whole.
                unsafe { store_masked(at, lane_bits::<S, T::Native<S>>(word, nth), values) };
            }
        }
    }
}

/// # Safety
/// As for [`with_masked_stores`].
#[inline(always)]
unsafe fn with_plain_stores<S: Simd, T: Copy>(
    simd: S,
    flags: Flags<'_>,
    len: usize,
    words: Range<usize>,
    value: T,
    target: Ptr,
) {
    let mut selected = Selected::new();
    for start in words.clone().step_by(WINDOW) {
        let window = start..words.end.min(start + WINDOW);
        let apart = stream_length(&window);
        for first in start..start + apart {
            let (mut partial, mut count) = ([0; STREAMS], 0);
            for (stream, bits) in partial.iter_mut().enumerate() {
                let number = first + stream * apart;
                if number >= window.end {
                    break;
                }
                // SAFETY: one of the mask's words, whose set bits are elements of the target.
                unsafe {
                    match flags.word(simd, number, len) {
                        u64::MAX => target.set(number, [value; WORD]),
                        word => (*bits, count) = (word, count + word.count_ones()),
                    }
                }
            }
            let (rows, spacing) = (target.nth::<T>(first * WORD), apart * WORD);
            if count >= PREFETCH_BITS {
                for stream in 0..STREAMS {
                    let ahead = rows.nth::<T>(stream * spacing).add(AHEAD_BYTES);
                    ahead.prefetch_lines(WORD * size_of::<T>());
                }
            }
            // SAFETY: a set bit is an element of the target, within the window.
            unsafe {
                if count > FEW_BITS {
                    selected.fill(simd, &partial, spacing as u16, value, rows);
                } else if count > 0 {
                    for (stream, word) in partial.into_iter().enumerate() {
                        set_bits(word).for_each(|bit| rows.set(stream * spacing + bit, value));
                    }
                }
            }
        }
    }
}
