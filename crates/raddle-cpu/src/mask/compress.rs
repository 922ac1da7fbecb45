//! The SIMD loop for `x[mask]`, which shuffles the selected lanes of each vector together.

use std::ops::Range;

use fearless_simd::{Simd, SimdBase, SimdIntElement, SimdMask};

use super::bits::{PackedMask, WORD, lane_bits, prefetch_ahead_of_word, set_bits};
use crate::element::dispatch::with_word;
use crate::runtime::simd::with_simd;
use crate::runtime::stream::{self, Stream};
use crate::runtime::{LINE, Ptr, Scratch, pool};
use crate::tuning::masks::BUFFER_BYTES;

/// Copies the selected rows of `from` to `out`, on all threads.
///
/// # Safety
/// `row_bytes` must be 1, 2, 4 or 8. `from` must have a contiguous row for each bit of the mask,
/// and `out` must have room for a row for each set bit.
#[inline]
pub unsafe fn compress_contiguous(mask: &PackedMask<'_>, row_bytes: usize, from: Ptr, out: Ptr) {
    let streams = stream::is_worthwhile(mask.count * row_bytes);
    pool::for_ranges(mask.words.len(), 2 * WORD * row_bytes, |words| {
        with_word!(row_bytes, T => with_simd!(avx512: extended, |simd| {
            // SAFETY: `T` has the size of a row, and each task gets different words.
            unsafe { compress_words::<_, T>(simd, mask, words, from, out, streams) }
        }), else unreachable!())
    });
}

/// A vector store also writes the lanes after the selected ones, so rows go to a small buffer
/// first. The buffer also lets whole cache lines be written with streaming stores.
///
/// # Safety
/// `from` must have a `T` for each bit, and `out` must have room for a `T` for each set bit. No
/// other thread may be given any of `words`.
#[inline(always)]
unsafe fn compress_words<S: Simd, T: SimdIntElement>(
    simd: S,
    mask: &PackedMask<'_>,
    words: Range<usize>,
    from: Ptr,
    out: Ptr,
    streams: bool,
) {
    let mut scratch = Scratch::<{ BUFFER_BYTES + 3 * LINE }>::new();
    let (buffer, stream) = (scratch.ptr(), streams.then(Stream::new));
    let mut out = out.nth::<T>(mask.count_before(words.start));
    let mut buffered = 0;

    for number in words.clone() {
        let (word, rows) = (mask.words[number], from.nth::<T>(number * WORD));
        prefetch_ahead_of_word::<T>(rows);
        if word == 0 {
        } else if (number + 1) * WORD <= mask.size {
            for nth in 0..WORD / T::Native::<S>::LEN {
                let bits = lane_bits::<S, T::Native<S>>(word, nth);
                // SAFETY: `from` has all of this word's rows, and the flush below always leaves the
                // buffer with room for a word's rows.
                unsafe {
                    let vector: T::Native<S> = rows.nth::<T>(nth * T::Native::<S>::LEN).load(simd);
                    let selected = vector.compress(SimdMask::from_bitmask(simd, bits));
                    buffer.nth::<T>(buffered).store(selected);
                }
                buffered += bits.count_ones() as usize;
            }
        } else {
            for bit in set_bits(word) {
                // SAFETY: `from` has a row for each set bit, and the buffer has room for a word's
                // rows.
                unsafe { buffer.set::<T>(buffered, rows.read(bit)) };
                buffered += 1;
            }
        }

        let is_last = number + 1 == words.end;
        if is_last || (buffered + WORD) * size_of::<T>() > BUFFER_BYTES {
            // Bytes that would only partly fill a cache line of the output wait for the next flush.
            let bytes = buffered * size_of::<T>();
            let kept = if is_last { 0 } else { (out.address() + bytes) % LINE };
            // SAFETY: `out` has room for every selected row, and only this task writes these rows.
            unsafe {
                match &stream {
                    Some(stream) => stream.copy(out, buffer, bytes - kept),
                    None => out.copy_from(buffer, bytes - kept),
                }
                buffer.copy_from(buffer.add(bytes - kept), kept);
            }
            (out, buffered) = (out.add(bytes - kept), kept / size_of::<T>());
        }
    }
}
