//! Sets the contiguous elements that a mask keeps to one value.

use std::ops::Range;

use fearless_simd::{Select, Simd, SimdBase, SimdIntElement};
use raddle_core::{DType, Input, View};

use super::bits::{WORD, pack_word, set_bits};
use super::compress::lanes_of;
use crate::elementwise::moves::with_word;
use crate::runtime::simd::with_simd;

use crate::runtime::{Ptr, pool};

/// A core fetches ahead by a fixed amount for each place that it reads in order, so a light loop is
/// fed faster if it takes turns among several.
const STREAMS: usize = 4;

/// A mask, as bytes or already packed.
#[derive(Clone, Copy)]
pub enum Flags<'a> {
    Bytes(Ptr),
    Words(&'a [u64]),
}

/// Does `target = where(mask, item, target)` in one sweep that skips what the mask leaves alone.
/// Returns false, having done nothing, if the inputs are anything else.
pub fn try_fill_where(dtype: DType, inputs: &[Input<'_>], target: &View) -> bool {
    let [Input::View(mask), Input::Item(item), Input::View(rest)] = inputs else { return false };
    let is_plain = |view: &View| view.is_c_contiguous() && view.size() == target.size();
    let suits = [*mask, rest, target].into_iter().all(is_plain)
        && rest.address() == target.address()
        && [item.dtype(), rest.dtype(), target.dtype()] == [dtype; 3]
        && mask.dtype() == DType::Bool
        && dtype.size() <= 8;
    if suits {
        let (flags, value) = (Flags::Bytes(Ptr::first(mask)), Ptr::to(item.bytes()));
        // SAFETY: the mask and the target have as many elements, and the item is one of those.
        unsafe { fill(flags, target.size(), dtype.size(), value, Ptr::first(target)) };
    }
    suits
}

/// # Safety
/// The mask and the target must have `len` elements, and `value` one, of 1, 2, 4 or 8 bytes.
pub unsafe fn fill(flags: Flags<'_>, len: usize, size: usize, value: Ptr, target: Ptr) {
    pool::for_ranges(len.div_ceil(WORD), WORD * (1 + 2 * size), |words| {
        with_word!(size, T => with_simd!(|simd| {
            // SAFETY: the caller's promise.
            unsafe { fill_words::<_, T>(simd, flags, len, words, value.read(0), target) }
        }), else unreachable!())
    });
}

#[inline(always)]
unsafe fn fill_words<S: Simd, T: SimdIntElement>(
    simd: S,
    flags: Flags<'_>,
    len: usize,
    words: Range<usize>,
    value: T,
    target: Ptr,
) {
    let values = T::Native::<S>::splat(simd, value);
    // An odd distance keeps the streams in different sets of the cache.
    let apart = words.len().div_ceil(STREAMS) | 1;

    for first in words.start..words.start + apart {
        for number in (first..words.end).step_by(apart) {
            let (left, rows) = (len - number * WORD, target.nth::<T>(number * WORD));

            let word = match flags {
                // SAFETY: the caller's bytes.
                Flags::Bytes(bytes) => unsafe { pack_word(simd, bytes.add(number * WORD), left) },
                Flags::Words(words) => words[number],
            };
            if word == 0 || left < WORD {
                // SAFETY: a set bit is an element of the target.
                set_bits(word).for_each(|bit| unsafe { rows.set(bit, value) });
                continue;
            }
            for nth in 0..WORD / T::Native::<S>::LEN {
                let at = rows.nth::<T>(nth * T::Native::<S>::LEN);
                let (mask, _) = lanes_of::<S, T::Native<S>>(simd, word, nth);
                // SAFETY: the word is whole.
                unsafe { at.store(mask.select(values, at.load(simd))) };
            }
        }
    }
}
